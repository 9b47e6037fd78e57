"""Checks for every cloud that makes its own login, endpoint and load balancers. `title` is the cloud's name."""

import contextlib
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network
from typing import Any

from slipway.settings.cilium import Cilium
from slipway.settings.cilium import values as cilium_values
from slipway.settings.cluster import Cluster
from slipway.settings.combinations import POD_NETWORKS
from slipway.settings.core.base import InvalidSettingsError, Path, ValidationIssue
from slipway.settings.helm import values as helm_values
from slipway.settings.stack import Settings

PRIVATE_NETWORKS = [IPv4Network(cidr) for cidr in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]
_SHARED_BY_CARRIERS = IPv4Network("100.64.0.0/10")


def options_without_section(settings: Settings, section: str) -> Iterator[ValidationIssue]:
    for key, entries in (("nodes", settings.listed_nodes), ("pools", settings.pools)):
        for name, entry in entries.items() if not settings.kubeconfig else ():
            if getattr(entry, section).model_fields_set:
                message = f"has no effect without the `{section}` section; remove it"
                yield ValidationIssue((key, name, section), message, ((section,),))


def logins(settings: Settings, section: str, title: str) -> Iterator[ValidationIssue]:
    for key in sorted(settings.ssh.model_dump(exclude_none=True)):
        message = f"on {title}, Slipway logs in with a key and a bastion of its own; remove this"
        yield ValidationIssue(("ssh", key), message)
    for name, node in settings.listed_nodes.items():
        for key in sorted(node.model_dump(exclude_defaults=True).keys() & {"address", "privateAddress", "ssh"}):
            message = f"{title} makes this machine; remove this, or the `{section}` section"
            yield ValidationIssue(("nodes", name, key), message)


def allowed_networks(path: Path, networks: Sequence[str]) -> Iterator[ValidationIssue]:
    if "0.0.0.0/0" in networks:
        yield ValidationIssue(path, "opens SSH and the API to everyone; list your networks", warning=True)
    if all(any(map(IPv4Network(each).subnet_of, [*PRIVATE_NETWORKS, _SHARED_BY_CARRIERS])) for each in networks):
        message = "has only private addresses, and the API's is public; add the address that the internet sees you at"
        yield ValidationIssue(path, message, warning=True)


def endpoint_and_routers(settings: Settings, cluster: Cluster, title: str, no_bgp: str) -> Iterator[ValidationIssue]:
    """`no_bgp` says why the cloud's network carries neither BGP nor announcements on layer 2."""
    for key, value in {"endpoint": cluster.endpoint, "virtualIp": cluster.virtual_ip}.items():
        if value:
            message = f"on {title} a load balancer is the endpoint; remove this, and put a name in `externalEndpoint`"
            why = "VRRP cannot move an address on this network, and " if key == "virtualIp" else ""
            yield ValidationIssue(("cluster", key), why + message)
    for flag in sorted(cluster.kubelet.extra_args.keys() & {"cloud-provider", "provider-id"}):
        yield ValidationIssue(("cluster", "kubelet", "extraArgs", flag), f"Slipway sets this on {title}; remove it")
    if settings.load_balancer:
        message = f"{no_bgp}; remove this, and the cloud provider gives each Service an address on a load balancer"
        yield ValidationIssue(("loadBalancer",), message)
    if settings.bgp.peers:
        yield ValidationIssue(("bgp", "peers"), f"{no_bgp}; remove these")


def encapsulation(settings: Settings, *, routed: str, calico: str, cilium: str) -> Iterator[ValidationIssue]:
    """Requires a pod network that wraps every packet in UDP. Each argument is the message for one that does not."""
    if settings.network == "routed":
        yield ValidationIssue(("cluster", "network"), routed, POD_NETWORKS)
    if (section := settings.calico) and not section.attach:
        pools = {("ipPools", name): pool.encapsulation for name, pool in section.ip_pools.items()}
        for path, kind in ({(): section.encapsulation} | pools).items():
            if kind not in (None, "VXLAN"):
                yield ValidationIssue(("calico", *path, "encapsulation"), calico)
    if settings.cilium and cilium_value(settings.cilium, "routingMode") == "native":
        yield ValidationIssue(("cilium", "values", "routingMode"), cilium)


def cilium_value(cilium: Cilium, key: str) -> Any:
    """One of the user's values, or None."""
    with contextlib.suppress(InvalidSettingsError):  # Cilium's own checks report it
        return helm_values.user_values(cilium, cilium_values.variables(cilium)).get(key)
    return None
