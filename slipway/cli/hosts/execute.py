"""`slipway exec`."""

import asyncio
import contextlib
import shlex
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from slipway.cli.deployed import Deployed, StackOption
from slipway.cli.hosts import output, selection
from slipway.cli.hosts.selection import Labels, Names, Pools, Roles, Target
from slipway.cli.review import words
from slipway.errors import SlipwayError
from slipway.provider.runtime.handler import Operation


def command_line(arguments: Sequence[str]) -> str:
    """One argument is a line for the shell. Several are a program and its arguments, which stay as they are."""
    return arguments[0] if len(arguments) == 1 else shlex.join(arguments)


async def _run_all(op: Operation, targets: Sequence[Target], command: str, parallel: int) -> dict[str, str]:
    """Returns why the command failed, for each node where it did."""
    slots, width = asyncio.Semaphore(parallel), max(len(target.name) for target in targets)
    failures = {}

    async def run(target: Target) -> None:
        prefix = f"{target.name:<{width}} | ".encode()
        lines = output.Lines(lambda text: output.write(prefix + text[:-1].replace(b"\n", b"\n" + prefix) + b"\n"))
        async with slots:
            try:
                with contextlib.closing(lines):
                    await op.remote(target.name, target.access).stream("exec", lines.add, command=command)
            except SlipwayError as error:
                failures[target.name] = error.cause

    await asyncio.gather(*map(run, targets))
    return failures


def execute(
    command: Annotated[
        list[str], typer.Argument(help="After `--`: a program and its arguments, or one quoted line for bash.")
    ],
    stack: StackOption = None,
    everywhere: Annotated[bool, typer.Option("--all", help="Run it on every node.")] = False,
    names: Names = None,
    roles: Roles = None,
    pools: Pools = None,
    labels: Labels = None,
    parallel: Annotated[int, typer.Option("--parallel", "-p", min=1, help="How many nodes run it at once.")] = 50,
) -> None:
    """Run a command as root on many nodes at once. Exits with 1 if it fails on any."""
    if everywhere == bool(names or roles or pools or labels):
        raise typer.BadParameter("choose the nodes either with --all, or with --node, --role, --pool or --label")
    deployed = Deployed.load(stack)
    targets = selection.select(selection.all_of(deployed), names, roles, pools, labels)
    if skipped := [target.name for target in targets if target.in_maintenance and not names]:
        print(f"Skipped, because in maintenance: {words.listed(skipped, 10)}. --node includes one.", file=sys.stderr)
    if not (targets := [target for target in targets if target.name not in skipped]):
        raise SlipwayError("There is no node to run it on.", "Check --stack, or run `pulumi up` first.")
    failures = deployed.run(lambda op: _run_all(op, targets, command_line(command), parallel))
    for name in sorted(failures, key=words.natural):
        print(f"error: {name}: {failures[name]}", file=sys.stderr)
    if failures:
        print(f"It failed on {len(failures)} of {words.count(len(targets), 'node')}.", file=sys.stderr)
        raise typer.Exit(1)
