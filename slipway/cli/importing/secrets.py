"""Encrypting an import's secrets with the stack's own key, through the Pulumi CLI."""

import json
import os
import pathlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from typing import Any

from slipway import yamlio
from slipway.errors import SlipwayError
from slipway.settings.core.base import Path
from slipway.settings.core.project import Project
from slipway.settings.lab.facts import PASSPHRASE


def stack_of(output: pathlib.Path) -> str | None:
    named = re.fullmatch(r"Pulumi\.([\w.-]+)\.ya?ml", output.name)
    return named[1] if named else None


def why_cannot_encrypt(output: pathlib.Path) -> str | None:
    """Why there is no key to encrypt this file's secrets with."""
    if not stack_of(output):
        return f"{output.name} is not named Pulumi.STACK.yaml, so it belongs to no stack"
    if not Project.of_stack_file(output):
        return f"no project's Pulumi.yaml looks for a stack's settings at {output}"
    if not shutil.which("pulumi"):
        return "`pulumi` is not on the PATH"
    if os.environ.get("PULUMI_CONFIG_PASSPHRASE") == PASSPHRASE:
        return "this shell uses the lab's backend, whose passphrase is public"
    return None


def _pulumi(folder: pathlib.Path, *arguments: str, stdin: str = "") -> str:
    command = ["pulumi", "--non-interactive", *arguments]
    done = subprocess.run(command, cwd=folder, input=stdin.encode(), capture_output=True)
    if done.returncode:
        raise SlipwayError(
            f"Cannot encrypt the secrets. `pulumi {' '.join(arguments[:2])}` says:\n"
            + done.stderr.decode(errors="replace").strip(),
            "Fix that, or add --skip-secrets and store them later.",
        )
    return done.stdout.decode()


def encrypt(
    output: pathlib.Path, values: Mapping[Path, str], stack: str | None
) -> tuple[dict[str, Any], dict[Path, Any]]:
    """Returns the file's keys that name the stack's key, and the ciphertexts. Makes the stack if there is none."""
    stack = stack or stack_of(output)
    assert stack
    folder = output.parent
    known = [each["name"] for each in json.loads(_pulumi(folder, "stack", "ls", "--json"))]
    organization, name = stack.partition("/")[0], stack.rpartition("/")[2]
    if {name, f"{organization}/{name}", stack}.isdisjoint(known):  # Pulumi lists each by its shortest name
        _pulumi(folder, "stack", "init", "--no-select", stack)
        print(f"Created the stack {stack}.")
    with tempfile.TemporaryDirectory() as scratch:
        temporary = pathlib.Path(scratch) / output.name
        present = (yamlio.load(output.read_bytes()) if output.exists() else None) or {}
        temporary.write_text(yamlio.dump(present | {"config": {}}), encoding="utf-8")
        for index, text in enumerate(values.values()):
            options = ["--secret", "--stack", stack, "--config-file", str(temporary)]
            _pulumi(folder, "config", "set", *options, f"import:value{index}", stdin=text + "\n")  # it strips one
        header = yamlio.load(temporary.read_bytes())
    config = header.pop("config")
    return header, {path: config[f"import:value{index}"] for index, path in enumerate(values)}
