"""Repairs a worker that has missed a rotation: it was in maintenance, or a restore has made new CAs."""

from slipway.host.remote import Remote
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.runtime.handler import Operation


async def replace_authority(op: Operation, api: Api, remote: Remote) -> None:
    """Gives it the cluster's CA. Its kubelet must then get a new certificate."""
    await op.step("giving it the cluster's new CA")
    # They have the old CA too. The node is cut off, so no Service counts on them.
    selector = f"--field-selector=spec.nodeName={remote.name}"
    await api.kubectl("delete", "pods", "--all-namespaces", selector, "--wait=false")
    await remote.run("replace-authority", authority=api.ca_cert)
