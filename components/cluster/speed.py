"""Says what a run loses through Pulumi's defaults, which a program cannot change."""

import math
import os
from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi.runtime.settings import SETTINGS

from slipway.maps import lookup
from slipway.settings.cluster import Cluster
from slipway.settings.core import limits
from slipway.settings.stack import Settings

_MANY = 100
"""With fewer new nodes, writing state takes seconds."""
_WRITES = 4
"""For each node: before and after its Host is created, and the same for its Node."""


def warn(settings: Settings, cluster: Cluster, outputs: Mapping[str, Any]) -> None:
    """`outputs` are those of the last run that succeeded. A run that gives the hosts no work gets no warning."""
    versions = {
        name: lookup(outputs, ("nodes", name, "version"))
        for name, node in settings.nodes.items()
        if not (node.in_maintenance or node.is_held_back(name, cluster.upgrade.canaries))
    }
    busy = sum(version != cluster.version for version in versions.values())
    if (parallel := int(SETTINGS.parallel or busy)) < busy:
        pulumi.log.warn(
            f"Pulumi works on {parallel} resource{'s' * (parallel > 1)} at once, so it prepares {busy} hosts in "
            f"{math.ceil(busy / parallel)} rounds where one would do. Add `--parallel {limits.NODES}`, which is safe."
        )
    added = sum(version is None for version in versions.values())
    is_self_managed = pulumi.get_organization() == "organization"
    if (
        added >= _MANY
        and is_self_managed
        and os.environ.get("PULUMI_SKIP_CHECKPOINTS", "").lower() not in ("1", "true")
    ):
        may_skip = "nodes" in outputs and not settings.machine_source
        pulumi.log.warn(
            f"To add {added} nodes, Pulumi writes the whole state {added * _WRITES} times, which can take minutes. "
            + ("PULUMI_SKIP_CHECKPOINTS=true saves that time, and is safe for adding these. " if may_skip else "")
            + "See 'Checkpoints' in docs/reference/performance.md."
        )
