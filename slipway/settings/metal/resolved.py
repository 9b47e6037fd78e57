"""Resolves which program reserves and announces addresses in a stack on Metal."""

from slipway.settings.stack import Settings


def reserves_endpoint(settings: Settings) -> bool:
    if not (settings.metal and settings.cluster):
        return False
    if settings.metal.reserve_endpoint is not None:
        return settings.metal.reserve_endpoint
    return len(settings.control_planes) > 1 and not (settings.cluster.endpoint or settings.cluster.local_proxy)


def reserved_pools(settings: Settings) -> list[str]:
    return list(settings.metal.reserved_ips) if settings.metal else []


def controller_reserves(settings: Settings) -> bool:
    """Whether the cloud controller reserves an address for each Service. It does if the stack names none."""
    metal, section = settings.metal, settings.load_balancer
    return bool(metal and section and not metal.reserved_ips and not section.all_pools)


def speakers(settings: Settings) -> list[str]:
    """The fixed nodes that announce Services. A control plane that announces the API has no session to spare.

    The cloud controller is given the workers alone.
    """
    spare = not (reserves_endpoint(settings) or controller_reserves(settings))
    return sorted(
        name for name, node in settings.nodes.items() if node.role == "worker" or (node.schedulable and spare)
    )
