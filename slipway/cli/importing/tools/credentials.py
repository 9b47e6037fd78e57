"""Finds the secrets in settings whose keys Slipway does not know: chart values, objects, flags, files and scripts."""

import re
from collections.abc import Collection
from typing import Any

from pydantic import SecretStr

from slipway.settings.core.base import Path
from slipway.settings.core.leaves import rewritten

_WORDS = r"pass(?:word|wd|phrase)?|pwd|token|secret|credential|(?:api|access|private|secret|license|auth)[_.-]?key"
NAME = re.compile(rf"(?:{_WORDS}|dsn|webhook[_-]?url|[a-z_-]key)s?$", re.IGNORECASE)
"""The name of a key or a variable that holds a secret."""
_NAMES_ONE = re.compile(
    r"existing|pullsecret|topologykey|label[_-]?key|public[_-]?key|bypass|(password|token)key$", re.I
)
_HOLDS_THEM = re.compile(r"(secrets?|credentials?|passwords?|tokens?|stringData)$", re.IGNORECASE)
_REFERENCE = re.compile(r"(name|namespace|ref|path|file|key|kind|type)$", re.IGNORECASE)
_IN_TEXT = re.compile(
    rf"PRIVATE KEY-----|://[^/\s@:]*:[^/\s@]+@|\bBearer \S|--(?:{_WORDS}) \S|(?:{_WORDS})[\"']? ?[=:] *[^\s=]",
    re.IGNORECASE,
)
_FREE_FORM = {
    "values",
    "inline",
    "extraArgs",
    "files",
    "config",
    "hooks",
    "annotations",
    "preJoinScript",
    "postJoinScript",
}


def in_text(text: str) -> bool:
    return bool(_IN_TEXT.search(text))


def _secret(value: Any) -> Any:
    return SecretStr(value) if isinstance(value, str) and value else value


def marked(sections: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    """A copy in which each value that looks like a secret, or holds a known one, is a `SecretStr`."""

    def mark_map(value: dict[str, Any], path: Path, enclosed: bool) -> dict[str, Any]:
        result = {}
        for key, item in value.items():
            name = str(value.get("name") if key == "value" else key)  # as in `{name: DB_PASSWORD, value: ...}`
            if value.get("kind") == "Secret" and key in ("data", "stringData"):
                result[key] = rewritten(item, lambda _, text: _secret(text))
            else:
                result[key] = mark(item, (*path, key), name, enclosed and not _REFERENCE.search(str(key)))
        return result

    def mark(value: Any, path: Path, name: str, enclosed: bool) -> Any:
        """`enclosed` says that the value is inside a map with a name such as `credentials`."""
        free = not _FREE_FORM.isdisjoint(path)
        telling = free and not _NAMES_ONE.search(name)
        if isinstance(value, list):
            return [mark(item, (*path, index), name, enclosed) for index, item in enumerate(value)]
        if isinstance(value, dict):
            return mark_map(value, path, enclosed or (telling and bool(_HOLDS_THEM.search(name))))
        if telling and type(value) is int and name.lower().endswith("password"):
            return SecretStr(str(value))  # Pulumi encrypts only text
        if not isinstance(value, str) or value in ("true", "false"):
            return value
        holds_known = any(each in value for each in known if free or len(each) > 7)
        is_secret = enclosed or holds_known or (telling and NAME.search(name)) or (free and in_text(value))
        return _secret(value) if is_secret else value

    return mark_map(sections, (), False)
