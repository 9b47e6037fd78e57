"""Declares a stack's add-ons, in the order of the feature table."""

from dataclasses import dataclass, field
from typing import Any

import pulumi

from slipway import features
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.cluster.kubeadm import KubeadmCluster
from slipway.components.machines.cloud import Cloud
from slipway.components.network import guard as network_guard
from slipway.components.network.peering import BgpTopology
from slipway.maps import lookup
from slipway.settings.cilium import Cilium
from slipway.settings.cilium import values as cilium_values
from slipway.settings.helm import values as helm_values
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.stack import Settings


@dataclass(kw_only=True)
class AddOnContext:
    """What an add-on's builder reads, and where it records what it has declared."""

    settings: Settings
    cluster: ClusterHandle
    built: KubeadmCluster | None
    """The cluster's component, unless the cluster existed already."""
    cloud: Cloud | None
    bgp_topology: BgpTopology
    parts: list[pulumi.Resource] = field(default_factory=list)
    """The add-ons' resources so far."""
    ready: list[pulumi.Resource] = field(default_factory=list)
    """Ordinary pods can run once these exist."""
    outputs: dict[str, Any] = field(default_factory=dict)
    """More outputs of the stack. They come too late where a cloud defers the add-ons, so refuse that combination."""


def declare(context: AddOnContext, *, had_load_balancer: bool = False) -> None:
    """The pod network comes first, and the other add-ons wait until the nodes are ready.

    A stack that `had_load_balancer` keeps the guard, which refuses the section's removal while Services need it.
    """
    settings = context.settings
    installs = settings.installed_network in ("calico", "cilium")
    if settings.kubeconfig or settings.calico or settings.cilium or settings.load_balancer or had_load_balancer:
        context.cluster = network_guard.guard_pod_network(
            context.cluster,
            settings.network,
            installs=installs,
            chained=bool(settings.cilium and _is_chained(settings.cilium)),
            load_balancer=load_balancer_resolved.in_effect(settings),
            chosen=load_balancer_resolved.chosen(settings),
            addresses=network_guard.allocation(settings, context.bgp_topology.pools),
        )
        context.parts += context.cluster.nodes
    _build(context, pod_network=True)
    if context.built:
        if context.cloud:
            context.ready.append(context.cloud.controller(context.cluster))
        if installs:
            context.ready.append(network_guard.ready_nodes(context.cluster, settings.nodes, context.ready))
            context.ready.append(context.built.check_network(after=context.ready))
        elif context.built.network_check:
            context.ready.append(context.built.network_check)
        context.ready += context.built.install_add_ons(
            context.ready, pods_run=settings.installed_network != "none", network_enforces=_enforces_policies(settings)
        )
    _build(context, pod_network=False)


def _build(context: AddOnContext, *, pod_network: bool) -> None:
    rows = (row for row in features.ADD_ONS if row.is_pod_network == pod_network and row.of(context.settings))
    for builder in dict.fromkeys(row.builder for row in rows):
        builder(context)


def _is_chained(cilium: Cilium) -> bool:
    """Whether the user's values put Cilium on top of another pod network."""
    values = helm_values.user_values(cilium, cilium_values.variables(cilium))
    mode, target = (lookup(values, f"cni.{key}") for key in ("chainingMode", "chainingTarget"))
    return bool(target) or mode in ("aws-cni", "flannel", "generic-veth")


def _enforces_policies(settings: Settings) -> bool:
    """Whether the stack's pod network enforces a NetworkPolicy. Cilium's values can turn that off."""
    if not (cilium := settings.cilium):
        return bool(settings.calico)
    values = helm_values.user_values(cilium, cilium_values.variables(cilium))
    return values.get("policyEnforcementMode") != "never" and lookup(values, "k8sNetworkPolicy.enabled") is not False
