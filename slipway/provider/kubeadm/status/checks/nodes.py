"""Checks the Node objects."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.kubeadm.status.checks.finding import REPAIR, Finding, because, logs, problem, warning
from slipway.provider.kubeadm.status.expected import Expected
from slipway.provider.kubeadm.status.facts import Observed

_SCALING_UP = timedelta(minutes=10)
_SCALING_DOWN = "ToBeDeletedByClusterAutoscaler"


def is_in_transit(node: NodeFacts, now: datetime) -> bool:
    """Whether an autoscaler has only just added the node, or is removing it."""
    is_new = bool(node.created) and now - datetime.fromisoformat(node.created) < _SCALING_UP
    return is_new or any(taint["key"] == _SCALING_DOWN for taint in node.taints)


def conditions(nodes: Mapping[str, NodeFacts], fixed: Mapping[str, object], now: datetime) -> Iterator[Finding]:
    """`fixed` are the nodes that the stack lists."""
    for name, node in sorted(nodes.items()):
        describe = f"See `kubectl describe node {name}`."
        if not node.ready:
            finding = warning if name not in fixed and is_in_transit(node, now) else problem
            remedy = logs(name, "kubelet") if name in fixed else describe
            yield finding("node", name, because(f"{name} is NotReady", node.reason), remedy)
        elif node.pressures:
            yield problem("node", name, f"{name} reports {' and '.join(node.pressures)}", describe)


def nodes(expected: Expected, observed: Observed) -> Iterator[Finding]:
    if observed.nodes is None:
        return
    for name in sorted(expected.spec.roster):
        node, wanted = observed.nodes.get(name), expected.version_of(name)
        if node is None:
            yield problem("node", name, f"{name} is Missing: the cluster has no such Node", REPAIR)
        elif node.version and str(node.version) != wanted:
            yield problem("node", name, f"{name} runs {node.version}, not {wanted}", REPAIR)
    yield from conditions(observed.nodes, expected.spec.roster, observed.now)
