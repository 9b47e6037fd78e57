"""`slipway check`."""

import json
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from slipway import features
from slipway.cli.deployed import Deployed, StackOption, configured_sections, pulumi_json, settings_of
from slipway.contract import host_inputs, tokens
from slipway.contract.kubeadm import HostSpec, HostState, Login
from slipway.errors import SlipwayError
from slipway.host.files import kubeadm_config
from slipway.provider.kubeadm.act import preflight
from slipway.provider.kubeadm.act.preflight import Subject
from slipway.provider.kubeadm.decide.preflight import problems
from slipway.provider.kubeadm.decide.preflight.problems import Problem
from slipway.settings import resolved
from slipway.settings.core.scalars import as_ip
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.ssh import Ssh
from slipway.settings.stack import Settings


def _deployed_hosts(deployed: Deployed) -> dict[str, Subject]:
    nodes = [node["inputs"] for node in deployed.of_type(tokens.NODE)]
    routers = {
        node["name"]: [peer["address"] for peer in node.get("bgp", {}).get("peers", {}).values()] for node in nodes
    }
    hosts = {}
    for host in deployed.of_type(tokens.HOST):
        state = HostState.model_validate(host["outputs"])
        spec = HostSpec.model_validate(host["inputs"] | {"privateAddress": state.private_address})
        hosts[spec.name] = Subject(spec, state.host_keys, routers.get(spec.name, ()), bool(spec.files))
    return hosts


def _configured_hosts(settings: Settings, cluster_id: str, deployed: dict[str, Subject]) -> list[Subject]:
    """The hosts as the next `pulumi up` would have them, with the host keys that earlier runs recorded."""
    assert settings.cluster
    shared = host_inputs.shared_settings(resolved.cluster(settings, settings.cluster))
    speaks = shared.network == "routed" and load_balancer_resolved.pod_network_speaks(settings)
    hosts = []
    for name, node in settings.nodes.items():
        own, earlier = settings.cluster.under(node), deployed.get(name)
        address = node.private_address or (node.address if as_ip(node.address) else None)
        if earlier and address not in (None, earlier.spec.private_address):
            earlier = None  # another machine takes its place
        spec = HostSpec(
            cluster_id=cluster_id,
            name=name,
            role=node.role,
            in_maintenance=node.in_maintenance,
            login=Login.model_validate(dict(node.ssh) | {"address": node.address}),
            private_address=earlier.spec.private_address if earlier else address,
            private_address_ipv6=node.private_address_ipv6,
            version=shared.version,
            settings=host_inputs.settings_of(shared, own),
            needs=host_inputs.needs(shared, node.role, settings.backup),
            images=kubeadm_config.image_settings(shared),
        )
        routers = [peer.address for peer in settings.bgp.peers_of(name, node).values() if speaks]
        is_customised = bool(own.files or own.pre_join_script)
        hosts.append(Subject(spec, earlier.host_keys if earlier else {}, routers, is_customised))
    return hosts


def _cloud_problems(deployed: Deployed, stack: str | None, settings: Settings) -> list[Problem]:
    assert settings.cloud
    assert settings.cloud.checker
    config = {
        key: entry.get("value") for key, entry in pulumi_json(stack, "config", "--json", "--show-secrets").items()
    }
    return list(settings.cloud.checker(settings, config, deployed.resources))


def _subjects(
    deployed: Deployed, stack: str | None, sections: dict[str, Any], secret: list[str]
) -> tuple[list[Subject], Ssh]:
    """Returns the hosts to check, and the SSH settings.

    Own servers come from the stack's settings. Machines that the stack makes are known only from its state.
    """
    deployed.refuse_icp()
    hosts = _deployed_hosts(deployed)
    if any(host.spec.machine_id for host in hosts.values()) or (hosts and "nodes" not in sections):
        return list(hosts.values()), deployed.ssh
    settings = settings_of(stack, sections, secret)
    if not settings.cluster:
        raise SlipwayError("This stack has no `cluster` section, and this command checks the hosts of such a cluster.")
    if not all(node.address for node in settings.nodes.values()):
        return [], settings.ssh
    deployed.session.redactor.learn_marked(settings.model_dump())
    identities = [identity["outputs"]["clusterId"] for identity in deployed.of_type(tokens.IDENTITY)]
    return _configured_hosts(settings, next(iter(identities), ""), hosts), settings.ssh


def _print(findings: Sequence[Problem]) -> None:
    """Prints the problems as a table. Commands go below it, so that their lines are not wrapped."""
    table = Table("HOSTS", "CHECK", "RESULT", "PROBLEM", "REMEDY", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    blocks: dict[str, int] = {}
    for problem in problems.grouped(findings):
        remedy, _, commands = problem.remedy.partition("\n")
        if commands:
            remedy = f"{remedy.removesuffix(':')} (commands {blocks.setdefault(commands, len(blocks) + 1)} below)."
        table.add_row(problem.host, problem.check, "warning" if problem.warning else "error", problem.cause, remedy)
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 10_000).print(table)
    for commands, number in blocks.items():
        print(f"\nCommands {number}:\n{commands}")
    print()


def _as_json(names: Sequence[str], findings: Sequence[Problem]) -> dict[str, Any]:
    entries = [
        {
            "host": problem.host,
            "check": problem.check,
            "result": "warning" if problem.warning else "error",
            "problem": problem.cause,
            "remedy": problem.remedy,
        }
        for problem in sorted(findings, key=lambda problem: (problem.host, problem.check, problem.cause))
    ]
    return {"passed": all(problem.warning for problem in findings), "hosts": names, "problems": entries}


def check(
    stack: StackOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Check every host, the network between them and the cloud, and change nothing. Exits with 1 on an error."""
    deployed = Deployed.load(stack)
    sections, secret = configured_sections(stack)
    cloud = next((row for row in features.CLOUDS if row.checker and row.section in sections), None)
    of_cloud = _cloud_problems(deployed, stack, settings_of(stack, sections, secret)) if cloud else []
    only_cloud = cloud and features.ICP.section in sections
    subjects, ssh = ([], None) if only_cloud else _subjects(deployed, stack, sections, secret)
    subjects = [subject for subject in subjects if not subject.spec.in_maintenance]
    of_hosts = deployed.run(lambda op: preflight.check_all(op, subjects), ssh) if subjects else []
    names, findings = sorted(subject.spec.name for subject in subjects), [*of_cloud, *of_hosts]
    if as_json:
        print(json.dumps(_as_json(names, findings), indent=2))
    else:
        if findings:
            _print(findings)
        if cloud:
            errors = sum(not problem.warning for problem in problems.grouped(of_cloud))
            print(f"Errors in what the stack needs of the cloud: {errors}.")
        if subjects:
            failed = {problem.host for problem in of_hosts if not problem.warning}
            print(f"Hosts with no error: {len(names) - len(failed)} of {len(names)}.")
        elif not only_cloud:
            print("This stack's machines do not exist yet. `pulumi up` checks them once it has made them.")
    raise typer.Exit(0 if all(problem.warning for problem in findings) else 1)
