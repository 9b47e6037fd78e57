"""Which Services an edit of `loadBalancer` would take an address from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from slipway.errors import SlipwayError
from slipway.maps import lookup
from slipway.settings.load_balancer.addresses import overlap

Object = Mapping[str, Any]
LEGACY = "legacy MetalLB"
# Beside `spec.loadBalancerIP`, which all of them read.
_PINS = {
    "MetalLB": ("metallb.io/loadBalancerIPs", "metallb.universe.tf/loadBalancerIPs"),
    "Cilium": ("lbipam.cilium.io/ips",),
    "kube-vip": ("kube-vip.io/loadbalancerIPs",),
    LEGACY: (),
}
_SHOWN = 10


def check_kept(before: Object, after: Object | None, services: Sequence[Object]) -> None:
    """`before` and `after` each have an `allocator`, its `release` and its `pools`. None is a removed section."""
    if lost := sorted(_losses(before, after, services)):
        more = [f"  and {len(lost) - _SHOWN} more"] if len(lost) > _SHOWN else []
        raise SlipwayError(
            "\n".join(["This edit would take addresses away from Services:", *lost[:_SHOWN], *more]),
            "Undo the edit, or change those Services first. To let them lose these addresses, "
            "set `loadBalancer.allowUnsafeChange: true` for one run"
            + ("." if after else ", and remove the section after that run."),
        )


def _losses(before: Object, after: Object | None, services: Sequence[Object]) -> Iterator[str]:
    for service in services:
        meta = service["metadata"]
        for address in filter(None, (each.get("ip") for each in lookup(service, "status.loadBalancer.ingress") or [])):
            if reason := _reason(before, after, service, address):
                yield f"  {meta['namespace']}/{meta['name']} has {address}, {reason}"


def _pool_of(allocation: Object, address: str) -> str | None:
    for name, pool in allocation["pools"].items():
        skipped = pool["avoidBuggyIPs"] and address.endswith((".0", ".255"))
        if not skipped and any(overlap(block, address) for block in pool["addresses"]):
            return str(name)
    return None


def _reason(before: Object, after: Object | None, service: Object, address: str) -> str | None:
    if not after:
        return "which nothing would announce" if _pool_of(before, address) else None
    allocator, old, new = after["allocator"], _pool_of(before, address), _pool_of(after, address)
    # kube-vip writes each address into its Service, and reads the pools only for new ones.
    if old is None or before["allocator"] == allocator == "kube-vip":
        return None
    if new is None:
        return "which would be in no pool"
    if (before["allocator"], before["release"]) != (allocator, after["release"]):
        annotations = lookup(service, "metadata.annotations") or {}
        pins = [service["spec"].get("loadBalancerIP", ""), *(annotations.get(key, "") for key in _PINS[allocator])]
        if address not in ",".join(pins).replace(" ", "").split(","):
            return f"which a newly installed {allocator} need not give it again; put it in spec.loadBalancerIP"
    elif old != new and allocator != LEGACY:
        return f"which would move from the pool {old} to {new}"
    label = (lookup(service, "metadata.labels") or {}).get("slipway/pool")
    if allocator == "Cilium" and not after["pools"][new]["autoAssign"] and label != new:
        return f"which Cilium would keep for Services with the label slipway/pool={new}"
    return None
