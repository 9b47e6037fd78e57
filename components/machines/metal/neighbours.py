"""Asking Metal for a device's routers, and turning the answer into BGP peers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pulumi

from slipway.components.machines.machine import Neighbours
from slipway.components.machines.metal.project import MetalProject
from slipway.components.machines.metal.sdk import metal
from slipway.components.network.peering import BgpPeer


@dataclass(frozen=True)
class Site:
    """The BGP setup of a device's data centre, which decides the objects that its peers need.

    A metro may have several.
    """

    routers: int
    multihop: bool
    has_password: bool


def address(hostname: str, network: Sequence[Any], *, public: bool) -> Any:
    """The first IPv4 entry of that visibility: addresses that were assigned later come after it."""
    for entry in network:
        if entry.family == 4 and bool(entry.public) == public:
            return entry
    raise pulumi.RunError(f"The device {hostname} has no {'public' if public else 'private'} IPv4 address.")


class Routers:
    """The BGP routers of one device. `session` must not resolve before the device's BGP session exists."""

    neighbours: Neighbours
    site: pulumi.Output[Site | None]
    """Always known, and None in the preview of a new device."""

    def __init__(
        self,
        project: MetalProject,
        hostname: str,
        device_id: pulumi.Output[str],
        network: pulumi.Output[Any],
        session: pulumi.Output[str],
    ) -> None:
        async def ask(known: list[Any]) -> Any:
            listed = await project.ask("getDeviceBgpNeighbors", metal.GetDeviceBgpNeighborsResult, deviceId=known[0])
            for each in listed.bgp_neighbors or []:
                if each.address_family == 4 and each.peer_ips:
                    return each
            raise pulumi.RunError(
                f"Metal lists no IPv4 router for {hostname}. Its BGP session may be gone: run `pulumi up --refresh`."
            )

        def site(neighbour: Any) -> Site | None:
            if not hasattr(neighbour, "peer_ips"):
                return None
            return Site(len(neighbour.peer_ips), bool(neighbour.multihop), bool(neighbour.md5_enabled))

        neighbour: pulumi.Output[Any] = pulumi.Output.all(device_id, session).apply(ask)
        self.site = neighbour.apply(site, run_with_unknowns=True)
        self._source = neighbour.apply(lambda it: str(it.customer_ip))
        self.neighbours = Neighbours(
            asn=neighbour.apply(lambda it: int(it.customer_as)),
            router_asn=neighbour.apply(lambda it: int(it.peer_as)),
            routers=neighbour.apply(lambda it: sorted(it.peer_ips)),
            multihop=neighbour.apply(lambda it: bool(it.multihop)),
            gateway=network.apply(lambda entries: str(address(hostname, entries, public=False).gateway)),
            password=neighbour.apply(lambda it: pulumi.Output.secret(it.md5_password) if it.md5_enabled else None),
        )

    def peers(self, site: Site) -> dict[str, BgpPeer]:
        """Returns the routers by name, for `Peering.node_peers`."""
        near = self.neighbours
        password = pulumi.Output.from_input(near.password).apply(str) if site.has_password else None
        return {
            f"metal-{index + 1}": BgpPeer(
                address=pulumi.Output.from_input(near.routers)[index],
                asn=near.router_asn,
                password=password,
                multihop=site.multihop,
                source_address=self._source,
                gateway=near.gateway,
            )
            for index in range(site.routers)
        }
