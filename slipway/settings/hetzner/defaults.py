"""What a stack on Hetzner gets unless its file says otherwise."""

from typing import Any

from slipway.settings.hetzner import MTU

_WIREGUARD_HEADER = 60
_CALICO = {"encapsulation": "VXLAN", "mtu": MTU - _WIREGUARD_HEADER}
"""VXLAN's header is smaller, so turning WireGuard on later needs no new MTU."""


def apply(sections: dict[str, Any]) -> dict[str, Any]:
    cluster, calico = sections.get("cluster"), sections.get("calico")
    if calico is None:
        is_open = isinstance(cluster, dict) and str(cluster.get("network") or "calico").lower() == "calico"
        if not is_open or sections.get("cilium") is not None:
            return sections
    if not isinstance(calico := calico or {}, dict) or calico.get("attach"):
        return sections
    return {**sections, "calico": calico | {key: value for key, value in _CALICO.items() if calico.get(key) is None}}
