"""Keeps state small. With a self-managed backend, the engine writes all of it twice for each resource that changes."""

import asyncio
import inspect
import json
from typing import Any

import pulumi

from slipway.components.plugin import as_input, detached


class _NotPlainError(Exception):
    """A value is secret or unknown."""


async def _plain(value: Any) -> Any:
    if isinstance(value, pulumi.Output) and await value.is_known() and not await value.is_secret():
        return await _plain(await value.future())
    if isinstance(value, pulumi.Output) or inspect.isawaitable(value):
        raise _NotPlainError
    if isinstance(value, dict):
        return {key: await _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [await _plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_one_line(access: dict[str, Any]) -> "asyncio.Future[Any]":
    """An `Access` or a `Member` as one line of JSON, which those models read. It has no dependencies.

    If a part is secret or unknown, it stays a map, so that the other parts stay readable.
    """

    async def line() -> Any:
        try:
            return json.dumps(await _plain(as_input(access)), separators=(",", ":"), sort_keys=True)
        except _NotPlainError:
            return detached(as_input(access))

    return asyncio.ensure_future(line())
