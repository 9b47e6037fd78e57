"""Turns settings and outputs into the inputs of a resource."""

import asyncio
from collections.abc import Callable, Coroutine, Generator, Mapping
from typing import Any

import pulumi
from pydantic import BaseModel, SecretStr

from slipway.settings.core.secret_marks import Marked


class Independent:
    """An input with no dependencies. Its task begins when it is first awaited, since waiting tasks take much memory."""

    __slots__ = ("_arguments", "_compute", "_task")

    def __init__(self, compute: Callable[..., Coroutine[Any, Any, Any]], *arguments: Any) -> None:
        self._compute, self._arguments = compute, arguments
        self._task: asyncio.Future[Any] | None = None

    def __await__(self) -> Generator[Any, None, Any]:
        if self._task is None:
            self._task, self._arguments = asyncio.ensure_future(self._compute(*self._arguments)), ()
        return self._task.__await__()


class Detached:
    """An input with an output's value, and none of its dependencies. An Output is costly, so it makes one only late."""

    __slots__ = ("source",)

    def __init__(self, source: pulumi.Output[Any]) -> None:
        self.source = source

    def output(self) -> pulumi.Output[Any]:
        source = self.source
        return pulumi.Output(set(), source.future(with_unknowns=True), source.is_known(), source.is_secret())

    def __await__(self) -> Generator[Any, None, pulumi.Output[Any]]:
        yield from ()
        return self.output()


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
    if isinstance(value, pulumi.Output):
        return Detached(value)
    return {key: detached(item) for key, item in value.items()} if isinstance(value, dict) else value


def with_outputs(value: Any) -> Any:
    """The same input with an Output for each `Detached`, since transformations expect to `apply` to it."""
    if isinstance(value, dict):
        return {key: with_outputs(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(with_outputs, value))
    return value.output() if isinstance(value, Detached) else value


def has_dependencies(value: Any) -> bool:
    """Whether an input from `as_input` may depend on a resource."""
    if isinstance(value, dict | list):
        return any(map(has_dependencies, value.values() if isinstance(value, dict) else value))
    return not (value is None or isinstance(value, (str, int, float, Detached, Independent)))
