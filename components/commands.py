"""The one place where pulumi-command resources are built."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

import pulumi

from slipway.components import configuration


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


def _guarded(value: pulumi.Input[str]) -> pulumi.Input[str]:
    return pulumi.Output.secret(value) if isinstance(value, str) and configuration.is_concealed(value) else value
