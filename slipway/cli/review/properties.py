"""A step's property differences. Every value that a review shows passes through here."""

import base64
import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pulumi.automation import events
from pulumi.runtime.rpc import _special_secret_sig, _special_sig_key

from slipway.cli.review import words
from slipway.cli.review.model import Difference
from slipway.contract import tokens
from slipway.contract.properties import REPAIR, UNKNOWN

Path = tuple[str | int, ...]
SECRET = "[secret]"
_PART = re.compile(r'\[(\d+)\]|\["((?:[^"\\]|\\.)*)"\]|([^.\[]+)')
# It repeats a whole object as plain text, a Secret's data included.
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Nothing marks the values that a release ran with before its adoption, nor those of a values file.
_SECRET_NAME = re.compile(
    r"(?!existing).*(pass(word|wd|phrase)|secret|token|credentials?|psk|(api|access|account|private|secret)[_-]?key)",
    re.IGNORECASE,
)
_PLUMBING = {"authorityHash", "claim", "clusterId", "controlPlanes", "hostKeys", "kubeconfig", "roster"}


def parse(path: str) -> Path:
    return tuple(
        int(index) if index else key or quoted.replace('\\"', '"') for index, quoted, key in _PART.findall(path)
    )


def spelled(path: Path) -> str:
    parts = (f".{key}" if re.fullmatch(r"[A-Za-z_][\w-]*", str(key)) else f"[{json.dumps(key)}]" for key in path)
    return words.line("".join(parts).removeprefix("."))


def _is_encoded_key(text: str) -> bool:
    """Charts take keys as PEM in base64."""
    with contextlib.suppress(ValueError):
        return b"PRIVATE KEY-----" in base64.b64decode(text)
    return False


def _is_named_secret(holder: Mapping[str, Any], key: str) -> bool:
    name = holder.get("name") if key == "value" else key  # a variable of a container
    return isinstance(holder[key], str) and bool(holder[key] and _SECRET_NAME.fullmatch(str(name)))


def masked(value: Any, kind: str = "") -> Any:
    """Returns a copy with `[secret]` for Pulumi secrets, for a Secret's data, and for keys that are named
    like secrets.
    """
    if isinstance(value, list):
        return [masked(item) for item in value]
    if isinstance(value, str):
        return SECRET if _is_encoded_key(value) else words.redact(value)
    if not isinstance(value, dict):
        return value
    if value.get(_special_sig_key) == _special_secret_sig:
        return SECRET
    is_secret = value.get("kind") == "Secret" or kind.startswith("kubernetes:core/v1:Secret")
    hidden = (_LAST_APPLIED, *(("data", "stringData") if is_secret else ()))
    return {
        key: SECRET if key in hidden or _is_named_secret(value, key) else masked(item)
        for key, item in value.items()
        if key != "__inputs"
    }


def _child(value: Any, key: str | int) -> Any:
    if isinstance(value, list):
        return value[key] if isinstance(key, int) and key < len(value) else None
    return value.get(str(key)) if isinstance(value, dict) else UNKNOWN if value == UNKNOWN else None


def _text(value: Any) -> str | None:
    if value is None or value == SECRET:
        return None if value is None else SECRET
    text = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return words.line(text.replace(f'"{UNKNOWN}"', "[unknown]").replace(f'"{SECRET}"', SECRET))


def _keys(value: Any) -> list[str | int]:
    """A list of plain values reads best as one value."""
    if isinstance(value, list) and any(isinstance(item, dict) or item == SECRET for item in value):
        return list(range(len(value)))
    return list(value) if isinstance(value, dict) else []


def _holds_secret(value: Any) -> bool:
    return value == SECRET or any(_holds_secret(_child(value, key)) for key in _keys(value))


def _leaves(path: Path, old: Any, new: Any, given: Any) -> Iterator[tuple[Path, Any, Any]]:
    """Yields (path, old, new) for each value that differs.

    `given` is the old input. What is a secret on any side is hidden on all: it may be the same password.
    """
    keys = {*_keys(old), *_keys(new)}
    if keys and (old is None or new is None or type(old) is type(new)) and given != SECRET:
        for key in sorted(keys, key=lambda key: words.natural(str(key))):
            yield from _leaves((*path, key), _child(old, key), _child(new, key), _child(given, key))
    elif (old != new or new == UNKNOWN) and (old, new) not in ((None, {}), (None, [])):
        if any(map(_holds_secret, (old, new, given))):
            old, new = (side if side in (None, UNKNOWN) else SECRET for side in (old, new))
        yield path, old, new


def _below(path: Path, *sides: Any) -> list[tuple[Path, Any, Any]]:
    for depth in range(len(path)):
        sides = tuple(_child(side, path[depth]) for side in sides)
        if SECRET in sides:
            old, new = (side if side in (None, UNKNOWN) else SECRET for side in sides[:2])
            return [(path[: depth + 1], old, new)]
    # The provider has seen a change here, even if none shows.
    unseen = (path, SECRET, SECRET) if any(map(_holds_secret, sides)) else (path, sides[0], sides[1])
    return list(_leaves(path, *sides)) or [unseen]


def of_creation(kind: str, inputs: Mapping[str, Any]) -> tuple[Difference, ...]:
    skipped = _PLUMBING if kind.startswith("slipway:") else set()
    if kind in (tokens.HOST, tokens.NODE):
        skipped = {*skipped, "settings"}  # the cluster's, which each of them repeats
    own = {key: value for key, value in inputs.items() if key not in skipped and not key.startswith("__")}
    return tuple(Difference(spelled(path), None, _text(new)) for path, _, new in _leaves((), None, own, None))


def of_edit(
    step: events.StepEventMetadata, inputs: Mapping[str, Any], outputs: Mapping[str, Any], new: Mapping[str, Any]
) -> tuple[Difference, ...]:
    """The provider says which properties count, and whether an old value is an input or an output."""
    places = [
        (parse(path), inputs if diff.input_diff else outputs, diff.diff_kind.value.endswith("replace"))
        for path, diff in (step.detailed_diff or {}).items()
        if not path.startswith(f'["{REPAIR}')
    ]
    if not places:
        keys = step.diffs or step.keys or [key for key in {*inputs, *new} if inputs.get(key) != new.get(key)]
        places = [((key,), inputs, key in (step.keys or ())) for key in keys]
    differences = {
        Difference(spelled(leaf), _text(before), _text(after), replaces)
        for path, old, replaces in places
        for leaf, before, after in _below(path, old, new, inputs)
    }
    return tuple(sorted(differences, key=lambda each: (words.natural(each.path), repr(each))))
