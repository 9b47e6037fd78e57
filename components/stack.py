"""Builds a whole stack from its settings: machines, what is installed on them, and add-ons."""

from dataclasses import dataclass
from typing import Any

import pulumi

from slipway import components
from slipway.components import add_ons, compact
from slipway.components.cluster import sections, speed
from slipway.components.cluster.existing import ExistingCluster
from slipway.components.cluster.guard import DestroyGuard
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.cluster.kubeadm import KubeadmCluster
from slipway.components.cluster.removals import Removals
from slipway.components.machines.cloud import Cloud, Infrastructure
from slipway.components.machines.machine import Machine
from slipway.components.network.peering import BgpTopology, address_pools
from slipway.settings import resolved
from slipway.settings.cluster import Cluster
from slipway.settings.kubeconfig import Kubeconfig
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.stack import Settings


@dataclass(frozen=True)
class _Base:
    """A cluster, before its add-ons."""

    handle: ClusterHandle
    parts: list[pulumi.Resource]
    outputs: dict[str, Any]
    built: KubeadmCluster | None = None


def build(settings: Settings, *, pack_inputs: bool = False) -> dict[str, Any]:
    """Declares all resources that the settings ask for, and returns the stack's outputs.

    Args:
        settings: The stack's settings, as `load_settings` returns them.
        pack_inputs: Whether Slipway's resources send most inputs as one, which saves memory and state. Previews
            and policies see the usual inputs, but transformations and mocks do not.
    """
    compact.PACKS.set(pack_inputs)
    earlier = sections.earlier_runs()
    had_load_balancer = "load_balancer" in sections.removed(settings, earlier)
    if settings.cluster:
        speed.warn(settings, settings.cluster, earlier.outputs)
    if settings.icp:
        from slipway.components.icp import stack

        return stack.build(settings, settings.icp)
    if settings.bootkube and not settings.kubeconfig:
        return components.BootkubeAssets("bootkube", settings=settings.bootkube).outputs
    section = settings.cluster or settings.kubeconfig
    assert section
    removals = Removals("cluster", section) if isinstance(section, Cluster) else None
    cloud: Cloud | None = settings.cloud.builder(settings) if settings.cloud else None
    is_new = earlier.creates_cluster
    base = _kubeadm(settings, section, cloud, is_new=is_new) if isinstance(section, Cluster) else _existing(section)

    def finish(bgp_topology: BgpTopology) -> dict[str, Any]:
        context = add_ons.AddOnContext(
            settings=settings, cluster=base.handle, built=base.built, cloud=cloud, bgp_topology=bgp_topology
        )
        add_ons.declare(context, had_load_balancer=had_load_balancer)
        added = [*context.parts, *context.ready]
        parts = [*(cloud.parts if cloud else ()), *base.parts, *added]
        if cloud:
            parts += cloud.maintain(base.built, parts) if base.built else ()
            cloud.finish(base.handle, parts)
        if base.built and removals:
            base.built.bind_groups(added)
            base.built.guard(after=parts, removals=removals.check())
        else:
            DestroyGuard("kubeconfig.protect", guarded=parts, enabled=section.protect)
        return context.outputs

    outputs = base.outputs
    bgp_topology = cloud.bgp_topology() if cloud else BgpTopology.of(settings)
    if isinstance(bgp_topology, pulumi.Output):
        # How many routers a machine has decides which resources there are, and is known only once it exists.
        bgp_topology.apply(finish)
    else:
        outputs = finish(bgp_topology) | outputs
    if not settings.load_balancer:
        # The empty output keeps the PodNetwork in later runs, which would otherwise show its deletion as a change.
        return outputs | ({"loadBalancerAddresses": {}} if had_load_balancer else {})
    pools = cloud.pools if cloud else address_pools(settings.load_balancer)
    return outputs | {"loadBalancerAddresses": {name: list(pool.addresses) for name, pool in pools.items()}}


def _existing(section: Kubeconfig) -> _Base:
    cluster = ExistingCluster("cluster", settings=section)
    return _Base(cluster.handle, [cluster], {"kubeconfig": cluster.kubeconfig, "endpoint": cluster.endpoint})


def _provision(settings: Settings, section: Cluster, cloud: Cloud | None) -> Infrastructure:
    if cloud:
        return cloud.provision(section)
    if settings.machine_source:
        made: Infrastructure = settings.machine_source.builder(settings, section)
        return made
    machines = [Machine.own(name, node) for name, node in settings.nodes.items()]
    return Infrastructure(machines=machines, cluster=section, nodes=settings.nodes)


def _kubeadm(settings: Settings, section: Cluster, cloud: Cloud | None, *, is_new: bool) -> _Base:
    section = resolved.cluster(settings, section)
    infrastructure = _provision(settings, section, cloud)
    cluster = KubeadmCluster(
        "cluster",
        settings=infrastructure.cluster,
        machines=infrastructure.machines,
        nodes=infrastructure.nodes,
        ssh=settings.ssh,
        bgp=settings.bgp if load_balancer_resolved.pod_network_speaks(settings) else None,
        backup=settings.backup,
        maintenance=settings.maintenance,
        endpoint=infrastructure.endpoint,
        external_endpoint=infrastructure.external_endpoint,
        announce_endpoint=infrastructure.announce_endpoint,
        hold_endpoint=infrastructure.hold_endpoint,
        autoscaled=settings.autoscaled_pools.values(),
        is_new=is_new,
        defer_add_ons=True,
        defer_groups=True,
        defer_guard=True,
    )
    outputs = {
        "kubeconfig": cluster.kubeconfig,
        "endpoint": cluster.endpoint,
        "nodes": cluster.nodes,
        "certificatesExpire": cluster.certificates_expire,
        **({} if cluster.oidc_kubeconfig is None else {"oidcKubeconfig": cluster.oidc_kubeconfig}),
        **infrastructure.outputs,
    }
    return _Base(cluster.handle, list(infrastructure.parts), outputs, cluster)
