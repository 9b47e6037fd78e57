"""Creates all that ICP needs on Azure: machines by host group, one balancer, identities and the registry's share."""

import dataclasses
from collections.abc import Collection

import pulumi
from pulumi_azure_native import network as sdk

from slipway.components.icp.platform import Infrastructure, Platform, Share
from slipway.components.machines.azure import icp_provider, setup
from slipway.components.machines.azure.address import PublicAddress
from slipway.components.machines.azure.balancer import LoadBalancer, Port
from slipway.components.machines.azure.identity import ManagedIdentity, Role
from slipway.components.machines.azure.network import AzureNetwork
from slipway.components.machines.azure.security import SecurityGroup
from slipway.components.machines.azure.site import AzureSite
from slipway.components.machines.azure.storage import FileShare
from slipway.components.machines.azure.vm import VirtualMachine, planned_shape
from slipway.components.machines.machine import Machine
from slipway.settings.azure import Azure, machines
from slipway.settings.icp import HostGroup, Icp
from slipway.settings.icp import groups as icp_groups
from slipway.settings.stack import Settings


def provision(settings: Settings) -> Infrastructure:
    assert settings.azure
    assert settings.icp
    cluster = _Cluster(settings.azure, settings.icp)
    vms, groups = machines.nodes(settings, cluster.site.history), machines.host_groups(settings)
    boot = icp_groups.filled(icp_groups.listed(settings.nodes))["boot"][0]

    def machine(name: str, bastion: Machine | None) -> Machine:
        return cluster.machine(vms[name], groups[name], bastion)

    bastion = machine(boot, None)
    outputs = {"resource_group": cluster.site.group_name, "icp_boot_node": bastion.address}
    host, _, port = (settings.azure.bastion.external_address or "").partition(":")
    if host:
        after_the_vm = pulumi.Output.from_input(bastion.address).apply(lambda _: host)
        bastion = dataclasses.replace(bastion, address=after_the_vm, port=int(port or 22))
    made = [bastion, *(machine(name, bastion) for name in sorted(settings.nodes) if name != boot)]
    return Infrastructure(
        machines=[
            setup.set_up(cluster.site, each, vms[each.name].options, cluster.vms[each.name], block_metadata=True)
            for each in made
        ],
        platform=cluster.platform(),
        parts=cluster.parts,
        outputs=outputs,
        finish=lambda after: cluster.site.guard_volumes("stack", after),
    )


class _Cluster:
    def __init__(self, azure: Azure, icp: Icp) -> None:
        self._azure, self._icp = azure, icp
        self.site = site = AzureSite("azure", settings=azure)
        self._network = AzureNetwork("azure", site=site, pod_cidr=icp.pod_cidr)
        self._front = PublicAddress("control", site=site, label=f"{icp.name}-control")
        ports = {"master": icp.master_ports, "proxy": icp.proxy_ports}
        pools = {pool: [Port(number) for number in numbers] for pool, numbers in ports.items()}
        self._balancer = LoadBalancer("control", site=site, frontend=self._front, pools=pools)
        self._share = FileShare("registry", site=site, share="icpregistry")
        self._security: dict[str, SecurityGroup] = {}
        self._shapes: dict[str, str] = {}
        self.vms: dict[str, VirtualMachine] = {}

        # Each machine has one identity, which Azure then uses without being told which.
        self._nodes = self._masters = ManagedIdentity("nodes", site=site)
        self._nodes.grant("reader", Role.READER, site.group_id)
        if not azure.service_principal:
            self._masters = ManagedIdentity("masters", site=site)
            self._masters.control(self._network)
        self.parts: list[pulumi.Resource] = [site, self._network, self._front, self._balancer, self._share]
        self.parts += dict.fromkeys([self._nodes, self._masters])

    def _security_group(self, groups: Collection[HostGroup]) -> SecurityGroup:
        """Returns the security group for these host groups. Workers share theirs with management nodes.

        Kubernetes adds the rules of LoadBalancer Services to it.
        """
        name = "-".join(group for group in ("boot", "master", "proxy") if group in groups) or "worker"
        if name not in self._security:
            self._security[name] = security_group = SecurityGroup(
                name,
                site=self.site,
                network=self._network,
                listed_ports=[
                    *([22] if "boot" in groups else []),
                    *(self._icp.master_ports if "master" in groups else []),
                ],
                public_ports=self._icp.proxy_ports if "proxy" in groups else [],
            )
            self.parts.append(security_group)
        return self._security[name]

    def machine(self, planned: machines.Vm, groups: list[HostGroup], bastion: Machine | None) -> Machine:
        name, role, address = planned.name, groups[0], None
        if "boot" in groups:
            address = PublicAddress("boot", site=self.site, label=f"{self._icp.name}-bootnode")
            self.parts.append(address)
        self._shapes[name] = planned_shape(self.site, planned)
        self.vms[name] = vm = VirtualMachine(
            name,
            site=self.site,
            hostname=name,
            role=planned.availability_set,
            subnet=self._network.machines if role in ("worker", "proxy") else self._network.control_plane,
            security_group=self._security_group(groups),
            size=planned.size,
            options=planned.options,
            pools=[self._balancer.pool(pool) for pool in ("master", "proxy") if pool in groups],
            identities=[self._masters if role == "master" else self._nodes],
            public_address=address,
            bastion=bastion,
            forwards=True,
        )
        self.parts.append(vm)
        return vm.machine

    def _own_route_table(self) -> pulumi.Output[str]:
        """Creates a route table for an existing network, whose subnets Slipway does not change. Kubernetes fills it."""
        table = sdk.RouteTable(
            "routes",
            route_table_name="routes",
            resource_group_name=self.site.group_name,
            location=self._azure.location,
            tags=self._azure.tags,
            opts=self.site.options(self._network),
        )
        self.parts.append(table)
        return table.name

    def platform(self) -> Platform:
        # The controller's configuration is permanent, so it names the workers' parts even while there is no worker.
        workers = self.site.availability_set("worker")
        config = icp_provider.config(
            self.site,
            self._network,
            route_table=self._network.route_table_name or self._own_route_table(),
            identity=self._masters.client_id,
            security_group=self._security_group(["worker"]).name,
            availability_set=workers.name if workers else "",
        )
        return Platform(
            balancer=self._front.fqdn,
            config=config,
            registry_share=Share(
                source=self._share.source, username=self._share.account_name, password=self._share.key
            ),
            objects=icp_provider.storage_classes(),
            # An interface can be behind one public balancer, and the proxies' are behind ours.
            proxy_labels=["alpha.service-controller.kubernetes.io/exclude-balancer=true"],
            shapes=self._shapes,
            keeps_machines=False,
        )
