"""Provisions the Azure resources of a kubeadm cluster."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pulumi

from slipway.components import resources
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines.azure import join_token, setup
from slipway.components.machines.azure.address import PublicAddress
from slipway.components.machines.azure.balancer import LoadBalancer, Port
from slipway.components.machines.azure.bastion import AzureBastion
from slipway.components.machines.azure.controller import AzureCloudController, cloud_config
from slipway.components.machines.azure.identity import ManagedIdentity
from slipway.components.machines.azure.network import AzureNetwork
from slipway.components.machines.azure.resources import ProviderRegistration
from slipway.components.machines.azure.security import SecurityGroup
from slipway.components.machines.azure.site import AzureSite
from slipway.components.machines.azure.vm import METADATA_SERVICE, VirtualMachine, planned_shape
from slipway.components.machines.cloud import Cloud, Infrastructure, with_cloud_provider
from slipway.components.network.peering import BgpTopology
from slipway.components.plugin import Args
from slipway.contract.azure import RegistrationSpec
from slipway.contract.guards import PlannedMachine, ReplacementGuardSpec
from slipway.host import user_data
from slipway.settings.azure import VmOptions, history, machines
from slipway.settings.cluster import Cluster
from slipway.settings.pools import POOL_LABEL, Pool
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
        self._vms = machines.nodes(settings, self._site.history)
        self.parts, self.pools = [self._site, self._network], {}

    def provision(self, cluster: Cluster) -> Infrastructure:
        site, network, port = self._site, self._network, cluster.api_port
        guard = self._replacement_guard(cluster)
        bastion = AzureBastion("azure-bastion", site=site, network=network, after=[guard])
        self._bastion = bastion.machine
        setup.set_up(site, bastion.machine, VmOptions(), bastion)
        self._identity = identity = ManagedIdentity("azure-control-plane", site=site)
        identity.control(network, file_shares=site.settings.file_shares is not None)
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

        made = []
        for name, planned in self._vms.items():
            is_control_plane = name in self._settings.control_planes
            vm = VirtualMachine(
                f"azure-{name}",
                site=site,
                hostname=name,
                role=planned.availability_set,
                size=planned.size,
                options=planned.options,
                subnet=network.control_plane if is_control_plane else network.machines,
                security_group=control_plane_group if is_control_plane else self._workers,
                pools=[inner.pool("nodes"), outer.pool("people")] if is_control_plane else [],
                identities=[identity] if is_control_plane else [],
                bastion=bastion.machine,
                after=[guard],
            )
            self.parts.append(vm)
            made.append(setup.set_up(site, vm.machine, planned.options, vm))

        self._cluster = with_cloud_provider(cluster)
        return Infrastructure(
            machines=made,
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
            name: Args(PlannedMachine, role=self._settings.nodes[name].role, shape=planned_shape(site, vm))
            for name, vm in self._vms.items()
        }
        args = Args(
            ReplacementGuardSpec,
            machines=planned,
            bastion="; ".join(filter(None, [bastion.size, bastion.image, bastion.plan])),
            missing=[name for name in planned if site.history.lacks(history.VM, name)] or None,
            max_unavailable=cluster.upgrade.max_unavailable,
        )
        return resources.ReplacementGuard("azure", args, site.plugin_options(site))

    def bgp_topology(self) -> BgpTopology:
        return BgpTopology.of(self._settings)

    def controller(self, cluster: ClusterHandle) -> pulumi.Resource:
        site, azure = self._site, self._site.settings
        if azure.file_shares:
            args = Args(RegistrationSpec, **site.account, namespace="Microsoft.Storage")
            ProviderRegistration("azure-storage", args, site.plugin_options(site))
        # One count holds for every node, so a control plane's disks count only if it runs workloads.
        nodes = self._settings.nodes.items()
        options = [self._vms[name].options for name, node in nodes if node.role == "worker" or node.schedulable]
        options += [pool.cloud_options(VmOptions) for pool in self._settings.autoscaled_pools.values()]
        return AzureCloudController(
            "azure",
            cluster=cluster,
            version=self._cluster.version,
            config=self._config,
            images=azure.images,
            file_shares=azure.file_shares,
            reserved_disk_slots=max((len(each.data_disks or {}) for each in options), default=0),
        )

    def finish(self, cluster: ClusterHandle, after: Sequence[pulumi.Resource]) -> None:
        keys = (
            [setup.instance_keys(self._site, self._bastion, cluster, after)] if self._settings.autoscaled_pools else []
        )
        self._site.guard_volumes("stack", [*after, *keys])

    def node_groups(self, cluster: ClusterHandle) -> "NodeGroups":
        from slipway.components.autoscaler import NodeGroup, NodeGroups
        from slipway.components.machines.azure.scale_set import ScaleSet

        facts = pulumi.Output.all(
            authority_hash=cluster.authority_hash,
            endpoint=cluster.endpoint,
            subnet=self._network.machines.prefix,
        )
        token_urls = []

        def groups_of(name: str, pool: Pool) -> dict[str, NodeGroup]:
            parts = machines.scale_sets(self._site.settings, name, pool, self._site.history)
            scale_set = ScaleSet(
                f"azure-pool-{name}",
                site=self._site,
                pool_name=name,
                pool=pool,
                subnet=self._network.machines,
                security_group=self._workers,
                script=facts.apply(lambda known: self._join_script(name, pool, known)),
                token_writer=self._identity,
                parts=parts,
            )
            self.parts.append(scale_set)
            token_urls.append(scale_set.token_url)
            return {
                part.name: NodeGroup(id=made, min=part.min, max=part.max, owner=scale_set, pool=name)
                for part, made in zip(parts, scale_set.names, strict=True)
            }

        groups: dict[str, NodeGroup] = {}
        for name, pool in self._settings.autoscaled_pools.items():
            groups |= groups_of(name, pool)
        return NodeGroups(
            provider="azure",
            groups=groups,
            cloud_config=self._config,
            # By default it compares all labels, in which a node differs from an empty scale set's template.
            flags={"balance-similar-node-groups": "true", "balancing-label": POOL_LABEL},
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
