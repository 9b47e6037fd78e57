"""`slipway validate`."""

import pathlib
from typing import Annotated

import typer

from slipway.cli import stacks
from slipway.cli.stacks import StackOption
from slipway.settings.core.base import ValidationIssue
from slipway.settings.core.stackfile import StackFile


def validate(
    file: Annotated[
        pathlib.Path | None, typer.Argument(help="A stack file, such as Pulumi.prod.yaml. By default the stack's.")
    ] = None,
    stack_name: StackOption = None,
) -> None:
    """Check a stack file without hosts or secrets, and report every error."""
    if file and stack_name:
        raise typer.BadParameter("give a FILE or --stack, not both")
    file = file or stacks.file_of(stack_name)
    stack = StackFile.load(file)
    result = stack.read()
    # Pulumi fails on these before the program starts, and advises to overwrite their whole section.
    message = "is a placeholder, which Pulumi cannot decrypt; store it with `pulumi config set --secret --path`"
    early = [ValidationIssue(path, message, warning=True) for path in stack.unstored]
    issues = [*result.issues, *stack.size_issues, *early]
    errors = [issue for issue in issues if not issue.warning]
    for issue in sorted(issues, key=lambda issue: issue.warning):
        print(f"{'warning' if issue.warning else 'error'}: {issue}")
    if result.settings is None or errors:
        count = len(errors)
        print(f"{file} has {count} error{'s' if count > 1 else ''}.")
        raise typer.Exit(1)
    print(f"{file} is valid: {result.settings.summary}.")
