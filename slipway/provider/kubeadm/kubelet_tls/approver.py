"""Gives the approver on the control planes its rights, and tells it the addresses of the stack's nodes."""

import json
from collections.abc import Iterator, Mapping

from slipway.contract.kubeadm import Member
from slipway.host.files import kubelet_approver
from slipway.host.files.kubelet_approver import FIXED_NODES, OBJECTS
from slipway.host.remote import ScriptError
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide import labels_taints, object_drift
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster import Cluster

_LIST = object_drift.as_list(OBJECTS)
_CONFIG_MAP = (f"configmap/{FIXED_NODES}", "--namespace=kube-system")


async def create_objects(api: Api) -> None:
    await api.apply(_LIST)


async def delete_objects(api: Api) -> None:
    await api.kubectl("delete", "--filename=-", "--ignore-not-found", stdin=_LIST)


async def record(api: Api, entries: Mapping[str, str | None]) -> None:
    """Stores nodes' entries, from `kubelet_approver.entry`. None removes one."""

    async def patch(batch: list[Mapping[str, str | None]]) -> None:
        text = json.dumps({"data": {name: entry for each in batch for name, entry in each.items()}})
        arguments = ("patch", *_CONFIG_MAP, "--type=merge", "--patch-file=/dev/stdin")
        try:
            await api.kubectl(*arguments, stdin=text)
        except ScriptError as error:
            if "NotFound" not in error.cause:
                raise
            await create_objects(api)
            await api.kubectl(*arguments, stdin=text)

    await api.requests.add(api.kind(FIXED_NODES), entries, patch)


async def start(op: Operation, api: Api, settings: Cluster, members: Mapping[str, Member]) -> None:
    """Runs an approver that knows these nodes on the serving control plane, before its Node would."""
    await op.step("starting the approver of kubelets' certificates")
    await create_objects(api)
    await record(api, {name: kubelet_approver.entry(settings, member) for name, member in members.items()})
    await hosts.install(api.remote, kubelet_approver.service(settings))


async def replace_entries(api: Api, entries: Mapping[str, str]) -> None:
    await create_objects(api)
    patch = json.dumps([{"op": "add", "path": "/data", "value": entries}])
    await api.kubectl("patch", *_CONFIG_MAP, "--type=json", "--patch-file=/dev/stdin", stdin=patch)


async def drift(api: Api, nodes: Mapping[str, NodeFacts]) -> list[str]:
    output = await api.kubectl("get", "--filename=-", "--ignore-not-found", "--output=json", stdin=_LIST)
    live = object_drift.by_key(json.loads(output)["items"] if output.strip() else [])
    fixed = [name for name, node in nodes.items() if labels_taints.OWNED in node.annotations]
    return list(_differences(live, fixed))


def _differences(live: Mapping[str, object_drift.Object], fixed: list[str]) -> Iterator[str]:
    for key, wanted in object_drift.by_key(kubelet_approver.OBJECTS).items():
        what = f"the {key.replace('/', ' ')}"
        if key not in live:
            yield f"{what} is missing"
        elif any(live[key].get(field) != wanted.get(field) for field in ("rules", "subjects")):
            yield f"{what} was edited"
        elif key == f"ConfigMap/{FIXED_NODES}" and (lacking := sorted({*fixed} - {*live[key].get("data", ())})):
            yield f"{what} lacks {lacking[0]}"
