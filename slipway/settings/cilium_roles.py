"""What a stack's other sections ask of Cilium."""

from slipway.settings import load_balancer_roles
from slipway.settings.cilium_values import Surroundings
from slipway.settings.stack import Settings


def allocates(settings: Settings) -> bool:
    return load_balancer_roles.speaker_of(settings) == "cilium"


def surroundings(settings: Settings) -> Surroundings:
    return Surroundings(
        bgp=settings.has_routers and load_balancer_roles.pod_network_speaks(settings),
        layer2=allocates(settings) and load_balancer_roles.mode_of(settings) == "layer2",
        node_cidr_mask_size=settings.cluster.node_cidr_mask_size if settings.cluster else None,
        single_node=settings.cluster is not None and settings.most_nodes == 1,
        pod_cidr_ipv6=settings.pod_cidr_ipv6,
        node_cidr_mask_size_ipv6=settings.cluster.ipv6_node_mask
        if settings.cluster and settings.pod_cidr_ipv6
        else None,
    )


def etcd_nodes(settings: Settings) -> list[str]:
    etcd = settings.cilium.etcd if settings.cilium else None
    return sorted(set(etcd.nodes or settings.control_planes)) if etcd else []
