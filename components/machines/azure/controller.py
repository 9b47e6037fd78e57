"""Creates Azure's cloud provider, which ties Nodes to VMs and gives Services balancers, and its CSI drivers."""

import json

import pulumi
from pulumi_kubernetes.core import v1 as core

from slipway.components import workloads
from slipway.components.cluster import api_resource
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines import daemons
from slipway.components.machines.azure import resources, volumes
from slipway.components.machines.azure.identity import ManagedIdentity
from slipway.components.machines.azure.network import AzureNetwork
from slipway.components.machines.azure.security import SecurityGroup
from slipway.components.machines.azure.site import AzureSite
from slipway.components.machines.azure.volumes import CONFIG_KEY, CONFIG_SECRET
from slipway.components.machines.daemons import EVENTS, LEASES, Daemon
from slipway.components.network import provider
from slipway.components.plugin import Args
from slipway.components.workloads import READ, Rule
from slipway.contract.azure import SHARE_KEYS_NAMESPACE, FileSharesSpec
from slipway.settings.azure import AzureImages, FileShares
from slipway.settings.versions import Version

_REGISTRY = "mcr.microsoft.com/oss/v2/kubernetes"
_RELEASES = {33: "v1.33.17", 34: "v1.34.13", 35: "v1.35.8", 36: "v1.36.5"}
_MANAGER_PORT = 10268
_NODE_STATUS = Rule("", ["nodes/status"], ["patch"])


def cloud_config(
    site: AzureSite, network: AzureNetwork, identity: ManagedIdentity, workers: SecurityGroup
) -> pulumi.Output[str]:
    """`azure.json`, which the autoscaler reads too. It holds no credential."""
    return pulumi.Output.from_input(
        {
            "cloud": "AzurePublicCloud",
            "tenantId": site.tenant_id,
            "subscriptionId": site.subscription_id,
            "resourceGroup": site.group_name,
            "location": site.settings.location,
            "useManagedIdentityExtension": True,
            "userAssignedIdentityID": identity.client_id,
            "useInstanceMetadata": True,
            # This type serves plain VMs too, and the other would not serve a scale set that is added later.
            "vmType": "vmss",
            "vnetName": network.name,
            "vnetResourceGroup": network.group_name,
            "subnetName": network.machines.name,
            "securityGroupName": workers.name,
            "loadBalancerSku": "standard",
            # An interface can be behind one public and one internal balancer, and a control plane's is.
            "excludeMasterFromStandardLB": True,
            "disableOutboundSNAT": True,
            # With pools of interfaces, one interface whose VM is being replaced stops the updates of every Service.
            "loadBalancerBackendPoolConfigurationType": "nodeIP",
            # This converts a pool of interfaces without emptying it.
            "enableMigrateToIPBasedBackendPoolAPI": True,
            # Azure may list a new VM later than its Node registers.
            "nodeInstanceNotFoundGracePeriodInSeconds": 300,
            # The autoscaler's own list of sizes lacks the newer ones.
            "enableDynamicInstanceList": True,
        }
    ).apply(lambda known: json.dumps(known, sort_keys=True))


class AzureCloudController(pulumi.ComponentResource):
    """Runs Azure's cloud controller manager, cloud node manager and CSI drivers in a cluster.

    Args:
        name: The Pulumi name of the component.
        cluster: The cluster to run them in.
        version: The cluster's Kubernetes version, which selects the cloud provider's images.
        config: The text of `azure.json`, as `cloud_config` returns it.
        images: Images to use in place of the defaults.
        file_shares: With this, the driver for Azure Files runs too.
        reserved_disk_slots: The most data disks that a machine has of its own.
        opts: Pulumi's resource options.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: ClusterHandle,
        version: str,
        config: pulumi.Input[str],
        images: AzureImages | None = None,
        file_shares: FileShares | None = None,
        reserved_disk_slots: int = 0,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:AzureCloudController", name, None, opts)
        images = images or AzureImages()
        # A cloud provider may be a minor version behind the API.
        release = _RELEASES[min(Version.parse(version).minor, max(_RELEASES))]
        entries = {CONFIG_KEY: config}
        secret = workloads.secret(CONFIG_SECRET, entries, provider.options(cluster, self))
        manager = images.cloud_controller_manager or f"{_REGISTRY}/azure-cloud-controller-manager:{release}"
        node_manager = images.cloud_node_manager or f"{_REGISTRY}/azure-cloud-node-manager:{release}"
        daemons.declare(_node_manager(node_manager, cluster), cluster, self, [])
        readers = [_manager(manager, cluster), *volumes.disk_driver(images.disk_driver, reserved_disk_slots, cluster)]
        volumes.register_disks(provider.options(cluster, self))

        # A run that this refuses stops before it takes the driver or its rights away.
        namespaces = sorted({SHARE_KEYS_NAMESPACE, *file_shares.secret_namespaces}) if file_shares else []
        args = Args(FileSharesSpec, **api_resource.access(cluster), enabled=bool(file_shares), namespaces=namespaces)
        first = [secret, resources.FileSharesGuard(name, args, api_resource.options(cluster, self))]
        if file_shares:
            readers += volumes.file_driver(images.file_driver, cluster)
            first += volumes.register_shares(namespaces, provider.options(cluster, self, first))

        restarting = workloads.restarting(entries)
        running = [daemons.declare(daemon, cluster, self, first, restarting) for daemon in readers]
        daemons.await_leaders(name, cluster, self, readers, running, "Azure")
        self.register_outputs({})


def _manager(image: str, cluster: ClusterHandle) -> Daemon:
    args = [
        "--cloud-provider=azure",
        f"--cloud-config=/etc/azure/{CONFIG_KEY}",
        # It names the balancers for Services.
        "--cluster-name=kubernetes",
        # Each node has a manager of its own, kubeadm hands out the pod network, and that needs no routes.
        "--controllers=*,-cloud-node",
        "--allocate-node-cidrs=false",
        "--configure-cloud-routes=false",
        "--leader-elect=true",
        "--bind-address=127.0.0.1",
        f"--secure-port={_MANAGER_PORT}",
        "--v=2",
    ]
    mount = core.VolumeMountArgs(name="config", mount_path="/etc/azure", read_only=True)
    container = daemons.container(
        "manager", image, args, cluster, command=["cloud-controller-manager"], volume_mounts=[mount]
    )
    container.liveness_probe = daemons.liveness(_MANAGER_PORT, scheme="HTTPS", period=10, timeout=5, failures=3)
    container.resources = core.ResourceRequirementsArgs(requests={"cpu": "100m", "memory": "128Mi"})
    return Daemon(
        name="cloud-controller-manager",
        containers=[container],
        leases=["cloud-controller-manager"],
        volumes=[core.VolumeArgs(name="config", secret=core.SecretVolumeSourceArgs(secret_name=CONFIG_SECRET))],
        cluster_role_rules=[
            Rule("", ["nodes"], [*READ, "update", "patch", "delete"]),
            _NODE_STATUS,
            Rule("", ["services", "services/status"], [*READ, "update", "patch"]),
            Rule("discovery.k8s.io", ["endpointslices"], READ),
            EVENTS,
        ],
        role_rules=[LEASES, Rule("", ["configmaps"], READ, ["extension-apiserver-authentication"])],
        on_control_planes=True,
    )


def _node_manager(image: str, cluster: ClusterHandle) -> Daemon:
    """Returns the cloud node manager, which reads its VM's metadata service and then removes the Node's taint."""
    args = ["--node-name=$(KUBE_NODE_NAME)", "--v=2"]
    return Daemon(
        name="cloud-node-manager",
        containers=[daemons.container("manager", image, args, cluster, command=["cloud-node-manager"])],
        cluster_role_rules=[Rule("", ["nodes"], [*READ, "update", "patch"]), _NODE_STATUS],
    )
