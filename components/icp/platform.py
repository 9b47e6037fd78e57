"""What a cloud provides to ICP besides the machines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from slipway.components.machines.machine import Machine


@dataclass(frozen=True, kw_only=True)
class Share:
    """An SMB share."""

    source: pulumi.Input[str]
    """`//host/name`."""
    username: pulumi.Input[str]
    password: pulumi.Input[str]


@dataclass(frozen=True, kw_only=True)
class Platform:
    """A cloud's load balancer, storage and configuration for ICP. The defaults describe your own servers."""

    balancer: pulumi.Input[str] | None = None
    """The name or address that leads to masters and to proxies."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """Keys of `config.yaml`, such as a cloud provider's. Any value may be an Output."""
    registry_share: Share | None = None
    objects: Sequence[Mapping[str, Any]] = ()
    """Applied after the installation, such as storage classes."""
    proxy_labels: Sequence[str] = ()
    """`key=value`, for the Nodes of the proxies."""
    shapes: Mapping[str, str] = field(default_factory=dict)
    """For each machine, a text that changes whenever the cloud would replace that machine."""
    keeps_machines: bool = True
    """The machines outlive the deployment, so deleting it uninstalls ICP."""


@dataclass(frozen=True, kw_only=True)
class Infrastructure:
    """The machines and the platform on which ICP is installed."""

    machines: Sequence[Machine]
    platform: Platform = field(default_factory=Platform)
    parts: Sequence[pulumi.Resource] = ()
    """The installation waits for these."""
    outputs: Mapping[str, Any] = field(default_factory=dict)
    finish: Callable[[Sequence[pulumi.Resource]], object] = lambda after: None
    """Declares what must follow all other resources, and so is the first that a destroy deletes."""
