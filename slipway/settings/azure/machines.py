"""The VMs and scale sets that a stack asks of Azure, with every default filled in."""

import re
from dataclasses import dataclass

from slipway.settings.azure import Azure, Disk, VmOptions, scalars
from slipway.settings.azure.history import BASTION, SCALE_SET, VM, History
from slipway.settings.icp import HostGroup
from slipway.settings.icp import groups as icp_groups
from slipway.settings.pools import Pool
from slipway.settings.stack import Settings

ICP_IMAGE = "Canonical:UbuntuServer:16.04-LTS:latest"
_ICP_SIZES: dict[HostGroup, str] = {
    "master": "Standard_D16s_v5",
    "management": "Standard_D8s_v5",
    "worker": "Standard_D4s_v5",
    "proxy": "Standard_D2s_v5",
    "boot": "Standard_D2s_v5",
}
"""A node in several groups gets the size, the disks and the availability set of the first."""
_ETCD = "/var/lib/etcd"
_ETCD_GIB = 128
"""The smallest Premium disk with 500 IOPS, which etcd needs under load."""


@dataclass(frozen=True, kw_only=True)
class Vm:
    name: str
    size: str
    options: VmOptions
    zone: str | None = None
    availability_set: str | None = None
    """It is used only in a site without zones."""
    keeps_defaults: bool = False
    """Whether it has the defaults of release 0.1.0."""


@dataclass(frozen=True, kw_only=True)
class ScaleSetPart:
    """One of a pool's scale sets."""

    name: str
    zones: list[str]
    min: int
    max: int


def bastion(azure: Azure) -> Vm:
    # Nothing that is meant for the nodes may replace it.
    options = VmOptions(image=azure.bastion.image, plan=azure.bastion.plan, os_disk=Disk(size=64))
    options = azure.vm(options)
    return Vm(name=BASTION, size=azure.bastion.size, options=options, zone=azure.zone_of(BASTION, options))


def host_groups(settings: Settings) -> dict[str, list[HostGroup]]:
    """The groups of each node of ICP. The first decides its defaults."""
    groups = icp_groups.filled(icp_groups.listed(settings.nodes))
    return {name: [group for group in _ICP_SIZES if name in groups[group]] for name in settings.nodes}


def nodes(settings: Settings, history: History) -> dict[str, Vm]:
    azure, groups = settings.azure, host_groups(settings) if settings.icp else {}
    assert azure
    planned = {}
    for name, node in settings.nodes.items():
        own = node.cloud_options(VmOptions)
        keeps = history.is_earlier(VM, name) and not own.new_defaults
        role: str = node.role
        if name in groups:
            role = group = groups[name][0]
            size = node.size or (azure.size if "size" in azure.model_fields_set else _ICP_SIZES[group])
            options = azure.vm(own, _icp_defaults(group, size, keeps=keeps))
        else:
            size, options = node.size or azure.size, azure.vm(own)
            if role == "control-plane" and not keeps:
                disks = {_ETCD: _fast_disk(_ETCD_GIB, size), **(options.data_disks or {})}
                options = options.model_copy(update={"data_disks": disks})
        planned[name] = Vm(
            name=name,
            size=size,
            options=options,
            zone=azure.zone_of(name, options),
            availability_set=None if role == "boot" else role if keeps else _availability_set(name, role, size),
            keeps_defaults=keeps,
        )
    return planned


def scale_sets(azure: Azure, name: str, pool: Pool, history: History) -> list[ScaleSetPart]:
    """A scale set for each zone, among which `min` and `max` are divided.

    In one that spans zones Azure chooses the zone, which may not be that of a pending pod's disk.
    """
    own, least, most = pool.cloud_options(VmOptions), pool.min or 0, pool.max or 0
    zones = [own.zone] if own.zone else azure.zones
    if len(zones) < 2 or (history.is_earlier(SCALE_SET, name) and not own.new_defaults):
        return [ScaleSetPart(name=name, zones=zones, min=least, max=most)]

    def share(total: int, index: int) -> int:
        return len(range(index, total, len(zones)))

    return [
        ScaleSetPart(name=f"{name}-z{zone}", zones=[zone], min=share(least, index), max=share(most, index))
        for index, zone in enumerate(zones)
    ]


def _availability_set(name: str, role: str, size: str) -> str:
    """A set lies on one cluster of hardware, which offers only some sizes. So each pool and size has its own.

    The pool is read from the name, so that moving a node between `pools` and `nodes` does not replace it.
    """
    numbered = re.fullmatch(r"(.+)-\d+", name)
    pool = numbered[1][:40] if numbered and role == "worker" else role
    return f"{pool}-{size.lower().removeprefix('standard_')}"


def _fast_disk(gib: int, size: str) -> Disk:
    return Disk(size=gib, type="Premium_LRS" if "s" in scalars.size_traits(size) else "StandardSSD_LRS")


def _icp_defaults(group: HostGroup, size: str, *, keeps: bool) -> VmOptions:
    is_busy = group in ("master", "boot")
    disks = {"/var/lib/docker": Disk(size=100, type="StandardSSD_LRS" if is_busy else "Standard_LRS")}
    if group == "master":
        disks |= dict.fromkeys([_ETCD, f"{_ETCD}-wal"], Disk(size=10) if keeps else _fast_disk(10, size))
    os_disk = Disk(size=100 if is_busy else 64, type="Standard_LRS")
    return VmOptions(image=ICP_IMAGE, os_disk=os_disk, data_disks=disks, accelerated_networking=group == "master")
