"""Hetzner's labels, and the selectors that match them."""

import re
from collections.abc import Callable, Mapping

_WORD = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"
KEY, VALUE = rf"(?:[a-z0-9.-]{{1,253}}/)?{_WORD}", rf"(?:{_WORD})?"
Test = Callable[[Mapping[str, str]], bool]


def _term(text: str) -> Test:
    if found := re.fullmatch(rf"(!?)({KEY})", text):
        negated, key = found.groups()
        return lambda labels: (key in labels) != bool(negated)
    found = re.fullmatch(rf"({KEY}) *(==|=|!=) *({VALUE})", text) or re.fullmatch(
        rf"({KEY}) +(in|notin) *\((.*)\)", text
    )
    if not found:
        raise ValueError(f"{text!r} is no label selector")
    key, operator, values = found.groups()
    listed = {value.strip() for value in values.split(",")}
    return lambda labels: (labels.get(key) in listed) != (operator in {"!=", "notin"})


def selector(text: str) -> Test:
    """Returns a test of labels. Raises ValueError if the text is no selector."""
    terms = [_term(term.strip()) for term in re.split(r",(?![^(]*\))", text)]
    return lambda labels: all(term(labels) for term in terms)
