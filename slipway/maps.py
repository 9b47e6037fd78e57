"""Merges nested maps, and looks up values in them by dotted path."""

from collections.abc import Callable, Mapping
from typing import Any

Resolver = Callable[[tuple[str, ...], Any, Any], Any]


def merged(*layers: Mapping[str, Any], resolve: Resolver | None = None) -> dict[str, Any]:
    """A deep merge. Maps merge by key, and any other value is replaced by that of the later layer, as in Helm.

    With `resolve`, the value is instead what that returns for the path, the earlier value and the later one.
    """

    def merge(below: Any, above: Mapping[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
        result = dict(below) if isinstance(below, dict) else {}
        for key, value in above.items():
            if resolve and key in result and not (isinstance(result[key], dict) and isinstance(value, dict)):
                result[key] = resolve((*path, key), result[key], value)
            else:
                result[key] = merge(result.get(key), value, (*path, key)) if isinstance(value, dict) else value
        return result

    whole: dict[str, Any] = {}
    for layer in layers:
        whole = merge(whole, layer, ())
    return whole


def lookup(value: Any, path: str | tuple[str, ...]) -> Any:
    """The value at a path such as `a.b.c`, or None. Keys that hold dots are given as a tuple."""
    for key in path.split(".") if isinstance(path, str) else path:
        value = value.get(key) if isinstance(value, (dict, Mapping)) else None  # the first is quicker
    return value
