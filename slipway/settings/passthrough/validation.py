"""All checks of the settings that pass through, for a stack and for a program's own cluster."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping

from slipway.maps import lookup
from slipway.settings.cilium import values as cilium_values
from slipway.settings.cluster import Cluster
from slipway.settings.core.base import InvalidSettingsError, Path, ValidationIssue
from slipway.settings.helm import values as helm_values
from slipway.settings.hosts import Kubelet
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.nodes import Node
from slipway.settings.passthrough import control_plane, kubeadm, kubelet, kubelet_together
from slipway.settings.passthrough.table import PassthroughIssue
from slipway.settings.pools import Pool
from slipway.settings.stack import Settings
from slipway.settings.versions import Version

_SHARED: Path = ("cluster", "kubelet")
_BEHIND_ALL: tuple[Path, ...] = (("cluster", "version"), ("cluster", "uncheckedKeys"))


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    if not (cluster := settings.cluster):
        return
    hosts: dict[Path, Node | Pool] = {("pools", name): pool for name, pool in settings.pools.items()}
    hosts |= {("nodes", name): settings.nodes[name] for name in settings.listed_nodes}
    yield from of_cluster(cluster, hosts, masked=_gives_each_node_its_mask(settings))
    if (
        needs_strict_arp(settings)
        and lookup(cluster.kubeadm_patches.kube_proxy_configuration, "ipvs.strictARP") is False
    ):
        path = ("cluster", "kubeadmPatches", "kubeProxyConfiguration", "ipvs", "strictARP")
        message = "every node would answer ARP for each LoadBalancer address; remove this, and Slipway turns it on"
        yield ValidationIssue(path, message, load_balancer_resolved.ROLES)


def needs_strict_arp(settings: Settings) -> bool:
    """Whether kube-proxy needs `strictARP`. In IPVS mode every node has every Service's address on an interface."""
    proxy = settings.cluster.kubeadm_patches.kube_proxy_configuration if settings.cluster else {}
    speaker, mode = load_balancer_resolved.speaker_of(settings), load_balancer_resolved.mode_of(settings)
    return proxy.get("mode") == "ipvs" and mode == "layer2" and speaker != "cilium"


def _gives_each_node_its_mask(settings: Settings) -> bool:
    """Whether `nodeCidrMaskSize` limits a node's pod addresses.

    Calico gives a node further blocks, and Cilium does what its `ipam` values say.
    """
    with contextlib.suppress(InvalidSettingsError):  # Cilium's checks report it
        if cilium := settings.cilium:
            return "ipam" not in helm_values.user_values(cilium, cilium_values.variables(cilium))
    return settings.network == "routed"


def of_cluster(cluster: Cluster, hosts: Mapping[Path, Node | Pool], *, masked: bool) -> list[PassthroughIssue]:
    """Validates a cluster and its hosts.

    `masked` says that a node's pods have only the addresses that `nodeCidrMaskSize` leaves them.
    """
    minor = Version.parse(cluster.version).minor
    issues = [*kubeadm.validate(cluster, minor), *control_plane.validate(cluster, minor)]
    issues += _of_kubelets(cluster, hosts, minor, masked=masked)
    kept = (issue for issue in dict.fromkeys(issues) if issue.key not in cluster.unchecked_keys)
    return [dataclasses.replace(issue, depends_on=(*issue.depends_on, *_BEHIND_ALL)) for issue in kept]


def _of_kubelets(
    cluster: Cluster, hosts: Mapping[Path, Node | Pool], minor: int, *, masked: bool
) -> Iterator[PassthroughIssue]:
    shared = list(kubelet.validate(cluster.kubelet, minor, _SHARED))
    yield from shared
    seen: list[tuple[Kubelet, str]] = []
    for path, host in hosts.items():
        is_set = bool(host.kubelet.config or host.kubelet.extra_args)
        if not is_set and (host.kubelet, host.role) in seen:
            continue
        seen += [] if is_set else [(host.kubelet, host.role)]
        own = list(kubelet.validate(host.kubelet, minor, (*path, "kubelet")))
        yield from own
        if all(issue.key in cluster.unchecked_keys for issue in (*shared, *own)):
            whole = kubelet_together.Effective([(_SHARED, cluster.kubelet), ((*path, "kubelet"), host.kubelet)], minor)
            yield from kubelet_together.validate(whole, control_plane=host.role == "control-plane")
            yield from kubelet_together.too_many_pods(whole, cluster) if masked else ()
