"""What a refresh reads. Resources share it, so that each host is asked once, and so is the API."""

from collections.abc import Mapping

from slipway.contract.kubeadm import Access, HostSpec, HostState, NodeSpec
from slipway.host.facts import HostFacts
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import firewall, host_settings, hosts, prepare
from slipway.provider.kubeadm.decide import host_drift, plan
from slipway.provider.kubeadm.decide.drift import Drift, Fix
from slipway.provider.kubeadm.inventory import repair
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
    return plan.ObservedState(await facts(op, remote), nodes.get(spec.name), members, authority=serving.ca_cert)


def host_differences(spec: HostSpec, state: HostState, facts: HostFacts) -> list[Drift]:
    """Returns all drift of one host. It only reads its arguments, and `slipway status` reports the same."""
    found = host_drift.find(facts, spec.settings) if facts.marker.claim == state.claim else []
    if (missing := prepare.what_is_missing(spec, facts)) and not repair.needs_preparation(found):
        found.insert(0, Drift(missing, Fix.PREPARE_HOST))
    if not missing and facts.marker.customised != host_settings.digest(spec):
        found.append(Drift("it has other host settings", Fix.APPLY_HOST_SETTINGS))
    if not missing and firewall.missing_rules(spec, facts, state.private_address):
        found.append(Drift(f"{facts.firewall} lacks Slipway's rules", Fix.APPLY_HOST_SETTINGS))
    return found
