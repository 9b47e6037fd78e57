"""What a stack on Azure gets unless its file says otherwise."""

from typing import Any

_CALICO = {"encapsulation": "VXLAN", "mtu": 1350}
"""Azure drops a pod's packet that is not encapsulated, and may fragment one of over 1400 bytes."""


def apply(sections: dict[str, Any]) -> dict[str, Any]:
    # Like a bare section, a bare `fileShares:` turns its feature on.
    if isinstance(azure := sections["azure"], dict) and azure.get("fileShares", False) is None:
        sections = {**sections, "azure": azure | {"fileShares": {}}}
    if sections.get("calico") is None:
        return sections
    calico = sections["calico"] or {}
    if not isinstance(calico, dict) or calico.get("attach"):
        return sections
    return {**sections, "calico": calico | {key: value for key, value in _CALICO.items() if calico.get(key) is None}}
