"""Adds Cilium to a stack."""

from slipway.components.add_ons import AddOnContext
from slipway.components.network import cilium
from slipway.components.network.cilium import metadata_policy


def build(context: AddOnContext) -> None:
    built = context.built
    addresses = {name: node["privateAddress"] for name, node in built.nodes.items()} if built else None
    release = cilium.build(context.settings, context.cluster, addresses, context.bgp_topology)
    if built and context.cloud:
        metadata_policy.block(context.cluster, release, context.cloud.metadata_service)
    context.parts.append(release)
    context.ready += release.ready
