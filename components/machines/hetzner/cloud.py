"""Provisions the Hetzner resources of a kubeadm cluster."""

from collections.abc import Sequence
from dataclasses import replace

import pulumi

from slipway.components import own_stack, resources
from slipway.components.autoscaler import NodeGroups
from slipway.components.cluster import api_resource
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.cluster.kubeadm import KubeadmCluster
from slipway.components.machines.cloud import Cloud, Infrastructure, with_cloud_provider
from slipway.components.machines.hetzner import scaling
from slipway.components.machines.hetzner.controller import HetznerCloudController
from slipway.components.machines.hetzner.network import HetznerApiBalancer, HetznerNetwork
from slipway.components.machines.hetzner.resources import Cleanup, CleanupMarks, ProjectCheck, ServerType
from slipway.components.machines.hetzner.server import HetznerServer
from slipway.components.machines.hetzner.site import HetznerSite
from slipway.components.machines.machine import Machine
from slipway.components.network.peering import BgpTopology
from slipway.components.plugin import Args
from slipway.contract.guards import PlannedMachine, ReplacementGuardSpec
from slipway.contract.hetzner import CleanupMarksSpec, CleanupSpec, InProject, Plan, ProjectCheckSpec, ServerTypeSpec
from slipway.host.files import hetzner as user_data
from slipway.settings.cluster import Cluster
from slipway.settings.hetzner import METADATA_SERVICE, groups, rollout, servers
from slipway.settings.hetzner.servers import BASTION, Shape
from slipway.settings.stack import Settings


class HetznerCloud(Cloud):
    metadata_service = METADATA_SERVICE

    def __init__(self, settings: Settings) -> None:
        assert settings.hetzner
        self._settings, state = settings, own_stack.state()
        self.plan = rollout.plan(settings, state)
        self.site = HetznerSite("hetzner", settings=settings.hetzner, state=state, can_move=not self.plan.joined)
        self.parts, self.pools = [self.site], {}
        self._groups = groups.node_groups(settings)
        self._project = Args(InProject, token=self.site.token, identity=self.site.identity)
        args = Args(
            ProjectCheckSpec,
            **self._project,
            plan=Plan.of(settings, self.plan.bastion).model_dump(),
            allowed_networks=settings.hetzner.allowed_networks,
            replaced=sorted(self.plan.replaced) or None,
        )
        self.site.after.append(ProjectCheck("hetzner", args, self.site.plugin_options(self.site)))

    def provision(self, cluster: Cluster) -> Infrastructure:
        site, port = self.site, cluster.api_port
        self._before_servers = [self._replacement_guard(cluster)]
        self.network = HetznerNetwork("hetzner", site=site, api_port=port)
        balancer = HetznerApiBalancer("hetzner-api", site=site, network=self.network, port=port)
        self.parts += [self.network, balancer]
        self._before_servers.append(self._cleanup())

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
            replaces=self.plan.replaced.get(name),
            bastion=bastion,
            each_boot=None if bastion else lambda address: user_data.forwarding(hetzner, address, port),
            after=self._before_servers,
        )
        self.parts.append(server)
        return server

    def _cleanup(self) -> pulumi.Resource:
        """A destroy reaches it when the servers are gone, and with them the programs that would make more."""
        site = self.site
        args = Args(CleanupSpec, **self._project, network_id=self.network.id.apply(str))
        in_use = [self.network, site.ssh_key, *scaling.placement_groups(site, self._groups).values()]
        return Cleanup("hetzner", args, site.plugin_options(site).merge(pulumi.ResourceOptions(depends_on=in_use)))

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

    def node_groups(self, cluster: ClusterHandle) -> NodeGroups:
        return scaling.node_groups(
            cluster=cluster,
            settings=self.cluster,
            site=self.site,
            network=self.network,
            pools=self._settings.autoscaled_pools,
            groups=self._groups,
        )

    def maintain(self, cluster: KubeadmCluster, after: Sequence[pulumi.Resource]) -> Sequence[pulumi.Resource]:
        args = Args(CleanupMarksSpec, **self._project, **api_resource.access(cluster.handle))
        options = self.site.plugin_options(self.site).merge(pulumi.ResourceOptions(depends_on=cluster.handle.nodes))
        types = [self._server_type(cluster, name, after) for name in self.servers]
        return [CleanupMarks("hetzner", args, options), *types]

    def _server_type(self, cluster: KubeadmCluster, name: str, after: Sequence[pulumi.Resource]) -> pulumi.Resource:
        node, shape = self._settings.nodes[name], self.plan.nodes[name]
        is_held = node.in_maintenance or node.is_held_back(name, self.cluster.upgrade.canaries)
        node_inputs, options = cluster.disruption(name, after)
        args = Args(
            ServerTypeSpec,
            **self._project,
            name=name,
            server_id=self.servers[name].id,
            server_urn=self.servers[name].server_urn,
            type=shape.size,
            location=shape.location,
            is_held=is_held or name in self.plan.waiting,
            node=node_inputs,
        )
        return ServerType(f"hetzner-{name}", args, options)
