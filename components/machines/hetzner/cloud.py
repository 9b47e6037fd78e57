"""Provisions the Hetzner resources of a kubeadm cluster."""

from dataclasses import replace
from typing import TYPE_CHECKING

import pulumi

from slipway.components import own_stack, resources
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines.cloud import Cloud, Infrastructure, with_cloud_provider
from slipway.components.machines.hetzner.controller import HetznerCloudController
from slipway.components.machines.hetzner.network import HetznerApiBalancer, HetznerNetwork
from slipway.components.machines.hetzner.server import HetznerServer
from slipway.components.machines.hetzner.site import HetznerSite
from slipway.components.machines.machine import Machine
from slipway.components.network.peering import BgpTopology
from slipway.components.plugin import Args
from slipway.contract.guards import PlannedMachine, ReplacementGuardSpec
from slipway.host.files import hetzner as user_data
from slipway.settings.cluster import Cluster
from slipway.settings.hetzner import METADATA_SERVICE, rollout, servers
from slipway.settings.hetzner.servers import BASTION, Shape
from slipway.settings.stack import Settings

if TYPE_CHECKING:
    from slipway.components.autoscaler import NodeGroups


class HetznerCloud(Cloud):
    metadata_service = METADATA_SERVICE

    def __init__(self, settings: Settings) -> None:
        assert settings.hetzner
        self._settings, state = settings, own_stack.state()
        self.plan = rollout.plan(settings, state)
        self.site = HetznerSite("hetzner", settings=settings.hetzner, state=state, can_move=not self.plan.joined)
        self.parts, self.pools = [self.site], {}

    def provision(self, cluster: Cluster) -> Infrastructure:
        site, port = self.site, cluster.api_port
        self._before_servers = [self._replacement_guard(cluster)]
        self.network = HetznerNetwork("hetzner", site=site, api_port=port)
        balancer = HetznerApiBalancer("hetzner-api", site=site, network=self.network, port=port)
        self.parts += [self.network, balancer]

        bastion = self._server(BASTION, self.plan.bastion)
        assert bastion.reserved_address is not None
        self.bastion = bastion.machine
        if outside := site.settings.bastion.external_address:
            host, _, ssh_port = outside.partition(":")
            address = bastion.id.apply(lambda _: host)
            self.bastion = replace(self.bastion, address=address, port=int(ssh_port) if ssh_port else None)
        self.servers = {name: self._server(name, shape, self.bastion) for name, shape in self.plan.nodes.items()}
        if waiting := self.plan.waiting:
            pulumi.log.warn(
                f"Servers are replaced one control plane or one batch of workers at a time, while all nodes are in the "
                f"cluster. These still wait: {', '.join(waiting)}. Run `pulumi up` again after this run."
            )

        self.cluster = with_cloud_provider(cluster)
        reserved = {name: each.reserved_address for name, each in self.servers.items()}
        return Infrastructure(
            machines=[each.machine for each in self.servers.values()],
            cluster=self.cluster,
            nodes=self._settings.nodes,
            endpoint=balancer.address,
            external_endpoint=cluster.external_endpoint or bastion.reserved_address,
            outputs={
                "apiAddress": bastion.reserved_address,
                "reservedAddresses": {name: address for name, address in reserved.items() if address is not None},
            },
        )

    def _server(self, name: str, shape: Shape, bastion: Machine | None = None) -> HetznerServer:
        assert self._settings.cluster
        hetzner, port = self.site.settings, self._settings.cluster.api_port
        server = HetznerServer(
            f"hetzner-{name}",
            site=self.site,
            network=self.network,
            hostname=name,
            shape=shape,
            replace=name in self.plan.replaced,
            bastion=bastion,
            each_boot=None if bastion else lambda address: user_data.forwarding(hetzner, address, port),
            after=self._before_servers,
        )
        self.parts.append(server)
        return server

    def _replacement_guard(self, cluster: Cluster) -> pulumi.Resource:
        plan = self.plan
        args = Args(
            ReplacementGuardSpec,
            machines={name: Args(PlannedMachine, role=each.role, shape=str(each)) for name, each in plan.nodes.items()},
            bastion=f"{plan.bastion}; {plan.bastion.size}",
            missing=sorted(plan.nodes.keys() - plan.joined) or None,
            max_unavailable=cluster.upgrade.max_unavailable,
        )
        return resources.ReplacementGuard("hetzner", args, self.site.plugin_options(self.site))

    def bgp_topology(self) -> BgpTopology:
        return BgpTopology.of(self._settings)

    def controller(self, cluster: ClusterHandle) -> pulumi.Resource:
        return HetznerCloudController(
            "hetzner",
            cluster=cluster,
            site=self.site,
            network_id=self.network.id,
            balancer_type=servers.service_balancer_type(self._settings),
        )

    def node_groups(self, cluster: ClusterHandle) -> "NodeGroups":
        raise pulumi.RunError("Autoscaled pools are not available on Hetzner yet.")
