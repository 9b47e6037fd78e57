"""The one place where pulumi-command resources are built."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import TYPE_CHECKING, Any

import pulumi

from slipway.components import configuration
from slipway.provider import shell

if TYPE_CHECKING:
    from pulumi_command import remote


@dataclass(frozen=True, kw_only=True)
class Hop:
    """One SSH login. pulumi-command reads neither ~/.ssh/config nor known_hosts, so nothing is left open."""

    host: pulumi.Input[str]
    port: pulumi.Input[int]
    user: pulumi.Input[str]
    host_key: pulumi.Input[str]
    private_key: pulumi.Input[str] | None = None
    """Without one, the agent's keys."""
    passphrase: pulumi.Input[str] | None = None


def local_script(
    name: str,
    script: str,
    *,
    environment: Mapping[str, pulumi.Input[str]] | None = None,
    files: Mapping[str, pulumi.Input[str]] | None = None,
    masked: pulumi.Input[list[str]] | None = None,
    rerun_on: str = "",
    opts: pulumi.ResourceOptions | None = None,
) -> pulumi.CustomResource:
    """Runs bash on this computer when the resource is created, and again whenever an argument changes.

    Each of `files` is a private file while the script runs, with its path in the variable of that name.
    `masked` texts are kept out of the output: the engine hides only secrets that come from the stack's file.
    """
    from pulumi_command import local  # a stack without scripts needs neither the SDK nor its plugin

    def lines(contents: Mapping[str, str], masks: Sequence[str]) -> str:
        records = [
            *(("file", key, content) for key, content in sorted(contents.items())),
            *(("mask", "-", text) for text in masks if text),
            ("digest", "-", hashlib.sha256(rerun_on.encode()).hexdigest()),
        ]
        return "".join(f"{kind} {key} {base64.b64encode(text.encode()).decode()}\n" for kind, key, text in records)

    given: Any = pulumi.Output.all(dict(files or {}), masked or [])
    stdin: pulumi.Output[str] = pulumi.Output.secret(given.apply(lambda both: lines(*both)))
    variables = {**(environment or {}), "SLIPWAY_SCRIPT": script}
    own = pulumi.ResourceOptions(additional_secret_outputs=["stdout", "stderr"])
    return local.Command(
        name,
        interpreter=["bash", "-c"],
        create=resources.files("slipway").joinpath("scripts/run-script.sh").read_text(),
        environment={key: _guarded(value) for key, value in variables.items()},
        stdin=stdin,
        add_previous_output_in_env=False,
        opts=pulumi.ResourceOptions.merge(own, opts),
    )


def remote_script(
    name: str,
    script: str,
    values: Mapping[str, pulumi.Input[shell.Value]],
    *,
    route: pulumi.Input[Sequence[Hop]],
    shown: bool = True,
    opts: pulumi.ResourceOptions | None = None,
) -> "remote.Command":
    """Runs one of the provider's scripts as root, when the resource is created and whenever an argument changes.

    `route` is the host, and then its bastion if it has one. The script and its values travel on standard input:
    a failure quotes the command, and other users of the host can read it too.
    Nothing runs at deletion, since a new version of the plugin may replace its resources.
    """
    from pulumi_command import remote

    def connection(hops: Sequence[Hop]) -> remote.ConnectionArgs:
        host, *bastions = map(_login, hops)
        return remote.ConnectionArgs(**host, proxy=remote.ProxyConnectionArgs(**bastions[0]) if bastions else None)

    given: Any = pulumi.Output.from_input(dict(values))
    stdin: pulumi.Output[str] = pulumi.Output.secret(given.apply(lambda known: shell.compose(script, known)))
    own = pulumi.ResourceOptions(additional_secret_outputs=["stdout", "stderr"])
    return remote.Command(
        name,
        connection=pulumi.Output.from_input(route).apply(connection),
        create=shell.as_root("bash -s"),
        stdin=stdin,
        logging=None if shown else remote.Logging.STDERR,
        add_previous_output_in_env=False,
        opts=pulumi.ResourceOptions.merge(own, opts),
    )


def _login(hop: Hop) -> dict[str, Any]:
    return {
        "host": hop.host,
        "port": hop.port,
        "user": hop.user,
        "host_key": hop.host_key,
        "private_key": hop.private_key,
        "private_key_password": hop.passphrase,
    }


def _guarded(value: pulumi.Input[str]) -> pulumi.Input[str]:
    return pulumi.Output.secret(value) if isinstance(value, str) and configuration.is_concealed(value) else value
