"""Builds a stack that has the `icp` section."""

from typing import Any

from slipway.components.cluster.guard import DestroyGuard
from slipway.components.icp.deployment import IcpDeployment
from slipway.components.icp.platform import Infrastructure
from slipway.components.machines.machine import Machine
from slipway.settings.icp import Icp
from slipway.settings.icp import groups as icp_groups
from slipway.settings.stack import Settings


def build(settings: Settings, section: Icp) -> dict[str, Any]:
    """Returns the stack's outputs."""
    infrastructure = _provision(settings)
    deployment = IcpDeployment(
        "icp",
        settings=section,
        machines=infrastructure.machines,
        groups=icp_groups.listed(settings.nodes),
        platform=infrastructure.platform,
        ssh=settings.ssh,
        after=infrastructure.parts,
    )
    infrastructure.finish([*infrastructure.parts, deployment])
    DestroyGuard("icp.protect", guarded=[*infrastructure.parts, deployment], enabled=section.protect)
    return {**deployment.outputs, **infrastructure.outputs}


def _provision(settings: Settings) -> Infrastructure:
    if settings.cloud and settings.cloud.icp_builder:
        made: Infrastructure = settings.cloud.icp_builder(settings)
        return made
    return Infrastructure(machines=[Machine.own(name, node) for name, node in settings.nodes.items()])
