"""Creates a security group for machines' interfaces."""

from collections.abc import Iterable, Sequence

import pulumi
from pulumi_azure_native import network as sdk

from slipway.components.machines.azure.network import AzureNetwork
from slipway.components.machines.azure.site import AzureSite

_SSH = 22
_ALL = ["*"]


class SecurityGroup(pulumi.ComponentResource):
    """A network security group for the interfaces of Azure VMs.

    Ports are TCP port numbers, or ranges such as `30000-32767`. SSH is always treated as one of `inner_ports`. Any
    other port is open only to the machines' subnets and `azure.trustedNetworks`, unless Kubernetes opens it.

    Args:
        name: The name of the component, and of the group on Azure.
        site: The resource group and its settings.
        network: The virtual network that holds the machines' subnets.
        listed_ports: Ports that are open only to `azure.allowedNetworks` and the machines' subnets.
        public_ports: Ports that are open to everyone.
        inner_ports: Ports that are open only to the machines' subnets.
        opts: Pulumi's resource options.
    """

    id: pulumi.Output[str]
    name: pulumi.Output[str]

    def __init__(
        self,
        name: str,
        *,
        site: AzureSite,
        network: AzureNetwork,
        listed_ports: Sequence[int | str] = (),
        public_ports: Sequence[int | str] = (),
        inner_ports: Sequence[int | str] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:AzureSecurityGroup", name, None, opts)
        # Each rule is a resource. A list of them here would erase those that Kubernetes adds, from priority 500 on.
        group = sdk.NetworkSecurityGroup(
            name,
            network_security_group_name=name,
            resource_group_name=site.group_name,
            location=site.settings.location,
            tags=site.settings.tags,
            opts=site.options(self),
        )
        guarded = [_SSH, *listed_ports, *inner_ports]
        subnets = [subnet.prefix for subnet in network.subnets]
        members = [*subnets, *([network.outbound_address] if network.outbound_address is not None else [])]
        rules: dict[str, tuple[int, Sequence[int | str], str | Sequence[pulumi.Input[str]]]] = {
            "members": (100, guarded, members),
            "probes": (110, guarded, "AzureLoadBalancer"),
            "listed": (120, listed_ports, site.settings.allowed_networks),
            "public": (130, public_ports, "*"),
            "others": (140, guarded, "*"),
            "subnets": (150, _ALL, subnets),
            "all-probes": (160, _ALL, "AzureLoadBalancer"),
            "trusted": (170, _ALL, site.settings.trusted_networks),
            # Kubernetes never takes the last priority. Azure's own rules, which follow, admit the whole network.
            "outside": (4096, _ALL, "*"),
        }
        last: pulumi.CustomResource = group
        for label, (priority, ports, sources) in rules.items():
            if ports and sources:
                # A Service's packets keep the load balancer's address, so its port 22 stays open.
                destinations = subnets if label == "others" else None
                last = sdk.SecurityRule(
                    f"{name}-{label}",
                    security_rule_name=label,
                    resource_group_name=site.group_name,
                    network_security_group_name=group.name,
                    priority=priority,
                    direction="Inbound",
                    access="Deny" if label in ("others", "outside") else "Allow",
                    protocol="*" if ports is _ALL else "Tcp",
                    source_address_prefix=sources if isinstance(sources, str) else None,
                    source_address_prefixes=None if isinstance(sources, str) else sources,
                    source_port_range="*",
                    destination_address_prefix=None if destinations else "*",
                    destination_address_prefixes=destinations,
                    destination_port_range="*" if ports is _ALL else None,
                    destination_port_ranges=None if ports is _ALL else _ranges(ports),
                    # Azure changes one rule of a group at a time.
                    opts=site.options(self, depends_on=[last]),
                )
        # No machine starts before its rules are there.
        self.id = pulumi.Output.all(group.id, last.urn).apply(lambda known: str(known[0]))
        self.name, self.label = group.name, name
        self.register_outputs({})


def _ranges(ports: Iterable[int | str]) -> list[str]:
    """Merges overlapping port ranges, which Azure would reject."""
    spans: list[list[int]] = []
    for low, high in sorted((int(str(port).split("-")[0]), int(str(port).split("-")[-1])) for port in ports):
        if spans and low <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], high)
        else:
            spans.append([low, high])
    return [str(low) if low == high else f"{low}-{high}" for low, high in spans]
