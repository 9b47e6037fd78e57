"""Provisions the Azure resources of a kubeadm cluster."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pulumi

from slipway.components import resources
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines.azure import join_token
from slipway.components.machines.azure.address import PublicAddress
from slipway.components.machines.azure.balancer import LoadBalancer, Port
from slipway.components.machines.azure.bastion import AzureBastion
from slipway.components.machines.azure.controller import AzureCloudController, cloud_config
from slipway.components.machines.azure.identity import ManagedIdentity
from slipway.components.machines.azure.network import AzureNetwork
from slipway.components.machines.azure.security import SecurityGroup
from slipway.components.machines.azure.site import AzureSite
from slipway.components.machines.azure.vm import METADATA_SERVICE, VirtualMachine, shape
from slipway.components.machines.cloud import Cloud, Infrastructure, with_cloud_provider
from slipway.components.network.peering import BgpTopology
from slipway.components.plugin import Args
from slipway.contract.guards import PlannedMachine, ReplacementGuardSpec
from slipway.host import user_data
from slipway.settings.azure import VmOptions
from slipway.settings.cluster import Cluster
from slipway.settings.pools import Pool
from slipway.settings.stack import Settings

if TYPE_CHECKING:
    from slipway.components.autoscaler import NodeGroups


class AzureCloud(Cloud):
    metadata_service = METADATA_SERVICE

    def __init__(self, settings: Settings) -> None:
        assert settings.azure
        self._settings = settings
        self._site = AzureSite("azure", settings=settings.azure)
        apart = {".".join(map(str, path)): own for path, own in settings.networks.items()}
        self._network = AzureNetwork("azure", site=self._site, apart=apart)
        self.parts, self.pools = [self._site, self._network], {}

    def provision(self, cluster: Cluster) -> Infrastructure:
        site, network, port = self._site, self._network, cluster.api_port
        guard = self._replacement_guard(cluster)
        bastion = AzureBastion("azure-bastion", site=site, network=network, after=[guard])
        self._identity = identity = ManagedIdentity("azure-control-plane", site=site)
        identity.control(network)
        control_plane_group = SecurityGroup("azure-control-plane", site=site, network=network, listed_ports=[port])
        self._workers = SecurityGroup("azure-worker", site=site, network=network)
        self._config = cloud_config(site, network, identity, self._workers)

        # Nodes use the internal load balancer, so the cluster keeps running without outbound access.
        public, ports = PublicAddress("azure-api", site=site, label="api"), [Port(port, "/readyz")]
        inner = LoadBalancer(
            "azure-api-internal", site=site, frontend=network.control_plane, pools={"nodes": ports}, fixed_pools=True
        )
        outer = LoadBalancer("azure-api", site=site, frontend=public, pools={"people": ports}, fixed_pools=True)
        self.parts += [bastion, identity, control_plane_group, self._workers, public, inner, outer]

        machines = []
        for name, node in self._settings.nodes.items():
            is_control_plane = node.role == "control-plane"
            vm = VirtualMachine(
                f"azure-{name}",
                site=site,
                hostname=name,
                role=node.role,
                size=node.size,
                options=node.cloud_options(VmOptions),
                subnet=network.control_plane if is_control_plane else network.machines,
                security_group=control_plane_group if is_control_plane else self._workers,
                pools=[inner.pool("nodes"), outer.pool("people")] if is_control_plane else [],
                identities=[identity] if is_control_plane else [],
                bastion=bastion.machine,
                after=[guard],
            )
            self.parts.append(vm)
            machines.append(vm.machine)

        self._cluster = with_cloud_provider(cluster)
        return Infrastructure(
            machines=machines,
            cluster=self._cluster,
            nodes=self._settings.nodes,
            endpoint=inner.address,
            hold_endpoint=True,
            external_endpoint=cluster.external_endpoint or public.fqdn,
            outputs={"resourceGroup": site.group_name, "bastion": bastion.destination, "apiAddress": public.fqdn},
        )

    def _replacement_guard(self, cluster: Cluster) -> pulumi.Resource:
        site, bastion = self._site, self._site.settings.bastion
        planned = {
            name: Args(
                PlannedMachine, role=node.role, shape=shape(site, name, node.size, node.cloud_options(VmOptions))
            )
            for name, node in self._settings.nodes.items()
        }
        args = Args(
            ReplacementGuardSpec,
            machines=planned,
            bastion=f"{bastion.size}; {bastion.image}",
            max_unavailable=cluster.upgrade.max_unavailable,
        )
        return resources.ReplacementGuard("azure", args, site.plugin_options(site))

    def bgp_topology(self) -> BgpTopology:
        return BgpTopology.of(self._settings)

    def controller(self, cluster: ClusterHandle) -> pulumi.Resource:
        version, images = self._cluster.version, self._site.settings.images
        return AzureCloudController("azure", cluster=cluster, version=version, config=self._config, images=images)

    def node_groups(self, cluster: ClusterHandle) -> "NodeGroups":
        from slipway.components.autoscaler import NodeGroup, NodeGroups
        from slipway.components.machines.azure.scale_set import ScaleSet

        facts = pulumi.Output.all(
            authority_hash=cluster.authority_hash,
            endpoint=cluster.endpoint,
            subnet=self._network.machines.prefix,
        )
        token_urls = []

        def group(name: str, pool: Pool) -> NodeGroup:
            scale_set = ScaleSet(
                f"azure-pool-{name}",
                site=self._site,
                pool_name=name,
                pool=pool,
                subnet=self._network.machines,
                security_group=self._workers,
                script=facts.apply(lambda known: self._join_script(name, pool, known)),
                token_writer=self._identity,
            )
            self.parts.append(scale_set)
            token_urls.append(scale_set.token_url)
            return NodeGroup(id=scale_set.name, min=pool.min or 0, max=pool.max or 0, owner=scale_set)

        groups = {name: group(name, pool) for name, pool in self._settings.autoscaled_pools.items()}
        return NodeGroups(
            provider="azure",
            groups=groups,
            cloud_config=self._config,
            host_network=True,
            publish_token=join_token.publishing(token_urls, self._identity),
            blocks_metadata=True,
        )

    def _join_script(self, name: str, pool: Pool, known: Mapping[str, Any]) -> str:
        bootstrap = user_data.NodeBootstrapConfig(
            settings=self._cluster,
            authority_hash=known["authority_hash"],
            labels=pool.own_labels(name),
            taints=pool.taints,
            private_network=known["subnet"],
            metadata_service=METADATA_SERVICE,
            pool=pool,
        )
        return user_data.plain_script(bootstrap, token="", endpoint=known["endpoint"])
