"""Reads values files as Helm does, and manifests as kubectl does. The two share their YAML library.

Variables are filled in after parsing, so that their text is never YAML.
"""

import functools
import math
import re
from collections.abc import Mapping
from typing import Any

from slipway import yaml_nodes, yaml_scalars, yamlio
from slipway.maps import merged
from slipway.settings.core import secret_marks
from slipway.yaml_nodes import Node, YamlSyntaxError

Values = dict[str, Any]

_VARIABLE = re.compile(r"(?P<escape>\$)?\$(?:\{(?P<braced>[A-Za-z_]\w*)\}|(?P<bare>[A-Za-z_]\w*))", re.ASCII)
# Stands for a variable while the file is parsed: `{a: ${B}}` is not YAML.
_MARK = re.compile("\ue000([0-9]+)\ue001")


def read_values(name: str, variables: Mapping[str, str]) -> Values:
    documents = read_documents(name, yamlio.read_source(name), variables)
    if not all(isinstance(document, dict) for document in documents):
        raise ValueError(f"{name} must hold a map of `key: value` entries")
    return merged(*documents)


def read_documents(name: str, text: str, variables: Mapping[str, str] | None) -> list[Any]:
    """Parses the non-empty documents, and fills in `variables` unless that is None. `name` is for messages."""
    return _Reader(name, variables or {}).read(text, fills=variables is not None)


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> list[Node]:
    """Cached, since a run reads a file several times."""
    return yaml_nodes.compose_json(text) or yaml_nodes.compose(text)


class _Reader:
    def __init__(self, name: str, variables: Mapping[str, str]) -> None:
        self._name, self._variables = name, variables
        self._uses: list[re.Match[str]] = []
        self._unset: dict[str, int] = {}
        self._room = yaml_nodes.MAX_EXPANSION

    def read(self, text: str, *, fills: bool) -> list[Any]:
        try:
            roots = _parsed(_VARIABLE.sub(self._mark, text) if fills else text)
            documents = [document for root in roots if (document := self._value(root)) is not None]
        except YamlSyntaxError as error:
            raise ValueError(error.describe(self._name)) from None
        if self._unset:
            names = ", ".join(f"{name} (line {line})" for name, line in self._unset.items())
            raise ValueError(
                f"{self._name} uses variables that are not set: {names}; "
                "add each to `environment`, or double its dollar sign to keep the text"
            )
        return documents

    def _mark(self, use: re.Match[str]) -> str:
        name = use["braced"] or use["bare"]
        inside_a_word = re.match(r"[\w$./]", use.string[max(use.start() - 1, 0) : use.start()])
        looks_like_one = use["braced"] or (name.isupper() and len(name) > 1 and not inside_a_word)
        if name not in self._variables and not looks_like_one:
            return use[0]
        self._uses.append(use)
        return f"\ue000{len(self._uses) - 1}\ue001"

    def _filled(self, text: str) -> str:
        if not self._uses or "\ue000" not in text:
            return text
        values = {mark[0]: self._fill(mark) for mark in _MARK.finditer(text)}
        return secret_marks.derived(_MARK.sub(lambda mark: values[mark[0]], text), *values.values())

    def _fill(self, mark: re.Match[str]) -> str:
        if len(mark[1]) > 9 or int(mark[1]) >= len(self._uses):  # the file's own text
            return mark[0]
        use = self._uses[int(mark[1])]
        name = use["braced"] or use["bare"]
        if use["escape"]:
            return use[0][1:]
        if name not in self._variables and name not in self._unset:
            self._unset[name] = use.string.count("\n", 0, use.start()) + 1
        self._room -= len(value := self._variables.get(name, ""))
        if self._room < 0:
            raise ValueError(f"{self._name} grows too large with its variables; repeat less with them")
        return value

    def _value(self, node: Node) -> Any:
        if node.kind == "map":
            return self._map(node)
        if node.kind == "seq":
            return [self._value(item) for item in node.items]
        if self._uses and (text := self._filled(node.text)) != node.text:
            # A variable gives a type only where nothing is lost by it: 0123, 1.20 and `no` stay text.
            if node.kind == "str" or not re.fullmatch(r"true|false|0|-?[1-9][0-9]{0,14}", text):
                return text
            node = Node(node.kind, node.line, text)
        value = yaml_scalars.value_of(node, yaml_scalars.YAML_1_1)
        if type(value) is float and not math.isfinite(value):
            raise YamlSyntaxError("Kubernetes has no infinite or undefined numbers; quote it", line=node.line)
        return value

    def _map(self, node: Node) -> Values:
        """A later entry wins, also if it is a `<<`."""
        entries: Values = {}
        for key, item in node.pairs:
            if key.text == "<<" and key.is_merge_key:
                for source in reversed(item.merge_sources):
                    entries |= self._map(source)
            else:
                name = self._value(key)
                entries[name if isinstance(name, str) else _key_text(name, key.line)] = self._value(item)
        return entries


def _key_text(key: Any, line: int) -> str:
    """JSON has only text as keys, so `on` becomes `true`, and 010 becomes 8."""
    if isinstance(key, int) and key < 1 << 63:
        return str(key).lower()
    # Go rounds any other to 32 bits.
    if isinstance(key, float) and float(f"{key:g}") == key and (not key or 1e-37 < abs(key) < 1e38):
        return f"{key:g}"
    raise YamlSyntaxError("found a key that is not text; quote it, and any `{{ }}`", line=line)
