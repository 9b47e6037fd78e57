"""Parses YAML and JSON into untyped nodes, and refuses a source that is too deep or that its aliases make too large.

Pulumi, Helm and kubectl use Go's ports of libyaml, so libyaml accepts the same syntax. No error quotes the source.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from slipway.text import MIB

MAX_DEPTH = 100
MAX_EXPANSION = 8 * MIB
"""The bytes that aliases may add to a source."""
_NODE_BYTES = 32  # what a value counts for besides its text, so that empty ones cannot multiply either
_TAGS = {f"tag:yaml.org,2002:{kind}": kind for kind in ("null", "bool", "int", "float", "binary", "timestamp", "merge")}
_SPACE = "[\u00a0\u2000-\u200b\u202f\u3000]"
# YAML takes these spaces for letters. They are a mistake where they were meant to indent, separate or end something.
_SPACE_BESIDE_WORD = re.compile(rf"{_SPACE}+\S*|\S+{_SPACE}+(#.*)?")
_SPACE_AS_SYNTAX = re.compile(rf"{_SPACE}|(-|\S+:){_SPACE}|\S+{_SPACE}+:")
_SURROGATE = re.compile("[\ud800-\udfff]")


class YamlSyntaxError(ValueError):
    """A source that is not valid YAML. `line` and `column` count from 1, and are 0 where they are not known."""

    def __init__(self, cause: str, mark: Any = None, *, line: int = 0) -> None:
        super().__init__(cause)
        self.line: int = mark.line + 1 if mark else line
        self.column: int = mark.column + 1 if mark else 0

    def describe(self, name: str) -> str:
        return f"{name} is not valid YAML{f' at line {self.line}' if self.line else ''}: {self}"


@dataclass(eq=False, slots=True)
class Node:
    """A value as it is written, with its text and line."""

    kind: str
    """`map`, `seq`, `plain` for an unquoted value, `str` for a quoted one, or the name of a tag such as `!!int`."""
    line: int
    text: str
    items: Sequence["Node"] = ()
    """Of a map, keys and values in turn."""

    @property
    def pairs(self) -> Iterator[tuple["Node", "Node"]]:
        return zip(self.items[::2], self.items[1::2], strict=True)

    @property
    def is_merge_key(self) -> bool:
        return self.text == "<<" and self.kind in ("plain", "merge")

    @property
    def merge_sources(self) -> Sequence["Node"]:
        """The maps that this value of a `<<` names. An earlier one wins."""
        sources = self.items if self.kind == "seq" else [self]
        if any(source.kind != "map" for source in sources):
            raise YamlSyntaxError("`<<` takes a map, or a list of maps", line=self.line)
        return sources


def compose(source: str | bytes, expansion: int = MAX_EXPANSION) -> list[Node]:
    """Each document of a YAML stream. Bytes may be UTF-8 or UTF-16."""
    content = source.encode(errors="surrogatepass") if isinstance(source, str) else source
    try:
        return _compose(yaml.CBaseLoader(content), expansion)
    except yaml.YAMLError as error:
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        mark = getattr(error, "problem_mark", None)
        line = content.splitlines()[mark.line : mark.line + 1] if mark else []
        mark = mark if line else getattr(error, "context_mark", None) or mark  # at the end, name what is still open
        cause += "; indent with spaces, not tabs" if line and line[0].lstrip(b" ").startswith(b"\t") else ""
        cause += "; it has non-breaking spaces, as pasted text may" if b"\xc2\xa0" in content else ""
        raise YamlSyntaxError(cause, mark) from None


def _compose(parser: Any, room: int) -> list[Node]:
    """One pass without recursion. The size and depth of an anchor are noted, so that no alias is ever expanded."""
    documents: list[Node] = []
    items, size, deepest = documents, 0, 0
    unclosed: list[tuple[list[Node], str | None, int, int]] = []
    anchors: dict[str, tuple[Node, int, int] | None] = {}
    for event in iter(parser.get_event, None):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            text, tag = event.value, event.tag
            typed = _TAGS.get(tag, "str") if tag or event.style else "plain"
            node = Node(typed, event.start_mark.line + 1, text)
            if typed == "plain" and not text.isascii():
                _check_spaces(node, unclosed[-1][0][-1] if unclosed else None)
            items.append(node)
            size += len(text) + _NODE_BYTES
            if event.anchor:
                anchors[event.anchor] = node, len(text.encode()) + _NODE_BYTES, 0
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            inner: list[Node] = []
            items.append(Node("map" if kind is yaml.MappingStartEvent else "seq", event.start_mark.line + 1, "", inner))
            unclosed.append((items, event.anchor, size, deepest))
            items, size, deepest = inner, size + _NODE_BYTES, len(unclosed)
            if event.anchor:
                anchors[event.anchor] = None
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            items, anchor, before, around = unclosed.pop()
            if anchor and anchors[anchor] is None:
                anchors[anchor] = items[-1], size - before, deepest - len(unclosed)
            deepest = max(deepest, around)
        elif kind is yaml.AliasEvent:
            node, added, depth = _anchored(anchors, event)
            items.append(node)
            size, room, deepest = size + added, room - added, max(deepest, len(unclosed) + depth)
            if room < 0:
                raise YamlSyntaxError("its aliases make it too large; repeat less with them", event.start_mark)
        else:
            anchors.clear()
        if deepest > MAX_DEPTH:
            raise YamlSyntaxError("it is nested too deeply", event.start_mark)
    return documents


def _anchored(anchors: dict[str, tuple[Node, int, int] | None], alias: Any) -> tuple[Node, int, int]:
    if alias.anchor not in anchors:
        raise YamlSyntaxError("found an alias of no anchor; quote a value that starts with *", alias.start_mark)
    if (anchored := anchors[alias.anchor]) is None:
        raise YamlSyntaxError("found a looping alias, inside the value that it names", alias.start_mark)
    return anchored


def _check_spaces(node: Node, parent: Node | None) -> None:
    """Refuses an unquoted value in which a non-breaking space would silently make text of a key, item or number."""
    follows_key = parent and parent.kind == "map" and len(parent.items) % 2 and parent.items[-1].line == node.line
    if _SPACE_BESIDE_WORD.fullmatch(node.text) or (not follows_key and _SPACE_AS_SYNTAX.match(node.text)):
        cause = "YAML reads non-breaking spaces as letters; type a plain space, or quote the text to keep them"
        raise YamlSyntaxError(cause, line=node.line)


def compose_json(text: str) -> list[Node] | None:
    """Each value of a stream of JSON objects, or None if the text is something else.

    JSON has escapes that libyaml refuses, such as those of an emoji. Nodes have no line.
    """

    def number(written: str) -> Node:
        return Node("plain", 0, written)

    def refuse(written: str) -> None:
        raise ValueError(written)

    decoder = json.JSONDecoder(parse_int=number, parse_float=number, parse_constant=refuse, object_pairs_hook=tuple)
    values, at, start = [], 0, re.compile(r"\s*(?=\{)")
    try:
        while gap := start.match(text, at):
            value, at = decoder.raw_decode(text, gap.end())
            values.append(value)
    except (ValueError, RecursionError):
        return None
    return [_json_node(value, 0) for value in values] if values and not text[at:].strip() else None


def _json_node(value: Any, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise YamlSyntaxError("it is nested too deeply")
    if isinstance(value, str):
        return Node("str", 0, value if value.isascii() else _SURROGATE.sub("\ufffd", value))  # as Go does
    if isinstance(value, tuple):
        return Node("map", 0, "", [_json_node(item, depth + 1) for pair in value for item in pair])
    if isinstance(value, list):
        return Node("seq", 0, "", [_json_node(item, depth + 1) for item in value])
    return value if isinstance(value, Node) else Node("plain", 0, json.dumps(value))
