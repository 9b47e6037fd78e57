"""Validation of pools, machine sizes and the autoscaler, for any source of machines."""

import dataclasses
import difflib
import re
from collections.abc import Iterable, Iterator

from pydantic.alias_generators import to_camel

from slipway.maps import lookup
from slipway.settings.autoscaler import OWN_FLAGS, STATUS_FLAGS, Autoscaler
from slipway.settings.combinations import MACHINE_SOURCES
from slipway.settings.core.base import Model, Path, ValidationIssue
from slipway.settings.nodes import NodeOptions, kubelet_may_set
from slipway.settings.pools import AUTOSCALED, METADATA_BLOCKED, POOL_LABEL, Pool
from slipway.settings.stack import Settings

_LIMITS: tuple[Path, ...] = (("pools", "*", "max"), ("pools", "*", "count"))
_ROLES: tuple[Path, ...] = (("pools", "*", "role"), ("nodes", "*", "pool"))
_SOURCES = " or ".join(", ".join(f"`{section}`" for (section,) in MACHINE_SOURCES).rsplit(", ", 1))
_ONLY_FOR_MADE = "is for machines that Slipway makes; remove it"
_MAX_NAME = 50  # a node's name also has a number or a random ending, and 63 characters at most


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    installs = settings.cluster or settings.icp
    # Unless a cloud makes the machines, listed nodes can name a pool.
    takes_members = bool(settings.cluster and not settings.cloud)
    made = [name for name, pool in settings.pools.items() if _has_amount(pool) or not takes_members]
    if made and not (installs and settings.machine_source):
        message = f"need something that makes machines; add {_SOURCES}, or list servers in `nodes`"
        message += f", each with `pool: {made[0]}`, and remove `count`, `min` and `max`" if takes_members else ""
        yield ValidationIssue(("pools",), message, MACHINE_SOURCES)
        return
    for name, node in settings.listed_nodes.items() if installs else ():
        if node.size and not settings.machine_source:
            yield ValidationIssue(("nodes", name, "size"), _ONLY_FOR_MADE, MACHINE_SOURCES)
        if node.pool and settings.cluster:
            yield from _membership(settings, ("nodes", name, "pool"), node.pool)
    named = {node.pool for node in settings.listed_nodes.values()}
    for name, pool in settings.pools.items():
        if not settings.machine_source:
            yield from _of_servers(name, pool, is_named=name in named)
        elif name in made or name not in named:
            yield from _name(settings, name, pool)
            yield from _amounts(("pools", name), name, pool)
            if pool.is_autoscaled and not settings.icp:
                yield from _autoscaled(settings, ("pools", name), pool)
    if settings.autoscaler:
        yield from _autoscaler(settings, settings.autoscaler)


def with_pool_paths(settings: Settings, issues: Iterable[ValidationIssue]) -> list[ValidationIssue]:
    """Moves the issues of what nodes have from their pool to the pool, so that each is reported once."""
    owners = {node: name for name, pool in settings.pools.items() for node in pool.nodes(name)}
    told: dict[tuple[Path, str], ValidationIssue] = {}
    for issue in issues:
        node = issue.path[1] if issue.path[0] == "nodes" and len(issue.path) > 1 else None
        if node in owners and node not in settings.listed_nodes:
            issue = dataclasses.replace(issue, path=("pools", owners[str(node)], *issue.path[2:]))
        elif (pool := _inherited_from(settings, issue.path)) is not None:
            issue = dataclasses.replace(issue, path=("pools", pool, *issue.path[2:]))
        # A pool that could not be read has no nodes, so a verdict on all nodes cannot stand.
        if issue.path == ("nodes",) or any(read[:2] == ("nodes", "*") for read in issue.depends_on):
            issue = dataclasses.replace(issue, depends_on=(*issue.depends_on, *_LIMITS, *_ROLES))
        told.setdefault((issue.path, issue.message), issue)
    return list(told.values())


def _has_amount(pool: Pool) -> bool:
    return (pool.count, pool.min, pool.max) != (None, None, None)


def _depth(settings: Model, path: Path) -> int:
    """How much of a path a node or a pool has set."""
    given = settings.model_dump(exclude_unset=True)
    return sum(lookup(given, tuple(map(str, path[:end]))) is not None for end in range(1, len(path) + 1))


def _inherited_from(settings: Settings, path: Path) -> str | None:
    """The pool from which a listed node has the setting at this path, if any."""
    node = settings.listed_nodes.get(str(path[1])) if len(path) > 2 and path[0] == "nodes" else None
    if node and node.pool and (pool := settings.pools.get(node.pool)):
        return node.pool if _depth(pool, path[2:]) > _depth(node, path[2:]) else None
    return None


def _membership(settings: Settings, path: Path, pool: str) -> Iterator[ValidationIssue]:
    if settings.cloud:
        yield ValidationIssue(path, "is for your own servers; on a cloud, give the pool a `count`", MACHINE_SOURCES)
    elif pool not in settings.pools:
        close = difflib.get_close_matches(pool.lower(), settings.pools, n=1)
        advice = f"did you mean {close[0]}?" if close else "add it to `pools`"
        yield ValidationIssue(path, f"there is no pool {pool}; {advice}", (("pools", pool),))


def _of_servers(name: str, pool: Pool, *, is_named: bool) -> Iterator[ValidationIssue]:
    for key in pool.model_dump(exclude_defaults=True, include={"size", "exclude"}):
        yield ValidationIssue(("pools", name, key), _ONLY_FOR_MADE, MACHINE_SOURCES)
    if not is_named:
        message = f"has no nodes; give each of its servers `pool: {name}`"
        yield ValidationIssue(("pools", name), message, (("nodes", "*", "pool"),), warning=True)


def _name(settings: Settings, name: str, pool: Pool) -> Iterator[ValidationIssue]:
    if len(name) > _MAX_NAME:
        yield ValidationIssue(("pools", name), f"begins its nodes' names; use at most {_MAX_NAME} characters")
    for node in sorted(pool.nodes(name).keys() & settings.listed_nodes.keys()):
        message = f"is a node of the pool {name} too; rename it, or add it to pools.{name}.exclude"
        yield ValidationIssue(("nodes", node), message, (("pools", name, "exclude"),))


def _amounts(path: Path, name: str, pool: Pool) -> Iterator[ValidationIssue]:
    depends_on = tuple((*path, key) for key in ("count", "min", "max"))
    if pool.count is None and pool.max is None:
        yield ValidationIssue(path, "has no size; give it a `count`, or `min` and `max` for the autoscaler", depends_on)
    elif pool.count is not None and (pool.min, pool.max) != (None, None):
        yield ValidationIssue(
            path, "has a fixed `count` and also limits for the autoscaler; keep one of the two", depends_on
        )
    elif pool.max is not None and pool.max < max(pool.min or 0, 1):
        yield ValidationIssue((*path, "max"), f"must be at least {max(pool.min or 0, 1)}", depends_on)
    for node in pool.exclude:
        if not re.fullmatch(rf"{name}-[1-9]\d*", node) or pool.count is None:
            message = f"{node} is no node of a counted pool named {name}; write whole names, as in {name}-2"
            yield ValidationIssue((*path, "exclude"), message, depends_on)


def _autoscaled(settings: Settings, path: Path, pool: Pool) -> Iterator[ValidationIssue]:
    if not settings.cloud:
        message = "the lab has no autoscaler; use `count`, or run a cloud's stack with `slipway rehearse`"
        yield ValidationIssue((*path, "max"), message, MACHINE_SOURCES)
    elif not settings.autoscaler:
        yield ValidationIssue((*path, "max"), "needs the autoscaler; add `slipway:autoscaler: {}`", (("autoscaler",),))
    if pool.role != "worker":
        yield ValidationIssue((*path, "role"), "the autoscaler makes only workers; give this pool a `count`")
    unusable = {*NodeOptions.model_fields, "hooks", "ssh", "asn", "schedulable"}
    for key in pool.model_dump(exclude_defaults=True, include=unusable):
        message = "Slipway cannot apply this to nodes that the autoscaler makes; remove it, or give the pool a `count`"
        yield ValidationIssue((*path, key), message)
    for key in pool.labels:
        if key in (POOL_LABEL, METADATA_BLOCKED, *AUTOSCALED):
            yield ValidationIssue((*path, "labels", key), "Slipway sets this label; remove it")
        elif not kubelet_may_set(key):
            message = "an autoscaled node labels itself, and Kubernetes forbids it this prefix; use one of your own"
            yield ValidationIssue((*path, "labels", key), message)


def _autoscaler(settings: Settings, section: Autoscaler) -> Iterator[ValidationIssue]:
    if not settings.autoscaled_pools:
        message = "has nothing to scale; give one of `pools` a `min` and a `max`, or remove this"
        yield ValidationIssue(("autoscaler",), message, _LIMITS)
    for flag in section.extra_args:
        path = ("autoscaler", "extraArgs", flag)
        if flag in section.flags:
            yield ValidationIssue(path, f"Slipway sets this; use autoscaler.{to_camel(flag.replace('-', '_'))} instead")
        elif flag in OWN_FLAGS:
            yield ValidationIssue(path, "follows from the rest of the stack; remove it")
        elif flag in STATUS_FLAGS:
            yield ValidationIssue(path, "`pulumi up` waits for the status in cluster-autoscaler-status; remove this")
