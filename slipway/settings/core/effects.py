"""Field effects: what changing a setting does to a running cluster, declared beside the setting's type.

    service_cidr: Annotated[Cidr, Effect.IMMUTABLE]

A field may have several effects. Those of a section hold for every field in it, and a field there may add its own.
"""

import enum
import types
import typing
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pydantic.fields import FieldInfo

from slipway.settings.core.base import Model


class Effect(enum.Enum):
    NONE = enum.auto()
    """No resource is updated. The new value counts when it is next read, such as in a drain or an upgrade."""
    OTHER_RESOURCE = enum.auto()
    """A resource other than the Cluster, the Hosts and the Nodes applies it, such as a cloud's machine."""
    IMMUTABLE = enum.auto()
    """The preview refuses the change."""
    NEEDS_RESTORE = enum.auto()
    """The preview refuses the change, except during `slipway restore`."""
    UPGRADE = enum.auto()
    """Kubernetes is upgraded, control planes first."""

    STORE_CONFIGURATION = enum.auto()
    """The Cluster writes kubeadm's and the kubelet's ConfigMaps again."""
    RESTART_KUBE_PROXY = enum.auto()
    """The Cluster stores the configuration, and every kube-proxy pod restarts."""
    REISSUE_KUBECONFIG = enum.auto()
    """The Cluster issues a new kubeconfig."""
    ROTATE_ENCRYPTION_KEY = enum.auto()
    """The Cluster rotates the key that encrypts Secrets."""
    ROTATE_CA = enum.auto()
    """The Cluster and the CaRotation rotate the CAs, which restarts control planes, kubelets and pods."""

    RECONNECT = enum.auto()
    """The Host logs in by the new route, and checks that it leads to the same machine."""
    FETCH_SOFTWARE = enum.auto()
    """The Host downloads what its Node will need. Running pods notice nothing."""
    PREPARE_HOST = enum.auto()
    """All Hosts are prepared again at once. The setting is part of the digest `prepared` on each host."""
    CONFIGURE_HOST = enum.auto()
    """Hosts are changed in batches, while their pods run."""
    UPDATE_FIREWALL = enum.auto()
    """Hosts get new firewall rules, if `cluster.firewall.manage` is set."""

    REPLACE_NODE = enum.auto()
    """The node is drained and reset, and joins again."""
    DRAIN_NODE = enum.auto()
    """The node is drained and then left alone, or is taken back into service."""
    REPAIR_NODE = enum.auto()
    """The Node does whatever its host turns out to need."""
    REBOOT_NODE = enum.auto()
    """Nodes are drained, patched and rebooted in batches."""
    RESTART_CONTROL_PLANE = enum.auto()
    """The Cluster stores the configuration, and control planes restart in turn. It is part of the digest `applied`."""
    RESTART_KUBELET = enum.auto()
    """Kubelets restart in turn. The setting is part of the digest `applied` on each host."""
    RECONFIGURE_CONTAINERD = enum.auto()
    """containerd restarts in batches, after a drain if containers would be lost."""
    RELOAD_REGISTRY_LOGINS = enum.auto()
    """containerd restarts in batches, but only if what it reads at its start has changed, such as a login."""
    RECONFIGURE_BGP = enum.auto()
    """The node's BGP sessions can restart."""
    UPDATE_SERVICES = enum.auto()
    """Slipway's own systemd units on the node are written again. Running pods notice nothing."""
    UPDATE_NODE_OBJECT = enum.auto()
    """The Node object is patched through the API."""
    RUN_SCRIPT = enum.auto()
    """The user's script runs on each node in turn."""
    NEXT_JOIN = enum.auto()
    """Nothing happens to a node that has joined."""


@dataclass(frozen=True)
class EffectTable:
    """Effects by dotted path, in the camelCase of stack files and Pulumi properties."""

    entries: Mapping[str, Collection[Effect]]

    def paths(self, *effects: Effect) -> list[str]:
        """The paths that have any of the effects. A section stands for the fields in it."""
        matching = [path for path, own in self.entries.items() if any(effect in own for effect in effects)]
        sections = tuple(f"{path}." for path in matching)
        return [path for path in matching if not path.startswith(sections)]

    def below(self, prefix: str) -> "EffectTable":
        return EffectTable({f"{prefix}.{path}": own for path, own in self.entries.items()})

    def only(self, keys: Collection[str]) -> "EffectTable":
        return EffectTable({path: own for path, own in self.entries.items() if path.partition(".")[0] in keys})

    def without(self, keys: Collection[str]) -> "EffectTable":
        return EffectTable({path: own for path, own in self.entries.items() if path.partition(".")[0] not in keys})

    def __or__(self, other: "EffectTable") -> "EffectTable":
        return EffectTable({**self.entries, **other.entries})


def of_field(field: FieldInfo) -> frozenset[Effect]:
    return frozenset(mark for mark in field.metadata if isinstance(mark, Effect))


def section_of(field: FieldInfo) -> type[Model] | None:
    """The model that a field holds, if it holds one. A map or a list of models counts as a plain value."""
    is_union = typing.get_origin(field.annotation) in (typing.Union, types.UnionType)
    choices = typing.get_args(field.annotation) if is_union else (field.annotation,)
    return next((each for each in choices if isinstance(each, type) and issubclass(each, Model)), None)


def declared(model: type[Model]) -> EffectTable:
    """The effects that a model and its sections declare. Reading them builds no validator."""
    entries: dict[str, Collection[Effect]] = {}
    for name, field in model.model_fields.items():
        key = field.alias or name
        if effects := of_field(field):
            entries[key] = effects
        if section := section_of(field):
            entries |= declared(section).below(key).entries
    return EffectTable(entries)
