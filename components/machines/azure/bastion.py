"""Creates the one machine that takes SSH from outside."""

from collections.abc import Sequence
from dataclasses import replace

import pulumi

from slipway.components.machines.azure.address import PublicAddress
from slipway.components.machines.azure.network import AzureNetwork
from slipway.components.machines.azure.security import SecurityGroup
from slipway.components.machines.azure.site import AzureSite
from slipway.components.machines.azure.vm import VirtualMachine
from slipway.components.machines.machine import Machine
from slipway.settings.azure import machines


class AzureBastion(pulumi.ComponentResource):
    """The VM through which SSH reaches the other VMs. It has no managed identity and stores no private key.

    Args:
        name: The Pulumi name of the component.
        site: The resource group and its settings, including `azure.bastion`.
        network: The virtual network. The VM is in the control planes' subnet.
        after: Resources that the VM waits for.
        opts: Pulumi's resource options.
    """

    machine: Machine
    destination: pulumi.Output[str]
    """`user@name`, as `ssh -J` takes it."""

    def __init__(
        self,
        name: str,
        *,
        site: AzureSite,
        network: AzureNetwork,
        after: Sequence[pulumi.Resource] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:AzureBastion", name, None, opts)
        settings, child = site.settings.bastion, pulumi.ResourceOptions(parent=self)
        address = PublicAddress(name, site=site, label="bastion", opts=child)
        vm = machines.bastion(site.settings)
        self.machine = VirtualMachine(
            name,
            site=site,
            hostname=vm.name,
            role=None,
            size=vm.size,
            options=vm.options,
            subnet=network.control_plane,
            security_group=SecurityGroup(name, site=site, network=network, listed_ports=[22], opts=child),
            public_address=address,
            after=after,
            opts=child,
        ).machine
        if settings.external_address:
            host, _, port = settings.external_address.partition(":")
            after_the_vm = pulumi.Output.from_input(self.machine.address).apply(lambda _: host)
            self.machine = replace(self.machine, address=after_the_vm, port=int(port) if port else None)
        self.destination = pulumi.Output.concat(site.user, "@", address.fqdn)
        self.register_outputs({})
