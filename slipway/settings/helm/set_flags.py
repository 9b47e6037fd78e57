"""A parser for Helm's `--set` and related flags. Errors never quote a value, which may be a secret."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from slipway.maps import merged
from slipway.settings.core.base import Path
from slipway.settings.helm.files import Values, read_documents
from slipway.text import read_text

FLAGS = ("--set-json", "--set", "--set-string", "--set-file", "--set-literal")
"""In the order in which Helm applies them, whatever their order on the command line."""

_KEY = re.compile(r"((?:\\.|[^\\=,])+)=", re.DOTALL)
_LIST = re.compile(r"\{((?:\\.|[^\\}])*)\},?", re.DOTALL)
_ITEM = re.compile(r"((?:\\.|[^\\,])*)\\?(?:,|\Z)", re.DOTALL)
_STEP = re.compile(r"((?:\\.|[^\\.\[])+)((?:\[[0-9]{1,4}\])*)(?:\.(?!\Z)|\Z)", re.DOTALL)
_PRINTED_WITH_EXPONENT = 10**6
_MAX_STEPS = 31  # Helm's limit for the parts between dots


def applied(values: Values, flag: str, text: str, on_set: Callable[[Any], Any]) -> Values:
    """A copy of the values with one flag applied. `on_set` sees each value that the flag sets."""
    if flag == "--set-json" and text.lstrip().startswith("{"):
        value, rest = _json(text, "its object")
        if rest:
            raise ValueError("--set-json has more text after its object; give each object a flag of its own")
        return merged(values, _with_leaves(value, on_set))
    for path, value in assignments(flag, text):
        values = assign(values, path, on_set(value))
    return values


def assignments(flag: str, text: str) -> Iterator[tuple[Path, Any]]:
    if flag == "--set-literal" and "=" in text:  # its key has no escapes, and its value runs to the end
        name, _, literal = text.partition("=")
        yield _path(flag, name.replace("\\", "\\\\")), literal
        return
    while text:
        key = _KEY.match(text)
        if not key:
            raise ValueError(f"{flag} takes `key=value`, with commas between pairs; write `\\,` for a comma in a value")
        path = _path(flag, key[1])
        if key.end() == len(text) and flag != "--set-json" and re.search(r"\]\.", key[1]):
            raise ValueError(f"{flag} ends with an empty value in a list, which Helm may drop; add a comma to set it")
        value, text = _value(flag, key[1], text[key.end() :])
        yield path, value


def assign(values: Values, path: Path, value: Any) -> Values:
    """A copy with one value set. Lists grow to hold an index."""

    def put(holder: Any, rest: Path) -> Any:
        if not rest:
            return value
        step = rest[0]
        if isinstance(step, int):
            items = list(holder) if isinstance(holder, list) else []
            items += [None] * (step + 1 - len(items))
            items[step] = put(items[step], rest[1:])
            return items
        entries = holder if isinstance(holder, dict) else {}
        return entries | {step: put(entries.get(step), rest[1:])}

    return dict(put(values, path))


def _with_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    return (
        {key: _with_leaves(item, change) for key, item in value.items()} if isinstance(value, dict) else change(value)
    )


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


def _path(flag: str, key: str) -> Path:
    path: list[str | int] = []
    at = 0
    while at < len(key):
        step = _STEP.match(key, at)
        if not step:
            raise ValueError(f"{flag} cannot read the key {key!r}; write it as in `a.b[0].c`")
        path += [_unescaped(step[1]), *map(int, re.findall(r"\d+", step[2]))]
        at = step.end()
    if not 0 < len(path) <= _MAX_STEPS:
        raise ValueError(f"{flag} takes a key of 1 to {_MAX_STEPS} parts, as in `a.b[0].c`")
    return tuple(path)


def _json(text: str, what: str) -> tuple[Any, str]:
    if (text := text.lstrip())[:1] in ("", ","):
        return None, text[1:]
    try:
        value, end = json.JSONDecoder().raw_decode(text)
        json.dumps(value, allow_nan=False)
        # The reader of files applies its limits, and replaces half of an escaped pair as Go does.
        (document,) = read_documents("--set-json", f'{{"value": {text[:end]}}}', None)
    except (ValueError, RecursionError):
        raise ValueError(f"--set-json has no valid JSON for {what}; put single quotes around the pair") from None
    return document["value"], text[end:].lstrip().removeprefix(",")


def _value(flag: str, key: str, text: str) -> tuple[Any, str]:
    """The value at the start of the text, and what follows it."""
    if flag == "--set-json":
        return _json(text, key)
    if text.startswith("{"):
        listed = _LIST.match(text)
        if not listed:
            raise ValueError(f"{flag} has a list for {key} that does not end with `}}`")
        items = re.findall(r"((?:\\.|[^\\,])*),", listed[1] + ",", re.DOTALL)
        return [_scalar(flag, item) for item in items], text[listed.end() :]
    item = _ITEM.match(text)
    assert item
    return _scalar(flag, item[1]), text[item.end() :]


def _scalar(flag: str, written: str) -> Any:
    text = _unescaped(written)
    if flag == "--set-file":
        return read_text(text)
    if flag == "--set" and text.lower() in ("true", "false", "null"):
        return json.loads(text.lower())
    if flag != "--set" or not re.fullmatch(r"0|[1-9][0-9]{0,18}|[-+][0-9]{1,40}", text):
        return text
    if not -(2**63) <= (number := int(text)) < 2**63:
        return text
    if abs(number) >= _PRINTED_WITH_EXPONENT:
        raise ValueError(
            "--set has a number of more than 6 digits. Pulumi passes it as a double, which a chart prints as in 1e+06; "
            "use --set-string for its digits, or --set-json for that double"
        )
    return number
