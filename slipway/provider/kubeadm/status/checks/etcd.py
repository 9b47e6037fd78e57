"""Checks etcd's members, leader, alarms and size."""

from collections.abc import Iterator

from slipway.provider.kubeadm.decide import etcd, quorum
from slipway.provider.kubeadm.observe.etcd_facts import NOSPACE
from slipway.provider.kubeadm.status.checks.finding import REPAIR, Finding, because, logs, problem, warning
from slipway.provider.kubeadm.status.expected import Expected
from slipway.provider.kubeadm.status.facts import Observed
from slipway.provider.words import some

_WARNING_SHARE, _PROBLEM_SHARE = 0.8, 0.95


def state_of(name: str, address: str, observed: Observed) -> str | None:
    """Returns the state of a control plane's member in one word, or None if nothing is known of it."""
    if not observed.members:
        return "unhealthy" if name in observed.hosts else None
    member = quorum.member_at(observed.members, address)
    return "missing" if not member else "learner" if member.learner else "healthy" if member.healthy else "unhealthy"


def space(expected: Expected, observed: Observed) -> Iterator[Finding]:
    own = {name: host.etcd for name, host in observed.hosts.items() if host.etcd}
    if not own:
        return
    name, fullest = max(own.items(), key=lambda each: each[1].fullness)
    alarms = {alarm for facts in own.values() for alarm in facts.alarms}
    if NOSPACE in alarms:
        yield problem("etcd", "cluster", f"{etcd.FULL}; on {name} it takes {etcd.usage(fullest)}", etcd.RECOVER)
    elif fullest.fullness >= _WARNING_SHARE:
        is_fragmented = fullest.in_use < fullest.quota * _WARNING_SHARE
        remedy = "Run `slipway etcd defrag`." if is_fragmented else f"Delete objects, or raise {etcd.QUOTA_SETTING}."
        finding = problem if fullest.fullness >= _PROBLEM_SHARE else warning
        yield finding("etcd", name, f"etcd is nearly full; on {name} it takes {etcd.usage(fullest)}", remedy)
    for alarm in sorted(alarms - {NOSPACE}):
        remedy = (
            "See `slipway etcd status` and the members' logs. Replace the damaged member, or run `slipway restore`."
        )
        yield problem("etcd", "cluster", f"etcd has raised the alarm {alarm}", remedy)


def members(expected: Expected, observed: Observed) -> Iterator[Finding]:
    servers = expected.spec.control_planes
    own = {name: host.etcd for name, host in observed.hosts.items() if host.etcd}
    if own and not any(facts.leader for facts in own.values()):
        down = servers.keys() - own.keys()
        cause = f"etcd has no leader, because it has no quorum{f' without {some(down)}' if down else ''}"
        remedy = "Bring the control planes back, with TCP 2380 open between them, or run `slipway restore`."
        yield problem("etcd", "cluster", cause, remedy)
    for name, server in servers.items():
        state, host = state_of(name, server.private_address, observed), observed.hosts.get(name)
        if state in (None, "healthy"):
            continue
        if state != "unhealthy":
            reason, remedy = "", REPAIR
        elif not host:
            reason, remedy = "", f"Bring {name} back, or remove it from the stack file."
        elif "/etc/kubernetes/manifests/etcd.yaml" not in host.facts.remnants:
            reason, remedy = "it has no manifest", REPAIR
        elif not host.etcd:
            reason, remedy = because("it does not answer", host.crashes.get("etcd", "")), logs(name, "etcd")
        else:
            reason = "the others cannot use it" if host.etcd.leader else "it reaches no quorum"
            remedy = f"Let TCP 2379 and 2380 pass between the control planes. {logs(name, 'etcd')}"
        yield problem("etcd", name, because(f"the etcd member of {name} is {state}", reason), remedy)
    addresses = {server.private_address for server in servers.values()}
    addresses |= {node.address for node in (observed.nodes or {}).values() if node.is_control_plane}
    for member in observed.members:
        if member.address not in addresses:
            remedy = f"Add its node to the stack file, or run `etcdctl member remove {member.id:x}` on a control plane."
            yield problem("etcd", "cluster", f"etcd has a stray member at {member.address}", remedy)
