"""The type tokens, inputs and outputs of the resources that call Hetzner Cloud's API."""

from typing import Self

from pydantic import SecretStr

from slipway.contract.autoscaler import NodePoolSpec
from slipway.contract.base import ApiSpec, PropertyModel
from slipway.contract.kubeadm import NodeSpec
from slipway.settings.hetzner import API_BALANCER_TYPE, groups, servers
from slipway.settings.hetzner.servers import BASTION, Shape
from slipway.settings.stack import Settings

AUTOSCALED_SERVERS = "slipway:hetzner:AutoscaledServers"
CLEANUP = "slipway:hetzner:Cleanup"
CLEANUP_MARKS = "slipway:hetzner:CleanupMarks"
PROJECT_CHECK = "slipway:hetzner:ProjectCheck"
SERVER_TYPE = "slipway:hetzner:ServerType"

GROUP_LABEL = "hcloud/node-group"
"""The autoscaler takes every server of the project that has a node group's name in this label for its own."""


class PlannedServers(PropertyModel):
    """A fixed server, or the range of an autoscaled pool's servers in one location."""

    type: str
    location: str
    image: str
    ipv4: bool = False
    """Whether each has a public IPv4 address, which is billed."""
    min: int = 1
    max: int = 1


class PlannedBalancer(PropertyModel):
    type: str
    location: str


class Plan(PropertyModel):
    """What the stack needs of a project, and pays for."""

    servers: dict[str, PlannedServers] = {}
    """By the name of the node, or `bastion`."""
    groups: dict[str, PlannedServers] = {}
    """The autoscaler's node groups."""
    balancers: dict[str, PlannedBalancer] = {}
    placement_groups: int = 0

    @classmethod
    def of(cls, settings: Settings, bastion: Shape) -> Self:
        """Each server is as the settings want it, even if its replacement waits for a later run."""
        assert settings.hetzner
        nodes, scaled = servers.nodes(settings), groups.node_groups(settings)
        is_public = settings.hetzner.public_addresses
        return cls(
            servers={
                name: PlannedServers(type=it.size, location=it.location, image=it.image, ipv4=it.address != "none")
                for name, it in (nodes | {BASTION: bastion}).items()
            },
            groups={
                key: PlannedServers(
                    type=it.size, location=it.location, image=it.image, ipv4=is_public, min=it.min, max=it.max
                )
                for key, it in scaled.items()
            },
            balancers={"api": PlannedBalancer(type=API_BALANCER_TYPE, location=settings.hetzner.home)},
            placement_groups=len({each.placement_group for each in nodes.values()}) + len(scaled),
        )


class InProject(PropertyModel):
    """A new token causes no diff, and a delete uses the newest."""

    token: SecretStr
    identity: str
    """It tells this stack's resources from all others in the project."""


class ProjectCheckSpec(InProject):
    plan: Plan
    allowed_networks: list[str] = []
    replaced: list[str] = []
    """The existing servers that this run replaces."""


class ServerTypeSpec(InProject):
    name: str
    server_id: str
    server_urn: str
    type: str
    location: str
    is_held: bool = False
    """The server keeps its type for now: its node is in maintenance, or waits for canaries or for its replacement."""
    node: NodeSpec | None = None
    """It is not stored."""


class ServerTypeState(PropertyModel):
    type: str
    drift: str | None = None


class AutoscaledServersSpec(InProject, NodePoolSpec):
    group: str


class CleanupSpec(InProject):
    network_id: str


class CleanupMarksSpec(InProject, ApiSpec):
    pass
