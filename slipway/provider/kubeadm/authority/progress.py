"""How far a rotation has come. Each Node's annotation names the new CA and the last step that the node has finished."""

import enum
from collections.abc import Iterable, Mapping

from slipway.contract.kubeadm import ClusterSpec
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.decide.labels_taints import OWNED
from slipway.provider.kubeadm.decide.update_validation import NodeIdentity, control_planes_going
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts

SETTING = "cluster.ca.revision"
ANNOTATION = "slipway/ca-rotation"
EXPOSED = "slipway-unwiped-control-planes"
"""The ConfigMap in `kube-system` that has, for each such host, the newest revision whose keys it holds."""
Nodes = Mapping[str, NodeFacts]


class Step(enum.StrEnum):
    """Every node finishes a step before any begins the next."""

    TRUST = enum.auto()
    """The node trusts both the old and the new CAs."""
    SIGN = enum.auto()
    """A control plane signs service-account tokens with the new key."""
    ISSUE = enum.auto()
    """A control plane signs with the new CAs, and has its own certificates from them."""
    RENEW = enum.auto()
    """The kubelet has its certificates from the new CA."""
    DROP = enum.auto()
    """The node trusts only the new CAs."""


def mark(rotation: str, step: Step) -> str:
    return f"{step} {rotation}"


def has_finished(node: NodeFacts, rotation: str, step: Step) -> bool:
    steps = list(Step)
    return node.annotations.get(ANNOTATION) in [mark(rotation, each) for each in steps[steps.index(step) :]]


def is_fixed(spec: ClusterSpec, node: NodeFacts) -> bool:
    """Whether Slipway can log in to this node."""
    return node.name in spec.roster and node.address in ("", spec.roster[node.name].private_address)


def leaving(spec: ClusterSpec, nodes: Nodes) -> list[str]:
    return sorted(name for name, node in nodes.items() if OWNED in node.annotations and name not in spec.roster)


def is_left_out(spec: ClusterSpec, node: NodeFacts) -> bool:
    """A worker in maintenance gets the new CA when it returns. The autoscaler removes its own nodes that are down."""
    if not is_fixed(spec, node):
        return not node.alive
    return spec.roster[node.name].in_maintenance and node.name not in spec.control_planes


def behind(spec: ClusterSpec, nodes: Nodes, rotation: str, step: Step) -> list[NodeFacts]:
    """Returns the nodes that have yet to take a step."""
    return [
        node
        for _, node in sorted(nodes.items())
        if not (is_left_out(spec, node) or has_finished(node, rotation, step))
        if node.name in spec.control_planes or step not in (Step.SIGN, Step.ISSUE)
    ]


def check_workers(spec: ClusterSpec, nodes: Nodes) -> None:
    if going := leaving(spec, nodes):
        raise SlipwayError(f"{', '.join(going)} must leave the cluster first", "Run `pulumi up` again after that.")
    for name, node in sorted(nodes.items()):
        if not (node.alive or node.is_control_plane or is_left_out(spec, node)):
            raise SlipwayError(
                f"every node needs the new CA, and {name} is not Ready",
                "Repair it, remove it or give it `inMaintenance: true`, and run `pulumi up` again.",
            )


def check_edit(
    issued: int, wanted: int, before: Mapping[str, NodeIdentity], after: Mapping[str, NodeIdentity], *, is_new: bool
) -> None:
    """`issued` is the highest revision of which a host may have keys. The edit `is_new` if no run has stored it."""
    if wanted < issued:
        raise SlipwayError(f"{SETTING} cannot go back from {issued} to {wanted}.", "Put it back. Raise it for new CAs.")
    # Pulumi deletes last, so the node would be cut off before it is drained, or leave with the new keys.
    if is_new and (going := sorted({*control_planes_going(before, after), *(before.keys() - after.keys())})):
        raise SlipwayError(
            f"This would rotate the CAs while {' and '.join(going)} leaves the cluster.",
            f"Remove or replace nodes in one run, and raise {SETTING} in the next.",
        )


def unwiped_warning(names: Iterable[str], revision: int) -> tuple[str, str]:
    """Returns the cause and the remedy for control planes that left with the keys of a `revision`."""
    return (
        f"a rotation of the CAs is due, because {' and '.join(sorted(names))} left the control plane without being "
        "wiped, and whoever has the disk has the cluster's keys",
        f"Set {SETTING} to {revision + 1}, raise cluster.encryption.keyRevision, and run `pulumi up`.",
    )
