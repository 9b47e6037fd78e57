"""The objects in the cluster that hold a CA's certificate or a token, and Slipway's own records of a rotation."""

import base64
import json
import re
from typing import Any

from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.host.remote import ScriptError
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.authority import keys, progress
from slipway.provider.kubeadm.authority.evictions import ROOT_CA
from slipway.provider.kubeadm.authority.keys import Keys
from slipway.provider.kubeadm.decide import object_drift
from slipway.provider.runtime.handler import Operation
from slipway.provider.words import some

_SYSTEM = "--namespace=kube-system"
_RECORD = "slipway-ca-rotation"


async def _patch(api: Api, name: str, namespace: str, patch: dict[str, Any]) -> None:
    flags = f"--namespace={namespace}", "--type=merge", "--patch-file=/dev/stdin"
    await api.kubectl("patch", name, *flags, stdin=json.dumps(patch))


async def _read(api: Api, name: str, namespace: str) -> Any:
    text = await api.kubectl("get", name, f"--namespace={namespace}", "--ignore-not-found", "--output=json")
    return json.loads(text) if text.strip() else None


async def _store(api: Api, name: str, data: dict[str, str], manager: str = "slipway") -> None:
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}
    flags = "--server-side", f"--field-manager={manager}", "--force-conflicts", "--validate=false"
    await api.kubectl("apply", _SYSTEM, *flags, "--filename=-", stdin=json.dumps(body))


async def publish(api: Api, bundle: str) -> None:
    """Puts CAs into cluster-info. A machine that joins by itself accepts them if it has the hash of any one."""
    if not (live := await _read(api, "configmap/cluster-info", "kube-public")):
        return
    encoded = base64.b64encode(bundle.encode()).decode()
    text = re.sub(r"(?<=certificate-authority-data: )\S+", encoded, live["data"]["kubeconfig"])
    key, patch = "ConfigMap/cluster-info", {"data": {"kubeconfig": text}}
    digests = object_drift.to_record({key: live | patch}, [key])
    await _patch(api, "configmap/cluster-info", "kube-public", patch | (digests[0] if digests else {}))


async def wait_until_pods_get(api: Api, authority: str) -> None:
    """The controller manager copies the CAs into a ConfigMap in each namespace, which pods mount."""
    async for _ in retry.poll(300, pause=2):
        flags = "--all-namespaces", f"--field-selector=metadata.name={ROOT_CA}", "--output=json"
        copies = json.loads(await api.kubectl("get", "configmaps", *flags))["items"]
        lacking = [each["metadata"]["namespace"] for each in copies if authority not in each["data"].get("ca.crt", "")]
        if not lacking:
            return
    raise SlipwayError(
        f"the ConfigMap {ROOT_CA} has not got the new CA in {some(lacking, 10)}",
        "See `slipway status`. The controller manager must run, with /etc/kubernetes/pki/ca.crt as its root-ca-file.",
    )


async def token_secrets(api: Api) -> dict[tuple[str, str], bool]:
    """Returns the Secrets with a long-lived service-account token by namespace and name, and whether each is filled."""
    flags = "--all-namespaces", "--field-selector=type=kubernetes.io/service-account-token", "--output=json"
    return {
        (each["metadata"]["namespace"], each["metadata"]["name"]): "token" in each.get("data", {})
        for each in json.loads(await api.kubectl("get", "secrets", *flags))["items"]
    }


async def renew_token_secrets(op: Operation, api: Api) -> list[tuple[str, str]]:
    """Empties those Secrets, so that the controller manager signs their tokens again."""
    emptied = []
    for namespace, name in await token_secrets(api):
        try:
            await _patch(api, f"secret/{name}", namespace, {"data": {"token": None}})
            emptied.append((namespace, name))
        except ScriptError as error:
            await op.warn(
                f"Create the Secret {namespace}/{name} again, since its token cannot be renewed: {error.cause}"
            )
    if emptied:
        names = some(map("/".join, emptied), 10)
        await op.warn(f"These Secrets get new tokens, so update any copy of them outside the cluster: {names}.")
    return emptied


async def restart_pods_since(op: Operation, api: Api, rotation: str) -> str:
    """Returns the time after which new pods have the new CA and new tokens. The first call fixes it."""
    record = await _read(api, f"configmap/{_RECORD}", "kube-system")
    if not record or record["data"].get("rotation") != rotation:
        emptied = await renew_token_secrets(op, api)
        async for _ in retry.poll(120, pause=2):
            if not emptied or all(filled for name, filled in (await token_secrets(api)).items() if name in emptied):
                break
        await _delete_record(api)
        await _store(api, _RECORD, {"rotation": rotation})
        record = await _read(api, f"configmap/{_RECORD}", "kube-system")
    return str(record["metadata"]["creationTimestamp"])


async def _delete_record(api: Api) -> None:
    await api.kubectl("delete", f"configmap/{_RECORD}", _SYSTEM, "--ignore-not-found")


async def record_step(api: Api, node: str, rotation: str, step: progress.Step) -> None:
    await api.edit_node(
        node, lambda _: {"metadata": {"annotations": {progress.ANNOTATION: progress.mark(rotation, step)}}}
    )


async def forget_progress(api: Api) -> None:
    await _delete_record(api)
    for name, node in (await api.nodes()).items():
        if progress.ANNOTATION in node.annotations:
            await api.edit_node(name, lambda _: {"metadata": {"annotations": {progress.ANNOTATION: None}}})


async def drop_for_extensions(api: Api, new: Keys) -> None:
    """API servers only ever add to the CAs that aggregated API servers trust. They put back any that they still use."""
    data = {"client-ca-file": new.authority, "requestheader-client-ca-file": new.files["front-proxy-ca.crt"]}
    await _patch(api, "configmap/extension-apiserver-authentication", "kube-system", {"data": data})


async def record_unwiped(op: Operation, api: Api, name: str) -> None:
    """Warns that a control plane has left with the cluster's keys, and has `slipway status` repeat that."""
    revision = keys.newest_revision(api.ca_cert)
    await _store(api, progress.EXPOSED, {name: str(revision)}, manager=f"slipway-{name}")
    cause, remedy = progress.unwiped_warning([name], revision)
    await op.warn(f"{cause[0].upper()}{cause[1:]}.\n{remedy}")
