"""Provisions the Metal resources that a stack's settings ask for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import pulumi

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines.cloud import Cloud, Infrastructure, with_cloud_provider
from slipway.components.machines.metal import autoscaled_peers
from slipway.components.machines.metal.addresses import ReservedIps
from slipway.components.machines.metal.device import Device, ExistingDevice
from slipway.components.machines.metal.neighbours import Routers, Site
from slipway.components.machines.metal.project import MetalProject
from slipway.components.machines.metal.resources import MetalAutoscaledDevices
from slipway.components.network.peering import AddressPool, BgpTopology, Peering, address_pools
from slipway.components.plugin import Args
from slipway.contract.metal import DevicesSpec
from slipway.settings.cluster import Cluster
from slipway.settings.load_balancer import LEGACY_CONFIG_MAP
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.metal import FIXED_LABEL, METADATA_SERVICE, DeviceOptions
from slipway.settings.metal import resolved as metal_resolved
from slipway.settings.pools import AUTOSCALED
from slipway.settings.stack import Settings

if TYPE_CHECKING:
    from slipway.components.autoscaler import NodeGroups

_ONE_OWNER = (
    "Every Service would lose its address. To do that, delete the Services of type LoadBalancer, "
    "remove `loadBalancer` in a run of its own, and add it anew."
)
_NOWHERE = "192.0.2.1"


def _annotating(bgp_topology: BgpTopology) -> BgpTopology:
    return replace(bgp_topology, annotations=autoscaled_peers.ANNOTATIONS, annotated=autoscaled_peers.ANNOTATED)


class MetalCloud(Cloud):
    metadata_service = METADATA_SERVICE

    def __init__(self, settings: Settings) -> None:
        assert settings.metal
        self._settings, self._metal = settings, settings.metal
        self._project = MetalProject(
            "metal", settings=settings.metal, asn=settings.bgp.asn, ssh_key=settings.cluster is not None
        )
        self.parts = [self._project]
        self._routers: dict[str, Routers] = {}
        self._own_peer: autoscaled_peers.Template | None = None
        if settings.load_balancer:
            owner = "the cloud controller" if metal_resolved.controller_reserves(settings) else "the stack"
            self._project.permanent("metal-addresses", self._project, {"Who reserves addresses": owner}, _ONE_OWNER)
        self.pools = self._address_pools()
        for name in metal_resolved.speakers(settings) if settings.kubeconfig else ():
            self.parts.append(device := ExistingDevice(f"metal-{name}", project=self._project, hostname=name))
            self._routers[name] = device.routers

    def _reserve(self, name: str, quantity: int) -> ReservedIps:
        self.parts.append(block := ReservedIps(name, project=self._project, quantity=quantity))
        return block

    def _address_pools(self) -> dict[str, AddressPool]:
        pools = address_pools(self._settings.load_balancer) if self._settings.load_balancer else {}
        for name, quantity in self._metal.reserved_ips.items():
            block = self._reserve(f"metal-pool-{name}", quantity)
            pools[name] = replace(pools.get(name, AddressPool(addresses=[])), addresses=[block.cidr])
        return dict(sorted(pools.items()))

    def provision(self, cluster: Cluster) -> Infrastructure:
        settings, project = self._settings, self._project
        self._owners = {
            name: MetalAutoscaledDevices(
                f"metal-{name}",
                Args(DevicesSpec, **project.access(), pool=name, cluster=cluster.name or pulumi.get_stack()),
                project.plugin_options(project),
            )
            for name in settings.autoscaled_pools
        }
        address = self._reserve("metal-endpoint", 1).address if metal_resolved.reserves_endpoint(settings) else None
        machines = {}
        for name, node in settings.nodes.items():
            # The autoscaler runs on a control plane. So a destroy has surely stopped it before its devices go.
            after = list(self._owners.values()) if node.role == "control-plane" else []
            device = Device(
                f"metal-{name}",
                project=project,
                hostname=name,
                plan=node.size,
                options=node.cloud_options(DeviceOptions),
                after=after,
            )
            self.parts.append(device)
            machines[name], self._routers[name] = device.machine, device.routers

        self._cluster = with_cloud_provider(cluster)
        # Nodes reach a lone control plane at its private address, which people cannot.
        alone = not (address is not None or cluster.endpoint or cluster.external_endpoint)
        return Infrastructure(
            machines=list(machines.values()),
            cluster=self._cluster,
            nodes={
                name: node.model_copy(update={"labels": {**node.labels, FIXED_LABEL: "true"}})
                for name, node in settings.nodes.items()
            },
            endpoint=address,
            announce_endpoint=address is not None,
            external_endpoint=machines[settings.control_planes[0]].address if alone else None,
        )

    def bgp_topology(self) -> BgpTopology | pulumi.Output[BgpTopology]:
        settings = self._settings
        plain = BgpTopology(peering=Peering(asn=settings.bgp.asn), pools=self.pools)
        if metal_resolved.controller_reserves(settings):
            return _annotating(plain)
        if not settings.load_balancer:
            return plain
        sites = pulumi.Output.all(**{name: routers.site for name, routers in self._routers.items()})
        return sites.apply(lambda known: self._at(known, plain))

    def _at(self, known: Mapping[str, Site | None], plain: BgpTopology) -> BgpTopology:
        """A preview takes a new device to be like the others, or else to be at a multihop site."""
        settings = self._settings
        usual = next(filter(None, known.values()), Site(2, True, self._metal.bgp_password is not None))
        speakers = {name: self._routers[name].peers(known[name] or usual) for name in metal_resolved.speakers(settings)}
        labels = {name: node.labels for name, node in sorted(settings.nodes.items())}
        peering = Peering(asn=settings.bgp.asn, node_peers=speakers, node_labels=labels)
        if not settings.autoscaled_pools:
            return replace(plain, peering=peering)
        site = known[settings.control_planes[0]] or usual
        usual_peers = {
            name: replace(peer, node_selector=AUTOSCALED, source_address=None, gateway=None)
            for name, peer in self._routers[settings.control_planes[0]].peers(site).items()
        }
        if site.multihop:
            # These routers have the same addresses for every device, whose user data routes them.
            shared = {f"{name}-autoscaled": peer for name, peer in usual_peers.items()}
            return replace(plain, peering=replace(peering, peers=shared, unnamed_nodes=[AUTOSCALED]))
        pattern = replace(usual_peers["metal-1"], address=_NOWHERE, node_selector=autoscaled_peers.NO_NODE)
        self._own_peer = autoscaled_peers.at_own_gateway(settings, pattern)
        if self._own_peer is None:
            pulumi.log.warn(
                "At this Metal site each device peers with a gateway of its own, which legacy MetalLB must be told "
                "beforehand. So autoscaled nodes announce no address. Use MetalLB 0.13 or newer."
            )
            return replace(plain, peering=peering)
        if load_balancer_resolved.speaker_of(settings) == "kube-vip":
            return _annotating(replace(plain, peering=peering))
        return replace(
            plain, peering=replace(peering, peers={autoscaled_peers.PATTERN: pattern}, unnamed_nodes=[AUTOSCALED])
        )

    def controller(self, cluster: ClusterHandle) -> pulumi.Resource:
        from slipway.components.machines.metal.controller import MetalCloudController

        return MetalCloudController(
            "metal-controller",
            cluster=cluster,
            project=self._project,
            load_balancer=self._controllers_speaker(),
            speakers="!node-role.kubernetes.io/control-plane",
        )

    def _controllers_speaker(self) -> str:
        section = self._settings.load_balancer
        if section is None or not metal_resolved.controller_reserves(self._settings):
            return ""
        if load_balancer_resolved.speaker_of(self._settings) == "kube-vip":
            return "kube-vip://"
        namespace = section.metallb.release_namespace
        if section.metallb.is_legacy:
            return f"metallb:///{namespace}/{LEGACY_CONFIG_MAP}?crdConfiguration=false"
        return f"metallb:///{namespace}?crdConfiguration=true"

    def node_groups(self, cluster: ClusterHandle) -> "NodeGroups":
        from slipway.components.machines.metal import scaling

        settings = self._settings
        return scaling.node_groups(
            cluster=cluster,
            settings=self._cluster,
            project=self._project,
            pools=settings.autoscaled_pools,
            owners=self._owners,
            routers=self._routers[settings.control_planes[0]].neighbours.distant,
            open_sessions=bool(settings.load_balancer) and not metal_resolved.controller_reserves(settings),
            own_peer=self._own_peer,
        )
