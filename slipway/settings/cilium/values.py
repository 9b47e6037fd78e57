"""The chart values and the variables that follow from the `cilium` section and its cluster."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from slipway.maps import lookup
from slipway.settings.cilium import Cilium, ControlPlanes, ServiceMonitorCrd
from slipway.settings.core import ip_families
from slipway.settings.core.secret_marks import derived
from slipway.settings.helm import set_flags
from slipway.settings.helm.files import Values
from slipway.settings.helm.values import release_options

IPSEC_SECRET = "cilium-ipsec-keys"
POOL = "ipam.operator.clusterPoolIPv4PodCIDRList"
MASK_SIZE = "ipam.operator.clusterPoolIPv4MaskSize"
POOL_IPV6 = "ipam.operator.clusterPoolIPv6PodCIDRList"
MASK_SIZE_IPV6 = "ipam.operator.clusterPoolIPv6MaskSize"
_RESTARTS = (
    "rollOutCiliumPods",
    "operator.rollOutPods",
    "envoy.rollOutPods",
    "hubble.relay.rollOutPods",
    "hubble.ui.rollOutPods",
)
_CERTIFICATE_DAYS = 3650
# The values that turn a Service of the chart on, and where its type is.
_SERVICES = {
    "clustermesh.useAPIServer": "clustermesh.apiserver.service.type",
    "hubble.relay.enabled": "hubble.relay.service.type",
    "hubble.ui.enabled": "hubble.ui.service.type",
    "authentication.mutual.spire.enabled": "authentication.mutual.spire.install.server.service.type",
}


@dataclass(frozen=True, kw_only=True)
class CiliumContext:
    """What the rest of the stack requires of Cilium.

    Attributes:
        bgp: Cilium peers with the routers.
        layer2: Cilium announces LoadBalancer addresses on layer 2.
        node_cidr_mask_size: The prefix length of each node's part of the IPv4 pod network, if the stack sets it.
        single_node: The cluster has only one node, so the operator gets one replica.
        pod_cidr_ipv6: The IPv6 pod network of a dual-stack cluster.
        node_cidr_mask_size_ipv6: The prefix length of each node's part of that network.
        mtu: The MTU of the network between the nodes, where Cilium would find another interface's.
    """

    bgp: bool = False
    layer2: bool = False
    node_cidr_mask_size: int | None = None
    single_node: bool = False
    pod_cidr_ipv6: str | None = None
    node_cidr_mask_size_ipv6: int | None = None
    mtu: int | None = None


def nested(dotted: Mapping[str, Any]) -> Values:
    values: Values = {}
    for key, value in dotted.items():
        values = set_flags.assign(values, tuple(key.split(".")), value)
    return values


def is_on(values: Mapping[str, Any], key: str) -> bool:
    return str(lookup(values, key)).lower() == "true"


def ipam_mode(theirs: Mapping[str, Any]) -> str:
    mode = lookup(theirs, "ipam.mode")
    return derived(str(mode or "cluster-pool"), mode)


def pod_pool(values: Mapping[str, Any]) -> list[str]:
    """The chart takes a list of networks, or one text with spaces between them."""
    pool = lookup(values, POOL) or []
    items = pool if isinstance(pool, list) else [pool]
    return [network for item in items for network in derived(str(item), item).split()]


def appended_networks(pod_cidr: str | None, theirs: Mapping[str, Any]) -> list[str]:
    """What follows `pod_cidr` in a pool of the user's that begins with it."""
    pool = pod_pool(theirs)
    return pool[1:] if pool[:1] == [pod_cidr] else []


def load_balancer_services(theirs: Mapping[str, Any]) -> list[str]:
    """The values that turn on a Service of type LoadBalancer."""
    types = {switch: lookup(theirs, key) for switch, key in _SERVICES.items()}
    if not is_on(theirs, "ingressController.hostNetwork.enabled"):
        types["ingressController.enabled"] = lookup(theirs, "ingressController.service.type") or "LoadBalancer"
    return [switch for switch, kind in types.items() if kind == "LoadBalancer" and is_on(theirs, switch)]


def restarts_agents(theirs: Mapping[str, Any]) -> bool:
    """Whether agents take up a new configuration by themselves."""
    return theirs.get("rollOutCiliumPods", True) is True and lookup(theirs, "updateStrategy.type") != "OnDelete"


def awaits_agents(cilium: Cilium) -> bool:
    return bool(release_options(cilium)["wait"] or cilium.post_install_script or cilium.kube_proxy.replace)


def defaults(pod_cidr: str | None, context: CiliumContext, theirs: Mapping[str, Any]) -> dict[str, Any]:
    """Slipway's default values, by dotted key. The user's values override them."""
    values: dict[str, Any] = dict.fromkeys(_RESTARTS, True)
    meshes = ["clustermesh.apiserver"] if is_on(theirs, "clustermesh.useAPIServer") else []
    for part in ("hubble", *meshes):
        # The chart's certificates last a year, and nothing renews them. Its CronJob would, but never the CA, and before
        # 1.19 it is a hook that cannot start while Helm waits for Hubble's relay.
        if lookup(theirs, f"{part}.tls.auto.method") in (None, "helm"):
            values |= {f"{each}.certValidityDuration": _CERTIFICATE_DAYS for each in ("tls.ca", f"{part}.tls.auto")}
    if context.mtu:
        # Cilium subtracts the headers of its tunnel and of encryption itself.
        values["MTU"] = context.mtu
    if context.single_node:
        # Replicas of the operator refuse to share a node, so Helm would wait for the second in vain.
        values["operator.replicas"] = 1
    if pod_cidr and lookup(theirs, "routingMode") == "native":
        values["ipv4NativeRoutingCIDR"] = pod_cidr
    if context.pod_cidr_ipv6:
        # The chart's own /120 is too far below a usual pod network.
        values[MASK_SIZE_IPV6] = ip_families.default_node_mask(context.pod_cidr_ipv6)
        if lookup(theirs, "routingMode") == "native":
            values["ipv6NativeRoutingCIDR"] = context.pod_cidr_ipv6
    if context.layer2:
        # Each announced Service renews a lease every two seconds. This is enough for 100 of them.
        values |= {"k8sClientRateLimit.qps": 50, "k8sClientRateLimit.burst": 100}
    return values


def owned(
    cilium: Cilium, pod_cidr: str | None, context: CiliumContext, theirs: Mapping[str, Any]
) -> dict[str, tuple[Any, str]]:
    """The values that settings determine, by dotted key, each with its setting. The user may only repeat them."""
    values: dict[str, dict[str, Any]] = {}
    if pod_cidr and not appended_networks(pod_cidr, theirs):
        values["podCidr"] = {POOL: [pod_cidr]}
    if context.node_cidr_mask_size:
        values["cluster.nodeCidrMaskSize"] = {MASK_SIZE: context.node_cidr_mask_size}
    if context.pod_cidr_ipv6:
        values["podCidr"] = values.get("podCidr", {}) | {"ipv6.enabled": True, POOL_IPV6: [context.pod_cidr_ipv6]}
    if context.node_cidr_mask_size_ipv6:
        values["cluster.nodeCidrMaskSizeIpv6"] = {MASK_SIZE_IPV6: context.node_cidr_mask_size_ipv6}
    if encryption := cilium.encryption:
        values["cilium.encryption"] = {"encryption.enabled": True, "encryption.type": encryption.type}
        if cilium.uses_ipsec:
            values["cilium.encryption"] |= {
                "encryption.ipsec.secretName": IPSEC_SECRET,
                "encryption.ipsec.keyFile": "keys",
            }
        if encryption.node_encryption:
            values["cilium.encryption.nodeEncryption"] = {"encryption.nodeEncryption": True}
    if cilium.kube_proxy.replace:
        values["cilium.kubeProxy.replace"] = {"kubeProxyReplacement": True}
    if endpoint := cilium.kube_proxy.api_endpoint:
        values["cilium.kubeProxy.apiEndpoint"] = api_address(endpoint)
    if cilium.etcd:
        values["cilium.etcd"] = {"etcd.enabled": True, "etcd.ssl": True}
    if context.bgp:
        values["bgp.peers"] = {"bgpControlPlane.enabled": True}
    if context.layer2:
        values["loadBalancer.mode"] = {"l2announcements.enabled": True}
    return {key: (value, setting) for setting, group in values.items() for key, value in group.items()}


def api_address(endpoint: str) -> dict[str, str]:
    host, _, port = endpoint.partition(":")
    return {"k8sServiceHost": host, "k8sServicePort": port or "6443"}


def _encoded(script: str) -> str:
    return derived(base64.b64encode(script.encode()).decode(), script)


def variables(cilium: Cilium) -> dict[str, str]:
    """The variables for values files and scripts, named as in the Terraform module.

    The caller fills in `IPSEC_KEY`, and scripts also get `KUBECONFIG`.
    """
    waited, crd = cilium.wait_for_control_planes or ControlPlanes(), cilium.service_monitor_crd or ServiceMonitorCrd()
    switches = {
        "DEPLOY_ETCD_CLUSTER": cilium.etcd,
        "DISABLE_KUBE_PROXY": cilium.kube_proxy.replace,
        "INSTALL_KUBE_PROMETHEUS_CRDS": cilium.service_monitor_crd,
        "IPSEC_ENABLED": cilium.uses_ipsec,
        "WAIT_FOR_TOTAL_CONTROL_PLANE_NODES": cilium.wait_for_control_planes,
    }
    return {
        **{name: "true" if on else "false" for name, on in switches.items()},
        "CILIUM_HELM_CHART": cilium.chart or "cilium/cilium",
        "CILIUM_HELM_EXTRA_ARGS": derived(" ".join(cilium.helm_args), cilium.helm_args),
        "CILIUM_HELM_RELEASE_NAME": cilium.release,
        "CILIUM_HELM_VALUES_FILE": cilium.values_file or "",
        "CILIUM_HELM_VALUES_OVERRIDE_FILE": cilium.override_file or "",
        "CILIUM_HELM_VERSION": cilium.source.version or cilium.version or "",
        "CILIUM_NAMESPACE": cilium.release_namespace,
        "CONTROL_PLANE_NODES_LABEL_SELECTOR": waited.selector,
        "IPSEC_KEY": "",
        "KUBE_PROMETHEUS_CRDS_VERSION": crd.version,
        "KUBE_PROXY_NAMESPACE": cilium.kube_proxy.namespace,
        "POST_CILIUM_INSTALL_SCRIPT": _encoded(cilium.post_install_script or ""),
        "PRE_CILIUM_INSTALL_SCRIPT": _encoded(cilium.pre_install_script or ""),
        "TOTAL_CONTROL_PLANE_NODES": str(waited.count),
    }
