"""`slipway backup`, `slipway restore` and `slipway snapshot-key`."""

import contextlib
import os
import pathlib
import signal
import subprocess
import tempfile
from datetime import UTC, datetime
from typing import Annotated

import typer

from slipway.cli import private_files
from slipway.cli.deployed import Deployed, StackOption, configured_backup, pulumi_command, pulumi_json
from slipway.contract import tokens
from slipway.contract.kubeadm import RESTORE_VARIABLE
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.backup import archive, snapshot_key, snapshots
from slipway.provider.runtime.handler import Operation, Session
from slipway.settings.core import limits

AllowUnreadable = Annotated[
    bool, typer.Option("--allow-unreadable", help="Accept objects that the archive's encryption keys cannot read.")
]


async def _take(deployed: Deployed, op: Operation, target: pathlib.Path) -> None:
    await snapshots.take((await deployed.api(op)).remote, deployed.spec, target)


def backup(
    file: Annotated[pathlib.Path | None, typer.Argument(help="By default NAME-TIME.tar.gz.age.")] = None,
    stack: StackOption = None,
    recipient: Annotated[
        list[str] | None,
        typer.Option("--recipient", "-r", help="A public key; by default backup.recipients."),
    ] = None,
    allow_unreadable: AllowUnreadable = False,
) -> None:
    """Save etcd, the certificate authorities and the encryption key in one encrypted archive."""
    deployed = Deployed.load(stack)
    deployed.refuse_icp()
    section = None if recipient else configured_backup(stack)
    recipients = archive.recipients(recipient or (section.recipients if section else []))
    if file and file.exists():
        raise SlipwayError(f"{file} exists already.", "Choose another name.")
    file = file or pathlib.Path(f"{deployed.spec.name}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.tar.gz.age")
    with tempfile.TemporaryDirectory() as folder, private_files.replacing(file) as temporary:
        plain = pathlib.Path(folder) / "archive.tar.gz"
        deployed.run(lambda op: _take(deployed, op, plain))
        try:
            manifest = archive.verify(plain, allow_unreadable=allow_unreadable)
        except archive.DamagedError as error:
            error.remedy = "No file was written. Fix that on the control planes, and run this again."
            raise
        archive.encrypt(plain, temporary, recipients)
    print(f"Wrote {file}: Kubernetes {manifest.version}, as of {manifest.created}.")


def print_snapshot_key(stack: StackOption = None) -> None:
    """Print the private age key that opens the snapshots on the control planes."""
    print(snapshot_key.of(Deployed.load(stack).state).get_secret_value())


def _open(
    source: pathlib.Path, identity: pathlib.Path | None, stack: str | None, plain: pathlib.Path, allow_unreadable: bool
) -> archive.Manifest:
    """Decrypts and verifies an archive. Without an identity, it tries the stack's snapshot key."""
    if not identity and archive.is_encrypted(source):
        key = plain.with_name("key")
        with contextlib.suppress(SlipwayError):  # there may be no stack
            key.write_text(snapshot_key.of(Deployed.load(stack).state).get_secret_value())
        if key.exists():
            with contextlib.suppress(archive.WrongKeyError):
                return archive.unpack(source, key, plain, allow_unreadable=allow_unreadable)
    return archive.unpack(source, identity, plain, allow_unreadable=allow_unreadable)


def _cluster_id(deployed: Deployed) -> str | None:
    deployed.refuse_icp()
    identities = deployed.of_type(tokens.IDENTITY)
    return identities[0]["outputs"]["clusterId"] if identities else None


def _from_storage(
    stack: str | None, cluster_id: str | None, name: str | None, endpoint: str | None, target: pathlib.Path
) -> None:
    from slipway.cli import storage  # slow to import

    section = configured_backup(stack)
    if not (section and section.s3):
        missing = f"There is no file {name}" if name else "No archive was named"
        raise SlipwayError(f"{missing}, and the stack has no backup.s3 to look in.", "Give the path of an archive.")
    cluster = pulumi_json(stack, "config", "--json").get("slipway:cluster", {}).get("objectValue", {})
    current = next((each["name"] for each in pulumi_json(None, "stack", "ls", "--json") if each["current"]), "")
    prefix = section.s3.prefix or cluster.get("name") or (stack or current).rpartition("/")[2]
    print(f"Fetched {storage.fetch(section.s3, endpoint or section.s3.endpoint, prefix, cluster_id, name, target)}.")


def _rebuild(stack: str | None, deployed: Deployed, plain: pathlib.Path, *, yes: bool) -> None:
    """Refreshes, which finds out which hosts are blank, and updates. Add-ons need the API, so they come afterwards."""

    def pulumi(*arguments: str, restoring: bool = True) -> None:
        # The provider reads the variable, so no setting changes.
        environment = {**os.environ, **({RESTORE_VARIABLE: str(plain)} if restoring else {})}
        command = pulumi_command(stack, *arguments, "--parallel", str(limits.NODES))
        if code := subprocess.run(command, env=environment).returncode:
            raise typer.Exit(code)

    up = ("up", "--yes") if yes else ("up",)
    without_api = [
        each["urn"]
        for each in deployed.resources
        if not (each["type"].startswith("kubernetes:") or "kubeconfig" in each.get("inputs", {}))
    ]
    if len(without_api) == len(deployed.resources):
        pulumi(*up, "--refresh")
        return
    pulumi("refresh", "--yes", "--skip-preview", *(f"--target={urn}" for urn in without_api))
    pulumi(*up)
    print("The cluster is restored. `pulumi up --refresh` now brings its add-ons up to date.", flush=True)
    pulumi(*up, "--refresh", restoring=False)


def restore(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[ARCHIVE]", help="A file, or a name in backup.s3; by default its newest."),
    ] = None,
    stack: StackOption = None,
    identity: Annotated[
        pathlib.Path | None,
        typer.Option("--identity", "-i", help="The private key of a recipient; by default the stack's snapshot key."),
    ] = None,
    endpoint: Annotated[str | None, typer.Option(help="The storage's URL from here, if not the hosts' one.")] = None,
    verify_only: Annotated[bool, typer.Option("--verify-only", help="Check the archive, and stop.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before `pulumi up` goes ahead.")] = False,
    allow_unreadable: AllowUnreadable = False,
) -> None:
    """Rebuild the stack's control planes from an archive, and bring its workers back."""
    local = pathlib.Path(source) if source and pathlib.Path(source).is_file() else None
    # After a disaster, a file can be checked before there is a stack again.
    deployed = Deployed([], Session()) if local and verify_only else Deployed.load(stack)
    cluster_id = _cluster_id(deployed)
    with tempfile.TemporaryDirectory() as folder:
        fetched, plain = local or pathlib.Path(folder) / "fetched.age", pathlib.Path(folder) / "archive.tar.gz"
        if not local:
            _from_storage(stack, cluster_id, source, endpoint, fetched)
        manifest = _open(fetched, identity, stack, plain, allow_unreadable)
        verdict = "is sound, if any unreadable objects are left aside" if allow_unreadable else "is sound"
        print(f"The archive {verdict}: Kubernetes {manifest.version}, as of {manifest.created}.", flush=True)
        if verify_only:
            return
        # Ctrl-C is for Pulumi, which needs the archive until its steps have ended. Python would kill it at once.
        signal.signal(signal.SIGINT, lambda *_: None)
        _rebuild(stack, deployed, plain, yes=yes)
