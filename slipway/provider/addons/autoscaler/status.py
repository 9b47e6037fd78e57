"""Reads the ConfigMap in which the autoscaler reports its node groups after each of its loops."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from slipway import yamlio
from slipway.contract.cluster_api import ReportedGroup
from slipway.maps import lookup
from slipway.provider.addons import kube

_NAMESPACE = "/api/v1/namespaces/kube-system"
_UPDATED = "cluster-autoscaler.kubernetes.io/last-updated"


def _short(name: str) -> str:
    """Some clouds take a group as `type:place:name` or as a URL, and report only its name, in any letter case."""
    return re.split("[:/]", name)[-1].casefold()


def _written(config_map: Mapping[str, Any]) -> datetime:
    day, time, zone, *_ = config_map["metadata"]["annotations"][_UPDATED].split()
    return datetime.fromisoformat(f"{day}T{time}{zone}")


def lacking(
    config_map: Mapping[str, Any] | None, pods: Sequence[Mapping[str, Any]], groups: Sequence[ReportedGroup]
) -> str | None:
    """Says what the running autoscaler has yet to report, or returns None."""
    containers = [each for pod in pods for each in lookup(pod, "status.containerStatuses") or []]
    starts = [lookup(each, "state.running.startedAt") for each in containers if each["name"] == "autoscaler"]
    if not any(starts):
        return "is not running"
    # An autoscaler that was killed leaves its last status behind.
    if config_map is None or _written(config_map) < max(map(datetime.fromisoformat, filter(None, starts))):
        return "has not reported since it started"
    status = yamlio.load(config_map["data"]["status"])
    if (phase := status.get("autoscalerStatus")) != "Running":
        return f"has not finished a loop: {status.get('message') or phase}"
    reported = {_short(str(each["name"])): each.get("health", {}) for each in status.get("nodeGroups") or []}
    for group in groups:
        if (health := reported.get(_short(group.id))) is None:
            return f"does not report the node group {group.id}"
        if (limits := (health.get("minSize", 0), health.get("maxSize", 0))) != (group.min, group.max):
            return f"reports {limits[0]} to {limits[1]} nodes for {group.id}, and not {group.min} to {group.max}"
    return None


async def verdict(api: kube.Kube, groups: Sequence[ReportedGroup]) -> str | None:
    pods = await api.request("GET", f"{_NAMESPACE}/pods", labelSelector="app.kubernetes.io/name=cluster-autoscaler")
    return lacking(await api.get(f"{_NAMESPACE}/configmaps/cluster-autoscaler-status"), pods["items"], groups)
