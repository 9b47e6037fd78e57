"""Chooses a DNS pod to move. kubeadm starts both on the first node, where they would fail together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts

_TOLERATED = ("node-role.kubernetes.io/control-plane", "CriticalAddonsOnly")


class Pod(NamedTuple):
    name: str
    node: str
    """Empty until it is scheduled."""
    ready: bool


def pods(items: Sequence[Mapping[str, Any]]) -> list[Pod]:
    """Those that are not ending."""
    return [
        Pod(
            pod["metadata"]["name"],
            pod["spec"].get("nodeName", ""),
            any((each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", [])),
        )
        for pod in items
        if "deletionTimestamp" not in pod["metadata"] and pod["status"].get("phase") not in ("Failed", "Succeeded")
    ]


def open_nodes(nodes: Mapping[str, NodeFacts]) -> set[str]:
    """The nodes that a DNS pod can be scheduled on."""
    return {
        name
        for name, node in nodes.items()
        if node.ready
        and not node.cordoned
        and all(taint["key"] in _TOLERATED or taint["effect"] == "PreferNoSchedule" for taint in node.taints)
    }


def crowded(placed: Sequence[Pod]) -> list[Pod]:
    """The pods that share their node with another."""
    counts = Counter(pod.node for pod in placed)
    return [pod for pod in placed if pod.node and counts[pod.node] > 1]


def pod_to_move(placed: Sequence[Pod], nodes: Mapping[str, NodeFacts]) -> str | None:
    """Returns the pod to delete, if any. It is always the same one, so nodes that join together do not delete both."""
    holders = {pod.node for pod in placed}
    if "" in holders or not crowded(placed) or not open_nodes(nodes) - holders:
        return None
    return max(crowded(placed), key=lambda pod: (not pod.ready, pod.name)).name
