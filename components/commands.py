"""The one place where pulumi-command resources are built.

The text of Slipway's own scripts never makes a command run again: the inputs that hold it are ignored. The engine
hands an update the old value of an ignored input, and a replacement the new one. So every other change replaces the
command, which then runs the current text. No command runs anything when it is deleted.
"""

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import TYPE_CHECKING, Any

import pulumi

from slipway.components import own_stack
from slipway.components.resources import CiliumRecord, IcpIdentity
from slipway.host import redact, shell
from slipway.settings.core import secret_marks

if TYPE_CHECKING:
    from pulumi_command import remote

_WORD = r"""(?:'[^']*'|"'"|[^\s'"])+"""
_ASSIGNMENT = re.compile(rf"(\w+)=(\( (?:{_WORD} )* ?\)|{_WORD})\n")


@dataclass(frozen=True, kw_only=True)
class Hop:
    """One SSH login. Every detail is given, because pulumi-command reads neither ~/.ssh/config nor known_hosts."""

    host: pulumi.Input[str]
    port: pulumi.Input[int]
    user: pulumi.Input[str]
    host_key: pulumi.Input[str]
    private_key: pulumi.Input[str] | None = None
    """The private key. Without one, the SSH agent's keys are used."""
    passphrase: pulumi.Input[str] | None = None


def local_script(
    name: str,
    script: str,
    *,
    environment: Mapping[str, pulumi.Input[str]] | None = None,
    files: Mapping[str, pulumi.Input[str]] | None = None,
    masked: pulumi.Input[list[str]] | None = None,
    rerun_on: str = "",
    files_of: pulumi.Input[str] = "",
    untriggered: pulumi.Input[Sequence[str]] = (),
    opts: pulumi.ResourceOptions | None = None,
) -> pulumi.CustomResource:
    """Runs bash on this computer when the resource is created, and again whenever an argument changes.

    Each of `files` is a private file while the script runs, with its path in the variable of that name. They hold
    credentials, so new contents do not run the script again. `files_of` names what they are for, and does.
    `masked` texts are kept out of the output: the engine hides only whole copies of the stack's secrets.
    `untriggered` is the result of `read_untriggered`.
    """
    from pulumi_command import local  # a stack without scripts needs neither the SDK nor its plugin

    def lines(contents: Mapping[str, str], masks: Sequence[str]) -> str:
        records = [
            *(("file", key, content) for key, content in sorted(contents.items())),
            *(("mask", "-", text) for text in masks if text),
            ("digest", "-", hashlib.sha256(rerun_on.encode()).hexdigest()),
        ]
        return "".join(f"{kind} {key} {base64.b64encode(text.encode()).decode()}\n" for kind, key, text in records)

    def triggers(known: Mapping[str, str], sent: str, owner: str, stored: Sequence[str]) -> list[Any] | None:
        if _local_run(name, known, sent) in stored:
            return None  # adding a trigger would run it again
        return [
            variables,
            pulumi.Output.secret(hashlib.sha256(repr((_without_files(sent), owner)).encode()).hexdigest()),
        ]

    given: Any = pulumi.Output.all(dict(files or {}), masked or [])
    stdin: pulumi.Output[str] = pulumi.Output.secret(given.apply(lambda both: lines(*both)))
    variables = {**(environment or {}), "SLIPWAY_SCRIPT": script}
    # To the plugin a value changes when it becomes a secret, or ceases to be one. So `environment` is ignored too.
    compared: Any = pulumi.Output.unsecret(pulumi.Output.all(variables, stdin, files_of, untriggered))
    trigger = compared.apply(lambda known: triggers(*known))
    masks = {"SLIPWAY_MASKS": pulumi.Output.secret("\n".join(forms))} if (forms := _secret_lines(variables)) else {}
    return local.Command(
        name,
        interpreter=["bash", "-c"],
        create=resources.files("slipway").joinpath("scripts/run-script.sh").read_text(),
        environment=variables | masks,
        triggers=trigger,
        stdin=stdin,
        add_previous_output_in_env=False,
        opts=_options(["create", "environment", "stdin"], opts),
    )


def remote_script(
    name: str,
    script: str,
    values: Mapping[str, pulumi.Input[shell.Value]],
    *,
    route: pulumi.Input[Sequence[Hop]],
    untriggered: pulumi.Input[Sequence[str]] = (),
    shown: bool = True,
    secrets: Any = (),
    sudo_password: str | None = None,
    opts: pulumi.ResourceOptions | None = None,
) -> "remote.Command":
    """Runs one of the provider's scripts as root, when the resource is created and whenever an argument changes.

    `route` is the host, and then its bastion if it has one. The script and its values travel on standard input:
    a failure quotes the command, and other users of the host can read it too.
    `untriggered` is the result of `read_untriggered`. The marked texts in `secrets` join the value `masks`, without
    making the script run again. A failure quotes all output, even where it is not `shown`.
    """
    from pulumi_command import remote

    def connection(hops: Sequence[Hop]) -> remote.ConnectionArgs:
        host, *bastions = map(_login, hops)
        return remote.ConnectionArgs(**host, proxy=remote.ProxyConnectionArgs(**bastions[0]) if bastions else None)

    def triggers(known: Mapping[str, shell.Value], stored: Sequence[str]) -> pulumi.Output[list[str]] | None:
        wanted = _assignments(shell.compose(script, known))
        for ran in map(_assignments, stored):
            if all(ran.get(key) == wanted[key] for key in ("script", *known)):
                return None  # adding a trigger would run it again
        return pulumi.Output.secret([hashlib.sha256(json.dumps([script, known], sort_keys=True).encode()).hexdigest()])

    def composed(known: Mapping[str, Any]) -> str:
        masks = sorted({*known.get("masks", ()), *_secret_lines(secrets)}, key=lambda form: (-len(form), form))
        preface = shell.password_lines(sudo_password) if sudo_password else ""
        return preface + shell.compose(script, {**known, "masks": masks} if masks else known)

    given: Any = pulumi.Output.from_input(dict(values))
    # To the plugin, a secret that holds nothing differs from no input.
    trigger: Any = pulumi.Output.unsecret(pulumi.Output.all(given, untriggered)).apply(lambda both: triggers(*both))
    stdin: pulumi.Output[str] = pulumi.Output.secret(given.apply(composed))
    return remote.Command(
        name,
        connection=pulumi.Output.from_input(route).apply(connection),
        create=shell.as_root("bash -s", with_password=bool(sudo_password)),
        stdin=stdin,
        triggers=trigger,
        logging=None if shown else remote.Logging.STDERR,
        add_previous_output_in_env=False,
        opts=_options(["create", "stdin"], opts),
    )


def read_untriggered(identity: IcpIdentity | CiliumRecord) -> pulumi.Output[list[str]]:
    """Each command in this stack's state that has no `triggers`: its input, and a local one's variables.

    Release 0.1.0 stored commands so. Only this text tells whether their values have changed since they ran.
    State is read only if that release made the `identity`: the engine crashes when it reads a stack with no state.
    """

    async def read(_: str) -> list[str]:
        if await identity.has_triggers.future():
            return []
        stored = {urn: each for urn, each in own_stack.resources().items() if not each["outputs"].get("triggers")}
        remote = [each["outputs"].get("stdin") for each in stored.values() if each["type"] == "command:remote:Command"]
        local = [
            _local_run(urn.split("::", 3)[3], each["outputs"].get("environment"), each["outputs"].get("stdin") or "")
            for urn, each in stored.items()
            if each["type"] == "command:local:Command"
        ]
        return [*filter(None, remote), *local]

    return identity.id.apply(read)


def _assignments(stdin: str) -> dict[str, str]:
    """The values that `shell.compose` put before a script's text, still quoted."""
    values, position = {}, stdin.find("\nscript=") + 1
    while match := _ASSIGNMENT.match(stdin, position):
        values[match[1]], position = match[2], match.end()
    return values


def _options(script_inputs: list[str], opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions:
    own = pulumi.ResourceOptions(
        additional_secret_outputs=["stdout", "stderr"],
        ignore_changes=script_inputs,
        replace_on_changes=["*"],
        protect=False,  # a protected parent would otherwise keep it from running again
    )
    return pulumi.ResourceOptions.merge(own, opts)


def _login(hop: Hop) -> dict[str, Any]:
    return {
        "host": hop.host,
        "port": hop.port,
        "user": hop.user,
        "host_key": hop.host_key,
        "private_key": hop.private_key,
        "private_key_password": hop.passphrase,
    }


def _without_files(stdin: str) -> list[str]:
    return [line for line in stdin.splitlines() if not line.startswith("file ")]


def _local_run(name: str, variables: Mapping[str, str] | None, stdin: str) -> str:
    return json.dumps([name, variables, _without_files(stdin)], sort_keys=True)


def _secret_lines(value: Any) -> list[str]:
    """Returns each line of the secrets in `value`, longest first, since output is masked line by line."""
    lines = {line.strip() for text in secret_marks.secrets_in(value) for line in str(text).splitlines()}
    return sorted((line for line in lines if len(line) >= redact.SHORTEST), key=lambda line: (-len(line), line))
