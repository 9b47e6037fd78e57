"""Validation of the `hetzner` section, alone and against the others."""

import collections
from collections.abc import Iterator
from ipaddress import IPv4Network

from slipway.settings import cloud_validation
from slipway.settings.cluster import Cluster
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.hetzner import BALANCER_TARGETS, MTU, NETWORK_ZONES, Hetzner, ServerOptions, server_type, servers
from slipway.settings.hetzner.groups import Group, node_groups
from slipway.settings.nodes import Node
from slipway.settings.pools import Pool
from slipway.settings.stack import Settings
from slipway.settings.versions import Version

_PATH: Path = ("hetzner",)
_NETWORK: Path = (*_PATH, "networkCidr")
_COUNTS: tuple[Path, ...] = (("pools", "*", "max"), ("pools", "*", "count"))
_LAYER_3 = "Hetzner's network delivers a packet only to the server that has its address"
_NO_BGP = "Hetzner's network has no routers that speak BGP, and passes on no ARP"
_PUBLIC_GATEWAY = IPv4Network("172.31.1.1/32")
_MOST_MEMBERS, _MOST_GROUPS = 100, 50
_LONGEST_NAME = 39
"""A server's name has 63 characters at most, and begins with the stack's identity."""
_VXLAN_HEADER = 50


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    hetzner = settings.hetzner
    if hetzner is None:
        yield from cloud_validation.options_without_section(settings, "hetzner")
    elif other := next((key for key in ("kubeconfig", "bootkube", "icp") if getattr(settings, key)), None):
        message = f"makes machines for a new kubeadm cluster, which `{other}` has no use for; remove one of the two"
        yield ValidationIssue(_PATH, message)
    elif cluster := settings.cluster:
        yield from cloud_validation.logins(settings, "hetzner", "Hetzner")
        yield from cloud_validation.allowed_networks((*_PATH, "allowedNetworks"), hetzner.allowed_networks)
        yield from cloud_validation.endpoint_and_routers(settings, cluster, "Hetzner", _NO_BGP)
        yield from _servers(settings, hetzner)
        yield from _locations(settings, hetzner)
        yield from _network(settings, hetzner, cluster)
        yield from _limits(settings, hetzner)
        yield from _placement_groups(settings, hetzner)
        yield from _autoscaler(settings, cluster)
        yield from _pod_network(settings)


def _entries(settings: Settings) -> Iterator[tuple[Path, Node | Pool]]:
    yield from ((("nodes", name), node) for name, node in settings.listed_nodes.items())
    yield from ((("pools", name), pool) for name, pool in settings.pools.items())


def _servers(settings: Settings, hetzner: Hetzner) -> Iterator[ValidationIssue]:
    for path, entry in _entries(settings):
        if entry.size:
            try:
                server_type(entry.size)
            except ValueError as error:
                yield ValidationIssue((*path, "size"), str(error))
        elif not hetzner.size:
            message = (
                "is missing, and there is no default because Hetzner retires its server types; "
                "set this or hetzner.size to one that `hcloud server-type list` prints"
            )
            yield ValidationIssue((*path, "size"), message, ((*_PATH, "size"),))
    for name in settings.nodes:
        if name == servers.BASTION:
            yield ValidationIssue(("nodes", name), "is the name of the bastion's server; rename it")
        elif len(name) > _LONGEST_NAME:
            message = f"a server's name adds the stack's to its node's; give nodes at most {_LONGEST_NAME} characters"
            yield ValidationIssue(("nodes", name), message)
    for name, pool in settings.autoscaled_pools.items():
        given = pool.cloud_options(ServerOptions).model_dump(exclude_defaults=True)
        for key in sorted(given.keys() & {"reservedAddress", "placementGroup"}):
            message = "cannot be chosen for servers that the autoscaler makes; remove it, or give the pool a `count`"
            yield ValidationIssue(("pools", name, "hetzner", key), message)
    has_address = hetzner.public_addresses or any(each.address != "none" for each in servers.nodes(settings).values())
    if hetzner.open_ports and not has_address:
        message = "has no effect, since no node has a public address; remove it, and use a Service of type LoadBalancer"
        yield ValidationIssue((*_PATH, "openPorts"), message, ((*_PATH, "publicAddresses"),))


def _locations(settings: Settings, hetzner: Hetzner) -> Iterator[ValidationIssue]:
    lists = {(*_PATH, "location"): hetzner.location}
    for path, entry in _entries(settings):
        lists[*path, "hetzner", "location"] = entry.cloud_options(ServerOptions).location or []
    zone = hetzner.network_zone or NETWORK_ZONES.get(hetzner.home)
    for path, locations in lists.items():
        for location in locations:
            own = NETWORK_ZONES.get(location, hetzner.network_zone)
            if not own:
                message = f"{location} is none of {', '.join(NETWORK_ZONES)}; if it is new, set hetzner.networkZone"
                yield ValidationIssue(path, message, ((*_PATH, "networkZone"),))
            elif zone and own != zone:
                message = f"{location} is in {own}, and the private network cannot reach beyond {zone}; choose another"
                yield ValidationIssue(path, message, ((*_PATH, "location"), (*_PATH, "networkZone")))


def _network(settings: Settings, hetzner: Hetzner, cluster: Cluster) -> Iterator[ValidationIssue]:
    network = IPv4Network(hetzner.network_cidr)
    if network.prefixlen > 24 or not any(map(network.subnet_of, cloud_validation.PRIVATE_NETWORKS)):
        message = "Hetzner takes a /24 or a larger part of 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16; choose one"
        yield ValidationIssue(_NETWORK, message)
    for path, own in (settings.networks | {_NETWORK: network}).items():
        if path != _NETWORK and own.overlaps(network):
            message = f"{own} overlaps hetzner.networkCidr ({network}); move one of them"
            yield ValidationIssue(path, message, (_NETWORK,))
        if own.overlaps(_PUBLIC_GATEWAY):
            message = f"holds {_PUBLIC_GATEWAY[0]}, through which Hetzner's servers reach the internet; move it"
            yield ValidationIssue(path, message)
    if cluster.api_port == 22:
        yield ValidationIssue(("cluster", "apiPort"), "the bastion forwards this port, and has SSH there; use another")


def _limits(settings: Settings, hetzner: Hetzner) -> Iterator[ValidationIssue]:
    where: Path = ("pools",) if settings.pools else ("nodes",)
    if settings.most_nodes + 2 > _MOST_MEMBERS:
        message = (
            f"a network at Hetzner holds {_MOST_MEMBERS} servers and load balancers. With each pool at its `max` there "
            f"are {settings.most_nodes} nodes, the bastion and the API's balancer; use fewer and larger servers"
        )
        yield ValidationIssue(where, message, _COUNTS)
    chosen, targets = hetzner.service_balancer_type, servers.most_targets(settings)
    if chosen and BALANCER_TARGETS[chosen] < targets:
        message = (
            f"{chosen} holds {BALANCER_TARGETS[chosen]} targets, and with each pool at its `max` a Service has "
            f"{targets}; remove this, and Slipway chooses a type that holds them"
        )
        yield ValidationIssue((*_PATH, "serviceBalancerType"), message, _COUNTS)


def _autoscaler(settings: Settings, cluster: Cluster) -> Iterator[ValidationIssue]:
    if settings.autoscaler and "price" in settings.autoscaler.expander:
        message = "the autoscaler knows no prices on Hetzner; use `least-waste`"
        yield ValidationIssue(("autoscaler", "expander"), message)
    first: dict[str, Group] = {}
    groups = node_groups(settings).values() if Version.parse(cluster.version).minor < 34 else ()
    for group in {each.pool: each for each in groups}.values():
        if (other := first.setdefault(group.architecture, group)).image != group.image:
            message = (
                f"differs from that of the pool {other.pool}, and before Kubernetes 1.34 the autoscaler takes one "
                "image for each architecture; give both the same"
            )
            yield ValidationIssue(("pools", group.pool, "hetzner", "image"), message)


def _placement_groups(settings: Settings, hetzner: Hetzner) -> Iterator[ValidationIssue]:
    groups = collections.defaultdict(list)
    for name, node in sorted(settings.nodes.items()):
        groups[servers.placement_group(name, node)].append(name)
    for group, names in groups.items():
        if len(names) > servers.GROUP_SIZE:
            message = (
                f"{len(names)} servers would be in the placement group {group}, which holds {servers.GROUP_SIZE}; "
                "number the workers, as in web-11, or give some another `hetzner.placementGroup`"
            )
            yield ValidationIssue(("nodes", names[-1]), message)
    count = len(groups) + len(node_groups(settings))
    if count > _MOST_GROUPS:
        message = (
            f"need {count} placement groups, and a project holds {_MOST_GROUPS}; "
            "use fewer pools, or let some nodes share a `hetzner.placementGroup`"
        )
        yield ValidationIssue(("nodes",), message, _COUNTS)


def _pod_network(settings: Settings) -> Iterator[ValidationIssue]:
    yield from cloud_validation.encapsulation(
        settings,
        routed=f"{_LAYER_3}, so it cannot carry the routed network; remove this for Calico, or add a `cilium` section",
        calico=f"{_LAYER_3}, and has no BGP; use VXLAN",
        cilium=f"{_LAYER_3}; use `tunnel`",
    )
    too_large = f"packets of that size vanish on Hetzner's private network, whose MTU is {MTU}; remove this"
    if settings.calico and (settings.calico.mtu or 0) > MTU - _VXLAN_HEADER:
        yield ValidationIssue(("calico", "mtu"), f"with VXLAN's header, {too_large}")
    if settings.cilium and (given := cloud_validation.cilium_value(settings.cilium, "MTU")) is not None:
        if str(given) == "0":
            message = "lets Cilium take the MTU of the public interface, which is too large; remove this"
            yield ValidationIssue(("cilium", "values", "MTU"), message)
        elif str(given).isdecimal() and int(given) > MTU:
            yield ValidationIssue(("cilium", "values", "MTU"), too_large)
