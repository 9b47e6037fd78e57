"""`slipway status`."""

import itertools
import json
import sys
import time
from typing import Annotated

import pydantic
import typer
from rich.console import Console
from rich.table import Table

from slipway.cli.deployed import Deployed, StackOption
from slipway.contract import tokens
from slipway.provider.kubeadm.decide.etcd import amount
from slipway.provider.kubeadm.status import observe, report
from slipway.provider.kubeadm.status.expected import Expected, add_on_workloads
from slipway.provider.kubeadm.status.report import Report
from slipway.provider.runtime.handler import Session
from slipway.settings.core import scalars

_PAUSE_SECONDS = 3
_MOST_OF_A_CHECK = 10


def print_nodes(found: Report) -> None:
    table = Table("NODE", "ROLE", "ADDRESS", "VERSION", "STATUS", "ETCD", "CERTIFICATES", box=None, pad_edge=False)
    for node in found.nodes:
        expiry = node.certificates_expire and node.certificates_expire[:10]
        cells = (
            node.name,
            f"{node.role} ({node.pool})" if node.pool else node.role,
            node.address,
            node.version,
            node.status,
            node.etcd,
            expiry,
        )
        table.add_row(*(cell or "-" for cell in cells))
    Console(markup=False, width=200).print(table)


def report_on(deployed: Deployed) -> Report:
    if deployed.of_type(tokens.CONNECTION) and not deployed.of_type(tokens.CLUSTER):
        kubeconfig = deployed.only(tokens.CONNECTION, "cluster")["inputs"]["kubeconfig"]
        add_ons = add_on_workloads(deployed.resources)
        found = report.of_add_ons(add_ons, observe.existing_cluster(kubeconfig, add_ons))
    else:
        expected = Expected.of(deployed.spec, deployed.state, deployed.resources)
        # A session remembers which hosts were dead.
        anew = Deployed(deployed.resources, Session(redactor=deployed.session.redactor))
        found = report.of_cluster(expected, anew.run(lambda op: observe.cluster(op, expected)))
    return found.redacted(deployed.session.redactor)


def _print(found: Report) -> None:
    print_nodes(found)
    print()
    for leader in (member for member in found.etcd if member.leader):
        quota = f" of {amount(leader.quota)}" if leader.quota else ""
        print(f"etcd's leader is {leader.name}, and its database takes {amount(leader.size)}{quota}.")
    if found.kubeconfig_expires:
        print(f"The kubeconfig expires on {found.kubeconfig_expires[:10]}.")
    if found.newest_backup_age_seconds is not None:
        hours, minutes = divmod(found.newest_backup_age_seconds // 60, 60)
        print(f"The newest backup is {hours}h{minutes:02}m old.")
    if found.outdated:
        print(f"Not yet on {found.version}: {', '.join(found.outdated)}. They stay so until they are replaced.")
    warnings_first = sorted(found.findings, key=lambda each: each.severity == "problem")
    for (severity, check), group in itertools.groupby(warnings_first, lambda each: (each.severity, each.check)):
        findings = list(group)
        for finding in findings[:_MOST_OF_A_CHECK]:
            print(f"{'unhealthy' if severity == 'problem' else 'warning'}: {finding.cause}\n  next: {finding.remedy}")
        if rest := findings[_MOST_OF_A_CHECK:]:
            print(f"The check `{check}` has {len(rest)} more, which --json lists.")
    if found.healthy:
        print("Healthy.")


def _duration(text: str) -> int:
    try:
        return scalars.seconds(pydantic.TypeAdapter(scalars.Duration).validate_python(text))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a duration; give it a unit, as in 90s or 10m") from None


def status(
    stack: StackOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Look again until the cluster is healthy.")] = False,
    timeout: Annotated[
        int | None, typer.Option(parser=_duration, metavar="DURATION", help="How long to wait; by default 10m.")
    ] = None,
) -> None:
    """Check the control plane, etcd, hosts, network and add-ons. Exits with 1 if anything is unhealthy."""
    deadline = time.monotonic() + (timeout or (600 if wait else 0))
    deployed = Deployed.load(stack)
    found, awaited = report_on(deployed), ""
    while not found.healthy and time.monotonic() < deadline:
        if awaited != found.problems[0]:
            print(f"waiting: {(awaited := found.problems[0])}", file=sys.stderr, flush=True)
        time.sleep(_PAUSE_SECONDS)
        found = report_on(deployed)
    if as_json:
        print(json.dumps(found.model_dump(), indent=2))
    else:
        _print(found)
    raise typer.Exit(0 if found.healthy else 1)
