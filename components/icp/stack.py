"""Builds a stack that has the `icp` section."""

from typing import Any

from slipway.components.cluster.guard import DestroyGuard
from slipway.components.icp.deployment import IcpDeployment
from slipway.components.icp.platform import Supply
from slipway.components.machines.machine import Machine
from slipway.settings import icp_groups
from slipway.settings.icp import Icp
from slipway.settings.stack import Settings


def build(settings: Settings, section: Icp) -> dict[str, Any]:
    """Returns the stack's outputs."""
    supply = _supply(settings)
    deployment = IcpDeployment(
        "icp",
        settings=section,
        machines=supply.machines,
        groups=icp_groups.listed(settings.nodes),
        platform=supply.platform,
        ssh=settings.ssh,
        after=supply.parts,
    )
    DestroyGuard("icp.protect", guarded=[*supply.parts, deployment], enabled=section.protect)
    return {**deployment.outputs, **supply.outputs}


def _supply(settings: Settings) -> Supply:
    if settings.azure:
        from slipway.components.machines.azure import icp

        return icp.supply(settings)
    return Supply(machines=[Machine.own(name, node) for name, node in settings.nodes.items()])
