"""Calico: its installation, its BGP peers, and the `loopback` arrangement with MetalLB."""

from dataclasses import replace

import pulumi

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.network import retention
from slipway.components.network.calico.bgp import CalicoBgpPeers
from slipway.components.network.calico.loopback import CalicoLoopback
from slipway.components.network.calico.release import CalicoRelease
from slipway.components.network.peering import BgpTopology, Peering
from slipway.settings.calico import Calico, PeerOptions
from slipway.settings.load_balancer.resolved import mode_of, pod_network_speaks, speaker_of
from slipway.settings.stack import Settings

__all__ = ["CalicoBgpPeers", "CalicoLoopback", "CalicoNetwork", "CalicoRelease", "build"]


class CalicoNetwork(pulumi.ComponentResource):
    """Installs and configures Calico as a stack's settings ask."""

    ready: list[pulumi.Resource]
    """Once these exist, pods get addresses and routes."""

    def __init__(
        self,
        name: str,
        *,
        cluster: ClusterHandle,
        settings: Settings,
        bgp_topology: BgpTopology | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        if settings.installed_network == "calico":
            opts = retention.retained_options(self, opts)
        super().__init__("slipway:index:CalicoNetwork", name, None, opts)
        bgp_topology = bgp_topology or BgpTopology.of(settings)
        calico = _from_the_right_address(settings.calico or Calico(), bgp_topology.peering)
        announces, loopback = speaker_of(settings) == "calico", mode_of(settings) == "loopback"
        pools = bgp_topology.pools if announces else {}
        peering = _peering(settings, calico, bgp_topology.peering)
        speaks = announces or (settings.has_routers and pod_network_speaks(settings))

        child = pulumi.ResourceOptions(parent=self)
        release = CalicoRelease(name, cluster=cluster, settings=calico, bgp=speaks, opts=child)
        self.ready = [release]
        if speaks or calico.bgp.node_to_node_mesh is not None:
            # In the `loopback` mode the routes come from MetalLB, and Calico only passes them on.
            peers = CalicoBgpPeers(
                f"{name}-bgp",
                cluster=cluster,
                calico=release,
                peering=peering,
                pools=pools,
                announce=not loopback,
                hosts_have_routes=bool(settings.cluster and settings.cloud and settings.cloud.has_routers),
                opts=child,
            )
            self.ready.append(peers)
            if loopback:
                self.ready.append(
                    CalicoLoopback(
                        f"{name}-loopback", cluster=cluster, calico=release, pools=pools, after=[peers], opts=child
                    )
                )
        self.register_outputs({})


def build(settings: Settings, cluster: ClusterHandle, bgp_topology: BgpTopology | None = None) -> CalicoNetwork:
    return CalicoNetwork("calico", cluster=cluster, settings=settings, bgp_topology=bgp_topology)


def _from_the_right_address(calico: Calico, peering: Peering) -> Calico:
    """Lets the kernel choose the source address for peers behind a gateway.

    The route through the gateway uses the address that the peer accepts, which need not be the one that Calico
    detected.
    """
    routed = {name for peers in peering.node_peers.values() for name, peer in peers.items() if peer.gateway is not None}
    options = dict.fromkeys(routed, PeerOptions(source_address="None")) | calico.bgp.peers
    return calico.model_copy(update={"bgp": calico.bgp.model_copy(update={"peers": options})}) if routed else calico


def _peering(settings: Settings, calico: Calico, peering: Peering) -> Peering:
    if not pod_network_speaks(settings):
        return Peering(asn=settings.bgp.asn)
    if peering.unnamed_nodes:
        return peering
    if calico.bgp.per_node:
        listed = replace(peering, node_labels={name: node.labels for name, node in settings.nodes.items()})
        return listed.per_node(list(peering.peers))
    if calico.bgp.per_node is None and settings.cluster:
        return peering.per_node([name for name, peer in peering.peers.items() if peer.node_selector])
    return peering
