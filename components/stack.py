"""Builds a whole stack from its settings: machines, what is installed on them, and add-ons."""

from dataclasses import dataclass
from typing import Any

import pulumi

from slipway import components
from slipway.components.cluster.existing import ExistingCluster
from slipway.components.cluster.guard import DestroyGuard
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.cluster.kubeadm import KubeadmCluster
from slipway.components.machines.lab import LabMachines
from slipway.components.machines.machine import Machine
from slipway.components.network import record
from slipway.settings import charts_values, cilium_values, load_balancer_roles
from slipway.settings.cilium import Cilium
from slipway.settings.cluster import Cluster
from slipway.settings.kubeconfig import Kubeconfig
from slipway.settings.stack import Settings


@dataclass(frozen=True)
class _Base:
    """A cluster, before its add-ons."""

    handle: ClusterHandle
    parts: list[pulumi.Resource]
    outputs: dict[str, Any]
    addresses: dict[str, pulumi.Input[str]] | None = None
    """Each node's private address, if Slipway built the cluster."""


def build(settings: Settings) -> dict[str, Any]:
    """Returns the stack's outputs."""
    if settings.bootkube and not settings.kubeconfig:
        return components.BootkubeAssets("bootkube", settings=settings.bootkube).outputs
    section = settings.cluster or settings.kubeconfig
    assert section
    base = _kubeadm(settings, section) if isinstance(section, Cluster) else _existing(section)
    add_ons = _add_ons(settings, base)
    guard = "cluster.protect" if settings.cluster else "kubeconfig.protect"
    DestroyGuard(guard, guarded=[*base.parts, *add_ons], enabled=section.protect)
    return base.outputs | ({"loadBalancerAddresses": settings.load_balancer.summary} if settings.load_balancer else {})


def _existing(section: Kubeconfig) -> _Base:
    cluster = ExistingCluster("cluster", settings=section)
    return _Base(cluster.handle, [cluster], {"kubeconfig": cluster.kubeconfig, "endpoint": cluster.endpoint})


def _kubeadm(settings: Settings, section: Cluster) -> _Base:
    parts: list[pulumi.Resource] = []
    external_endpoint = None
    kube_proxy = not settings.cilium.kube_proxy.replace if settings.cilium else section.kube_proxy
    section = section.model_copy(update={"network": settings.installed_network, "kube_proxy": kube_proxy})
    if settings.lab:
        lab = LabMachines("lab", settings=settings.lab, cluster=section, nodes=settings.nodes, bgp=settings.bgp)
        parts.append(lab)
        machines, section, external_endpoint = list(lab.machines.values()), lab.cluster, lab.external_endpoint
    else:
        machines = [Machine.own(name, node) for name, node in settings.nodes.items()]

    cluster = KubeadmCluster(
        "cluster",
        settings=section,
        machines=machines,
        nodes=settings.nodes,
        ssh=settings.ssh,
        bgp=settings.bgp if load_balancer_roles.pod_network_speaks(settings) else None,
        backup=settings.backup,
        external_endpoint=external_endpoint,
    )
    outputs = {
        "kubeconfig": cluster.kubeconfig,
        "endpoint": cluster.endpoint,
        "nodes": cluster.nodes,
        "certificatesExpire": cluster.certificates_expire,
    }
    addresses = {name: node["privateAddress"] for name, node in cluster.nodes.items()}
    return _Base(cluster.handle, [*parts, cluster], outputs, addresses)


def _add_ons(settings: Settings, base: _Base) -> list[pulumi.Resource]:
    """Each is imported only by a stack that has it, since the SDKs that they use are slow to load."""
    parts: list[pulumi.Resource] = []
    ready: list[pulumi.Resource] = []
    cluster = base.handle
    installs = settings.installed_network in ("calico", "cilium")
    if settings.kubeconfig or settings.calico or settings.cilium:
        chained = bool(settings.cilium and _is_chained(settings.cilium))
        cluster = record.keep(cluster, settings.network, installs=installs, chained=chained)
        parts += cluster.nodes
    if settings.cilium:
        from slipway.components.network import cilium

        release = cilium.build(settings, cluster, base.addresses)
        parts, ready = [*parts, release], list(release.ready)
    elif settings.calico:
        from slipway.components.network import calico

        network = calico.build(settings, cluster)
        parts, ready = [*parts, network], list(network.ready)
    if settings.cluster and installs:
        ready.append(record.ready_nodes(cluster, settings.nodes, ready))
    if settings.load_balancer:
        from slipway.components.network import load_balancer

        balancer = load_balancer.build(settings, cluster, after=ready)
        parts += [balancer] if balancer else []
    if settings.bootkube:
        parts.append(assets := components.BootkubeAssets("bootkube", settings=settings.bootkube, cluster=cluster))
        base.outputs.update(assets.outputs | base.outputs)
    return [*parts, *ready]


def _is_chained(cilium: Cilium) -> bool:
    """Whether the user's values put Cilium on top of another pod network."""
    values = charts_values.user_values(cilium, cilium_values.variables(cilium))
    mode, target = (charts_values.lookup(values, f"cni.{key}") for key in ("chainingMode", "chainingTarget"))
    return bool(target) or mode in ("aws-cni", "flannel", "generic-veth")
