"""Sends inputs as JSON, which takes less memory in Pulumi's SDK than maps do, and less room in state."""

import asyncio
import contextvars
import inspect
import json
from collections.abc import Mapping
from typing import Any

import pulumi

from slipway.components.values import Detached, Independent, as_input, detached, has_dependencies
from slipway.contract.properties import PACKED

PACKS = contextvars.ContextVar("PACKS", default=False)
"""Whether the program has asked for `packed` inputs, which its transformations and mocks could not read."""
_SCALARS = (str, int, bool, type(None))


class _NotPlainError(Exception):
    """A value is secret or unknown."""


async def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: item if type(item) in _SCALARS else await _plain(item)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list | tuple):
        return [await _plain(item) for item in value]
    if isinstance(value, Detached):
        value = value.source
    if isinstance(value, Independent):
        return await _plain(await value)
    if isinstance(value, pulumi.Output) and await value.is_known() and not await value.is_secret():
        return await _plain(await value.future())
    if isinstance(value, pulumi.Output) or inspect.isawaitable(value):
        raise _NotPlainError
    return int(value) if isinstance(value, float) and value.is_integer() else value


async def _line(access: dict[str, Any]) -> Any:
    try:
        return json.dumps(await _plain(as_input(access)), separators=(",", ":"), sort_keys=True)
    except _NotPlainError:
        return detached(as_input(access))


def as_one_line(access: dict[str, Any]) -> Independent:
    """An `Access` or a `Member` as one line of JSON, which those models read. It has no dependencies.

    If a part is secret or unknown, it stays a map, so that the other parts stay readable.
    """
    return Independent(_line, access)


def packed(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The same inputs, with all that have no dependencies gathered in one, which the provider's Check unpacks.

    For each input, the SDK makes an Output and state gets a list of dependencies. The engine stores, compares and shows
    only what Check returns. It applies `ignore_changes` before that, so a resource with that option must not use this.
    """
    own = {name: value for name, value in inputs.items() if has_dependencies(value)}

    async def pack() -> list[Any]:
        plain, others = {}, {}
        for name in inputs.keys() - own.keys():
            try:
                plain[name] = await _plain(inputs[name])
            except _NotPlainError:
                others[name] = inputs[name]
        return [json.dumps({name: value for name, value in plain.items() if value is not None}), others]

    return own | {PACKED: asyncio.ensure_future(pack())}
