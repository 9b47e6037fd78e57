"""`slipway support`."""

import asyncio
import contextlib
import importlib.metadata
import io
import json
import pathlib
import platform
import subprocess
import tarfile
import time
from collections.abc import Awaitable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from slipway.cli import private_files, stacks, status
from slipway.cli.deployed import Deployed, StackOption, configured_sections, pulumi_json
from slipway.cli.hosts import scrubbing, selection
from slipway.cli.hosts.selection import Labels, Names, Pools, Roles, Target
from slipway.contract import tokens
from slipway.errors import SlipwayError
from slipway.host.inventory import COMPONENTS
from slipway.provider.runtime.handler import Operation
from slipway.settings.core.base import InvalidSettingsError
from slipway.settings.core.stackfile import StackFile

_LOGS = ("slipway", "kubelet", "containerd", "kernel", "bird", "keepalived", "slipway-*")
_LISTINGS = {
    "nodes": ["get", "nodes", "--output=wide"],
    "pods": ["get", "pods", "--all-namespaces", "--output=wide"],
    "workloads": ["get", "daemonsets,deployments,statefulsets,poddisruptionbudgets", "--all-namespaces"],
    "events": ["get", "events", "--all-namespaces", "--sort-by=.lastTimestamp"],
    "readyz": ["get", "--raw=/readyz?verbose"],
}
"""Only tables: an object's own text may hold a secret."""
_HOSTS_AT_ONCE = 20


class _Archive:
    """The files of the archive. Everything is scrubbed as it is added."""

    def __init__(self, deployed: Deployed, tar: tarfile.TarFile) -> None:
        self._redact, self._tar = deployed.session.redactor, tar
        self.missing: list[str] = []

    def _store(self, name: str, content: str) -> None:
        entry, encoded = tarfile.TarInfo(f"slipway-support/{name}"), content.encode()
        entry.size, entry.mtime, entry.mode = len(encoded), time.time(), 0o600
        self._tar.addfile(entry, io.BytesIO(encoded))

    def add_text(self, name: str, content: str) -> None:
        self._store(name, scrubbing.text(content, self._redact))

    def add_data(self, name: str, value: Any) -> None:
        self._store(name, json.dumps(scrubbing.data(value, self._redact), indent=2, ensure_ascii=False))

    def note_missing(self, what: str, error: SlipwayError) -> None:
        self.missing.append(f"{what}: {self._redact(error.cause)}")

    async def collect(self, name: str, work: Awaitable[str]) -> None:
        try:
            content = await work
        except SlipwayError as error:
            if not error.cause.startswith("this host has no log"):
                self.note_missing(name, error)
        else:
            self.add_text(name, scrubbing.without_hook_output(content) if name.endswith("/slipway.log") else content)


def _learn_undeployed_secrets(deployed: Deployed, stack: str | None) -> None:
    """A run that failed may have left secrets in the hosts' logs that never reached state."""
    with contextlib.suppress(InvalidSettingsError):
        file = StackFile.find(stack or stacks.selected_stack())
        deployed.session.redactor.learn_marked(file.read_decrypted(*configured_sections(stack)).require().model_dump())


def _resources(stack: str | None) -> list[dict[str, Any]]:
    """Every resource's name and failures. Only a cluster's own resources show their values, never decrypted."""
    named, whole = ("urn", "initErrors"), ("urn", "initErrors", "inputs", "outputs")
    with_values = (tokens.CLUSTER, tokens.HOST, tokens.NODE)
    return [
        {key: resource[key] for key in (whole if resource["type"] in with_values else named) if key in resource}
        for resource in pulumi_json(stack, "stack", "export")["deployment"].get("resources", [])
    ]


def _versions() -> dict[str, str]:
    pulumi = subprocess.run(stacks.pulumi_command(None, "version"), capture_output=True, text=True).stdout.strip()
    return {
        "slipway": importlib.metadata.version("slipway"),
        "pulumi": pulumi,
        "python": platform.python_version(),
        "system": platform.platform(),
    }


async def _collect(op: Operation, deployed: Deployed, archive: _Archive, targets: Sequence[Target], lines: int) -> None:
    slots = asyncio.Semaphore(_HOSTS_AT_ONCE)

    async def of_host(target: Target) -> None:
        remote, folder = op.remote(target.name, target.access), f"hosts/{target.name}"
        async with slots:
            try:
                await remote.connect()
            except SlipwayError as error:
                archive.note_missing(folder, error)
                return
            work = {"facts.txt": remote.run("support-facts", limit=120)}
            for unit in (*_LOGS, *(COMPONENTS if target.role == "control-plane" else ())):
                name = f"{unit.replace('*', 'services')}.log"
                work[name] = remote.run("logs", limit=60, unit=unit, lines=lines, follow=False)
            await asyncio.gather(*(archive.collect(f"{folder}/{name}", each) for name, each in work.items()))

    async def of_cluster() -> None:
        try:
            remote = (await deployed.api(op)).remote
        except SlipwayError as error:
            archive.note_missing("cluster", error)
            return
        for name, arguments in _LISTINGS.items():
            listing = remote.run("kubectl", limit=60, arguments=["--request-timeout=20s", *arguments], input="")
            await archive.collect(f"cluster/{name}.txt", listing)

    await asyncio.gather(of_cluster(), *map(of_host, targets))


def support(
    file: Annotated[pathlib.Path | None, typer.Argument(help="By default slipway-support-TIME.tar.gz.")] = None,
    stack: StackOption = None,
    names: Names = None,
    roles: Roles = None,
    pools: Pools = None,
    labels: Labels = None,
    lines: Annotated[int, typer.Option(min=0, help="How many of each log's last lines to take.")] = 2000,
) -> None:
    """Write one archive of facts and logs for a bug report, without secrets. By default it covers every node."""
    file = (file or pathlib.Path(f"slipway-support-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.tar.gz")).expanduser()
    if file.exists():
        raise SlipwayError(f"{file} exists already.", "Choose another name.")
    deployed = Deployed.load(stack)
    targets = selection.select(selection.all_of(deployed), names, roles, pools, labels)
    _learn_undeployed_secrets(deployed, stack)
    with private_files.replacing(file) as temporary, tarfile.open(temporary, "w:gz") as tar:
        archive = _Archive(deployed, tar)
        archive.add_data("versions.json", _versions())
        archive.add_data("resources.json", _resources(stack))
        try:
            archive.add_data("status.json", status.report_on(deployed).model_dump(mode="json"))
        except SlipwayError as error:
            archive.note_missing("status.json", error)
        if targets:
            deployed.run(lambda op: _collect(op, deployed, archive, targets, lines))
        archive.add_text("missing.txt", "".join(f"{line}\n" for line in sorted(archive.missing)))
    for line in sorted(archive.missing):
        print(f"warning: could not collect {line}")
    print(f"Wrote {file}. It has no secret of the stack, but it has names and addresses. Read it before you share it.")
