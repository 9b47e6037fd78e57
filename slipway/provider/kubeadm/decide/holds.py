"""What a run may do while it leaves some nodes as they are: those in maintenance, and those that wait for canaries.

The program has Pulumi ignore changes to such a node's inputs, so its `version` here is the one that it keeps.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from slipway.contract import effects, properties
from slipway.contract.properties import Properties
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.decide.update_validation import NodeIdentity
from slipway.provider.words import some
from slipway.settings.core.effects import Effect
from slipway.settings.versions import Version

CANARIES = "cluster.upgrade.canaries"
_RESTARTS_SERVERS = effects.CLUSTER.paths(Effect.UPGRADE, Effect.RESTART_CONTROL_PLANE)
_ROTATES_KEY = effects.CLUSTER.paths(Effect.ROTATE_ENCRYPTION_KEY, Effect.ROTATE_CA)
_STORED = effects.CLUSTER.paths(Effect.STORE_CONFIGURATION, Effect.RESTART_KUBE_PROXY, Effect.RESTART_CONTROL_PLANE)
_DISRUPTS = effects.NODE.paths(
    Effect.UPGRADE, Effect.REBOOT_NODE, Effect.RECONFIGURE_CONTAINERD, *effects.restarts("control-plane")
)
Roster = Mapping[str, NodeIdentity]


@dataclass
class Versions:
    """The versions that this run gives its resources. The engine checks the Cluster, control planes, then workers."""

    cluster: str = ""
    control_planes: dict[str, str] = field(default_factory=dict)
    applies_kube_proxy: bool = False
    """Whether the Cluster stores new settings without a new version, which applies kube-proxy at its own version."""


def reminders(roster: Roster) -> list[str]:
    """Every run repeats these, because it would otherwise seem to have applied the whole stack file."""
    away = [name for name, node in roster.items() if node.in_maintenance]
    held = [name for name, node in roster.items() if node.held_back]
    texts = {
        f"In maintenance, and left alone until `inMaintenance` is removed: {some(away)}.": away,
        f"Held back from new versions and settings until {CANARIES} is removed: {some(held)}.": held,
    }
    return [text for text, names in texts.items() if names]


def _check_none_is_away(roster: Roster, what: str) -> None:
    for name, node in sorted(roster.items()):
        if node.control_plane and node.in_maintenance:
            raise SlipwayError(
                f"This would {what} while {name} is in maintenance, and etcd could lose quorum.",
                f"Bring {name} back first. To change only workers, name them in {CANARIES}.",
            )


def _workers_first(worker: str, version: str, behind: Sequence[str]) -> SlipwayError:
    return SlipwayError(
        f"This would put {worker} on {version} before {some(behind)}, but no kubelet may be newer than the API.",
        f"Add `control-plane` to {CANARIES}.",
    )


def check_restore(roster: Roster) -> None:
    if any(node.held_back or (node.control_plane and node.in_maintenance) for node in roster.values()):
        raise SlipwayError(
            "A restore cannot leave out a control plane, or hold nodes back.",
            f"Remove {CANARIES}, and `inMaintenance` from control planes.",
        )


def check_cluster(olds: Properties, news: Properties, before: Roster, after: Roster, versions: Versions) -> None:
    upgrades = olds["version"] != news["version"]
    versions.cluster = news["version"]
    versions.applies_kube_proxy = not upgrades and bool(properties.changes(olds, news, _STORED))
    servers = {name: node for name, node in after.items() if node.control_plane}
    restarts = properties.changes(olds, news, _RESTARTS_SERVERS)
    if restarts or properties.changes(olds, news, _ROTATES_KEY):
        _check_none_is_away(after, "restart the other control planes")
    for name in {*servers, *(name for name, node in before.items() if node.control_plane)}:
        if not (name in before and name in after and before[name].is_same_node(after[name])):
            _check_none_is_away(after, f"change the membership of {name}")
    held = [name for name, node in servers.items() if node.held_back]
    if restarts and len(held) == len(servers):
        raise SlipwayError(
            f"This change begins on a control plane, and {CANARIES} names none.",
            "Add `control-plane` to it, or the name of one.",
        )
    going = [name for name, node in after.items() if not (node.control_plane or node.held_back or node.in_maintenance)]
    if upgrades and held and going:
        raise _workers_first(min(going), news["version"], held)


def check_node(
    olds: Properties, news: Properties, roster: Roster, versions: Versions, *, is_replaced: bool = False
) -> None:
    name, version = news["name"], Version.parse(news["version"])
    if is_replaced and (news.get("heldBack") or news.get("inMaintenance")):
        raise SlipwayError(
            f"{name} cannot join again while it keeps its earlier settings, because a join takes the cluster's.",
            "Remove its `inMaintenance` in the same edit." if news.get("inMaintenance") else f"Add it to {CANARIES}.",
        )
    behind = Version.parse(versions.cluster).minor - version.minor if versions.cluster else 0
    if behind > 1:
        raise SlipwayError(
            f"This would leave {name} on {version}, from which it cannot be upgraded to {versions.cluster}.",
            f"Upgrade it to 1.{version.minor + 1} first: remove {CANARIES}, or its `inMaintenance`.",
        )
    if news["role"] == "worker":
        older = [server for server, its in versions.control_planes.items() if Version.parse(its) < version]
        if older and olds.get("version") != news["version"]:
            raise _workers_first(name, news["version"], older)
        return
    versions.control_planes[name] = news["version"]
    if behind and versions.applies_kube_proxy:
        raise SlipwayError(
            f"This would upgrade kube-proxy to {versions.cluster}, while the API server of {name} is on {version}.",
            f"Finish the control planes' upgrade first, without this edit: add `control-plane` to {CANARIES}.",
        )
    if olds and properties.changes(olds, news, _DISRUPTS):
        _check_none_is_away(roster, f"restart {name}")
