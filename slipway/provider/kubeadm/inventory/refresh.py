"""What a refresh reads. Resources share it, so that each host is asked once, and so is the API."""

from collections.abc import Mapping

from slipway.contract.kubeadm import Access, NodeSpec
from slipway.host.facts import HostFacts
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.decide import plan
from slipway.provider.runtime.handler import Operation


async def facts(op: Operation, remote: Remote) -> HostFacts:
    kind = "facts", remote.name, remote.access.login
    return await op.session.requests.once(kind, lambda: hosts.observe(remote, with_inventory=True))


async def api(op: Operation, cluster_id: str, control_planes: Mapping[str, Access]) -> apis.Api:
    return await op.session.requests.once(
        ("api", cluster_id), lambda: apis.find(op, cluster_id, control_planes, wait=0)
    )


async def node(op: Operation, remote: Remote, spec: NodeSpec) -> plan.ObservedState:
    serving, once = await api(op, spec.cluster_id, spec.control_planes), op.session.requests.once
    members = await once(("members", spec.cluster_id), serving.members) if spec.role == "control-plane" else ()
    nodes = await once(("nodes", spec.cluster_id), serving.nodes)
    return plan.ObservedState(await facts(op, remote), nodes.get(spec.name), members)
