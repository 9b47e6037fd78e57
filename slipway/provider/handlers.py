"""The handler class of each resource type, except those that a row of the feature table names."""

from slipway.contract import tokens

_CLASSES = {
    tokens.IDENTITY: "kubeadm.resources.identity:Identity",
    tokens.HOST: "kubeadm.resources.host:Host",
    tokens.CLUSTER: "kubeadm.resources.cluster:Cluster",
    tokens.NODE: "kubeadm.resources.node:Node",
    tokens.NETWORK_CHECK: "kubeadm.resources.network_check:NetworkCheck",
    tokens.KUBELET_VERIFICATION: "kubeadm.resources.kubelet_verification:KubeletVerification",
    tokens.CA_ROTATION: "kubeadm.resources.ca_rotation:CaRotation",
    tokens.DESTROY_CHECK: "kubeadm.resources.destroy_check:DestroyCheck",
    tokens.LOCAL_PROXY: "kubeadm.resources.local_proxy:LocalProxy",
    tokens.REVOCATION: "kubeadm.resources.revocation:Revocation",
    tokens.GROUP_BINDINGS: "kubeadm.resources.group_bindings:GroupBindings",
    tokens.RUNTIME_CLASSES: "kubeadm.resources.runtime_classes:RuntimeClasses",
    tokens.CLUSTER_DNS: "kubeadm.add_ons.dns:ClusterDns",
    tokens.POLICY_ENFORCEMENT: "kubeadm.add_ons.network_policy:PolicyEnforcement",
    tokens.METRICS_SERVER: "kubeadm.add_ons.metrics_server:MetricsServer",
    tokens.LOCAL_STORAGE: "kubeadm.add_ons.local_storage:LocalStorageClass",
    tokens.CONNECTION: "addons.connection:Connection",
    tokens.POD_NETWORK: "addons.network.resource:PodNetwork",
    tokens.CALICO_RECORD: "addons.calico.resource:CalicoRecord",
    tokens.CILIUM_RECORD: "addons.cilium.resource:CiliumRecord",
    tokens.APPLICATIONS_RECORD: "addons.applications.resource:ApplicationsRecord",
    tokens.CHART_RETENTION: "addons.applications.chart_retention:ChartRetention",
    tokens.WAIT: "addons.wait:Wait",
    tokens.IPSEC_KEY: "addons.cilium.ipsec_key:IpsecKey",
    tokens.KUBE_PROXY_REMOVAL: "addons.cilium.kube_proxy_removal:KubeProxyRemoval",
    tokens.JOIN_TOKEN: "addons.autoscaler.join_token:JoinToken",
    tokens.NODE_POOL: "addons.autoscaler.node_pool:NodePool",
    tokens.POOL_ROSTER: "addons.autoscaler.pool_roster:PoolRoster",
    tokens.TOKEN_ROTATION: "addons.autoscaler.token_rotation:TokenRotation",
    tokens.IMMUTABLE_GUARD: "guards.immutable:ImmutableGuard",
    tokens.REPLACEMENT_GUARD: "guards.replacement:ReplacementGuard",
    tokens.ICP_IDENTITY: "icp.resources:Identity",
    tokens.ICP_HOST: "icp.resources:Host",
    tokens.ICP_MEMBER: "icp.member:Member",
    tokens.ICP_UNINSTALLER: "icp.resources:Uninstaller",
    tokens.ICP_INSTALLATION: "icp.resources:Installation",
    tokens.LOCAL_FILE: "bootkube.local_file:LocalFile",
}
HANDLERS = {kind: f"slipway.provider.{name}" for kind, name in _CLASSES.items()}
"""Each type's class, by name: a stack imports only those that it has."""


def expected(provider_urn: str) -> list[str]:
    """Returns the types that this provider will surely be asked about."""
    of_cluster = [tokens.IDENTITY, tokens.HOST, tokens.CLUSTER, tokens.NODE, tokens.DESTROY_CHECK]
    return of_cluster if ":KubeadmCluster$pulumi:providers:" in provider_urn else []
