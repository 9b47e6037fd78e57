"""Creates a virtual network with its subnets and a NAT gateway, or finds subnets that exist."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network

import pulumi
from pulumi_azure_native import network

from slipway.components.machines.azure.address import PublicAddress
from slipway.components.machines.azure.site import AzureSite
from slipway.settings.azure.scalars import subnet_parts


@dataclass(frozen=True)
class Subnet:
    id: pulumi.Input[str]
    name: str
    prefix: pulumi.Input[str]


class AzureNetwork(pulumi.ComponentResource):
    """A virtual network with subnets and a NAT gateway, or the existing subnets that `azure.network` names.

    Args:
        name: The Pulumi name of the component.
        site: The resource group and its settings.
        pod_cidr: The pod network, if Azure routes it. The pods then get a subnet, and every subnet gets a route table
            that Kubernetes fills.
        apart: Networks that an existing subnet must not overlap, by the names of their settings.
        opts: Pulumi's resource options.
    """

    name: pulumi.Input[str]
    group_name: pulumi.Input[str]
    machines: Subnet
    control_plane: Subnet
    pods: Subnet | None = None
    route_table_name: pulumi.Input[str] | None = None
    route_table_group: pulumi.Input[str] | None = None
    outbound_address: pulumi.Output[str] | None = None
    """The source address of the machines' outbound connections. It is None for an existing network."""
    foreign: dict[str, str]
    """The ids of the resources outside the site's resource group that Kubernetes uses, by a label."""
    foreign_network: str | None = None
    """The id of the virtual network, if it existed."""

    def __init__(
        self,
        name: str,
        *,
        site: AzureSite,
        pod_cidr: str | None = None,
        apart: Mapping[str, IPv4Network] | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:AzureNetwork", name, None, opts)
        self._site, self._prefix, self._apart, self.foreign = site, name, apart or {}, {}
        settings = site.settings.network
        fixed = settings.model_dump() | {"subnet": settings.machines}
        named = {f"azure.network.{key}": value for key, value in fixed.items()} | {"The pods' subnet": pod_cidr}
        self._last = site.permanent(f"{name}-network", self, named, unlocked=list(named) if site.is_moving else [])
        if settings.exists:
            self._find()
        else:
            self._create(pod_cidr)
        self.register_outputs({})

    @property
    def subnets(self) -> list[Subnet]:
        return list({each.name: each for each in (self.machines, self.control_plane, self.pods) if each}.values())

    def _find(self) -> None:
        settings = self._site.settings.network
        _, self.group_name, self.name, _ = subnet_parts(settings.machines)
        self.machines = self.control_plane = self._existing("machines", settings.machines)
        self.foreign_network = settings.machines.rsplit("/", 2)[0]
        # Azure refuses a second assignment of one role on one subnet.
        if settings.control_plane_subnet and settings.control_plane_subnet.lower() != settings.machines.lower():
            self.control_plane = self._existing("control-plane", settings.control_plane_subnet)
        if settings.pod_subnet:
            self.pods = self._existing("pods", settings.pod_subnet)
        if settings.route_table:
            self.foreign["routes"], parts = settings.route_table, settings.route_table.split("/")
            self.route_table_group, self.route_table_name = parts[4], parts[-1]

    def _existing(self, label: str, subnet_id: str) -> Subnet:
        self.foreign[label], parts = subnet_id, subnet_parts(subnet_id)

        def in_reach(subscription: str) -> str:
            if subscription.lower() != parts.subscription.lower():
                raise pulumi.RunError(
                    f"The subnet {parts.name} is in the subscription {parts.subscription}, and you are logged in to "
                    f"{subscription}.\nRun `pulumi config set azure-native:subscriptionId {parts.subscription}`."
                )
            return parts.name

        subnet = network.get_subnet_output(
            resource_group_name=parts.group,
            virtual_network_name=parts.network,
            subnet_name=self._site.subscription_id.apply(in_reach),
            opts=pulumi.InvokeOptions(parent=self),
        )
        prefix = subnet.apply(lambda it: self._usable(parts.name, it, has_machines=label != "pods"))
        # Whatever is put in the subnet follows the guard.
        return Subnet(self._last.urn.apply(lambda _: subnet_id), parts.name, prefix)

    def _usable(self, name: str, subnet: network.GetSubnetResult, *, has_machines: bool) -> str:
        """Checks an existing subnet, and returns its IPv4 prefix."""
        prefix = subnet.address_prefix or next(cidr for cidr in subnet.address_prefixes or () if "." in cidr)
        for setting, other in self._apart.items():
            if other.overlaps(IPv4Network(prefix)):
                raise pulumi.RunError(
                    f"{setting} ({other}) overlaps the subnet {name} ({prefix}).\n"
                    "Set it to addresses that the network and its peers do not use."
                )
        if has_machines and not (subnet.nat_gateway or subnet.route_table):
            pulumi.log.warn(
                f"The subnet {name} has no NAT gateway and no route table, and Azure gives a VM behind a load balancer "
                "no default way out. Attach a NAT gateway, unless a gateway or a hub gives it a default route.",
                self,
            )
        if has_machines and subnet.network_security_group:
            pulumi.log.warn(
                f"The subnet {name} has a security group, which Kubernetes does not edit. Allow the ports of your "
                "LoadBalancer Services there yourself.",
                self,
            )
        return prefix

    def _create(self, pod_cidr: str | None) -> None:
        site, name, settings = self._site, self._prefix, self._site.settings.network
        self.group_name = site.group_name
        # Its list of subnets is left out, and so is the table's list of routes: one that is given replaces Azure's.
        self._last = vnet = network.VirtualNetwork(
            name,
            virtual_network_name=settings.name,
            resource_group_name=site.group_name,
            location=site.settings.location,
            address_space=network.AddressSpaceArgs(address_prefixes=[settings.cidr]),
            tags=site.settings.tags,
            opts=site.options(self, ignore=["virtualNetworkPeerings"], depends_on=[self._last]),
        )
        self.name = vnet.name
        # A gateway is in one zone or in none, and so must its address be.
        child = pulumi.ResourceOptions(parent=self)
        outbound = PublicAddress(f"{name}-outbound", site=site, label="outbound", zonal=False, opts=child)
        self.outbound_address = outbound.address
        self._gateway = network.NatGateway(
            name,
            nat_gateway_name="outbound",
            resource_group_name=site.group_name,
            location=site.settings.location,
            sku=network.NatGatewaySkuArgs(name="Standard"),
            public_ip_addresses=[network.SubResourceArgs(id=outbound.id)],
            tags=site.settings.tags,
            opts=site.options(self),
        )
        self._table = None
        if pod_cidr:
            self._table = network.RouteTable(
                name,
                route_table_name="routes",
                resource_group_name=site.group_name,
                location=site.settings.location,
                tags=site.settings.tags,
                opts=site.options(self),
            )
            self.route_table_name, self.route_table_group = self._table.name, site.group_name
        self.machines = self.control_plane = self._subnet("machines", settings.machines)
        if settings.control_plane_subnet:
            self.control_plane = self._subnet("control-plane", settings.control_plane_subnet)
        if pod_cidr:
            self.pods = self._subnet("pods", pod_cidr)

    def _subnet(self, name: str, prefix: str) -> Subnet:
        self._last = subnet = network.Subnet(
            f"{self._prefix}-{name}",
            subnet_name=name,
            resource_group_name=self.group_name,
            virtual_network_name=self.name,
            address_prefix=prefix,
            default_outbound_access=False,
            nat_gateway=network.SubResourceArgs(id=self._gateway.id),
            route_table=network.RouteTableArgs(id=self._table.id) if self._table else None,
            # Azure changes one subnet of a network at a time. The file driver adds service endpoints.
            opts=self._site.options(self, ignore=["serviceEndpoints"], depends_on=[self._last]),
        )
        return Subnet(subnet.id, name, prefix)
