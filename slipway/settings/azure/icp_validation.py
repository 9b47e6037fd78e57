"""Validation of the `icp` section on Azure, whose balancer and network it must fit."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from slipway.settings.azure import Azure, AzureNetwork
from slipway.settings.azure.scalars import is_id
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.icp import Icp
from slipway.settings.icp import config as icp_config
from slipway.settings.icp.validation import place_of


def validate(section: Icp, azure: Azure) -> Iterator[ValidationIssue]:
    yield from _ports_and_pods(section)
    yield from _subnets(section, azure.network)


def _ports_and_pods(section: Icp) -> Iterator[ValidationIssue]:
    ports: Path = ("icp", "masterPorts")
    if shared := sorted({*section.master_ports} & {*section.proxy_ports}):
        message = f"{shared[0]} is in `masterPorts` too, and the balancer has one address; keep it in one list"
        yield ValidationIssue(("icp", "proxyPorts"), message, (ports,))
    if 22 in section.proxy_ports:
        yield ValidationIssue(("icp", "proxyPorts"), "22 would open the proxies' SSH to everyone; remove it")
    if missing := sorted({8001, 8443} - {*section.master_ports}):
        yield ValidationIssue(
            ports, f"lacks {missing[0]}, through which ICP's nodes and `cloudctl` reach it", warning=True
        )
    try:
        pods = icp_config.overrides(section).get("network_cidr", section.pod_cidr)
    except ValueError:
        return
    if pods != section.pod_cidr:
        message = "`network_cidr` differs from `podCidr`, for which Azure gets a subnet; set only that"
        yield ValidationIssue(place_of(section, "network_cidr"), message, (("icp", "podCidr"),))


def _subnets(section: Icp, network: AzureNetwork) -> Iterator[ValidationIssue]:
    """Checks Azure's network for ICP.

    Azure routes the pods, so they need a subnet of the network and a table for Kubernetes to fill.
    """
    place: Path = ("azure", "network")
    if network.exists:
        if not network.pod_subnet:
            yield ValidationIssue(
                (*place, "podSubnet"), "is missing; give the id of the subnet that `icp.podCidr` stands for"
            )
        if network.route_table:
            message = (
                "Kubernetes finds a table in another resource group only from 1.15, and ICP 3.1 has 1.12 at most; "
                "with such a release, remove this"
            )
        else:
            message = (
                "is not set, so the stack makes the table `routes` in its own resource group; "
                "attach that to your subnets, as docs/how-to/clouds/icp.md shows, or pods reach only their own node"
            )
        yield ValidationIssue((*place, "routeTable"), message, warning=True)
        return
    whole, pods, services = map(IPv4Network, (network.cidr, section.pod_cidr, section.service_cidr))
    depends_on = tuple((*place, key) for key in ("cidr", "subnet", "controlPlaneSubnet"))
    if not pods.subnet_of(whole):
        half = list(whole.subnets())[-1]
        message = f"{pods} becomes a subnet, and must lie inside azure.network.cidr ({whole}); use {half}, say"
        yield ValidationIssue(("icp", "podCidr"), message, depends_on)
    for subnet in (network.machines, network.control_plane_subnet):
        if subnet and not is_id(subnet) and pods.overlaps(IPv4Network(subnet)):
            yield ValidationIssue(
                ("icp", "podCidr"), f"{pods} overlaps the machines' subnet {subnet}; move one of them", depends_on
            )
    if services.overlaps(whole):
        message = f"{services} overlaps azure.network.cidr ({whole}); move one of them"
        yield ValidationIssue(("icp", "serviceCidr"), message, depends_on)
