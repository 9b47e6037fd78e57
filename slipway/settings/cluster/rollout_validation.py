"""Validation of `cluster.upgrade.canaries` and of nodes in maintenance."""

import difflib
from collections.abc import Iterator, Mapping

from slipway.settings.cluster import Cluster
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.nodes import Node

_CANARIES: Path = ("cluster", "upgrade", "canaries")
_ROLES: Path = ("nodes", "*", "role")


def validate(cluster: Cluster, nodes: Mapping[str, Node], *, autoscales: bool) -> Iterator[ValidationIssue]:
    known = sorted({each for name, node in nodes.items() for each in node.selectors(name)})
    for entry in cluster.upgrade.canaries:
        if entry not in known:
            close = difflib.get_close_matches(entry.lower(), known, n=1, cutoff=0.8)
            advice = f"did you mean {close[0]}?" if close else "autoscaled nodes cannot be canaries"
            message = f"{entry} is not the name, the pool or the role of any node; {advice}"
            yield ValidationIssue(_CANARIES, message, (_ROLES, ("nodes", "*", "pool")))
    away = sorted(name for name, node in nodes.items() if node.in_maintenance)
    if cluster.adopt:
        for path in [
            *([_CANARIES] if cluster.upgrade.canaries else []),
            *(("nodes", n, "inMaintenance") for n in away),
        ]:
            yield ValidationIssue(path, "must wait until the adoption is done; remove it for now")
    servers = [name for name, node in nodes.items() if node.role == "control-plane"]
    held = [name for name in servers if nodes[name].is_held_back(name, cluster.upgrade.canaries)]
    if autoscales and 0 < len(held) < len(servers):
        message = f"leaves out {held[0]}, so a new autoscaled node could be newer than its API server; "
        yield ValidationIssue(_CANARIES, message + "name all control planes with `control-plane`, or none", (_ROLES,))
    for index, name in enumerate(name for name in away if name in servers):
        if len(servers) < 3:
            message = "etcd has no quorum without this control plane; grow to three first, or just shut it down, "
            message += "which stops the API but no other node's pods"
        elif index:
            message = "another control plane is in maintenance, and only one may be; bring that one back first"
        else:
            continue
        yield ValidationIssue(("nodes", name, "inMaintenance"), message, (_ROLES,))
