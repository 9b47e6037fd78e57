"""Turns settings and outputs into the inputs of a resource."""

import asyncio
import weakref
from collections.abc import Mapping
from typing import Any

import pulumi
from pydantic import BaseModel, SecretStr

from slipway.settings.core.secret_marks import Marked


class Independent(asyncio.Task[Any]):
    """An input that is still being computed, and that will have no dependencies."""


class _Detached(pulumi.Output[Any]):
    """An output that has no dependencies."""


_DETACHED: weakref.WeakKeyDictionary[pulumi.Output[Any], _Detached] = weakref.WeakKeyDictionary()
"""An Output is costly, and several resources take the same one of each Host."""


def as_input(value: Any) -> Any:
    """Settings as Pulumi properties. Defaults are left out, and a secret field becomes a Pulumi secret."""
    if value is None or isinstance(value, (str, int, pulumi.Output)):
        return value
    if isinstance(value, BaseModel):
        return as_input(value.model_dump(exclude_defaults=True))
    if isinstance(value, SecretStr):
        return pulumi.Output.secret(value.get_secret_value())
    if isinstance(value, Mapping):
        entries = {str(key): as_input(item) for key, item in value.items() if item is not None}
        has_secret_key = any(isinstance(key, Marked) for key in value)  # a key cannot be a secret alone
        return pulumi.Output.secret(entries) if has_secret_key else entries
    return [as_input(item) for item in value] if isinstance(value, list | tuple) else value


def detached(value: Any) -> Any:
    """The same input, without the dependencies of its outputs. For those that a resource has by another way already.

    State lists each dependency twice, and the SDK walks all that lies behind it.
    """
    if isinstance(value, pulumi.Output) and not isinstance(value, _Detached):
        if value not in _DETACHED:
            _DETACHED[value] = _Detached(set(), value.future(with_unknowns=True), value.is_known(), value.is_secret())
        return _DETACHED[value]
    return {key: detached(item) for key, item in value.items()} if isinstance(value, dict) else value


def has_dependencies(value: Any) -> bool:
    """Whether an input from `as_input` may depend on a resource."""
    if isinstance(value, dict | list):
        return any(map(has_dependencies, value.values() if isinstance(value, dict) else value))
    return not (value is None or isinstance(value, (str, int, float, _Detached, Independent)))
