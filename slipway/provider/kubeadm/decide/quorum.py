"""Decides from live health whether a node may be removed or restarted without costing etcd its quorum."""

from collections.abc import Collection, Mapping, Sequence

from slipway.errors import SlipwayError
from slipway.host.facts import HostFacts
from slipway.provider.kubeadm.decide.labels_taints import OWNED, is_drained
from slipway.provider.kubeadm.decide.update_validation import RESTORE, NodeIdentity
from slipway.provider.kubeadm.observe.cluster_facts import EtcdMember, NodeFacts


def first_control_plane(hosts: Mapping[str, HostFacts], control_planes: Collection[str]) -> str:
    """The control plane on which to run `kubeadm init`, or on which an interrupted run already did.

    Hosts become `joining` only once the cluster is in Pulumi's state, so any such host proves that it existed.
    """
    if unadopted := sorted(name for name, facts in hosts.items() if facts.marker.phase == "found"):
        raise SlipwayError(
            f"A cluster runs on {', '.join(unadopted[:5])}, and its adoption did not finish.",
            "Set cluster.adopt to finish it. `pulumi destroy` gives it up, and leaves the cluster running.",
        )
    members = sorted(name for name, facts in hosts.items() if facts.marker.phase in ("joining", "joined"))
    if members:
        raise SlipwayError(
            f"This cluster already exists on {', '.join(members[:5])}, and Slipway never initialises over it.",
            f"Do not replace the Cluster resource or delete it from state. If the cluster is lost, {RESTORE}.",
        )
    begun = [name for name in sorted(control_planes) if hosts[name].marker.phase]
    return (begun or sorted(control_planes))[0]


def member_at(members: Sequence[EtcdMember], address: str) -> EtcdMember | None:
    return next((member for member in members if member.address == address), None)


def _unhealthy(members: Sequence[EtcdMember]) -> str:
    return ", ".join(member.name or member.address for member in members if not member.healthy)


def _has_quorum(members: Sequence[EtcdMember]) -> bool:
    voters = [member for member in members if not member.learner]
    return sum(member.healthy for member in voters) > len(voters) // 2


def check_removal(members: Sequence[EtcdMember], leaving: EtcdMember) -> None:
    rest = [member for member in members if member != leaving]
    if not any(not member.learner for member in rest):
        raise SlipwayError(
            "it is the only control plane, and the cluster's data would go with it",
            f"Add another control plane first. If it is lost, {RESTORE}.",
        )
    if not (_has_quorum(members) and _has_quorum(rest)):
        raise SlipwayError(
            f"etcd would lose quorum without it, because these members are unhealthy: {_unhealthy(members)}",
            "Repair them, or remove them first.",
        )


def check_shrinking(before: int, after: int) -> None:
    """Applies the rule of `update_validation.check_control_planes` in a run that has not checked the Cluster."""
    if before - after > 1 and after <= before // 2:
        raise SlipwayError(
            f"another control plane has left in this run, and without both only {after} of {before} would remain",
            "Remove or replace one control plane in each run.",
        )


class LastServerError(SlipwayError):
    pass


def last_server() -> LastServerError:
    return LastServerError(
        "it has the only API server that answers, so it is not taken down",
        "Repair another control plane first; `slipway status` shows them.",
    )


def abandoned(members: Sequence[EtcdMember], roster: Mapping[str, NodeIdentity] | None) -> list[EtcdMember]:
    """Returns the unhealthy members that must be removed first, since they would block all other work.

    Those are the dead ones whose nodes have left the roster, since Pulumi deletes last, and a learner that an
    interrupted join has left. That has no vote, and its node starts again from nothing.
    """

    def has_left(member: EtcdMember) -> bool:
        if roster is None:
            return False
        return member.name not in roster and all(
            identity.private_address != member.address for identity in roster.values()
        )

    return [member for member in members if not member.healthy and (member.learner or has_left(member))]


def check_join(members: Sequence[EtcdMember]) -> None:
    """Raises if any member is unhealthy, since etcd then refuses a new one."""
    if _unhealthy(members):
        raise SlipwayError(
            f"etcd takes no new member while these are unhealthy: {_unhealthy(members)}",
            "Repair or remove them, then run `pulumi up` again.",
        )


def check_restart(members: Sequence[EtcdMember], address: str) -> None:
    """Raises unless all other members are healthy. With one or two members, a restart always pauses etcd."""
    others = [member for member in members if member.address != address]
    if _unhealthy(others):
        raise SlipwayError(
            f"it cannot be taken down while these etcd members are unhealthy: {_unhealthy(others)}",
            "Repair or remove them, then run `pulumi up` again.",
        )


def check_disruption(nodes: Mapping[str, NodeFacts], name: str | None, ignored: Collection[str] = ()) -> None:
    """Raises if another of our nodes is out of service. A node that is itself out of service may always be updated.

    Control planes do not wait for workers: workers are updated after them, so a broken one could never be repaired.
    Without a `name`, this checks every node before an upgrade begins.
    """

    def problem(node: NodeFacts) -> str:
        left_drained = name and is_drained(node)
        return f"is not Ready: {node.reason}" if not node.alive else "is still drained" if left_drained else ""

    own = nodes.get(name or "")
    if own and problem(own):
        return
    for other, node in sorted(nodes.items()):
        matters = node.is_control_plane or not (own and own.is_control_plane)
        if matters and OWNED in node.annotations and other not in ignored and problem(node):
            raise SlipwayError(
                f"the rollout stops here, because {other} {problem(node)}",
                f"Repair or remove {other}, or give it `inMaintenance: true`. Then run `pulumi up` again.",
            )
