"""Validation of the Cilium values that name addresses. Wrong ones are usually copied from another cluster."""

import contextlib
from collections.abc import Iterator, Mapping
from ipaddress import ip_address, ip_network
from typing import Any

from slipway.maps import lookup
from slipway.settings import resolved
from slipway.settings.cilium import Cilium
from slipway.settings.cilium import values as cilium_values
from slipway.settings.cilium.value_validation import place
from slipway.settings.cilium.values import CiliumContext, is_on
from slipway.settings.cluster import Cluster, local_proxy
from slipway.settings.core.base import ValidationIssue
from slipway.settings.core.ip_families import Network
from slipway.settings.core.scalars import as_ip
from slipway.settings.stack import Settings

_VARIABLES = (("cilium", "environment", "*"),)
_API_READS = (
    *(("cluster", key) for key in ("endpoint", "virtualIp", "localProxy", "externalEndpoint", "apiPort")),
    ("cluster", "apiServer", "certSANs", "*"),
    *(("nodes", "*", key) for key in ("role", "address", "privateAddress")),
)


def _network(text: Any) -> Network | None:
    with contextlib.suppress(ValueError):
        return ip_network(str(text), strict=False)
    return None


def _holds(whole: Network | None, part: Network) -> bool:
    return whole is not None and part[0] in whole and part[-1] in whole


def validate_pod_network(
    values: Mapping[str, Any], pod_cidr: str | None, context: CiliumContext
) -> Iterator[ValidationIssue]:
    """Checks the values that name the pod network. `values` are the chart's complete values."""
    pool = cilium_values.pod_pool(values) if cilium_values.ipam_mode(values) == "cluster-pool" else [pod_cidr]
    pods = list(filter(None, map(_network, [*pool, context.pod_cidr_ipv6])))
    for network in pods if lookup(values, "routingMode") == "native" else ():
        key = f"ipv{network.version}NativeRoutingCIDR"
        masquerades = lookup(values, f"enableIPv{network.version}Masquerade") is not False
        # That agent has a list of its own of the networks that are not masqueraded.
        decides = masquerades and values.get(key) and not is_on(values, "ipMasqAgent.enabled")
        if decides and not _holds(_network(values[key]), network):
            message = (
                f"does not hold the pod network {network}, so traffic between pods would be masqueraded and "
                "network policies would misjudge it; give a network that holds all pods"
            )
            yield ValidationIssue(place(key), message, _VARIABLES)
    for strict in ("encryption.strictMode", "encryption.strictMode.egress"):
        guarded = _network(lookup(values, f"{strict}.cidr"))
        ipv4 = [network for network in pods if network.version == 4]
        if is_on(values, f"{strict}.enabled") and not (guarded and (not ipv4 or any(map(guarded.overlaps, ipv4)))):
            message = "must name the network in which unencrypted traffic is forbidden; give the pod network"
            yield ValidationIssue(place(f"{strict}.cidr"), message, _VARIABLES)
    for strict in ("encryption.strictMode", "encryption.strictMode.egress", "encryption.strictMode.ingress"):
        if is_on(values, f"{strict}.enabled") and not is_on(values, "encryption.enabled"):
            yield ValidationIssue(
                place(f"{strict}.enabled"), "forbids nothing without encryption; set `cilium.encryption`"
            )


def validate_stack(settings: Settings, cilium: Cilium, theirs: Mapping[str, Any]) -> Iterator[ValidationIssue]:
    yield from _appended_networks(settings, theirs)
    if settings.cluster and not cilium.kube_proxy.api_endpoint:
        yield from _api_address(settings, settings.cluster, theirs)


def _appended_networks(settings: Settings, theirs: Mapping[str, Any]) -> Iterator[ValidationIssue]:
    taken = {"the service network": settings.service_cidr}
    taken |= {f"the node {name}": node.private_address or node.address for name, node in settings.nodes.items()}
    taken["cluster.virtualIp"] = settings.cluster.virtual_ip if settings.cluster else None
    for network in filter(None, map(_network, cilium_values.appended_networks(settings.pod_cidr, theirs))):
        for owner, text in taken.items():
            if (other := _network(text)) and network.overlaps(other):
                message = f"{network} overlaps {owner} ({text}); add a network outside it"
                yield ValidationIssue(place(cilium_values.POOL), message, (("*", "serviceCidr"), *_API_READS))
                break


def _api_address(settings: Settings, cluster: Cluster, theirs: Mapping[str, Any]) -> Iterator[ValidationIssue]:
    """Checks `k8sServiceHost` and `k8sServicePort`.

    Agents that do not reach the API never start, and no pod gets a network.
    """
    host, port = str(theirs.get("k8sServiceHost") or "").lower(), str(theirs.get("k8sServicePort") or "")
    if host == "auto" or lookup(theirs, "k8sServiceHostRef.name"):
        return
    planes = {name: settings.nodes[name] for name in settings.control_planes}
    addresses = [address for node in planes.values() for address in (node.address, node.private_address)]
    endpoints = [cilium_values.api_address(each) for each in (cluster.endpoint, cluster.external_endpoint) if each]
    hosts = {cluster.virtual_ip, *addresses, *cluster.api_server.cert_sans, *(e["k8sServiceHost"] for e in endpoints)}
    ports = {str(cluster.api_port), *(each["k8sServicePort"] for each in endpoints)}
    remedy = (
        "remove k8sServiceHost and k8sServicePort, which `cilium.kubeProxy.replace` fills in, "
        "or name a proxy of your own in `cilium.kubeProxy.apiEndpoint`"
    )
    if host == "localhost" or (as_ip(host) and ip_address(host).is_loopback):
        is_proxied = port == str(local_proxy.PORT) and resolved.cluster(settings, cluster).local_proxy
        if not is_proxied and (port not in ports or len(planes) < settings.most_nodes):
            message = f"Slipway puts no API on this port of every node's loopback address, as Talos does; {remedy}"
            yield ValidationIssue(place("k8sServiceHost"), message, _API_READS)
    # A name may lead anywhere, and a cloud or the lab chooses addresses later.
    elif as_ip(host) and host not in hosts and all(as_ip(n.private_address or n.address) for n in planes.values()):
        yield ValidationIssue(place("k8sServiceHost"), f"is no address of this cluster's API; {remedy}", _API_READS)
    elif port.isdecimal() and port not in ports and (not host or as_ip(host)):
        yield ValidationIssue(place("k8sServicePort"), f"is no port of this cluster's API; {remedy}", _API_READS)
