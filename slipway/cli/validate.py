"""`slipway validate`."""

import pathlib
from typing import Annotated

import typer

from slipway.settings.stackfile import StackFile


def validate(
    file: Annotated[pathlib.Path, typer.Argument(help="A stack file, such as Pulumi.prod.yaml.")],
) -> None:
    """Check a stack file without Pulumi, hosts or secrets, and report every fault."""
    reading = StackFile.load(file).read()
    for fault in [*reading.errors, *reading.warnings]:
        print(f"{'warning' if fault.warning else 'error'}: {fault}")
    if reading.settings is None:
        count = len(reading.errors)
        print(f"{file} has {count} fault{'s' if count > 1 else ''}.")
        raise typer.Exit(1)
    print(f"{file} is valid: {reading.settings.summary}.")
