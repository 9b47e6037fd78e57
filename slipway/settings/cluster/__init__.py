"""The `cluster` section: a kubeadm cluster."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from slipway.settings.cluster.access import Audit, Oidc
from slipway.settings.cluster.add_ons import Dns, LocalStorage, MetricsServer, NetworkPolicy, NetworkPolicySection
from slipway.settings.cluster.firewall import Firewall
from slipway.settings.cluster.registries import Certificate, Mirror, RegistryAccess, RegistryName
from slipway.settings.cluster.registries import registry_name as registry_name
from slipway.settings.core import ip_families, scalars
from slipway.settings.core.base import Model
from slipway.settings.core.effects import Effect
from slipway.settings.core.scalars import Count, Duration, Endpoint, Listed, SecretUrl, Url, Word
from slipway.settings.core.short_forms import Switch
from slipway.settings.hosts import Document, Flags, HostSettings, KeyName
from slipway.settings.hosts.containerd import Containerd, HostContainerd
from slipway.settings.maintenance import Ca, Encryption

Network = Literal["routed", "calico", "cilium", "none"]


class Component(Model):
    extra_args: Flags = Field({}, description="Flags, as `name: value`.")


class ApiServer(Component):
    cert_sans: Annotated[list[scalars.CertificateName], Listed] = Field(
        [], alias="certSANs", description="Extra names and addresses for the API's certificate."
    )


class KubeadmPatches(Model):
    cluster_configuration: Annotated[Document, Effect.RESTART_CONTROL_PLANE] = Field(
        {}, description="Merged into the ClusterConfiguration."
    )
    init_configuration: Annotated[Document, Effect.NONE] = Field({}, description="Merged into the InitConfiguration.")
    join_configuration: Annotated[Document, Effect.NEXT_JOIN] = Field(
        {}, description="Merged into the JoinConfiguration of later joins."
    )
    upgrade_configuration: Annotated[Document, Effect.NONE] = Field(
        {}, description="Merged into the UpgradeConfiguration."
    )
    kube_proxy_configuration: Annotated[Document, Effect.RESTART_KUBE_PROXY] = Field(
        {}, description="Merged into the KubeProxyConfiguration."
    )


class Registry(Model):
    """A registry that the lab's mirror fetches images from."""

    url: Url = Field(
        description="The mirror. A path, as in `/v2/project`, replaces `/v2`.",
        examples=["https://mirror.example.net"],
    )
    ca_cert: Certificate | None = Field(None, description="The CA certificate, in PEM, that signed its certificate.")


class Mirrors(Model):
    kubernetes: Url = Field(
        "https://dl.k8s.io/release",
        description="Serves `v1.34.3/bin/linux/amd64/kubeadm` and its kin, each with a `.sha256` beside it.",
    )
    containerd: Url = Field(
        "https://github.com/containerd/containerd/releases/download",
        description="For hosts whose own containerd is too old. It serves upstream's release files, below `vVERSION/`.",
    )
    runc: Url = Field(
        "https://github.com/opencontainers/runc/releases/download", description="The same for runc, on those hosts."
    )
    cni_plugins: Url = Field(
        "https://github.com/containernetworking/plugins/releases/download",
        description="The same for the CNI plugins, on hosts whose repositories have none.",
    )
    registries: Annotated[
        dict[RegistryName, Annotated[Mirror, scalars.short_for("url")]], Effect.RELOAD_REGISTRY_LOGINS
    ] = Field({}, description="A mirror for each registry, such as `registry.k8s.io`. A lone URL is enough.")


class Proxy(Model):
    http: SecretUrl | None = Field(None, description="The proxy for HTTP. It may hold a password.")
    https: SecretUrl | None = Field(None, description="The proxy for HTTPS; by default the same.")
    no_proxy: Annotated[list[Word], Listed] = Field(
        [], description="Names and networks to reach directly, such as your mirrors."
    )


class Upgrade(Model):
    max_unavailable: scalars.Share = Field(
        "10%", description="Workers upgraded at once: a count, or a share rounded down to at least 1."
    )
    drain_timeout: Duration = Field("10m", description="How long a drain may take, in upgrades and removals.")
    canaries: Annotated[list[Word], Listed] = Field(
        [], description="Nodes, pools or roles. While it is set, only these get new versions and settings."
    )


class Certificates(Model):
    validity: Annotated[Duration, Effect.RESTART_CONTROL_PLANE] = Field(
        "365d", description="The life of new certificates and of the kubeconfig."
    )
    renew_before: Duration = Field("90d", description="How long before they expire they are renewed.")


class Cluster(HostSettings, ip_families.PodAndServiceNetworks):
    """The `cluster` section. docs/reference/settings.md lists its fields."""

    version: Annotated[scalars.KubernetesVersion, Effect.UPGRADE] = Field(
        description="Kubernetes 1.33 to 1.37. Only the lab has a default, 1.34.3.", examples=["1.36.4"]
    )
    name: Annotated[scalars.DnsName | None, Effect.REISSUE_KUBECONFIG] = Field(
        None, description="Its name in kubeconfigs; by default the stack's."
    )
    kubeconfig_revision: Annotated[Count, Field(ge=1, le=10**14), Effect.REISSUE_KUBECONFIG] = Field(
        1, description="Raise it to issue a new admin kubeconfig, and to revoke all earlier ones."
    )
    endpoint: Annotated[Endpoint | None, Effect.NEEDS_RESTORE] = Field(
        None,
        description="The name or address, with an optional port, at which nodes reach the API. Permanent.",
    )
    virtual_ip: Annotated[scalars.Ip | None, Effect.NEEDS_RESTORE, Effect.UPDATE_FIREWALL] = Field(
        None,
        description="A free address on the control planes' network, which they share by VRRP. Permanent.",
    )
    virtual_router_id: Annotated[Annotated[Count, Field(ge=1, le=255)] | None, Effect.NEEDS_RESTORE] = Field(
        None,
        description="Its VRRP id, unique on that network; by default the address's last byte. Permanent.",
    )
    local_proxy: Annotated[
        bool | None, Effect.RESTART_KUBELET, Effect.RESTART_KUBE_PROXY, Effect.REISSUE_KUBECONFIG
    ] = Field(
        None,
        description="Each node reaches the control planes through a proxy of its own. By default if there are several "
        "and they have no other address. Once on, it is permanent.",
    )
    external_endpoint: Annotated[Endpoint | None, Effect.RESTART_CONTROL_PLANE, Effect.REISSUE_KUBECONFIG] = Field(
        None, description="Where people reach the API, if not where nodes do. The kubeconfig uses it."
    )
    api_port: Annotated[scalars.Port, Effect.NEEDS_RESTORE, Effect.UPDATE_FIREWALL] = Field(
        6443, description="The port that the API servers listen on. Permanent."
    )
    pod_cidr: Annotated[ip_families.CidrPair, Effect.IMMUTABLE] = Field(
        "10.244.0.0/16", description="The pod network, or a list of an IPv4 and an IPv6 one. Permanent."
    )
    service_cidr: Annotated[ip_families.CidrPair, Effect.IMMUTABLE] = Field(
        "10.96.0.0/16", description="The service network, or one of each family. Permanent."
    )
    node_cidr_mask_size: Annotated[Count, Field(ge=8, le=28), Effect.IMMUTABLE] = Field(
        24, description="The prefix length of each node's part of the pod network. Permanent."
    )
    node_cidr_mask_size_ipv6: Annotated[Annotated[Count, Field(ge=32, le=124)] | None, Effect.IMMUTABLE] = Field(
        None, description="The same for IPv6: by default 64, or more in a pod network of a /64 or less. Permanent."
    )
    dns_domain: Annotated[scalars.DnsName, Effect.IMMUTABLE] = Field(
        "cluster.local", description="The cluster's DNS domain. Permanent."
    )
    network: Annotated[
        Annotated[Network, scalars.spelled(*get_args(Network))] | None, Effect.IMMUTABLE, Effect.UPDATE_FIREWALL
    ] = Field(
        None,
        description="The pod network: by default that of the `calico` or `cilium` section, else the built-in "
        "`routed` one. With `none` you bring your own. Permanent, but `none` may become `calico` or `cilium`.",
    )
    kube_proxy: Annotated[bool | None, Effect.STORE_CONFIGURATION] = Field(
        None,
        description="With `network: none`, false keeps kubeadm from installing kube-proxy. "
        "With Cilium it follows `cilium.kubeProxy.replace`.",
    )
    network_policy: Annotated[NetworkPolicySection, Effect.OTHER_RESOURCE] = Field(
        default_factory=NetworkPolicy, description="What a NetworkPolicy does. A lone word is short for `mode`."
    )
    dns: Annotated[Dns, Effect.OTHER_RESOURCE] = Field(default_factory=Dns, description="The cluster's DNS.")
    metrics_server: Annotated[MetricsServer | None, Switch, Effect.OTHER_RESOURCE] = Field(
        None, description="`true` installs metrics-server, for `kubectl top` and HorizontalPodAutoscalers."
    )
    local_storage: Annotated[LocalStorage | None, Switch, Effect.OTHER_RESOURCE] = Field(
        None, description="`true` adds the StorageClass `local-path`, whose volumes are folders on the nodes."
    )
    api_server: Annotated[ApiServer, Effect.RESTART_CONTROL_PLANE] = Field(
        default_factory=ApiServer, description="kube-apiserver."
    )
    controller_manager: Annotated[Component, Effect.RESTART_CONTROL_PLANE] = Field(
        default_factory=Component, description="kube-controller-manager."
    )
    scheduler: Annotated[Component, Effect.RESTART_CONTROL_PLANE] = Field(
        default_factory=Component, description="kube-scheduler."
    )
    etcd: Annotated[Component, Effect.RESTART_CONTROL_PLANE] = Field(default_factory=Component, description="etcd.")
    hardened: Annotated[bool | None, Effect.RESTART_CONTROL_PLANE, Effect.RESTART_KUBELET] = Field(
        None,
        description="The defaults of docs/reference/security.md, which are on unless this is false. "
        "An adopted cluster gets them only with true.",
    )
    audit: Annotated[Audit | None, Effect.RESTART_CONTROL_PLANE] = Field(
        None, description="The API's audit log. Without `hardened` it is off, and `{}` turns it on."
    )
    oidc: Oidc | None = Field(None, description="Single sign-on through an OpenID Connect issuer.")
    containerd: Annotated[Containerd, Effect.PREPARE_HOST, Effect.RECONFIGURE_CONTAINERD] = Field(
        default_factory=Containerd, description="The container runtime."
    )
    firewall: Annotated[Firewall, Effect.UPDATE_FIREWALL] = Field(
        default_factory=Firewall, description="firewalld or ufw on the hosts."
    )
    encryption: Annotated[Encryption, Effect.ROTATE_ENCRYPTION_KEY] = Field(
        default_factory=Encryption, description="How Secrets are stored."
    )
    ca: Annotated[Ca, Effect.ROTATE_CA, Effect.STORE_CONFIGURATION] = Field(
        default_factory=Ca, description="The CAs of the cluster, of etcd and of the front proxy."
    )
    kubeadm_patches: KubeadmPatches = Field(
        default_factory=KubeadmPatches,
        description="Anything else in kubeadm's v1beta4 configuration. Maps merge, and lists merge by `name`.",
    )
    unchecked_keys: Annotated[list[KeyName], Listed, Effect.NONE] = Field(
        [], description="Names of flags, fields and feature gates to pass on unchecked; see docs/how-to/components.md."
    )
    ignore_preflight_errors: Annotated[list[Word], Listed, Effect.NONE] = Field(
        [], description="Checks to skip: kubeadm's, and those of Slipway that docs/reference/checks.md names."
    )
    mirrors: Annotated[Mirrors, Effect.PREPARE_HOST] = Field(
        default_factory=Mirrors, description="Where hosts get binaries and images."
    )
    registries: Annotated[dict[RegistryName, RegistryAccess], Effect.PREPARE_HOST, Effect.RELOAD_REGISTRY_LOGINS] = (
        Field({}, description="Logins and CAs for registries that hosts pull from directly, by `host:port`.")
    )
    proxy: Annotated[Proxy, Effect.PREPARE_HOST, Effect.RESTART_KUBELET] = Field(
        default_factory=Proxy, description="An HTTP proxy for packages, binaries and images."
    )
    upgrade: Annotated[Upgrade, Effect.NONE] = Field(
        default_factory=Upgrade, description="The pace of disruptive changes."
    )
    certificates: Annotated[Certificates, Effect.UPDATE_SERVICES] = Field(
        default_factory=Certificates, description="kubeadm's certificates."
    )
    adopt: Annotated[bool, Effect.NONE] = Field(
        False, description="Takes over the kubeadm cluster that runs on the nodes. Remove it afterwards."
    )
    protect: Annotated[bool, Effect.OTHER_RESOURCE] = Field(
        True, description="Makes `pulumi destroy` fail before it removes anything. In the lab it is off by default."
    )

    @property
    def ipv6_node_mask(self) -> int:
        """The prefix length of each node's IPv6 pod network, in a dual-stack cluster."""
        return self.node_cidr_mask_size_ipv6 or ip_families.default_node_mask(self.pod_cidr_ipv6 or "::/0")

    def on_host(self, own: HostContainerd) -> "Cluster":
        """A copy with a pool's or a node's `containerd` merged over the cluster's."""
        return self.model_copy(update={"containerd": self.containerd.under(own)})


def batch_size(max_unavailable: str, workers: int) -> int:
    """How many of the workers `cluster.upgrade.maxUnavailable` lets be disrupted at once."""
    if max_unavailable.endswith("%"):
        return max(1, workers * int(max_unavailable[:-1]) // 100)
    return int(max_unavailable)
