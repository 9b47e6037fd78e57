"""What a stack's state says about its machines on Azure: which exist, and which keep the defaults of release 0.1.0.

A default that would replace a machine applies only to machines that are created with it. The site's output
`earlierDefaults` lists the others. A site without that output was last deployed by 0.1.0, which made all of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

SITE = "slipway:index:AzureSite"
OUTPUT = "earlierDefaults"
VM, SCALE_SET = "VirtualMachine", "VirtualMachineScaleSet"
BASTION = "bastion"


def _machines(resources: Sequence[Mapping[str, Any]]) -> frozenset[str]:
    return frozenset(
        f"{kind}/{(each.get('outputs') or {}).get('name')}"
        for kind in (VM, SCALE_SET)
        for each in resources
        if each["type"] == f"azure-native:compute:{kind}"
    )


@dataclass(frozen=True)
class History:
    """Machines are named by kind and name, such as `VirtualMachine/cp-1`."""

    has_site: bool = False
    """Without a site in state, nothing is known about machines, and no guard is relaxed."""
    existing: frozenset[str] = frozenset()
    earlier: frozenset[str] = frozenset()
    locations: frozenset[str] = frozenset()
    """The regions of the resource groups."""
    earlier_vaults: frozenset[str] = frozenset()
    """The Pulumi names of the vaults that still have the type which 0.1.0 gave them."""

    @classmethod
    def read(cls, resources: Sequence[Mapping[str, Any]]) -> Self:
        """Takes the resources in state, as `pulumi stack export` has them."""
        by_type: dict[str, list[Mapping[str, Any]]] = {}
        for resource in resources:
            by_type.setdefault(resource["type"], []).append(resource.get("outputs") or {})
        stored = _machines(resources)
        recorded = [site[OUTPUT] for site in by_type.get(SITE, []) if OUTPUT in site]
        groups = by_type.get("azure-native:resources:ResourceGroup", [])
        return cls(
            has_site=SITE in by_type,
            # What a replacement has deleted stays in state until its successor exists.
            existing=_machines([each for each in resources if not each.get("pendingReplacement")]),
            earlier=stored & frozenset().union(*recorded) if recorded else stored,
            locations=frozenset(group["location"] for group in groups if "location" in group),
            earlier_vaults=frozenset(
                each["urn"].split("::", 3)[3] for each in resources if each["type"] == "azure-native:keyvault:Vault"
            ),
        )

    def lacks(self, kind: str, name: str) -> bool:
        return self.has_site and f"{kind}/{name}" not in self.existing

    def is_earlier(self, kind: str, name: str) -> bool:
        return f"{kind}/{name}" in self.earlier

    @property
    def lacks_nodes(self) -> bool:
        """The bastion does not count, since it stores nothing."""
        return self.has_site and self.existing <= {f"{VM}/{BASTION}"}
