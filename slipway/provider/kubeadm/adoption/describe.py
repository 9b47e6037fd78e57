"""A running cluster as the `cluster` and `nodes` sections of a stack file."""

import json
import re
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any

from pydantic import ValidationError

from slipway.host.files import local_proxy
from slipway.host.files.kubeadm_config import with_port
from slipway.provider.kubeadm.adoption import control_plane, host_features, kubelet
from slipway.provider.kubeadm.adoption.discovery import DiscoveredCluster, Document
from slipway.provider.kubeadm.adoption.documents import compact, pruned
from slipway.provider.kubeadm.decide import labels_taints
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.settings.cluster import Cluster
from slipway.settings.cluster.patches import merge
from slipway.settings.core.base import Path
from slipway.settings.core.ip_families import default_node_mask
from slipway.settings.core.scalars import as_ip, is_dns_name, seconds
from slipway.settings.nodes import Node
from slipway.settings.passthrough import validation as passthrough_validation
from slipway.settings.versions import Version

ALWAYS_CERTIFIED = {"127.0.0.1", "localhost"}
PATCHES = "/etc/kubernetes/patches"
# Of what the cluster stores: what has a setting or comes from the manifests, and what kubeadm fills in.
_READ_ELSEWHERE = re.compile(
    r"apiVersion|kind|kubernetesVersion|controlPlaneEndpoint|certificateValidityPeriod|certificatesDir|networking"
    r"|proxy|apiServer\.certSANs|etcd\.local\.dataDir|.*\.extra(Args|Volumes|Envs)"
)
_STORED_DEFAULTS = {
    "caCertificateValidityPeriod": "87600h0m0s",
    "clusterName": "kubernetes",
    "encryptionAlgorithm": "RSA-2048",
    "imageRepository": "registry.k8s.io",
}
_CHOSEN_LABEL = re.compile(r"[^/]+|(node-role|topology)\.kubernetes\.io/.+")
_PASSING_TAINT = re.compile(r"node\.(cloudprovider\.)?kubernetes\.io/|node\.cilium\.io/|.*ClusterAutoscaler")


@dataclass(frozen=True)
class Description:
    """The `cluster` and `nodes` sections that describe a running cluster."""

    cluster: Document
    nodes: dict[str, Document]
    """Each node's settings, without its SSH login."""


def version(discovered: DiscoveredCluster) -> str:
    return str(Version.parse(discovered.stored.get("kubernetesVersion", "")))


def networks(discovered: DiscoveredCluster) -> tuple[str, str]:
    """Returns the pod and Service networks. The running flags take precedence over the stored configuration."""
    pods, stored = discovered.leader.pods, discovered.stored.get("networking", {})
    return (
        pods["kube-controller-manager"].flag("cluster-cidr", stored.get("podSubnet", "")),
        pods["kube-apiserver"].flag("service-cluster-ip-range", stored.get("serviceSubnet", "")),
    )


def endpoint(discovered: DiscoveredCluster) -> str:
    """Returns the API's `host:port`. If none is stored, it is the address of the only control plane."""
    host = discovered.stored.get("controlPlaneEndpoint") or control_plane.address(discovered.leader)
    return with_port(host, Cluster.model_construct(version="", api_port=_api_port(discovered)))


def _api_port(discovered: DiscoveredCluster) -> int:
    return int(discovered.leader.pods["kube-apiserver"].flag("secure-port", "6443"))


def _certificate_names(discovered: DiscoveredCluster, domain: str) -> list[str]:
    """Returns the API certificate's names that kubeadm would not add by itself, whether or not they are stored."""
    names = set(discovered.stored.get("apiServer", {}).get("certSANs") or [])
    for name, host in discovered.control_planes.items():
        names |= host.certificate_names - {name, control_plane.address(host)}
    service = ("kubernetes", "kubernetes.default", "kubernetes.default.svc", f"kubernetes.default.svc.{domain}")
    first = str(ip_network(networks(discovered)[1].partition(",")[0], strict=False)[1])
    virtual = host_features.virtual_ip(discovered.leader).get("virtualIp")
    return sorted(names - {*service, first, *ALWAYS_CERTIFIED, endpoint(discovered).rpartition(":")[0], virtual})


def _validity(discovered: DiscoveredCluster) -> Document:
    total = seconds(discovered.stored.get("certificateValidityPeriod", "365d"))

    def written(count: int) -> str:
        return f"{count}s" if count % 86400 else f"{count // 86400}d"

    if total == seconds("365d"):
        return {}
    return {"validity": written(total)} | ({} if total > seconds("180d") else {"renewBefore": written(total // 4)})


def _permanent(discovered: DiscoveredCluster) -> Document:
    leader, manager = discovered.leader, discovered.leader.pods["kube-controller-manager"]
    virtual, port, place = host_features.virtual_ip(leader), _api_port(discovered), endpoint(discovered)
    alone = control_plane.address(leader) if len(discovered.control_planes) == 1 else None
    pod_cidr, service_cidr = (cidr.split(",") if "," in cidr else cidr for cidr in networks(discovered))
    mask = int(manager.flag("node-cidr-mask-size-ipv4", manager.flag("node-cidr-mask-size", "24")))
    pods_ipv6, mask_ipv6 = (
        networks(discovered)[0].partition(",")[2],
        int(manager.flag("node-cidr-mask-size-ipv6", "64")),
    )
    domain = discovered.stored.get("networking", {}).get("dnsDomain", "cluster.local")
    is_proxied = local_proxy.UNIT in leader.lines("units")
    return {
        "endpoint": None if is_proxied or place == f"{virtual.get('virtualIp', alone)}:{port}" else place,
        "localProxy": is_proxied or None,
        **virtual,
        "apiPort": None if port == 6443 else port,
        "podCidr": pod_cidr,
        "serviceCidr": service_cidr,
        "nodeCidrMaskSize": None if mask == 24 else mask,
        "nodeCidrMaskSizeIpv6": mask_ipv6 if pods_ipv6 and mask_ipv6 != default_node_mask(pods_ipv6) else None,
        "dnsDomain": None if domain == "cluster.local" else domain,
        "network": host_features.network(leader),
        "kubeProxy": False if discovered.kube_proxy is None else None,
    }


def _patches(discovered: DiscoveredCluster, odd_names: list[str]) -> Document:
    def drops(path: str, value: Any) -> bool:
        return bool(_READ_ELSEWHERE.fullmatch(path)) or _STORED_DEFAULTS.get(path) == value

    stored = merge(pruned(discovered.stored, drops), {"apiServer": {"certSANs": odd_names}})
    # An upgrade would put kubeadm's DNS beside, or over, the one that another tool installed.
    if not discovered.of_kind("Service", "kube-dns"):
        stored["dns"] = stored.get("dns", {}) | {"disabled": True}
    folder = {"patches": {"directory": PATCHES}}
    patched = all(host.lines("patches") for host in discovered.hosts.values() if host.is_control_plane)
    return {
        "clusterConfiguration": stored,
        "kubeProxyConfiguration": kubelet.kube_proxy(discovered.kube_proxy or {}),
        "upgradeConfiguration": {"apply": folder, "node": folder} if patched else None,
    }


def _node(node: NodeFacts, is_control_plane: bool) -> Document:
    """Returns a node's role, labels and taints, without the labels and taints that controllers manage."""
    record = json.loads(node.annotations.get(labels_taints.OWNED, "null"))
    usual = labels_taints.reserved(is_control_plane, schedulable=False)
    # A control plane that lacks any of kubeadm's marks is `schedulable`, and lists those that it has.
    schedulable = not (usual.labels.keys() <= node.labels.keys() and set(usual.taints) <= set(node.taint_texts))
    implied = labels_taints.reserved(is_control_plane, schedulable)
    labels = {
        key: value
        for key, value in sorted(node.labels.items())
        if key not in implied.labels
        and (key in usual.labels or (key in record["labels"] if record else _CHOSEN_LABEL.fullmatch(key)))
    }
    taints = [
        text
        for text, taint in zip(node.taint_texts, node.taints, strict=True)
        if text not in implied.taints
        and (f"{taint['key']}:{taint['effect']}" in record["taints"] if record else not _PASSING_TAINT.match(text))
    ]
    role = "control-plane" if is_control_plane else None
    ours = record.get("annotations", ()) if record else ()
    annotations = {key: node.annotations[key] for key in ours if key in node.annotations}
    return {
        "role": role,
        "schedulable": schedulable or None,
        "labels": labels,
        "taints": sorted(taints),
        "annotations": annotations,
    }


def describe(discovered: DiscoveredCluster) -> Description:
    """Describes a cluster that has passed the checks in `unsupported`."""
    leader, permanent = discovered.leader, _permanent(discovered)
    members = {
        name: host for name, host in sorted(discovered.hosts.items()) if host.kubelet_flags and name in discovered.nodes
    }
    kubelets = {name: kubelet.settings(host, networks(discovered)[1]) for name, host in members.items()}
    components = control_plane.components(leader, discovered.stored)
    is_hardened = host_features.take_hardening(components, kubelets.values(), leader)
    ca_revision = host_features.take_ca_revision(components, leader)
    shared, each = kubelet.split(kubelets, members)
    names = _certificate_names(discovered, permanent["dnsDomain"] or "cluster.local")
    plain = [name for name in names if as_ip(name) or is_dns_name(name.removeprefix("*."))]
    access = host_features.take_access(components, leader, discovered)
    if is_hardened and access.get("audit") == {}:
        del access["audit"]
    rest = {
        "hardened": None if is_hardened else False,
        "apiServer": {"certSANs": plain},
        "kubelet": shared,
        "kubeadmPatches": _patches(discovered, [name for name in names if name not in plain]),
        "mirrors": {"registries": host_features.registries(leader)},
        "proxy": host_features.proxy(leader),
        "certificates": _validity(discovered),
        "ca": {"revision": ca_revision},
        "containerd": {"version": leader.facts.marker.pinned or None},
        "encryption": {"keyRevision": revision if (revision := host_features.key_revision(leader)) > 1 else None},
    }
    cluster = (
        compact({"version": version(discovered), **permanent, **merge(compact(components), compact(rest))}) | access
    )
    runtimes = {name: host_features.containerd(host) for name, host in members.items()}
    if (common := host_features.containerd(leader)) and all(runtime == common for runtime in runtimes.values()):
        cluster["containerd"], runtimes = cluster.get("containerd", {}) | common, {}
    nodes = {
        name: compact(_node(discovered.nodes[name], host.is_control_plane) | {"kubelet": each.get(name)})
        | ({"containerd": runtimes[name]} if runtimes.get(name) else {})
        for name, host in sorted(discovered.hosts.items())
        if name in discovered.nodes
    }
    return Description(cluster | _unchecked(cluster, nodes), nodes)


def _unchecked(cluster: Document, nodes: dict[str, Document]) -> Document:
    """Returns `uncheckedKeys` for the running settings that Slipway would refuse in a new cluster."""
    try:
        settings = Cluster.model_validate(cluster)
        hosts: dict[Path, Node] = {("nodes", name): Node.model_validate(node) for name, node in nodes.items()}
    except ValidationError:
        return {}  # the check of the file names it
    keys: list[str] = []
    # Some are looked for only once no other is left.
    while issues := passthrough_validation.of_cluster(settings, hosts, masked=settings.network == "routed"):
        keys = sorted({*keys, *(issue.key for issue in issues)})
        settings = settings.model_copy(update={"unchecked_keys": keys})
    return compact({"uncheckedKeys": keys})
