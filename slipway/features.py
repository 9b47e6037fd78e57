"""The feature table: one row for each cloud, the lab and each add-on.

Shared code asks this table instead of naming a feature. A row points to its feature's code by path, so a stack imports
only the SDKs that it uses, and the table depends on no other layer.
"""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic.alias_generators import to_snake


@dataclass(frozen=True)
class Lazy:
    """A function or class, as `module:name` within `slipway`. Its module is imported on the first call."""

    path: str

    def load(self) -> Any:
        return pkgutil.resolve_name(f"slipway.{self.path}")

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.load()(*arguments, **named)


@dataclass(frozen=True, kw_only=True)
class Feature:
    """An optional part of a stack, which its section of the stack file turns on."""

    section: str
    validator: Callable[..., Iterable[Any]] | None = None
    """Takes the settings and yields their issues. It also runs when the section is absent."""
    components: Mapping[str, str] = field(default_factory=dict)
    """The public classes that `slipway.components` offers, each with its module within that package."""
    review_titles: Mapping[str, str] = field(default_factory=dict)
    """What the review calls everything inside a component, by the last part of the component's type."""
    review_nouns: Mapping[str, str] = field(default_factory=dict)
    """What the review calls a resource, by its type. The review counts each `machine` as a node's machine."""
    review_records: tuple[str, ...] = ()
    """Types of its resources that stand for nothing outside Pulumi's state, and so are not in the review's verdict."""
    reviewer: Lazy | None = None
    """Takes a preview's steps of those types, and yields the review's findings on them."""
    handlers: Lazy | None = None
    """The provider's handlers for the feature's own resources, by type. Each type starts with `slipway:SECTION:`."""

    def of(self, settings: Any) -> Any:
        """Its section in these settings, which is None or empty if the stack does not have the feature."""
        return getattr(settings, to_snake(self.section))


@dataclass(frozen=True, kw_only=True)
class MachineSource(Feature):
    """A feature that makes machines: a cloud, or the lab. A stack has at most one."""

    place: str
    """Where the machines are, for the stack's summary. It is formatted with the section."""
    builder: Lazy
    defaults: Lazy | None = None
    """Takes the stack's sections before they are validated, and returns them with this feature's defaults."""


@dataclass(frozen=True, kw_only=True)
class Cloud(MachineSource):
    """A cloud. Its `builder` takes the settings, and returns a `components.machines.cloud.Cloud`."""

    sdk: str
    """The import name of its Pulumi SDK, which the package's extra with the section's name installs."""
    rehearsal: Lazy
    """The `lab.rehearsal.clouds.Adapter` that puts the lab's fake in the place of the cloud."""
    node_options: Lazy | None = None
    """The model of what a node or a pool can set under the section's name. Code reads it with `cloud_options`."""
    icp_builder: Lazy | None = None
    """Takes the settings, and returns the infrastructure for IBM Cloud Private."""
    icp_validator: Lazy | None = None
    """Takes the `icp` section and its own, and yields the issues of the two together."""
    checker: Lazy | None = None
    """For `slipway check`. Takes the settings, the stack's configuration and its resources, and returns problems."""
    pricer: Lazy | None = None
    """Takes the steps of its `review_records` and a function that reads the settings. Yields sentences on the cost."""
    supplies_endpoint: Callable[..., bool] = lambda settings: True
    """Whether it gives several control planes one address."""
    supplies_load_balancers: bool = False
    """Its controller serves Services of type LoadBalancer, so its validator refuses `loadBalancer`."""
    mtu: int | None = None
    """That of the network between its nodes, if they also have an interface with a larger one."""
    has_routers: bool = False
    """It has BGP routers for LoadBalancer addresses, and reserves such addresses."""
    reserved_pools: Callable[..., Iterable[str]] = lambda settings: ()
    """The pools of `loadBalancer` whose addresses the stack reserves in the cloud."""
    controller_reserves: Callable[..., bool] = lambda settings: False
    """Whether its controller reserves an address for each Service instead."""
    plain_text: tuple[str, ...] = ()
    """Settings that cannot be secrets because it reports them back, as patterns of `settings.core.secret_rules`."""


@dataclass(frozen=True, kw_only=True)
class Lab(MachineSource):
    """The lab. Its `builder` takes the settings and the `cluster` section, and returns the `Infrastructure`."""

    setup: Lazy
    """The part of `slipway setup` for a computer that is offline or has no `pulumi`."""


@dataclass(frozen=True, kw_only=True)
class AddOn(Feature):
    """Something that is installed into a cluster."""

    title: str
    """Its name in the stack's summary. For a section with named entries, it is the noun for one of them."""
    builder: Lazy
    """Takes a `components.add_ons.AddOnContext`, and declares its resources. Rows that share one have it run once."""
    is_pod_network: bool = False
    """It is installed first, and the others wait until the nodes are ready."""


LAB = Lab(
    section="lab",
    place="in the lab",
    defaults=Lazy("settings.lab.defaults:apply"),
    validator=Lazy("settings.lab.validation:validate"),
    builder=Lazy("components.machines.lab:provision"),
    handlers=Lazy("lab.core.resources:HANDLERS"),
    setup=Lazy("lab.core.checkout:assist_setup"),
    components={"LabMachines": "machines.lab"},
    review_nouns={"slipway:lab:Machine": "machine"},
)

CLOUDS = (
    Cloud(
        section="metal",
        place="in Metal's metro {0.metro}",
        sdk="pulumi_equinix_metal",
        defaults=Lazy("settings.metal.defaults:apply"),
        validator=Lazy("settings.metal.validation:validate"),
        builder=Lazy("components.machines.metal.cloud:MetalCloud"),
        rehearsal=Lazy("lab.rehearsal.metal:ADAPTER"),
        node_options=Lazy("settings.metal:DeviceOptions"),
        handlers=Lazy("provider.metal.resources:HANDLERS"),
        supplies_endpoint=Lazy("settings.metal.resolved:reserves_endpoint"),
        has_routers=True,
        reserved_pools=Lazy("settings.metal.resolved:reserved_pools"),
        controller_reserves=Lazy("settings.metal.resolved:controller_reserves"),
        components={
            "Device": "machines.metal.device",
            "ExistingDevice": "machines.metal.device",
            "MetalCloudController": "machines.metal.controller",
            "MetalProject": "machines.metal.project",
            "ReservedIps": "machines.metal.addresses",
        },
        review_titles={"MetalCloudController": "the cloud controller"},
        review_nouns={
            "equinix-metal:index/bgpSession:BgpSession": "BGP session",
            "equinix-metal:index/device:Device": "machine",
            "equinix-metal:index/project:Project": "Metal project",
            "equinix-metal:index/projectSshKey:ProjectSshKey": "SSH key",
            "equinix-metal:index/reservedIpBlock:ReservedIpBlock": "address block",
            "slipway:metal:AutoscaledDevices": "group of autoscaled machines",
            "slipway:metal:DeviceSession": "BGP session",
        },
    ),
    Cloud(
        section="azure",
        place="in Azure's region {0.location}",
        sdk="pulumi_azure_native",
        defaults=Lazy("settings.azure.defaults:apply"),
        validator=Lazy("settings.azure.validation:validate"),
        builder=Lazy("components.machines.azure.cloud:AzureCloud"),
        icp_builder=Lazy("components.machines.azure.icp:provision"),
        icp_validator=Lazy("settings.azure.icp_validation:validate"),
        node_options=Lazy("settings.azure:VmOptions"),
        rehearsal=Lazy("lab.rehearsal.azure:ADAPTER"),
        handlers=Lazy("provider.azure.resources:HANDLERS"),
        checker=Lazy("provider.azure.checks:check"),
        supplies_load_balancers=True,
        plain_text=("azure.(?!servicePrincipal|images)*", "(nodes|pools).*.azure"),
        components={
            "AzureBastion": "machines.azure.bastion",
            "AzureCloudController": "machines.azure.controller",
            "AzureNetwork": "machines.azure.network",
            "AzureSite": "machines.azure.site",
            "FileShare": "machines.azure.storage",
            "LoadBalancer": "machines.azure.balancer",
            "ManagedIdentity": "machines.azure.identity",
            "PublicAddress": "machines.azure.address",
            "ScaleSet": "machines.azure.scale_set",
            "SecurityGroup": "machines.azure.security",
            "VirtualMachine": "machines.azure.vm",
        },
        review_titles={"AzureCloudController": "the cloud controller"},
        review_nouns={
            "azure-native:compute:Disk": "disk",
            "azure-native:compute:VirtualMachine": "machine",
            "azure-native:compute:VirtualMachineScaleSet": "scale set",
            "azure-native:network:PublicIPAddress": "public address",
            "slipway:azure:InstanceKeys": "set of SSH keys",
            "slipway:azure:VmSetup": "set of SSH keys",
        },
    ),
    Cloud(
        section="hetzner",
        place="at Hetzner in {0.place}",
        sdk="pulumi_hcloud",
        defaults=Lazy("settings.hetzner.defaults:apply"),
        validator=Lazy("settings.hetzner.validation:validate"),
        builder=Lazy("components.machines.hetzner.cloud:HetznerCloud"),
        node_options=Lazy("settings.hetzner:ServerOptions"),
        rehearsal=Lazy("lab.rehearsal.hetzner:ADAPTER"),
        handlers=Lazy("provider.hetzner.resources:HANDLERS"),
        checker=Lazy("provider.hetzner.checks:check"),
        pricer=Lazy("cli.review.hetzner:cost"),
        reviewer=Lazy("cli.review.hetzner:findings"),
        review_records=tuple(
            f"slipway:hetzner:{kind}" for kind in ("Cleanup", "CleanupMarks", "ProjectCheck", "ServerType")
        ),
        supplies_load_balancers=True,
        mtu=1450,
        plain_text=("hetzner.(?!token|images)*", "(nodes|pools).*.hetzner"),
        review_titles={
            "HetznerApiBalancer": "the API's load balancer",
            "HetznerCloudController": "the cloud controller",
        },
        review_nouns={
            "hcloud:index/firewall:Firewall": "firewall",
            "hcloud:index/network:Network": "private network",
            "hcloud:index/networkRoute:NetworkRoute": "route",
            "hcloud:index/networkSubnet:NetworkSubnet": "subnet",
            "hcloud:index/placementGroup:PlacementGroup": "placement group",
            "hcloud:index/primaryIp:PrimaryIp": "reserved address",
            "hcloud:index/server:Server": "machine",
            "hcloud:index/sshKey:SshKey": "SSH key",
            "slipway:hetzner:AutoscaledServers": "group of autoscaled machines",
        },
    ),
)

# Add-ons are declared in this order.
ADD_ONS = (
    AddOn(
        section="calico",
        title="Calico",
        is_pod_network=True,
        validator=Lazy("settings.calico.validation:validate"),
        builder=Lazy("components.network.calico.stack:build"),
        components={
            "CalicoBgpPeers": "network.calico.bgp",
            "CalicoLoopback": "network.calico.loopback",
            "CalicoRelease": "network.calico.release",
        },
        review_titles=dict.fromkeys(("CalicoBgpPeers", "CalicoLoopback", "CalicoNetwork", "CalicoRelease"), "Calico"),
    ),
    AddOn(
        section="cilium",
        title="Cilium",
        is_pod_network=True,
        validator=Lazy("settings.cilium.validation:validate"),
        builder=Lazy("components.network.cilium.stack:build"),
        components={"CiliumAnnouncements": "network.cilium.announcements", "CiliumRelease": "network.cilium.release"},
        review_titles={"CiliumAnnouncements": "Cilium", "CiliumRelease": "Cilium"},
    ),
    AddOn(
        section="loadBalancer",
        title="LoadBalancer addresses",
        validator=Lazy("settings.load_balancer.validation:validate"),
        builder=Lazy("components.network.load_balancer.stack:build"),
        components={"KubeVip": "network.load_balancer.kube_vip", "MetalLb": "network.load_balancer.metallb"},
        review_titles={"KubeVip": "kube-vip", "MetalLb": "MetalLB"},
    ),
    AddOn(
        section="autoscaler",
        title="the autoscaler",
        builder=Lazy("components.autoscaler.stack:build"),
        components={"ClusterAutoscaler": "autoscaler", "JoinToken": "autoscaler"},
        review_titles={"AutoscalerToken": "the autoscaler", "ClusterAutoscaler": "the autoscaler"},
    ),
    AddOn(
        section="bootkube",
        title="",  # the summary of such a stack starts with its boot assets
        builder=Lazy("components.bootkube.stack:build"),
        components={"BootkubeAssets": "bootkube.assets"},
        review_titles={"BootkubeAssets": "the boot assets"},
    ),
    AddOn(
        section="charts",
        title="chart",
        validator=Lazy("settings.applications.validation:validate"),
        builder=Lazy("components.applications.stack:build"),
        components={"Applications": "applications"},
    ),
    AddOn(section="manifests", title="manifest", builder=Lazy("components.applications.stack:build")),
)

ICP = Feature(
    section="icp",
    validator=Lazy("settings.icp.validation:validate"),
    components={"IcpDeployment": "icp.deployment"},
    review_titles={"IcpDeployment": "IBM Cloud Private"},
)

MACHINE_SOURCES: tuple[MachineSource, ...] = (*CLOUDS, LAB)
ALL: tuple[Feature, ...] = (*MACHINE_SOURCES, *ADD_ONS, ICP)
SDKS = {cloud.section: cloud.sdk for cloud in CLOUDS}
