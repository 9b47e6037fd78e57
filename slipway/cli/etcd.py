"""`slipway etcd`."""

import json
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

import typer
from rich.console import Console
from rich.table import Table

from slipway.cli.deployed import Deployed, StackOption, configured_sections
from slipway.errors import SlipwayError
from slipway.maps import lookup
from slipway.provider.kubeadm.decide import etcd
from slipway.provider.kubeadm.etcd_care import Etcd
from slipway.provider.kubeadm.observe.etcd_facts import NOSPACE
from slipway.provider.kubeadm.status.observe import CONNECT_SECONDS
from slipway.provider.kubeadm.status.report import MemberReport
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster import Component

app = typer.Typer(help="Show etcd's members, defragment them, or recover from a full database.", no_args_is_help=True)
Result = TypeVar("Result")


def _run(stack: str | None, work: Callable[[Etcd], Awaitable[Result]]) -> Result:
    deployed = Deployed.load(stack)
    servers = deployed.spec.control_planes
    deployed.session.connections.connect_seconds = CONNECT_SECONDS

    def with_members(op: Operation) -> Awaitable[Result]:
        return work(Etcd({name: op.remote(name, each) for name, each in servers.items()}, typer.echo))

    return deployed.run(with_members)


@app.command()
def status(
    stack: StackOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Show each member's role, size, quota and alarms. Exits with 1 on an alarm, or if a member is not serving."""
    members, silent = _run(stack, Etcd.observe)
    problems = [f"{name}: {cause}" for name, cause in silent.items()]
    problems += [f"{name}: its etcd member has no leader" for name, facts in members.items() if not facts.leader]
    alarms = sorted({alarm for facts in members.values() for alarm in facts.alarms})
    problems += [etcd.FULL if alarm == NOSPACE else f"etcd has raised the alarm {alarm}" for alarm in alarms]
    rows = [MemberReport.of(name, facts) for name, facts in members.items()]
    if as_json:
        found = {"healthy": not problems, "problems": problems, "members": [row.model_dump() for row in rows]}
        print(json.dumps(found, indent=2))
    else:
        table = Table("NODE", "ID", "VERSION", "ROLE", "SIZE", "IN USE", "QUOTA", "ALARMS", box=None, pad_edge=False)
        for row in rows:
            sizes = (etcd.amount(size) if size else "-" for size in (row.size, row.in_use, row.quota))
            role = "leader" if row.leader else "follower"
            table.add_row(row.name, row.id, row.version, role, *sizes, ",".join(row.alarms) or "-")
        Console(markup=False, width=200).print(table)
        for problem in problems:
            remedy = etcd.RECOVER if problem == etcd.FULL else "Run `slipway status`."
            print(f"unhealthy: {problem}\n  next: {remedy}")
    raise typer.Exit(1 if problems else 0)


@app.command()
def defrag(stack: StackOption = None) -> None:
    """Give the free pages of each member's database back, one member at a time and the leader last."""
    if etcd.is_full(_run(stack, Etcd.defragment)):
        raise etcd.EtcdFullError


def _configured_quota(stack: str | None) -> int:
    """Returns the quota that the stack file has now, or 0."""
    try:
        section = Component.model_validate(lookup(configured_sections(stack)[0], "cluster.etcd") or {})
        return int(section.extra_args.get("quota-backend-bytes", 0))
    except ValueError:
        raise SlipwayError("The stack's `cluster.etcd` section has an error.", "`slipway validate` says how.") from None


@app.command()
def recover(stack: StackOption = None) -> None:
    """Make a full etcd accept writes again: drop its history, defragment it, and clear the alarm. No object is lost."""
    has_raised_quota = _run(stack, lambda members: members.recover(lambda: _configured_quota(stack)))
    print(
        "etcd accepts writes." + (" Run `pulumi up` to store its new quota in the cluster." if has_raised_quota else "")
    )
