"""Reads this stack's state from the last run, through the Pulumi engine."""

import time
from collections.abc import Callable
from typing import Any

import pulumi

from slipway.components import command_line

_TRIES = 20


def _retried(read: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    organization, stack = pulumi.get_organization(), pulumi.get_stack()
    # A self-managed backend has this one organization, and in its older layout it takes no qualified name.
    name = stack if organization == "organization" else f"{organization}/{pulumi.get_project()}/{stack}"
    for _ in range(_TRIES):
        try:
            return read(name)
        except Exception as error:  # the engine may be writing the state that it is asked to read
            failure = error
            time.sleep(0.1)
    raise pulumi.RunError(f"Cannot read this stack's state: {failure}")


def _read(function: str, argument: str) -> dict[str, Any]:
    answer = _retried(lambda name: pulumi.runtime.invoke(f"pulumi:pulumi:{function}", {argument: name}).value or {})
    return dict(answer.get("outputs") or {})


def outputs() -> dict[str, Any]:
    """The outputs of the last run that succeeded."""
    return _read("readStackOutputs", "name")


def has_state() -> bool:
    """Whether any run has stored a resource, even one that failed. It starts `pulumi`, so try `outputs` first."""
    return bool(_retried(command_line.export).get("resources"))


def resources() -> dict[str, Any]:
    """The `type` and `outputs` of each resource. The engine crashes unless the stack `has_state`."""
    return _read("readStackResourceOutputs", "stackName")


def state() -> list[dict[str, Any]]:
    """Each resource as `pulumi stack export` has it, but with readable `outputs`, or nothing before the first run.

    Only the export tells that a resource was deleted for a replacement, or that its creation failed halfway.
    """
    stored = _retried(command_line.export).get("resources") or ()
    exported = {each["urn"]: each for each in stored if not each.get("delete")}
    readable = resources() if exported or outputs() else {}
    return [{**exported.get(urn, {}), "urn": urn, **each} for urn, each in readable.items()]
