"""Resolves what a stack's add-ons decide about its cluster: the pod network, kube-proxy and open ports."""

from collections.abc import Iterator

from slipway.maps import merged
from slipway.settings.cilium import ports as cilium_ports
from slipway.settings.cluster import Cluster, local_proxy
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.passthrough.validation import needs_strict_arp
from slipway.settings.stack import Settings


def with_network(settings: Settings, section: Cluster) -> Cluster:
    """The `cluster` section, with its pod network and whether it has kube-proxy."""
    kube_proxy = not settings.cilium.kube_proxy.replace if settings.cilium else section.kube_proxy
    return section.model_copy(update={"network": settings.installed_network, "kube_proxy": kube_proxy})


def cluster(settings: Settings, section: Cluster) -> Cluster:
    """The `cluster` section, with what the stack's add-ons decide about it."""
    section = with_network(settings, section)
    ports = list(dict.fromkeys([*section.firewall.ports, *_ports(settings)]))
    firewall = section.firewall.model_copy(update={"ports": ports})
    decided: dict[str, object] = {"firewall": firewall}
    if needs_strict_arp(settings):
        patches = section.kubeadm_patches
        proxy = merged(patches.kube_proxy_configuration, {"ipvs": {"strictARP": True}})
        decided["kubeadm_patches"] = patches.model_copy(update={"kube_proxy_configuration": proxy})
    supplied = bool(settings.cloud and settings.cloud.supplies_endpoint(settings))
    return local_proxy.resolved(section.model_copy(update=decided), len(settings.control_planes), has_endpoint=supplied)


def _ports(settings: Settings) -> Iterator[str]:
    if calico := settings.calico:
        if calico.attach != "manifest":
            yield "5473/tcp"  # Typha
        if calico.routes_by_bgp or (settings.has_routers and calico.bgp.node_to_node_mesh is not False):
            yield "179/tcp"
        for kind in sorted(calico.encapsulations - {"None"}):
            yield "4789/udp" if kind.startswith("VXLAN") else "ipip"
    if settings.cilium:
        yield from cilium_ports.needed(settings.cilium)
    if (load_balancer_resolved.speaker_of(settings), load_balancer_resolved.mode_of(settings)) == ("metallb", "layer2"):
        yield from ("7946/tcp", "7946/udp")  # the speakers elect the one that answers for an address
