"""Raw Pulumi properties, as Check and Diff receive them. Any value may still be unknown."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from slipway.maps import lookup

Properties = dict[str, Any]
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
PACKED = "packed"
"""An input that stands for others until Check: a list of a JSON map, and a map of those that are secret or unknown."""
REPAIR = "repair: "
"""Begins the label of the change that removes drift."""


@dataclass(frozen=True)
class Change:
    path: tuple[str, ...]
    kind: Literal["add", "update", "delete"] = "update"
    replaces: bool = False
    of_input: bool = True
    """False where the old value to show is an output."""
    label: str = ""
    """What the resource's line in a preview shows in place of the path. `--diff` shows the path and its value."""

    @property
    def pulumi_path(self) -> str:
        parts = (f".{key}" if re.fullmatch(r"[A-Za-z_]\w*", key) else f"[{json.dumps(key)}]" for key in self.path)
        return "".join(parts).removeprefix(".")


def is_known(value: Any) -> bool:
    return value is not None and value != UNKNOWN


def changes(olds: Properties, news: Properties, watched: Iterable[str], *, replaces: bool = False) -> list[Change]:
    """Every leaf that differs below the watched paths. Other inputs are saved, but cause no update."""

    def differences(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[Change]:
        if isinstance(old, dict) and isinstance(new, dict):
            for key in sorted(old.keys() | new.keys()):
                yield from differences(old.get(key), new.get(key), (*path, key))
        elif old != new or new == UNKNOWN:
            yield Change(path, "add" if old is None else "delete" if new is None else "update", replaces)

    return [
        change
        for path in watched
        for change in differences(lookup(olds, path), lookup(news, path), tuple(path.split(".")))
    ]


def drift(state: Properties) -> list[Change]:
    """The drift that the last refresh found, as a change that the next update removes."""
    if not state.get("drift"):
        return []
    # Pulumi's paths have an escape for nothing but the quote.
    first, *others = re.sub(r'[^ -~]|["\\]', "?", state["drift"]).split("; ")
    return [Change(("drift",), "delete", of_input=False, label=f"{REPAIR}{first}{', and more' if others else ''}")]
