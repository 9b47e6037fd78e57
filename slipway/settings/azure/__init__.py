"""The `azure` section: virtual machines, their network and their load balancers on Azure."""

from ipaddress import IPv4Network
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field

from slipway.settings.azure import scalars as values
from slipway.settings.core.base import Model
from slipway.settings.core.cloud_scalars import Source, merged, spread_index
from slipway.settings.core.scalars import Cidr, Count, Endpoint, Listed, Secret, Word, spelled
from slipway.settings.core.short_forms import ShortForm, Switch
from slipway.settings.helm import Namespace
from slipway.settings.load_balancer import Image

UBUNTU = "Canonical:ubuntu-24_04-lts:server:latest"
DiskType = Literal["Standard_LRS", "StandardSSD_LRS", "StandardSSD_ZRS", "Premium_LRS", "Premium_ZRS"]
StorageType = Literal["Standard_LRS", "Standard_ZRS", "Standard_GRS", "Standard_GZRS", "Premium_LRS", "Premium_ZRS"]


def _lone_size(value: Any) -> Any:
    return value if isinstance(value, dict | Model) else {"size": value}


class Disk(Model):
    size: Annotated[Count, Field(ge=1, le=4095)] = Field(description="In GiB.", examples=[100])
    type: Annotated[DiskType, spelled(*get_args(DiskType))] = Field("StandardSSD_LRS", description="Its storage.")


_Disk = Annotated[Disk, ShortForm(_lone_size, key="size")]


class VmOptions(Model):
    image: values.VmImage | None = Field(None, description="Overrides `azure.image`.")
    plan: values.Plan | None = Field(None, description="The purchase plan of this `image`.")
    zone: values.Zone | None = Field(None, description="One of `azure.zones`; by default nodes rotate through them.")
    os_disk: _Disk | None = Field(None, description="Overrides `azure.osDisk`.")
    data_disks: dict[values.MountPoint, _Disk] | None = Field(
        None, description="Empty XFS disks, by mount point. A lone number is a size. They end with their VM."
    )
    accelerated_networking: bool | None = Field(None, description="SR-IOV, which the size must support.")
    new_defaults: bool | None = Field(
        None, description="Gives a machine that Slipway 0.1.0 made today's defaults, which may replace it."
    )


class AzureNetwork(Model):
    name: values.ResourceName = Field("network", description="A new network's name.")
    cidr: Cidr = Field("10.0.0.0/16", description="A new network's addresses.")
    subnet: values.Subnet | None = Field(
        None,
        description="The machines' subnet: its addresses, or the id of one that exists. "
        "By default the first sixteenth of `cidr`.",
    )
    control_plane_subnet: values.Subnet | None = Field(
        None, description="Likewise, for control planes and the bastion; by default they share `subnet`."
    )
    pod_subnet: values.SubnetId | None = Field(None, description="For ICP in a network that exists: the pods' subnet.")
    route_table: values.RouteTableId | None = Field(
        None, description="For ICP in a network that exists: the id of its subnets' route table."
    )

    @property
    def exists(self) -> bool:
        return values.is_id(self.subnet)

    @property
    def machines(self) -> str:
        whole = IPv4Network(self.cidr)
        return self.subnet or f"{whole.network_address}/{max(whole.prefixlen, min(whole.prefixlen + 4, 27))}"


class AzureBastion(Model):
    size: values.VmSize = Field("Standard_B2ls_v2", description="Changing it replaces the bastion.")
    image: values.VmImage = Field(UBUNTU, description="Changing it replaces the bastion.")
    plan: values.Plan | None = Field(None, description="The purchase plan of its image.")
    external_address: Endpoint | None = Field(
        None, description="Where this computer reaches it, with an optional port, if not at its public address."
    )


class ServicePrincipal(Model):
    client_id: values.Uuid = Field(description="Its application id.", examples=["00000000-0000-4000-8000-000000000000"])
    client_secret: Secret = Field(description="Its password.", examples=["your-secret"])


class AzureImages(Model):
    cloud_controller_manager: Image | None = Field(None, description="By default upstream's for the cluster's version.")
    cloud_node_manager: Image | None = Field(None, description="By default upstream's for the cluster's version.")
    disk_driver: Image = Field(
        "mcr.microsoft.com/oss/v2/kubernetes-csi/azuredisk-csi:v1.34.5", description="The CSI driver for disks."
    )
    file_driver: Image = Field(
        "mcr.microsoft.com/oss/v2/kubernetes-csi/azurefile-csi:v1.35.7", description="The CSI driver for shares."
    )


class FileShares(Model):
    secret_namespaces: Annotated[list[Namespace], Listed] = Field(
        [], description="More namespaces in which the driver may read every Secret, for shares that keep keys there."
    )


class Azure(Model):
    """The `azure` section. docs/reference/settings.md lists its fields."""

    location: values.Location = Field(
        description="The region. Permanent once a node has a VM.", examples=["swedencentral"]
    )
    allowed_networks: Annotated[list[Source], Listed, Field(min_length=1), AfterValidator(merged)] = Field(
        description="Who may reach SSH and the API. Pulumi must run from one of them.",
        examples=[["203.0.113.0/24"]],
    )
    trusted_networks: Annotated[list[Source], Listed, AfterValidator(merged)] = Field(
        [], description="Networks besides the stack's subnets that may reach every port but SSH and the API."
    )
    resource_group: values.ResourceName | None = Field(
        None, description="The group that the stack makes and deletes; by default `slipway-STACK`. Permanent."
    )
    delete_volumes: bool = Field(
        False, description="Lets a destroy delete the disks, snapshots and file shares that are in the group."
    )
    zones: Annotated[list[values.Zone], Listed, AfterValidator(values.distinct)] = Field(
        [], description="Availability zones to spread over. Without them, VMs are in availability sets. Permanent."
    )
    network: AzureNetwork = Field(default_factory=AzureNetwork, description="A new or an existing network. Permanent.")
    size: values.VmSize = Field("Standard_D2s_v5", description="The size of nodes and pools without a `size`.")
    image: values.VmImage | None = Field(
        None,
        description="`publisher:offer:sku:version`, or an image's id. For kubeadm, Ubuntu 24.04 by default. "
        "Changing it replaces the VMs.",
    )
    plan: values.Plan | None = Field(
        None, description="`publisher:product:name`, if `image` has a purchase plan. Changing it replaces the VMs."
    )
    os_disk: _Disk | None = Field(
        None, description="By default 64 GiB. A lone number is a size. Changing it replaces the VMs."
    )
    admin_username: values.UserName = Field("slipway", description="The VMs' user, who has sudo. Permanent.")
    ssh_public_keys: Annotated[list[values.PublicKey], Listed] = Field(
        [], description="People's keys for that user. Any other key is removed from the machines."
    )
    tags: Annotated[dict[Word, values.TagValue], AfterValidator(values.tags)] = Field(
        {}, description="Tags of all that Slipway makes. An edit reaches the group, and what is made from then on."
    )
    bastion: AzureBastion = Field(default_factory=AzureBastion, description="The jump host.")
    images: AzureImages = Field(default_factory=AzureImages, description="What a kubeadm cluster runs for Azure.")
    file_shares: Annotated[FileShares | None, Switch] = Field(
        None,
        description="Installs the CSI driver for Azure Files, and the StorageClass `azure-file`. `true` is enough.",
    )
    allow_schedulable_control_planes: bool = Field(
        False, description="Allows `schedulable`, although a pod in a control plane's own network gets its identity."
    )
    storage_account_type: Annotated[StorageType, spelled(*get_args(StorageType))] = Field(
        "Standard_LRS", description="For ICP: the storage of the registry's share. Permanent."
    )
    service_principal: ServicePrincipal | None = Field(
        None, description="For ICP: what its controller logs in with, in place of a managed identity."
    )

    def vm(self, own: VmOptions, defaults: VmOptions | None = None) -> VmOptions:
        """A node's or a pool's options, filled in from this section, and then from an installer's `defaults`."""
        layers = (
            VmOptions(image=UBUNTU, os_disk=Disk(size=64), data_disks={}, accelerated_networking=False),
            defaults or VmOptions(),
            # A plan belongs to one image.
            VmOptions(image=self.image, plan=None if own.image else self.plan, os_disk=self.os_disk),
            own,
        )
        return own.model_copy(update={key: value for layer in layers for key, value in layer if value is not None})

    def zone_of(self, name: str, options: VmOptions) -> str | None:
        """A machine's zone. It depends only on the name, so adding or removing a machine moves no other."""
        if options.zone or not self.zones:
            return options.zone
        return self.zones[spread_index(name) % len(self.zones)]
