"""Resolves what a stack's other sections require of Cilium."""

from slipway.settings.cilium.values import CiliumContext
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.stack import Settings


def allocates(settings: Settings) -> bool:
    return load_balancer_resolved.speaker_of(settings) == "cilium"


def context_of(settings: Settings) -> CiliumContext:
    return CiliumContext(
        bgp=settings.has_routers and load_balancer_resolved.pod_network_speaks(settings),
        layer2=allocates(settings) and load_balancer_resolved.mode_of(settings) == "layer2",
        node_cidr_mask_size=settings.cluster.node_cidr_mask_size if settings.cluster else None,
        single_node=settings.cluster is not None and settings.most_nodes == 1,
        pod_cidr_ipv6=settings.pod_cidr_ipv6,
        node_cidr_mask_size_ipv6=settings.cluster.ipv6_node_mask
        if settings.cluster and settings.pod_cidr_ipv6
        else None,
        mtu=settings.cloud.mtu if settings.cloud else None,
    )


def etcd_nodes(settings: Settings) -> list[str]:
    etcd = settings.cilium.etcd if settings.cilium else None
    return sorted(set(etcd.nodes or settings.control_planes)) if etcd else []
