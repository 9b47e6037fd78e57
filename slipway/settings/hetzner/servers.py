"""The servers that the settings ask for, and those that a stack's state has."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from slipway.settings.core.cloud_scalars import spread_index
from slipway.settings.hetzner import BALANCER_TARGETS, UBUNTU, Hetzner, ServerOptions, labels
from slipway.settings.nodes import Node
from slipway.settings.stack import Settings

BASTION = "bastion"
GROUP_SIZE = 10
_SERVER = "hcloud:index/server:Server"
_LABELS = {
    "role": labels.ROLE,
    "image": labels.IMAGE,
    "location": labels.LOCATION,
    "address": labels.ADDRESS,
    "placement_group": labels.PLACEMENT_GROUP,
}


def is_arm(size: str) -> bool:
    return size.startswith("cax")


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What a server is made as. Any difference needs a new server, except another `size` of one architecture."""

    role: str
    image: str
    location: str
    address: str
    """Its public address: `public`, `reserved` or `none`."""
    placement_group: str = ""
    size: str = field(compare=False)
    is_arm: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_arm", is_arm(self.size))

    @property
    def labels(self) -> dict[str, str]:
        return {label: value for key, label in _LABELS.items() if (value := getattr(self, key))}

    def __str__(self) -> str:
        return "; ".join([*self.labels.values(), "Arm" if self.is_arm else "x86"])


def placement_group(name: str, node: Node) -> str:
    """It depends on this node alone, so adding or removing a node moves no other. `web-11` is the first of `web-2`."""
    if own := node.cloud_options(ServerOptions).placement_group:
        return own
    if node.role == "control-plane":
        return "control-planes"
    if not (numbered := re.fullmatch(r"(.*?)[-.]*(\d+)", name)):
        return "workers"
    return f"{numbered[1] or 'workers'}-{(int(numbered[2]) - 1) // GROUP_SIZE + 1}"


def _shape(hetzner: Hetzner, name: str, node: Node) -> Shape:
    options = node.cloud_options(ServerOptions)
    locations = hetzner.location_list(options)
    return Shape(
        role=node.role,
        size=(node.size or hetzner.size or "").lower(),
        image=options.image or hetzner.image,
        location=locations[spread_index(name) % len(locations)],
        address="reserved" if options.reserved_address else "public" if hetzner.public_addresses else "none",
        placement_group=placement_group(name, node),
    )


def nodes(settings: Settings) -> dict[str, Shape]:
    assert settings.hetzner
    return {name: _shape(settings.hetzner, name, node) for name, node in settings.nodes.items()}


def bastion(settings: Settings, made: Shape | None = None) -> Shape:
    """What the settings leave open stays as the bastion was `made`."""
    assert settings.hetzner
    hetzner = settings.hetzner
    return Shape(
        role=BASTION,
        size=hetzner.bastion.size or (made or nodes(settings)[settings.control_planes[0]]).size,
        image=hetzner.bastion.image or (made.image if made else UBUNTU),
        location=hetzner.home,
        address="reserved",
    )


def in_state(resources: Iterable[Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """The servers among a stack's resources, by their nodes' names."""
    own = (each for each in resources if each["type"] == _SERVER and "slipway:index:HetznerServer$" in each["urn"])
    return {each["urn"].split("::", 3)[3].removeprefix("hetzner-"): each for each in own}


def made_as(outputs: Mapping[str, Any], wanted: Shape | None) -> Shape:
    """A label that someone has removed counts as it is `wanted`, so that its loss replaces no server."""
    own = (wanted.labels if wanted else {}) | (outputs.get("labels") or {})
    return Shape(size=outputs["serverType"], **{key: own.get(label, "") for key, label in _LABELS.items()})


def most_targets(settings: Settings) -> int:
    """How many nodes a Service's load balancer may get. kubeadm keeps control planes out of it."""
    return settings.most_nodes - sum(not settings.nodes[name].schedulable for name in settings.control_planes)


def service_balancer_type(settings: Settings) -> str:
    assert settings.hetzner
    fitting = (name for name, targets in BALANCER_TARGETS.items() if targets >= most_targets(settings))
    return settings.hetzner.service_balancer_type or next(fitting)
