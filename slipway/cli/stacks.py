"""Finds the stack that a command is meant for. It imports little, so that `slipway validate` starts quickly."""

import os
import pathlib
import shutil
import subprocess
from typing import Annotated

import typer

from slipway.errors import SlipwayError
from slipway.settings.core.project import Project

StackOption = Annotated[str | None, typer.Option("--stack", "-s", help="By default the selected stack.")]


def pulumi_command(stack: str | None, *arguments: str) -> list[str]:
    if not shutil.which("pulumi"):
        raise SlipwayError("`pulumi` is not on the PATH.", "Install Pulumi, or run `. .venv/bin/activate`.")
    return ["pulumi", *arguments, *(["--stack", stack] if stack else [])]


def selected_stack() -> str:
    """Returns the name of the selected stack. Pulumi's own messages go to the terminal."""
    command = pulumi_command(None, "--non-interactive", "stack", "--show-name")
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise SlipwayError("Cannot tell which stack is meant.", "Run this in the project's folder, with --stack.")
    return result.stdout.strip()


def file_of(stack: str | None) -> pathlib.Path:
    """Returns the file of a stack. Without a name, that is the project's only stack file, or the selected stack's."""
    if (project := Project.around(pathlib.Path())) is None:
        raise SlipwayError("There is no Pulumi project here.", "Name a stack file, or run this in a project's folder.")
    pattern = project.stack_file("*")
    files = [] if stack else list(pattern.parent.glob(pattern.name))
    return pathlib.Path(os.path.relpath(files[0] if len(files) == 1 else project.stack_file(stack or selected_stack())))
