"""Runs one of Slipway's scripts as root on a node that it cannot log in to, such as an autoscaled one.

The script and its values are part of a privileged pod, so they must hold no secret.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any

from slipway.errors import SlipwayError
from slipway.host import retry, shell
from slipway.host.files import kubeadm_config
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide.plan import digest
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.settings.cluster import Cluster

_SYSTEM = "--namespace=kube-system"
_SECONDS = 900


def _pod(node: NodeFacts, image: str, script: str, values: Mapping[str, shell.Value]) -> dict[str, Any]:
    """Returns a pod that runs the script on its host. It borrows the host's programs, so the pause image is enough."""
    folders = ["usr", "lib", *(["lib64"] if node.labels.get("kubernetes.io/arch") == "amd64" else [])]
    # In base64, because the kubelet would expand some of its dollar signs.
    text = base64.b64encode(shell.compose(script, values).encode()).decode()
    on_host = ["/usr/bin/nsenter", "--target=1", "--mount", "--uts", "--ipc"]
    container = {
        "name": "script",
        "image": image,
        "command": [*on_host, "/bin/bash", "-c", 'bash <(base64 --decode <<<"$0")', text],
        "securityContext": {"privileged": True, "runAsUser": 0},
        "volumeMounts": [{"name": name, "mountPath": f"/{name}", "readOnly": True} for name in folders],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"slipway-{script}-{digest(node.name)[:10]}"},
        "spec": {
            "nodeName": node.name,
            "restartPolicy": "Never",
            "hostPID": True,
            "hostNetwork": True,
            "automountServiceAccountToken": False,
            "priorityClassName": "system-node-critical",
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
            "volumes": [{"name": name, "hostPath": {"path": f"/{name}"}} for name in folders],
        },
    }


async def _outcome(api: Api, name: str) -> tuple[str, str]:
    """Returns a pod's phase, which is empty if it is gone, and its last message."""
    text = await api.kubectl("get", "pod", name, _SYSTEM, "--ignore-not-found", "--output=json")
    status = json.loads(text)["status"] if text.strip() else {}
    states = (state for each in status.get("containerStatuses", ()) for state in each["state"].values())
    message = "".join(state.get("message", "") for state in states) or status.get("message", "")
    return status.get("phase", ""), "\n".join(message.strip().splitlines()[-3:])


async def run(api: Api, settings: Cluster, node: NodeFacts, script: str, /, **values: shell.Value) -> bool:
    """Returns whether the script has run. It has not if the autoscaler has removed the node or the pod meanwhile."""
    version = str((await hosts.observe(api.remote)).kubelet)
    images = await hosts.image_names(api.remote, version, kubeadm_config.image_settings(settings))
    manifest = _pod(node, images["pause"], script, values)
    name = manifest["metadata"]["name"]
    delete = "delete", "pod", name, _SYSTEM, "--ignore-not-found", "--force", "--grace-period=0"
    # The pod of an interrupted run may be restarting the kubelet, and would not start it again if it were killed.
    async for _ in retry.poll(_SECONDS, pause=2):
        if (await _outcome(api, name))[0] != "Running" or not await api.node(node.name):
            break
    await api.kubectl(*delete)
    await api.kubectl("apply", _SYSTEM, "--server-side", "--validate=false", "--filename=-", stdin=json.dumps(manifest))
    async for _ in retry.poll(_SECONDS, pause=2):
        phase, message = await _outcome(api, name)
        if phase == "Failed":
            break
        if phase in ("", "Succeeded") or not await api.node(node.name):
            await api.kubectl(*delete)
            return phase == "Succeeded"
    raise SlipwayError(
        f"the pod kube-system/{name}, through which Slipway changes it, is {phase}: {message or 'it says nothing'}",
        "Fix the cause, or drain the node and delete its machine. Then run `pulumi up` again.",
        host=node.name,
    )
