"""The hosts in a stack's state, and choosing among them by name, role, pool or label."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import typer

from slipway.cli.deployed import Deployed
from slipway.cli.review import words
from slipway.contract import tokens
from slipway.contract.kubeadm import Access, NodeSpec
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.decide import labels_taints

NodeArgument = Annotated[str, typer.Argument(metavar="NODE", help="A node's name.")]
Names = Annotated[list[str] | None, typer.Option("--node", "-n", help="A node's name. It can be repeated.")]
Roles = Annotated[list[str] | None, typer.Option("--role", help="`control-plane` or `worker`.")]
Pools = Annotated[list[str] | None, typer.Option("--pool", help="A pool's name. It can be repeated.")]
Labels = Annotated[
    list[str] | None,
    typer.Option("--label", "-l", help="`key=value` or `key`, of the stack's own labels. All must match."),
]


@dataclass(frozen=True)
class Target:
    """One host. It has no `node` if it has never joined, or belongs to ICP."""

    name: str
    access: Access
    role: str | None
    node: NodeSpec | None

    @property
    def pool(self) -> str | None:
        return self.node.pool if self.node else None

    @property
    def in_maintenance(self) -> bool:
        return bool(self.node and self.node.in_maintenance)

    def has_label(self, selector: str) -> bool:
        labels = labels_taints.wanted(self.node).labels if self.node else {}
        key, compares, value = (part.strip() for part in selector.replace("==", "=").partition("="))
        if not key or key.startswith("!") or key.endswith("!") or " " in key:
            raise SlipwayError(f"--label does not take {selector!r}.", "Write `key=value` or `key`.")
        return labels.get(key) == value if compares else key in labels


def all_of(deployed: Deployed) -> dict[str, Target]:
    nodes = {node["inputs"]["name"]: NodeSpec.model_validate(node["inputs"]) for node in deployed.of_type(tokens.NODE)}
    targets = {}
    for host in [*deployed.of_type(tokens.HOST), *deployed.of_type(tokens.ICP_HOST)]:
        inputs, name = host["inputs"], host["inputs"]["name"]
        if name in targets:
            raise SlipwayError(f"This stack has more than one host named {name}.", "Use `ssh` with its address.")
        access = Access.model_validate({"login": inputs["login"], "hostKeys": host["outputs"]["hostKeys"]})
        targets[name] = Target(name, access, inputs.get("role"), nodes.get(name))
    return {name: targets[name] for name in sorted(targets, key=words.natural)}


def _check_known(kind: str, given: Sequence[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8)
            advice = f"Did you mean {close[0]}?" if close else f"It has {words.listed(known, 10) or 'none'}."
            raise SlipwayError(
                f"This stack has no {kind} {name}. {advice}",
                "This command knows what `pulumi up` has deployed, and no node that the autoscaler made.",
            )


def named(deployed: Deployed, name: str) -> Target:
    targets = all_of(deployed)
    _check_known("node", [name], list(targets))
    return targets[name]


def select(
    targets: Mapping[str, Target],
    names: Sequence[str] | None,
    roles: Sequence[str] | None,
    pools: Sequence[str] | None,
    labels: Sequence[str] | None,
) -> list[Target]:
    """Returns the hosts that match every kind of option that is given. Commas separate values too."""
    names, roles, pools, labels = (
        [part.strip() for value in values or () for part in value.split(",")]
        for values in (names, roles, pools, labels)
    )
    _check_known("node", names, list(targets))
    _check_known("role", roles, ["control-plane", "worker"])
    _check_known("pool", pools, [target.pool for target in targets.values() if target.pool])
    chosen = [
        target
        for target in targets.values()
        if all(
            not given or own in given
            for own, given in ((target.name, names), (target.role, roles), (target.pool, pools))
        )
        and all(map(target.has_label, labels))
    ]
    if not chosen and (names or roles or pools or labels):
        raise SlipwayError("No node matches all of these options.", "--label reads the labels that the stack has set.")
    return chosen
