"""The effects of the inputs of the Cluster, Host and Node resources. Diffs, digests and the review read these tables.

An input that holds a setting has the effects that the setting declares. Only inputs that the program computes are
listed here.
"""

from slipway.settings.backup import Backup
from slipway.settings.bgp import Bgp
from slipway.settings.cluster import Cluster
from slipway.settings.core.base import Model
from slipway.settings.core.effects import Effect, EffectTable, declared
from slipway.settings.hosts import HostSettings
from slipway.settings.maintenance import Maintenance
from slipway.settings.nodes import Node

_CLUSTER, _NODE = declared(Cluster), declared(Node)
# The program may fill these in, so resources read them from inputs of their own and not from `settings`.
_RESOLVED = ("version", "name", "endpoint", "externalEndpoint")
# These two sections stay in the input `settings`. The other host settings are inputs of their own.
_PER_HOST = declared(HostSettings).without(["kubelet", "containerd"])


def _computed(effect: Effect, *paths: str) -> EffectTable:
    return EffectTable({path: {effect} for path in paths})


def _section(name: str, model: type[Model]) -> EffectTable:
    """The input that holds a section. If its fields agree, a diff shows a new or removed section as one change."""
    table = declared(model)
    distinct = set(map(frozenset, table.entries.values()))
    return EffectTable({name: distinct.pop()}) if len(distinct) == 1 else table.below(name)


SETTINGS = _CLUSTER.without([*_RESOLVED, *_PER_HOST.entries])
"""Paths within the input `settings`, which all three resources have."""

CLUSTER = SETTINGS.below("settings") | _CLUSTER.only(_RESOLVED)

HOST = (
    SETTINGS.below("settings")
    | _PER_HOST
    | _computed(Effect.RECONNECT, "login.address", "login.port", "login.user", "login.hostKey")
    | _computed(Effect.RECONNECT, "login.bastion.address", "login.bastionId")
    | _computed(Effect.FETCH_SOFTWARE, "version", "role", "needs", "images")
    | _computed(Effect.PREPARE_HOST, "routers", "metadataService")
)

NODE = (
    CLUSTER.without(["name"])
    | _NODE.without(["asn", "containerd"])  # they are part of `bgp` and `settings`
    | _section("maintenance", Maintenance)
    | _section("backup", Backup)
    | _section("bgp", Bgp)
    | _computed(Effect.RECONFIGURE_BGP, "uplink")
    | _computed(Effect.REPLACE_NODE, "machineId")
    | _computed(Effect.REPAIR_NODE, "claim")
)


def restarts(role: str) -> tuple[Effect, ...]:
    """The effects that restart a part of Kubernetes on a node of this role."""
    return (Effect.RESTART_KUBELET, *([Effect.RESTART_CONTROL_PLANE] if role == "control-plane" else []))


_ROLLED_OUT = (
    Effect.UPGRADE,
    Effect.PREPARE_HOST,
    Effect.CONFIGURE_HOST,
    Effect.REBOOT_NODE,
    Effect.RESTART_CONTROL_PLANE,
    Effect.RESTART_KUBELET,
    Effect.RECONFIGURE_CONTAINERD,
    Effect.RELOAD_REGISTRY_LOGINS,
    Effect.RECONFIGURE_BGP,
    Effect.RUN_SCRIPT,
)


def held(table: EffectTable, *, in_maintenance: bool) -> list[str]:
    """The inputs of a Host or a Node that keep their values while it waits for canaries, or is in maintenance."""
    also = (Effect.UPDATE_NODE_OBJECT, Effect.UPDATE_SERVICES) if in_maintenance else ()
    paths = [*table.paths(*_ROLLED_OUT, *also), "version", "settings.version", "images"]
    # Pulumi cannot ignore a path whose parent comes or goes, and only `settings` is always there.
    return sorted({".".join(path.split(".")[: 2 if path.startswith("settings.") else 1]) for path in paths})
