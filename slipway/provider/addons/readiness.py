"""Whether objects of the API are ready. Each function says what is still lacking, or returns None."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from slipway.maps import lookup
from slipway.provider.words import some

Object = Mapping[str, Any]


def condition(live: Object | None, kind: str) -> str | None:
    if live is None:
        return "does not exist"
    held: Object = next((each for each in lookup(live, "status.conditions") or [] if each["type"] == kind), {})
    if held.get("status") == "True":
        return None
    return f"is not {kind}" + (f": {held['message']}" if held.get("message") else "")


def rollout(live: Object | None) -> str | None:
    """Follows `kubectl rollout status`, but with `OnDelete` it asks only that the pods be available."""
    if live is None:
        return "does not exist"
    status = live.get("status", {})
    if status.get("observedGeneration", 0) < live["metadata"]["generation"]:
        return "has not been seen by its controller"
    if live["kind"] == "DaemonSet":
        keys = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
        wanted = status.get("desiredNumberScheduled", 0)
    else:
        keys = ("replicas", "updatedReplicas", "availableReplicas")
        wanted = live["spec"]["replicas"]
    running, updated, available = (status.get(key, 0) for key in keys)
    if lookup(live, "spec.updateStrategy.type") != "OnDelete":
        if updated < wanted - (lookup(live, "spec.updateStrategy.rollingUpdate.partition") or 0):
            return f"has {updated} of {wanted} pods up to date"
        if running > wanted:
            return "still runs old pods"
    return f"has {available} of {wanted} pods available" if available < wanted else None


def nodes(items: Sequence[Object], *, count: int, ready: bool, names: Collection[str]) -> str | None:
    lacking = {node["metadata"]["name"]: condition(node, "Ready") if ready else None for node in items}
    if absent := sorted(set(names) - lacking.keys()):
        return f"there is no node {some(absent)}"
    if not_ready := sorted(name for name in names if lacking[name]):
        others = f" (nor {some(not_ready[1:])})" if not_ready[1:] else ""
        return f"{not_ready[0]} {lacking[not_ready[0]]}{others}"
    good = sum(reason is None for reason in lacking.values())
    return f"{good} of {count} are {'Ready' if ready else 'there'}" if good < count else None
