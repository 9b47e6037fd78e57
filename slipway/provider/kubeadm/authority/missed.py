"""Repairs a node that has missed a rotation: it was in maintenance, or a restore has made new CAs."""

import json

from slipway.host.remote import Remote
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.authority import objects, pods
from slipway.provider.kubeadm.authority.evictions import Pod
from slipway.provider.runtime.handler import Operation

_END_OF_TIME = "9999"


async def replace_pods(op: Operation, api: Api, node: str) -> None:
    """Deletes the node's pods that have read the old CA. They cannot reach the API, so no budget is asked."""
    flags = "--all-namespaces", f"--field-selector=spec.nodeName={node}", "--output=json"
    items = json.loads(await api.kubectl("get", "pods", *flags))["items"]
    found = Pod.parse_all(items, _END_OF_TIME, [node], await objects.token_secrets(api))
    stale = [pod for pod in found if pod.must_restart]
    for namespace in sorted({pod.namespace for pod in stale if pod.owner}):
        names = [pod.name for pod in stale if pod.owner and pod.namespace == namespace]
        await api.kubectl("delete", "pods", *names, f"--namespace={namespace}", "--ignore-not-found", "--wait=false")
    await pods.warn_of_kept(op, [pod for pod in stale if not pod.owner])


async def replace_authority(op: Operation, api: Api, remote: Remote) -> None:
    """Gives a worker the cluster's CA. Its kubelet must then get a new certificate."""
    await op.step("giving it the cluster's new CA")
    await replace_pods(op, api, remote.name)
    await remote.run("replace-authority", authority=api.ca_cert)
