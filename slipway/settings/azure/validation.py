"""Validation of the `azure` section, alone and against the others."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from slipway.settings import cloud_validation
from slipway.settings.azure import UBUNTU, Azure, AzureNetwork, VmOptions, machines
from slipway.settings.azure import scalars as azure_scalars
from slipway.settings.azure import tags as azure_tags
from slipway.settings.azure.history import History
from slipway.settings.cluster import Cluster
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.hosts.validation import is_secret
from slipway.settings.stack import Settings

_PATH: Path = ("azure",)
_NETWORK: Path = ("azure", "network")
_SUBNETS = ((*_NETWORK, "cidr"), (*_NETWORK, "subnet"), (*_NETWORK, "controlPlaneSubnet"))
_RESERVED_IN_SUBNET = 5
_SMALLEST_SYSTEM_DISK = 30
_LARGEST_SCALE_SET = 1000
_NO_PLAN = "the default image has no purchase plan; set `image` too, or remove this"
_NO_BGP = "Azure's networks have no routers that speak BGP with a VM, and pass on no ARP"


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    azure = settings.azure
    if azure is None:
        yield from cloud_validation.options_without_section(settings, "azure")
        return
    if settings.kubeconfig or settings.bootkube:
        other = "kubeconfig" if settings.kubeconfig else "bootkube"
        yield ValidationIssue(
            _PATH, f"makes machines for a new cluster, which `{other}` has no use for; remove one of the two"
        )
    else:
        yield from _network(azure.network)
        yield from _machines(settings, azure)
        if settings.cluster:
            yield from _cluster(settings, azure, settings.cluster)
            yield from _spread(settings, azure)
            yield from _sizes(settings, azure)
            yield from _room(settings, azure.network)
            yield from _pod_network(settings)
            yield from _scale_sets(settings, azure)
        elif azure.file_shares:
            yield ValidationIssue((*_PATH, "fileShares"), "is not for ICP, which has its own driver; remove it")


def _entries(settings: Settings) -> Iterator[tuple[Path, str | None, VmOptions]]:
    yield from (
        (("nodes", name), node.size, node.cloud_options(VmOptions)) for name, node in settings.listed_nodes.items()
    )
    yield from ((("pools", name), pool.size, pool.cloud_options(VmOptions)) for name, pool in settings.pools.items())


def _network(network: AzureNetwork) -> Iterator[ValidationIssue]:
    second = {"controlPlaneSubnet": network.control_plane_subnet}
    others = second | {"podSubnet": network.pod_subnet, "routeTable": network.route_table}
    for key, value in others.items():
        if value and azure_scalars.is_id(value) != network.exists:
            message = "Slipway makes the whole network or none of it; give ids here and in `subnet`, or in neither"
            yield ValidationIssue((*_NETWORK, key), message, _SUBNETS)
        elif value and network.exists and key != "routeTable":
            ours, theirs = (azure_scalars.subnet_parts(each.lower())[:3] for each in (network.machines, value))
            if ours != theirs:
                yield ValidationIssue(
                    (*_NETWORK, key), "is in another network than `subnet`; use one network", _SUBNETS
                )
    if network.exists:
        for key in sorted(network.model_fields_set & {"name", "cidr"}):
            yield ValidationIssue(
                (*_NETWORK, key), "is for a new network, and `subnet` names one that exists; remove this"
            )
        return
    given = {"subnet": network.machines} | second
    subnets = {key: IPv4Network(value) for key, value in given.items() if value and not azure_scalars.is_id(value)}
    for key, subnet in subnets.items():
        if not subnet.subnet_of(IPv4Network(network.cidr)):
            yield ValidationIssue(
                (*_NETWORK, key), f"{subnet} is not within `cidr` ({network.cidr}); change one", _SUBNETS
            )
        elif subnet.prefixlen > 29:
            yield ValidationIssue((*_NETWORK, key), "Azure's smallest subnet is a /29; use a larger one", _SUBNETS)
        elif key != "subnet" and subnet.overlaps(subnets["subnet"]):
            yield ValidationIssue(
                (*_NETWORK, key), f"overlaps `subnet` ({network.machines}); move one of them", _SUBNETS
            )


def _machines(settings: Settings, azure: Azure) -> Iterator[ValidationIssue]:
    yield from cloud_validation.logins(settings, "azure", "Azure")
    disks = {(*_PATH, "osDisk"): azure.os_disk}
    for path, size, options in _entries(settings):
        name, disks[*path, "azure", "osDisk"] = str(path[1]), options.os_disk
        if "." in name or name.isdecimal():
            yield ValidationIssue(path, "names a VM and its host, which take no dot and not only digits; rename it")
        elif path == ("nodes", "bastion"):
            yield ValidationIssue(path, "is the name of the bastion's VM; rename it")
        if size and (size_error := azure_scalars.size_error(size)):
            yield ValidationIssue((*path, "size"), size_error)
        if options.plan and not (options.image or azure.image):
            yield ValidationIssue((*path, "azure", "plan"), _NO_PLAN)
        if options.zone and options.zone not in azure.zones:
            message = f"{options.zone} is not among azure.zones; add it there, or remove this"
            yield ValidationIssue((*path, "azure", "zone"), message, ((*_PATH, "zones", "*"),))
    if azure.plan and not azure.image:
        yield ValidationIssue((*_PATH, "plan"), _NO_PLAN)
    for path, disk in disks.items():
        if disk and disk.size < _SMALLEST_SYSTEM_DISK:
            yield ValidationIssue(
                path, f"is smaller than Azure's Linux images; use {_SMALLEST_SYSTEM_DISK} GiB or more"
            )
    yield from cloud_validation.allowed_networks((*_PATH, "allowedNetworks"), azure.allowed_networks)
    if "0.0.0.0/0" in azure.trusted_networks:
        message = "opens the kubelets and etcd to every peered network, and the bastion to everyone; list your networks"
        yield ValidationIssue((*_PATH, "trustedNetworks"), message, warning=True)


def _cluster(settings: Settings, azure: Azure, cluster: Cluster) -> Iterator[ValidationIssue]:
    yield from cloud_validation.endpoint_and_routers(settings, cluster, "Azure", _NO_BGP)
    for_icp = {
        (*_PATH, "servicePrincipal"): azure.service_principal,
        (*_PATH, "storageAccountType"): "storage_account_type" in azure.model_fields_set,
        (*_NETWORK, "podSubnet"): azure.network.pod_subnet,
        (*_NETWORK, "routeTable"): azure.network.route_table,
    }
    yield from (ValidationIssue(path, "is only for ICP; remove it") for path, given in for_icp.items() if given)
    if not azure.allow_schedulable_control_planes:
        yield from _schedulable(settings)


def _schedulable(settings: Settings) -> Iterator[ValidationIssue]:
    message = (
        "a pod there with `hostNetwork` could use the control plane's identity, which may change VMs and "
        "disks; add a worker instead, or set azure.allowSchedulableControlPlanes to true"
    )
    places = set()
    for name in settings.control_planes:
        node, listed = settings.nodes[name], settings.listed_nodes.get(name)
        if node.schedulable:
            places.add(("nodes", name) if listed and listed.schedulable else ("pools", str(node.pool)))
    yield from (ValidationIssue((*place, "schedulable"), message) for place in sorted(places))


def _spread(settings: Settings, azure: Azure) -> Iterator[ValidationIssue]:
    """Warns if one zone holds etcd's majority. That is unavoidable with fewer than three zones or control planes."""
    zones = {
        name: azure.zone_of(name, settings.nodes[name].cloud_options(VmOptions)) for name in settings.control_planes
    }
    for zone in azure.zones if min(len(azure.zones), len(zones)) >= 3 else ():
        there = [name for name in zones if zones[name] == zone]
        if len(there) > len(zones) // 2:
            message = f"{' and '.join(there)} are in zone {zone}, so etcd stops if it fails; give each an `azure.zone`"
            yield ValidationIssue((*_PATH, "zones"), message, warning=True)


def _sizes(settings: Settings, azure: Azure) -> Iterator[ValidationIssue]:
    """Checks sizes against images and disks. Azure would object only after it has deleted the old VM."""
    kinds = [(path, size or azure.size, azure.vm(options)) for path, size, options in _entries(settings)]
    kinds.append(((*_PATH, "bastion"), azure.bastion.size, VmOptions(image=azure.bastion.image)))
    for path, size, options in kinds:
        if azure_scalars.size_error(size):
            continue
        traits, disks = azure_scalars.size_traits(size), [options.os_disk, *(options.data_disks or {}).values()]
        if "p" in traits and options.image == UBUNTU:
            image = UBUNTU.replace(":server:", ":server-arm64:")
            yield ValidationIssue(
                path, f"{size} has an Arm processor, and the default image is for x64; set the image {image}"
            )
        if "s" not in traits and any(disk and disk.type.startswith("Premium") for disk in disks):
            yield ValidationIssue(
                path, f"{size} takes no Premium disk; use a size with an `s`, such as Standard_D4s_v5"
            )


def _room(settings: Settings, network: AzureNetwork) -> Iterator[ValidationIssue]:
    if network.exists or azure_scalars.is_id(network.control_plane_subnet):
        return
    for path, own in settings.networks.items():
        if own.overlaps(IPv4Network(network.cidr)):
            yield ValidationIssue(
                path, f"{own} overlaps azure.network.cidr ({network.cidr}); move one of them", _SUBNETS
            )
    control_planes = len(settings.control_planes)
    # The bastion and the internal balancer stand beside the control planes.
    needs = {"subnet": settings.most_nodes - control_planes, "controlPlaneSubnet": 0}
    needs["controlPlaneSubnet" if network.control_plane_subnet else "subnet"] += control_planes + 2
    for key, cidr in {"subnet": network.machines, "controlPlaneSubnet": network.control_plane_subnet}.items():
        if cidr and 0 < (room := IPv4Network(cidr).num_addresses - _RESERVED_IN_SUBNET) < needs[key]:
            message = f"{cidr} has {room} free addresses, and the cluster may need {needs[key]}; use a larger subnet"
            yield ValidationIssue((*_NETWORK, key), message, _SUBNETS)


def _pod_network(settings: Settings) -> Iterator[ValidationIssue]:
    """Requires an encapsulating pod network. Azure delivers a packet only to the VM that has its address."""
    yield from cloud_validation.encapsulation(
        settings,
        routed="Azure does not carry the routed network; add a `calico` or `cilium` section",
        calico="Azure drops IPIP, and pods' packets that are not wrapped; use VXLAN",
        cilium="Azure drops pods' packets that are not wrapped; use `tunnel`",
    )


def _scale_sets(settings: Settings, azure: Azure) -> Iterator[ValidationIssue]:
    for name, pool in settings.autoscaled_pools.items():
        if (pool.max or 0) > _LARGEST_SCALE_SET:
            yield ValidationIssue(
                ("pools", name, "max"), f"a scale set holds {_LARGEST_SCALE_SET} instances; add another pool"
            )
        parts = machines.scale_sets(azure, name, pool, History())
        if pool.max and (empty := [part.zones[0] for part in parts if not part.max]):
            message = f"is divided among the zones, which leaves none for zone {', '.join(empty)}; raise it"
            yield ValidationIssue(("pools", name, "max"), message, warning=True)
        for taken in sorted({part.name for part in parts} & settings.autoscaled_pools.keys() - {name}):
            yield ValidationIssue(
                ("pools", taken), f"is the name of a scale set of the pool {name}; rename one of them"
            )
        tags = azure_tags.node_template(name, pool, pool.size or azure.size)
        if (count := len(azure.tags | tags)) > azure_scalars.MOST_TAGS:
            message = f"with its labels and taints, its scale set would have {count} tags; Azure takes 50, so drop some"
            yield ValidationIssue(("pools", name), message)
        if any(map(is_secret, [*pool.labels.values(), *pool.taints])):
            message = "has a secret label or taint, which would be a tag of its scale set; write it in plain text"
            yield ValidationIssue(("pools", name), message)
    if settings.autoscaler and "price" in settings.autoscaler.expander:
        yield ValidationIssue(("autoscaler", "expander"), "the autoscaler knows no prices on Azure; use `least-waste`")
