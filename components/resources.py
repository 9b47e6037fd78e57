"""A class for each resource type of Slipway's plugin. The inputs and outputs are documented in `slipway.contract`."""

from typing import Any

from slipway.components.plugin import OutputProperty, Resource
from slipway.contract import (
    add_ons,
    applications,
    autoscaler,
    bootkube,
    calico,
    cilium,
    cluster_api,
    guards,
    icp,
    kubeadm,
    lab,
    local_proxy,
    network,
    tokens,
)
from slipway.contract.base import PropertyModel


class Identity(Resource[kubeadm.IdentitySpec]):
    """The id of a kubeadm cluster."""

    token = tokens.IDENTITY
    cluster_id = OutputProperty[str]()
    restored = OutputProperty[bool | None]()


class Host(Resource[kubeadm.HostSpec]):
    """A machine that the cluster has claimed and prepared."""

    token = tokens.HOST
    private_address = OutputProperty[str]()
    private_address_ipv6 = OutputProperty[str | None]()
    host_keys = OutputProperty[dict[str, str]]()
    claim = OutputProperty[str]()


class Cluster(Resource[kubeadm.ClusterSpec]):
    """The initialisation, the cluster-wide settings and the kubeconfig of a kubeadm cluster."""

    token = tokens.CLUSTER
    endpoint = OutputProperty[str]()
    url = OutputProperty[str]()
    kubeconfig = OutputProperty[str]()
    kubeconfig_expires = OutputProperty[str]()
    admin_group = OutputProperty[str | None]()
    authority_expires = OutputProperty[str]()
    authority_hash = OutputProperty[str]()
    ca_revision = OutputProperty[int | None]()


class CaRotation(Resource[kubeadm.CaRotationSpec]):
    """The end of a rotation of the CAs, when the old ones are dropped."""

    token = tokens.CA_ROTATION


class Node(Resource[kubeadm.NodeSpec]):
    """One machine's membership of the cluster."""

    token = tokens.NODE
    version = OutputProperty[str]()
    pod_cidr = OutputProperty[str]()
    certificates_expire = OutputProperty[str]()
    join_id = OutputProperty[str | None]()


class NetworkCheck(Resource[kubeadm.NetworkCheckSpec]):
    """A test of pod traffic, Services and DNS, which runs after each join."""

    token = tokens.NETWORK_CHECK


class KubeletVerification(Resource[kubeadm.KubeletVerificationSpec]):
    """The API servers' verification of kubelets, which begins once every kubelet has its certificate."""

    token = tokens.KUBELET_VERIFICATION


class DestroyCheck(Resource[kubeadm.DestroyCheckSpec]):
    """A resource whose deletion fails if the hosts cannot be reset."""

    token = tokens.DESTROY_CHECK


class LocalProxy(Resource[local_proxy.LocalProxySpec]):
    """The list of API servers that every node's proxy follows."""

    token = tokens.LOCAL_PROXY


class Revocation(Resource[kubeadm.RevocationSpec]):
    """The revocation of every admin kubeconfig but the newest."""

    token = tokens.REVOCATION


class GroupBindings(Resource[kubeadm.GroupBindingsSpec]):
    """The role bindings of OIDC groups."""

    token = tokens.GROUP_BINDINGS


class RuntimeClasses(Resource[kubeadm.RuntimeClassesSpec]):
    """The RuntimeClasses of containerd's runtimes."""

    token = tokens.RUNTIME_CLASSES


class ClusterDns(Resource[add_ons.ClusterDnsSpec]):
    """CoreDNS's settings and disruption budget, and the node-local cache."""

    token = tokens.CLUSTER_DNS


class PolicyEnforcement(Resource[add_ons.PolicyEnforcementSpec]):
    """The enforcer of NetworkPolicies, and the API server's warning wherever it does not run."""

    token = tokens.POLICY_ENFORCEMENT


class MetricsServer(Resource[add_ons.MetricsServerSpec]):
    """metrics-server."""

    token = tokens.METRICS_SERVER


class LocalStorage(Resource[add_ons.LocalStorageSpec]):
    """A StorageClass whose volumes are folders on the nodes."""

    token = tokens.LOCAL_STORAGE


class Connection(Resource[cluster_api.ConnectionSpec]):
    """The id of a cluster that exists already."""

    token = tokens.CONNECTION
    cluster_id = OutputProperty[str]()


class Wait(Resource[cluster_api.WaitSpec]):
    """A wait until objects in a cluster are ready."""

    token = tokens.WAIT


class PodNetwork(Resource[network.PodNetworkSpec]):
    """A record that refuses a second pod network, or an unsafe switch."""

    token = tokens.POD_NETWORK


class CalicoRecord(Resource[calico.CalicoRecordSpec]):
    """A record that refuses edits which an installed Calico cannot take."""

    token = tokens.CALICO_RECORD


class CiliumRecord(Resource[cilium.CiliumRecordSpec]):
    """A record that refuses edits which an installed Cilium cannot take."""

    token = tokens.CILIUM_RECORD
    has_triggers = OutputProperty[bool | None]()


class IpsecKey(Resource[cilium.IpsecKeySpec]):
    """Cilium's IPsec key."""

    token = tokens.IPSEC_KEY
    key = OutputProperty[str]()


class KubeProxyRemoval(Resource[cilium.RemovalSpec]):
    """The removal of kube-proxy. Deleting it puts kube-proxy back."""

    token = tokens.KUBE_PROXY_REMOVAL


class ApplicationsRecord(Resource[applications.ApplicationsRecordSpec]):
    """A record that refuses unsafe edits of charts and manifests."""

    token = tokens.APPLICATIONS_RECORD


class ChartRetention(Resource[applications.RetentionSpec]):
    """A resource that keeps Helm from deleting a release's Namespaces, CRDs, claims and volumes."""

    token = tokens.CHART_RETENTION


class JoinToken(Resource[autoscaler.TokenSpec]):
    """A long-lived bootstrap token."""

    token = tokens.JOIN_TOKEN
    token_id = OutputProperty[str]()
    token_secret = OutputProperty[str]()


class NodePool(Resource[autoscaler.NodePoolSpec]):
    """The Nodes that the autoscaler makes for one pool."""

    token = tokens.NODE_POOL


class PoolRoster(Resource[autoscaler.PoolRosterSpec]):
    """The list of autoscaled pools. It marks the Nodes of a pool that leaves the list."""

    token = tokens.POOL_ROSTER


class TokenRotation(Resource[autoscaler.TokenRotationSpec]):
    """The timers that issue the join tokens of autoscaled nodes."""

    token = tokens.TOKEN_ROTATION


class ImmutableGuard(Resource[guards.ImmutableGuardSpec]):
    """A record that refuses changes of immutable settings."""

    token = tokens.IMMUTABLE_GUARD


class ReplacementGuard(Resource[guards.ReplacementGuardSpec]):
    """A record that refuses unsafe replacements of machines."""

    token = tokens.REPLACEMENT_GUARD


class LocalFile(Resource[bootkube.LocalFileSpec]):
    """A file on the computer that runs Pulumi."""

    token = tokens.LOCAL_FILE


class IcpIdentity(Resource[PropertyModel]):
    """The id of an ICP cluster, and its generated password."""

    token = tokens.ICP_IDENTITY
    cluster_id = OutputProperty[str]()
    password = OutputProperty[str]()
    has_triggers = OutputProperty[bool | None]()


class IcpHost(Resource[icp.HostSpec]):
    """A machine that an ICP cluster has claimed."""

    token = tokens.ICP_HOST
    machine = OutputProperty[str]()
    private_address = OutputProperty[str]()
    hostname = OutputProperty[str]()
    sshd_port = OutputProperty[int]()
    host_keys = OutputProperty[dict[str, str]]()
    route = OutputProperty[list[dict[str, Any]]]()


class IcpMember(Resource[icp.MemberSpec]):
    """A cloud's machine as a node of an installed ICP."""

    token = tokens.ICP_MEMBER


class IcpUninstaller(Resource[icp.UninstallerSpec]):
    """A resource whose deletion uninstalls ICP."""

    token = tokens.ICP_UNINSTALLER
    claim = OutputProperty[str]()


class IcpInstallation(Resource[icp.InstallationSpec]):
    """A record that refuses edits which an installed ICP cannot take."""

    token = tokens.ICP_INSTALLATION


class LabNetwork(Resource[lab.NetworkSpec]):
    """A lab's network and SSH key."""

    token = tokens.LAB_NETWORK
    lab = OutputProperty[str]()
    private_key = OutputProperty[str]()


class LabMirror(Resource[lab.MirrorSpec]):
    """A lab's mirror of packages, binaries and images."""

    token = tokens.LAB_MIRROR


class LabMachine(Resource[lab.MachineSpec]):
    """A container or virtual machine in a lab."""

    token = tokens.LAB_MACHINE
    machine_id = OutputProperty[str]()
    address = OutputProperty[str]()
    ssh_port = OutputProperty[int]()
    host_key = OutputProperty[str]()


class LabRouter(Resource[lab.RouterSpec]):
    """A BGP router in a lab."""

    token = tokens.LAB_ROUTER


class LabBalancer(Resource[lab.BalancerSpec]):
    """A TCP load balancer in a lab."""

    token = tokens.LAB_BALANCER
    endpoint = OutputProperty[str]()
