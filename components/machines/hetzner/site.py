"""Creates what all of a stack's parts on Hetzner share: the provider, an identity, an SSH key and placement groups."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pulumi
import pulumi_hcloud as hcloud
import pulumi_tls as tls

from slipway.components import plugin, resources
from slipway.components.plugin import Args
from slipway.contract.guards import ImmutableGuardSpec
from slipway.settings.hetzner import Hetzner, labels

_POLL_INTERVAL = "5s"
"""A project has 3,600 requests an hour, and by default the provider asks about an action every half second at first."""
_PERMANENT = "Hetzner cannot change this under running servers. Put it back, or move your workloads to a new stack."


def _identity(public_key: str) -> str:
    """The key sets apart stacks of one name, in other Pulumi projects or backends."""
    stack = re.sub(r"[^a-z0-9]+", "-", pulumi.get_stack().lower())[:16].strip("-") or "slipway"
    return f"{stack}-{hashlib.sha256(public_key.encode()).hexdigest()[:6]}"


def number(resource: pulumi.CustomResource) -> pulumi.Output[int]:
    """A resource's id, as the inputs of others take it."""
    return resource.id.apply(int)


class HetznerSite(pulumi.ComponentResource):
    """The provider, identity, SSH key and placement groups that a stack's resources on Hetzner share.

    Args:
        name: The Pulumi name of the component.
        settings: The `hetzner` section.
        state: The `type` and `outputs` of each resource in the stack's state.
        can_move: Whether no node has joined. The first location may then change, and without servers the network too.
        opts: Pulumi's resource options.
    """

    identity: pulumi.Output[str]
    """Begins the name of each resource, and is the value of its label `slipway/cluster`."""
    token: pulumi.Output[str]
    private_key: pulumi.Output[str]
    after: list[pulumi.Resource]
    """What every resource at Hetzner waits for."""

    def __init__(
        self,
        name: str,
        *,
        settings: Hetzner,
        state: Sequence[Mapping[str, Any]] = (),
        can_move: bool = False,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:HetznerSite", name, None, opts)
        self.settings, self._name = settings, name
        child = pulumi.ResourceOptions(parent=self)
        self.token = pulumi.Output.secret(settings.token.get_secret_value())
        self.provider = hcloud.Provider(name, token=self.token, poll_interval=_POLL_INTERVAL, opts=child)
        self._own_provider = plugin.Provider(name, self)
        self._groups: dict[str, hcloud.PlacementGroup] = {}

        fixed = {
            "The first of hetzner.location": settings.home,
            "The network zone of hetzner.location": settings.zone,
            "hetzner.networkCidr": settings.network_cidr,
        }
        has_servers = any(each["type"] == "hcloud:index/server:Server" for each in state)
        unlocked = (list(fixed)[:1] if has_servers else list(fixed)) if can_move else None
        args = Args(ImmutableGuardSpec, settings=fixed, secrets={}, reason=_PERMANENT, unlocked=unlocked)
        self.after = [resources.ImmutableGuard(name, args, self.plugin_options(self))]

        key = tls.PrivateKey(name, algorithm="ED25519", opts=child)
        self.private_key = pulumi.Output.secret(key.private_key_openssh)
        self._public_key = key.public_key_openssh.apply(str.strip)
        # A stack that is renamed keeps its identity.
        keys = (each["outputs"].get("labels") or {} for each in state if each["type"] == "hcloud:index/sshKey:SshKey")
        stored = next((each[labels.CLUSTER] for each in keys if labels.CLUSTER in each), None)
        self.identity = pulumi.Output.from_input(stored) if stored else self._public_key.apply(_identity)
        self.ssh_key = hcloud.SshKey(name, public_key=self._public_key, **self.named(), opts=self.options(self))
        self.register_outputs({})

    def named(self, part: str = "", more_labels: Mapping[str, str] | None = None) -> dict[str, Any]:
        """The inputs `name` and `labels` of a resource. Names are unique in a project, which stacks may share."""
        return {
            "name": pulumi.Output.concat(self.identity, f"-{part}" if part else ""),
            "labels": {labels.CLUSTER: self.identity, **(more_labels or {})},
        }

    def options(
        self, parent: pulumi.Resource, after: Sequence[pulumi.Resource] = (), **more: Any
    ) -> pulumi.ResourceOptions:
        """The options for a resource at Hetzner. A successor has the same name, so it follows the deletion."""
        return pulumi.ResourceOptions(
            parent=parent, provider=self.provider, depends_on=[*self.after, *after], delete_before_replace=True, **more
        )

    def plugin_options(self, parent: pulumi.Resource) -> pulumi.ResourceOptions:
        """The options for a resource of Slipway's plugin."""
        return pulumi.ResourceOptions(parent=parent, provider=self._own_provider)

    def placement_group(self, name: str) -> hcloud.PlacementGroup:
        if name not in self._groups:
            self._groups[name] = hcloud.PlacementGroup(
                f"{self._name}-{name}", type="spread", **self.named(name), opts=self.options(self)
            )
        return self._groups[name]
