"""Validates a resource's inputs against the types of its Pulumi SDK."""

import enum
import functools
import importlib
import inspect
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pulumi
from pulumi import _types

from slipway.contract.properties import UNKNOWN

_SCALARS: dict[Any, Any] = {str: str, bool: bool, float: int | float, int: int | float}


@functools.cache
def _fields(arguments: type) -> dict[str, tuple[Any, bool]]:
    """The type of each property by its name in a request, and whether it is required."""
    names, parameters = _types.input_type_py_to_pulumi_names(arguments), inspect.signature(arguments).parameters
    module = vars(importlib.import_module(arguments.__module__))
    hints = typing.get_type_hints(arguments.__init__, {"Output": pulumi.Output, "T": Any, **module})  # type: ignore[misc]
    return {names[name]: (hints[name], each.default is each.empty) for name, each in parameters.items()}


def _choices(hint: Any) -> list[Any]:
    """The types that a hint allows, without the wrappers that make a value an input."""
    choices = typing.get_args(hint) if typing.get_origin(hint) is typing.Union else [hint]
    # Azure has stopped adding to its enumeration of sizes.
    return [each for each in choices if getattr(each, "__name__", "") not in ("Output", "VirtualMachineSizeTypes")]


def _faults(value: Any, hint: Any, path: str) -> Iterator[str]:
    if value is None or value == UNKNOWN:
        return
    choices = _choices(hint)
    # Most enumerations also take any text, so that newer values can be given. Azure still refuses a wrong one.
    if allowed := [member.value for each in choices if isinstance(each, enum.EnumType) for member in each]:  # type: ignore[var-annotated]
        if value not in allowed:
            yield f"{path} must be one of {', '.join(map(str, allowed))}"
        return
    for choice in choices:
        origin, inner = typing.get_origin(choice), typing.get_args(choice)
        if choice is Any or (choice in _SCALARS and isinstance(value, _SCALARS[choice])):
            return
        if origin is Sequence and isinstance(value, list):
            yield from (
                fault for index, item in enumerate(value) for fault in _faults(item, inner[0], f"{path}[{index}]")
            )
            return
        if origin is Mapping and isinstance(value, dict):
            yield from (fault for key, item in value.items() for fault in _faults(item, inner[1], f"{path}.{key}"))
            return
        if isinstance(value, dict) and isinstance(choice, type) and _types.is_input_type(choice):
            yield from _object_faults(value, choice, f"{path}.")
            return
    yield f"{path} cannot be a {type(value).__name__}"


def _object_faults(value: Mapping[str, Any], arguments: type, prefix: str) -> Iterator[str]:
    fields = _fields(arguments)
    yield from (f"{prefix}{name} is not a property" for name in sorted(value.keys() - fields.keys()))
    for name, (hint, is_required) in fields.items():
        if is_required and name not in value:
            yield f"{prefix}{name} is required"
        yield from _faults(value.get(name), hint, prefix + name)


def faults(resource: type, inputs: Mapping[str, Any]) -> list[str]:
    """How the inputs of a request do not fit a resource class of an SDK."""
    sdk, kind = inspect.getmodule(resource), resource.__name__
    return list(_object_faults(inputs, getattr(sdk, f"{kind}InitArgs", None) or getattr(sdk, f"{kind}Args"), ""))
