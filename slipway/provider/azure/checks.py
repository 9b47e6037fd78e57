"""What `slipway check` asks Azure: whether it has the stack's region, sizes and images, and the quota for them."""

import collections
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from slipway.contract.azure import PLUGIN
from slipway.maps import lookup
from slipway.provider import allowed_networks
from slipway.provider.azure import login
from slipway.provider.azure.api import AzureError, ResourceManager
from slipway.provider.kubeadm.decide.preflight.problems import Problem
from slipway.settings.azure import VmOptions, machines
from slipway.settings.azure.history import History
from slipway.settings.stack import Settings

_ALL = "azure"
"""In place of a host's name, for a problem of the whole subscription."""
_COMPUTE = "providers/Microsoft.Compute"
_TEMPLATE = {
    "$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
    "contentVersion": "1.0.0.0",
}


@dataclass(frozen=True)
class _Wanted:
    """A VM or a scale set."""

    name: str
    size: str
    options: VmOptions
    zones: Sequence[str]
    least: int = 1
    most: int = 1


@dataclass(frozen=True)
class _Running:
    size: str
    count: int
    place: tuple[str, ...] = ()
    """A VM's image, and then its zone."""


def check(settings: Settings, config: Mapping[str, str], resources: Sequence[Mapping[str, Any]]) -> list[Problem]:
    """Returns the problems. `config` is the stack's whole configuration, and `resources` is its state."""
    own = {key.removeprefix(f"{PLUGIN}:"): value for key, value in config.items() if key.startswith(f"{PLUGIN}:")}
    with login.logged_in(own) as api:
        return list(_Checks(api, settings, resources).run())


def _capabilities(size: Mapping[str, Any]) -> dict[str, str]:
    return {each["name"]: each["value"] for each in size.get("capabilities", [])}


class _Checks:
    def __init__(self, api: ResourceManager, settings: Settings, resources: Sequence[Mapping[str, Any]]) -> None:
        assert settings.azure
        self._api, self._settings, self._azure = api, settings, settings.azure
        self._location, self._history = settings.azure.location, History.read(resources)
        self._groups = [each["id"] for each in resources if each["type"] == f"{PLUGIN}:resources:ResourceGroup"]
        self._image = functools.cache(self._find_image)

    def run(self) -> Iterator[Problem]:
        yield from allowed_networks.problems(_ALL, self._azure.allowed_networks)
        if refusal := self._region():
            yield refusal
            return
        unregistered = list(self._registrations())
        yield from unregistered
        if not all(problem.warning for problem in unregistered):
            return
        wanted, running = list(self._wanted()), self._running()
        for each in wanted:
            # Azure withdraws sizes and images, which does not disturb a VM that has them.
            place = (str(each.options.image).lower(), *each.zones)
            is_settled = running.get(each.name) == _Running(each.size.lower(), 1, place)
            for check, found in (("size", self._size_faults(each)), ("image", self._image_faults(each))):
                yield from (Problem(each.name, check, cause, remedy, is_settled) for cause, remedy in found)
        yield from self._quota(wanted, running)
        yield from self._earlier_defaults()

    def _wanted(self) -> Iterator[_Wanted]:
        settings, azure = self._settings, self._azure
        vms = [*machines.nodes(settings, self._history).values(), *([] if settings.icp else [machines.bastion(azure)])]
        yield from (_Wanted(vm.name, vm.size, vm.options, [vm.zone] if vm.zone else []) for vm in vms)
        for name, pool in settings.autoscaled_pools.items():
            size, options = pool.size or azure.size, azure.vm(pool.cloud_options(VmOptions))
            for part in machines.scale_sets(azure, name, pool, self._history):
                yield _Wanted(part.name, size, options, part.zones, part.min, part.max)

    def _running(self) -> dict[str, _Running]:
        """The stack's VMs and scale sets in this region. The quota already counts them as used."""
        found = {}
        for group in self._groups if self._location in self._history.locations else ():
            for vm in self._api.all_of(f"{group}/{_COMPUTE}/virtualMachines"):
                image = lookup(vm, "properties.storageProfile.imageReference") or {}
                name = image.get("id") or ":".join(
                    image.get(key, "") for key in ("publisher", "offer", "sku", "version")
                )
                size = lookup(vm, "properties.hardwareProfile.vmSize").lower()
                found[vm["name"]] = _Running(size, 1, (name.lower(), *vm.get("zones", [])))
            for each in self._api.all_of(f"{group}/{_COMPUTE}/virtualMachineScaleSets"):
                found[each["name"]] = _Running(each["sku"]["name"].lower(), int(each["sku"]["capacity"]))
        return found

    def _region(self) -> Problem | None:
        remedy = "Choose another `azure.location`; `az account list-locations --output table` lists them."
        listed = self._api.all_of("locations", **{"api-version": "2022-12-01"})
        if self._location not in {each["name"] for each in listed}:
            return Problem(_ALL, "region", f"the subscription has no region {self._location}", remedy)
        if self._location not in self._history.locations or self._history.lacks_nodes:
            for detail in self._validate_a_deployment():
                if detail.get("code", "").startswith("RequestDisallowed"):
                    cause = f"Azure would refuse resources in {self._location}: {detail.get('message')}"
                    return Problem(_ALL, "region", cause, remedy)
        return None

    def _validate_a_deployment(self) -> Iterator[dict[str, Any]]:
        """Yields the errors of a dry run. No list shows that a region is closed to new customers, or by a policy."""
        group = self._azure.resource_group or "slipway-check"
        place = {"location": self._location, "tags": self._azure.tags}
        network = {"type": "Microsoft.Network/networkSecurityGroups", "apiVersion": "2024-05-01", "name": "check"}
        inside = {
            "type": "Microsoft.Resources/deployments",
            "apiVersion": "2022-09-01",
            "name": "check",
            "resourceGroup": group,
            "dependsOn": [group],
            "properties": {"mode": "Incremental", "template": _TEMPLATE | {"resources": [network | place]}},
        }
        outside = {"type": "Microsoft.Resources/resourceGroups", "apiVersion": "2022-09-01", "name": group, **place}
        properties = {"mode": "Incremental", "template": _TEMPLATE | {"resources": [outside, inside]}}
        try:
            path = f"providers/Microsoft.Resources/deployments/slipway-check-{self._location}/validate"
            self._api.call("POST", path, {"location": self._location, "properties": properties})
        except AzureError as error:
            # An account that may only read cannot validate. The other checks still work for it.
            if error.status not in (400, 403):
                raise
            waiting = [error.detail]
            while waiting:
                yield (detail := waiting.pop())
                waiting += detail.get("details") or []

    def _registrations(self) -> Iterator[Problem]:
        needed = {
            "Compute": True,
            "Network": True,
            "ManagedIdentity": True,
            "KeyVault": self._settings.autoscaled_pools,
            "Storage": self._settings.icp or self._azure.file_shares,
        }
        for namespace in (f"Microsoft.{name}" for name, is_needed in needed.items() if is_needed):
            if self._api.call("GET", f"providers/{namespace}")["registrationState"] != "Registered":
                # Until this one is registered, Azure reports no quota.
                blocks = namespace == "Microsoft.Compute"
                remedy = f"Run `az provider register --wait --namespace {namespace}`"
                remedy += ", and check again." if blocks else ". `pulumi up` tries that too."
                yield Problem(_ALL, "registration", f"{namespace} is not registered", remedy, warning=not blocks)

    @functools.cached_property
    def _sizes(self) -> dict[str, dict[str, Any]]:
        skus = self._api.all_of(f"{_COMPUTE}/skus", **{"$filter": f"location eq '{self._location}'"})
        return {sku["name"].lower(): sku for sku in skus if sku["resourceType"] == "virtualMachines"}

    def _size_faults(self, wanted: _Wanted) -> Iterator[tuple[str, str]]:
        another = f"Choose another `size`; `az vm list-skus --location {self._location} --output table` lists them."
        size, options = self._sizes.get(wanted.size.lower()), wanted.options
        restrictions = size.get("restrictions", []) if size else []
        if not size or any(each["type"] == "Location" for each in restrictions):
            yield f"{wanted.size} is not offered to this subscription in {self._location}", another
            return
        zones = {zone for place in size["locationInfo"] for zone in place.get("zones", [])}
        zones -= {zone for each in restrictions for zone in each["restrictionInfo"].get("zones", [])}
        if lacking := sorted({*wanted.zones} - zones):
            offered = f"only in zone {', '.join(sorted(zones))}" if zones else "in no zone"
            yield (
                f"{wanted.size} is not offered in zone {', '.join(lacking)}; {self._location} has it {offered}",
                another,
            )
        has, disks = _capabilities(size), list((options.data_disks or {}).values())
        if len(disks) > int(has.get("MaxDataDiskCount", len(disks))):
            yield f"{wanted.size} takes {has['MaxDataDiskCount']} data disks, and this needs {len(disks)}", another
        if options.accelerated_networking and has.get("AcceleratedNetworkingEnabled") == "False":
            yield f"{wanted.size} has no accelerated networking", another

    def _find_image(self, image: str) -> dict[str, Any] | None:
        """Returns an image's properties. Those of a gallery's image are in its definition."""
        if image.startswith("/"):
            definition, _, version = image.partition("/versions/")
            found = self._api.get(definition) if version in ("", "latest") or self._api.get(image) else None
            return found and found["properties"]
        publisher, offer, sku, version = image.split(":")
        publishers = f"{_COMPUTE}/locations/{self._location}/publishers"
        versions = f"{publishers}/{publisher}/artifacttypes/vmimage/offers/{offer}/skus/{sku}/versions"
        if version == "latest":
            newest = self._api.get(versions, **{"$top": "1", "$orderby": "name desc"})
            version = newest[0]["name"] if newest else ""
        found = self._api.get(f"{versions}/{version}") if version else None
        return found["properties"] if found else None

    def _image_faults(self, wanted: _Wanted) -> Iterator[tuple[str, str]]:
        name = str(wanted.options.image)
        if (image := self._image(name)) is None:
            remedy = f"Choose another `image`; `az vm image list --all --location {self._location}` lists them."
            yield f"{self._location} has no image {name}", remedy
            return
        has = _capabilities(self._sizes.get(wanted.size.lower(), {}))
        for own, offered in (("architecture", "CpuArchitectureType"), ("hyperVGeneration", "HyperVGenerations")):
            if image.get(own) and offered in has and image[own].lower() not in has[offered].lower().split(","):
                cause = f"{name} is for {image[own]}, and {wanted.size} runs {has[offered]}"
                yield cause, "Choose another `image` or `size`."
        yield from self._plan_faults(name, image.get("plan") or image.get("purchasePlan"), wanted.options.plan)

    def _plan_faults(self, image: str, plan: Mapping[str, str] | None, given: str | None) -> Iterator[tuple[str, str]]:
        if not plan:
            # An image that was made from one with a plan needs that plan, and does not always say so.
            if given and not image.startswith("/"):
                yield f"{image} has no purchase plan", "Remove `plan`."
            return
        publisher, product, name = (plan[key] for key in ("publisher", "product", "name"))
        if given != (needed := f"{publisher}:{product}:{name}"):
            yield f"{image} needs its purchase plan", f"Set `plan: {needed}` beside the image."
        agreements = "providers/Microsoft.MarketplaceOrdering/offerTypes/virtualmachine"
        terms = self._api.get(f"{agreements}/publishers/{publisher}/offers/{product}/plans/{name}/agreements/current")
        if not lookup(terms or {}, "properties.accepted"):
            remedy = f"Run `az vm image terms accept --publisher {publisher} --offer {product} --plan {name}`."
            yield f"the subscription has not accepted the terms of {image}", remedy

    def _cores(self, size: str, count: int) -> collections.Counter[str]:
        """What `count` machines take of the region's quota, and of their family's."""
        if not (sku := self._sizes.get(size.lower())):
            return collections.Counter()
        return collections.Counter(
            dict.fromkeys(("cores", sku["family"].lower()), int(_capabilities(sku)["vCPUs"]) * count)
        )

    def _quota(self, wanted: Sequence[_Wanted], running: Mapping[str, _Running]) -> Iterator[Problem]:
        least, most = collections.Counter[str](), collections.Counter[str]()
        for each in wanted:
            now = running.get(each.name, _Running("", 0))
            for total, count in ((least, max(each.least, now.count)), (most, max(each.most, now.count))):
                total.update(self._cores(each.size, count))
                total.subtract(self._cores(now.size, now.count))
        remedy = "Ask for more under Quotas in Azure's portal, or choose fewer or smaller machines."
        for usage in self._api.all_of(f"{_COMPUTE}/locations/{self._location}/usages"):
            key, free = usage["name"]["value"].lower(), max(int(usage["limit"]) - int(usage["currentValue"]), 0)
            if most[key] > free:
                fits = least[key] <= free
                need = f"the pools at their `max` need {most[key]}" if fits else f"the stack needs {least[key]}"
                cause = f"{usage['name']['localizedValue']} in {self._location}: {free} are free, and {need} more"
                yield Problem(_ALL, "quota", cause, remedy, warning=fits)

    def _earlier_defaults(self) -> Iterator[Problem]:
        """Names the machines that today's defaults would change."""
        kept, new = (machines.nodes(self._settings, history) for history in (self._history, History()))
        names = [
            name
            for name, vm in kept.items()
            if vm.options != new[name].options or (not vm.zone and vm.availability_set != new[name].availability_set)
        ]
        for name, pool in self._settings.autoscaled_pools.items():
            parts = (machines.scale_sets(self._azure, name, pool, history) for history in (self._history, History()))
            names += [name] if len(next(parts)) != len(next(parts)) else []
        remedy = "See 'Stacks from 0.1.0' in docs/how-to/clouds/azure.md."
        yield from (Problem(name, "defaults", "it keeps the defaults of release 0.1.0", remedy, True) for name in names)
