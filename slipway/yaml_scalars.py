"""The value of a single YAML node, as Go's libraries give it.

Pulumi reads YAML 1.2, and Helm and kubectl YAML 1.1, where `yes` and `off` are booleans. Numbers are the same in both.
"""

import base64
import datetime
import math
import re
from collections.abc import Mapping
from typing import Any

from slipway.yaml_nodes import Node, YamlSyntaxError


def _spellings(value: Any, *words: str) -> dict[str, Any]:
    return {spelling: value for word in words for spelling in (word, word.title(), word.upper())}


YAML_1_2: Mapping[str, Any] = (
    _spellings(None, "", "~", "null")
    | _spellings(True, "true")
    | _spellings(False, "false")
    | _spellings(math.inf, ".inf", "+.inf")
    | _spellings(-math.inf, "-.inf")
    | dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan)
)
"""The words that are not text."""
YAML_1_1: Mapping[str, Any] = {**YAML_1_2, **_spellings(True, "y", "yes", "on"), **_spellings(False, "n", "no", "off")}

_STARTS_A_NUMBER = frozenset("+-.0123456789")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_TIME = r"\d\d?:\d\d?:\d\d?([.,]\d+)?"
_TIMESTAMP = re.compile(rf"(\d{{4}})-(\d\d?)-(\d\d?)([Tt]{_TIME}(Z|[-+]\d\d:\d\d)| +{_TIME})?", re.ASCII)
_TAGGED = {"null": type(None), "bool": bool, "int": int, "float": int | float}


def value_of(node: Node, words: Mapping[str, Any]) -> Any:
    """A date stays text. `words` is `YAML_1_1` or `YAML_1_2`."""
    kind, text = node.kind, node.text
    if kind == "plain":
        return words[text] if text in words else _number(text) if text[0] in _STARTS_A_NUMBER else text
    if kind in _TAGGED:
        value = value_of(Node("plain", node.line, text), words)
        if not isinstance(value, _TAGGED[kind]) or isinstance(value, bool) != (kind == "bool"):
            raise YamlSyntaxError(f"a value does not fit its tag !!{kind}", line=node.line)
        return value
    if kind == "binary":
        try:
            return base64.b64decode(text.replace("\n", ""), validate=True).decode()
        except ValueError:
            raise YamlSyntaxError(
                "a !!binary value is not the base64 of a text; drop the tag", line=node.line
            ) from None
    return text


def _number(text: str) -> int | float | str:
    digits = text.replace("_", "")
    if text[0] != "." and (match := _INTEGER.fullmatch(digits)):
        whole = int(digits, 8 if match["octal"] else 0)
        if -(1 << 63) <= whole < 1 << (63 if text[0] == "+" else 64):
            return whole
    is_float = _FRACTION.fullmatch(text) if text[0] == "." else _FLOAT.fullmatch(digits)
    return float(digits) if is_float and math.isfinite(float(digits)) else text


def is_timestamp(node: Node) -> bool:
    if node.kind != "plain" or not (match := _TIMESTAMP.fullmatch(node.text)):
        return node.kind == "timestamp"
    try:
        datetime.date(int(match[1]) or 4, int(match[2]), int(match[3]))  # Go has a year 0, which is a leap year
    except ValueError:
        return False
    return True
