"""Creates a virtual machine with its interface and its disks."""

import json
from collections.abc import Sequence

import pulumi
from pulumi_azure_native import compute, network

from slipway.components.machines.azure import profiles
from slipway.components.machines.azure.address import PublicAddress
from slipway.components.machines.azure.balancer import BackendPool
from slipway.components.machines.azure.identity import ManagedIdentity
from slipway.components.machines.azure.network import Subnet
from slipway.components.machines.azure.security import SecurityGroup
from slipway.components.machines.azure.site import AzureSite, digest, inputs_but
from slipway.components.machines.machine import Machine
from slipway.settings.azure import VmOptions
from slipway.settings.azure.machines import Vm

# An update rewrites the whole VM or interface, without the disks and the pools that Kubernetes has added. So neither
# is ever updated, and neither is replaced for what someone did on Azure. Only whole inputs are ignored, since the
# engine would carry the old value of a nested one over to a replacement.
_IGNORED_ON_VM = inputs_but(compute.VirtualMachineArgs, "vm_name", "user_data")
_IGNORED_ON_INTERFACE = inputs_but(network.NetworkInterfaceArgs, "network_interface_name")


def shape(site: AzureSite, hostname: str, size: str | None, options: VmOptions) -> str:
    """Returns a text that changes with each node setting that replaces the VM."""
    filled = site.settings.vm(options)
    parts = [size or site.settings.size, *profiles.shape(filled).values()]
    parts += [f"zone {zone}"] if (zone := site.settings.zone_of(hostname, filled)) else []
    return "; ".join([*parts, "accelerated"] if filled.accelerated_networking else parts)


def planned_shape(site: AzureSite, vm: Vm) -> str:
    """As `shape`, for a guard. The availability set is left out where release 0.1.0 left it out."""
    is_own_set = vm.availability_set and not (vm.zone or vm.keeps_defaults)
    return shape(site, vm.name, vm.size, vm.options) + (f"; set {vm.availability_set}" if is_own_set else "")


METADATA_SERVICE = ("169.254.169.254:80", "168.63.129.16:80", "168.63.129.16:32526")
"""The first issues tokens of a VM's identity, and the others give its agent its configuration. DNS stays open."""


class VirtualMachine(pulumi.ComponentResource):
    """An Azure VM with its network interface and its disks. Another size, image, disk or zone replaces the VM.

    Args:
        name: The Pulumi name of the component.
        site: The resource group and its settings.
        hostname: The hostname, which is also the VM's name on Azure. The cloud provider needs the two to be equal.
        role: The name of its availability set. Give each size its own. With None, or with zones, the VM is in none.
        subnet: The subnet of its network interface.
        security_group: The security group of its network interface.
        size: The VM size. The default is `azure.size`.
        options: The image, disks and zone. Whatever is not set comes from the site's settings.
        pools: The load balancers' backend pools that it is a member of.
        identities: Its managed identities.
        public_address: A public address for it. Without one, SSH uses its private address.
        bastion: The jump host through which SSH reaches it.
        forwards: Whether IP forwarding is on, so that it can send and receive packets for other addresses.
        after: Resources that it waits for.
        opts: Pulumi's resource options.
    """

    machine: Machine

    def __init__(
        self,
        name: str,
        *,
        site: AzureSite,
        hostname: str,
        role: str | None,
        subnet: Subnet,
        security_group: SecurityGroup,
        size: str | None = None,
        options: VmOptions | None = None,
        pools: Sequence[BackendPool] = (),
        identities: Sequence[ManagedIdentity] = (),
        public_address: PublicAddress | None = None,
        bastion: Machine | None = None,
        forwards: bool = False,
        after: Sequence[pulumi.Resource] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:AzureVirtualMachine", name, None, opts)
        settings, options = site.settings, site.settings.vm(options or VmOptions())
        configuration = network.NetworkInterfaceIPConfigurationArgs(
            name="primary",
            primary=True,
            subnet=network.SubnetArgs(id=subnet.id),
            private_ip_allocation_method="Dynamic",
            public_ip_address=network.PublicIPAddressArgs(id=public_address.id) if public_address else None,
            load_balancer_backend_address_pools=[network.BackendAddressPoolArgs(id=pool.id) for pool in pools] or None,
        )
        # Its inputs are ignored, so what they hold is in its name. Pulumi adds a random ending, and a new
        # interface is therefore made while the old VM still has the old one.
        traits = {"public": public_address, "forwards": forwards, "accelerated": options.accelerated_networking}
        held = [subnet.name, security_group.label, *(pool.name for pool in pools), *filter(traits.get, traits)]
        interface = network.NetworkInterface(
            f"{hostname}-{digest(' '.join(held), 4)}-",
            resource_group_name=site.group_name,
            location=settings.location,
            ip_configurations=[configuration],
            network_security_group=network.NetworkSecurityGroupArgs(id=security_group.id),
            enable_ip_forwarding=forwards,
            enable_accelerated_networking=options.accelerated_networking,
            tags=settings.tags,
            opts=site.options(self, ignore=_IGNORED_ON_INTERFACE, depends_on=list(after)),
        )

        zone, spread = settings.zone_of(hostname, options), site.availability_set(role) if role else None
        identity = compute.VirtualMachineIdentityArgs(
            type=compute.ResourceIdentityType.USER_ASSIGNED, user_assigned_identities=[each.id for each in identities]
        )
        record = {
            "shape": shape(site, hostname, size, options),
            "availabilitySet": role if spread else None,
            "identities": sorted(each.name for each in identities),
        }
        vm = compute.VirtualMachine(
            name,
            vm_name=hostname,
            resource_group_name=site.group_name,
            location=settings.location,
            zones=[zone] if zone else None,
            availability_set=compute.SubResourceArgs(id=spread.id) if spread else None,
            hardware_profile=compute.HardwareProfileArgs(vm_size=size or settings.size),
            storage_profile=profiles.storage(options),
            plan=profiles.plan(options),
            os_profile=compute.OSProfileArgs(
                computer_name=hostname,
                admin_username=site.user,
                linux_configuration=profiles.linux(site, site.authorized_keys),
                custom_data=profiles.encoded(profiles.mounting(options)),
            ),
            # Nothing runs this. It stands for those parts of the ignored inputs that must replace the VM.
            user_data=interface.name.apply(lambda card: profiles.encoded(json.dumps(record | {"interface": card}))),
            network_profile=compute.NetworkProfileArgs(
                network_interfaces=[compute.NetworkInterfaceReferenceArgs(id=interface.id, primary=True)]
            ),
            identity=identity if identities else None,
            diagnostics_profile=profiles.console(),
            tags=settings.tags,
            opts=site.options(
                self,
                ignore=_IGNORED_ON_VM,
                replace_on_changes=["userData"],
                delete_before_replace=True,
                depends_on=profiles.grants(identities),
            ),
        )
        private = interface.ip_configurations.apply(lambda all_: str((all_ or [])[0].private_ip_address))
        # A bastion is used by its address alone, and so that must follow the VM.
        address = pulumi.Output.all(public_address.address if public_address else private, vm.urn)
        self.machine = Machine(
            name=hostname,
            address=address.apply(lambda known: str(known[0])),
            private_address=private,
            # A VM's successor has the same resource id.
            id=vm.vm_id,
            provider_id=vm.id.apply(_provider_id),
            metadata_service=METADATA_SERVICE,
            user=site.user,
            private_key=site.private_key,
            bastion=bastion,
        )
        self.register_outputs({})


def _provider_id(vm_id: str) -> str:
    """The cloud provider writes the group's name in lower case."""
    parts = vm_id.split("/")
    return "azure://" + "/".join([*parts[:4], parts[4].lower(), *parts[5:]])
