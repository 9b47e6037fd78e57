"""Chooses the servers that one run replaces.

Pulumi would replace all servers with a new image at once, because the cluster depends on every one of them. So a run
takes one control plane or one batch of workers, and declares the others as they are in state.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from slipway.settings.cluster import batch_size
from slipway.settings.hetzner import servers
from slipway.settings.hetzner.servers import BASTION, Shape
from slipway.settings.stack import Settings


@dataclass(frozen=True, kw_only=True)
class Plan:
    bastion: Shape
    nodes: dict[str, Shape]
    """Each node's server after this run."""
    joined: set[str]
    """The nodes that are in the cluster."""
    replaced: dict[str, str]
    """The existing servers that this run makes anew, with their ids. The bastion may be one."""
    waiting: list[str]
    """The nodes whose servers a later run replaces."""


def _nodes_with(kind: str, resources: Sequence[Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """What a replacement has deleted stays in state, with its outputs, until its successor exists."""
    own = (each for each in resources if each["type"] == f"slipway:index:{kind}" and not each.get("pendingReplacement"))
    return {each["urn"].split("::", 3)[3].removeprefix("cluster-"): each.get("outputs") or {} for each in own}


def _is_unfinished(server: Mapping[str, Any]) -> bool:
    """The provider keeps a server that it could not attach or start, and no later update does either."""
    return bool(server.get("initErrors") or server.get("pendingReplacement") or not server["outputs"].get("networks"))


def plan(settings: Settings, resources: Sequence[Mapping[str, Any]]) -> Plan:
    """Takes the resources in state, as `pulumi stack export` has them."""
    wanted, stored = servers.nodes(settings), servers.in_state(resources)
    defaults = wanted | {BASTION: servers.bastion(settings)}
    existing = {name: servers.made_as(each["outputs"], defaults.get(name)) for name, each in stored.items()}
    bastion = servers.bastion(settings, made := existing.get(BASTION))
    joined = {name for name, outputs in _nodes_with("Node", resources).items() if outputs.get("version")}
    staying = wanted.keys() & existing.keys()
    changed = {name for name in staying if wanted[name] != existing[name]}

    # A new role takes the node out of the cluster anyway. Only a node that runs gets a new type in place.
    replaced = {name for name in changed if name not in joined or wanted[name].role != existing[name].role}
    unused = staying - _nodes_with("Host", resources).keys()
    replaced |= {name for name in unused if wanted[name].size != existing[name].size or _is_unfinished(stored[name])}
    if made and ((made, made.size) != (bastion, bastion.size) or _is_unfinished(stored[BASTION])):
        replaced.add(BASTION)
    is_settled = not replaced and joined == wanted.keys() and existing.keys() == {*wanted, BASTION}
    if is_settled:
        replaced = _next_batch(settings, changed)
    waiting = sorted(changed - replaced)
    nodes = wanted | {name: existing[name] for name in waiting}
    ids = {name: stored[name]["outputs"].get("id", "") for name in replaced}
    return Plan(bastion=bastion, nodes=nodes, joined=joined, replaced=ids, waiting=waiting)


def _next_batch(settings: Settings, changed: set[str]) -> set[str]:
    assert settings.cluster
    upgrade, nodes = settings.cluster.upgrade, settings.nodes
    free = sorted(
        name for name in changed if not (nodes[name].in_maintenance or nodes[name].is_held_back(name, upgrade.canaries))
    )
    control_planes = [name for name in free if nodes[name].role == "control-plane"]
    workers = len(nodes) - len(settings.control_planes)
    return set(control_planes[:1] or free[: batch_size(upgrade.max_unavailable, workers)])
