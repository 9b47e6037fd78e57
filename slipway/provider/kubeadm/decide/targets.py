"""What else a run must include, when `--target` or `--exclude` leaves resources out.

A resource that is left out keeps its old inputs and is not checked. So it would neither refuse an edit nor do its share
of the work, while the resources that depend on it record the edit as done. If it is new, Pulumi 3.125 even stores their
dependency on it, and then refuses to read its own state.
"""

from collections.abc import Collection, Iterable

from slipway.contract import effects, properties
from slipway.contract.properties import Properties
from slipway.errors import SlipwayError
from slipway.settings.core.effects import Effect

# The inputs of a Node that need nothing from its Host or from the Cluster.
_SELF_CONTAINED = set(
    effects.NODE.without(["settings"]).paths(
        Effect.UPDATE_NODE_OBJECT, Effect.REBOOT_NODE, Effect.RUN_SCRIPT, Effect.NEXT_JOIN
    )
)
CLUSTER = "Cluster::*"


def host(name: str) -> str:
    """Returns a Host's name in a `--target` pattern, by which resources are identified here."""
    return f"Host::*-{name}"


def node(name: str) -> str:
    return f"Node::*-{name}"


def require(what: str, needed: Iterable[str], included: Collection[str]) -> None:
    if flags := [f"  --target '**:index:{resource}'" for resource in needed if resource not in included]:
        raise SlipwayError(
            f"{what} depends on resources that this run leaves out.",
            "\n".join(["Run `pulumi up` for the whole stack, or add:", *flags]),
        )


def check_node(olds: Properties, news: Properties, included: Collection[str]) -> None:
    """Refuses a Node's change if the run leaves out a resource that it needs.

    `olds` is empty for a node that is new or replaced.
    """
    if olds and not properties.changes(olds, news, {*olds, *news} - _SELF_CONTAINED):
        return
    needed = [CLUSTER, host(news["name"])]
    # A worker depends on the control planes, and its kubelet may not be newer than any API server.
    if news["role"] == "worker" and not news.get("joinsEarly"):
        known = olds["controlPlanes"] if olds.get("version") == news["version"] else ()
        needed += [kind(name) for name in news["controlPlanes"] if name not in known for kind in (host, node)]
    require(f"This change of {news['name']}", needed, included)
