"""What the fake subscription may use: regions, sizes, images, quota and resource providers. Tests change it."""

import collections
import re

from pydantic import BaseModel

from slipway.lab.fakes.azure.records import Record, Records, RefusedError
from slipway.maps import lookup

_SERIES = ("B{}ls_v2", "B{}s_v2", "D{}_v5", "D{}s_v5", "D{}ps_v5", "E{}s_v5")
SIZES = [f"Standard_{series.format(cores)}" for series in _SERIES for cores in (2, 4, 8, 16)]
_WITH_PLANS = ("resf", "center-for-internet-security-inc")
PUBLISHERS = ("canonical", "debian", "redhat", *_WITH_PLANS)


class Offer(BaseModel):
    regions: list[str] = ["northeurope", "swedencentral", "westeurope"]
    closed_regions: list[str] = []
    """They are listed, and take resource groups, but nothing else."""
    restricted: dict[str, list[str]] = {}
    """For a size, the zones in which the subscription cannot have it. An empty list stands for the whole region."""
    cores: dict[str, int] = {}
    """The quota of a family, or of the region as `cores`, if it is not 1000."""
    registered: list[str] = [f"Microsoft.{name}" for name in ("Compute", "KeyVault", "ManagedIdentity", "Network")]
    accepted_terms: list[str] = []
    """By the names of the plans."""

    def require_open(self, region: str | None) -> None:
        if region in self.closed_regions:
            raise RefusedError(
                "RequestDisallowedByAzure", "The selected region is currently not accepting new customers."
            )

    def require_quota(self, records: Records, region: str) -> None:
        used = used_cores(records, region)
        if exceeded := [name for name, limit in self.cores.items() if used[name] > limit]:
            raise RefusedError("QuotaExceeded", f"This would exceed the approved quota of {exceeded[0]} in {region}.")


def used_cores(records: Records, region: str) -> collections.Counter[str]:
    """By family, and in all as `cores`."""
    used = collections.Counter[str]()
    for machine in [*records.of("VirtualMachine"), *records.of("instances")]:
        if (size := lookup(machine, "hardwareProfile.vmSize")) and machine["location"] == region:
            used.update(dict.fromkeys(("cores", family(size)), cores(size)))
    return used


def family(size: str) -> str:
    """Such as `standardDSv5Family`."""
    letters, _, version = size.lower().removeprefix("standard_").partition("_")
    return f"standard{re.sub('[0-9-]', '', letters).upper()}{version}Family"


def cores(size: str) -> int:
    return int(re.findall(r"\d+", size)[0])


def plan_of(image: Record) -> Record | None:
    """The purchase plan of an image reference."""
    if image.get("publisher", "").lower() not in _WITH_PLANS:
        return None
    return {"publisher": image["publisher"], "product": image["offer"], "name": image["sku"]}
