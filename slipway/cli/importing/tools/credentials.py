"""Finds the secrets in settings whose keys Slipway does not know: chart values, objects, flags, files and scripts."""

import re
from collections.abc import Collection
from typing import Any
from urllib.parse import unquote

from pydantic import SecretStr

from slipway.cli.importing.secret_patterns import in_name, in_text
from slipway.settings.core.base import Path
from slipway.settings.core.leaves import rewritten

_NAMES_ONE = re.compile(
    r"existing|pullsecret|topologykey|label[_-]?key|public[_-]?key|bypass|(password|token)key$", re.I
)
_HOLDS_THEM = re.compile(r"(secrets?|credentials?|passwords?|tokens?|stringData)$", re.IGNORECASE)
_REFERENCE = re.compile(r"(name|namespace|ref|path|file|dir|kind|type|mode|ttl)$", re.IGNORECASE)
_BESIDE_A_PLAIN_KEY = {"name", "operator", "effect", "path", "secretName"}
"""With one of these, `key` is that of a label, a taint or an entry of a Secret."""
_LOGIN = re.compile(r"(\w+://)([^/:]*):([^/]+)@(.*)")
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


def _secret(value: Any) -> Any:
    return SecretStr(value) if isinstance(value, str) and value else value


def _with_logins_apart(settings: dict[str, Any], path: Path) -> dict[str, Any]:
    """Charts and mirrors have keys for the user and the password that other tools take in a URL."""
    result = dict(settings)
    for key, item in settings.items():
        if login := isinstance(item, str) and _LOGIN.fullmatch(item):
            url, keys = login[1] + login[4], {"username": unquote(login[2]), "password": unquote(login[3])}
            if path == ("cluster", "mirrors", "registries"):
                result[key] = {"url": url} | keys
            elif key in ("repository", "chart", "url"):
                result |= {key: url} | keys
    return result


def marked(sections: dict[str, Any], known: Collection[str], suspected: Collection[str]) -> dict[str, Any]:
    """A copy in which each value that looks like a secret, or holds a known one, is a `SecretStr`.

    The `suspected` texts count as secrets only where Slipway does not know what a value means.
    """

    def mark_map(value: dict[str, Any], path: Path, enclosed: bool) -> dict[str, Any]:
        result = {}
        for key, item in (_with_logins_apart(value, path) if _FREE_FORM.isdisjoint(path) else value).items():
            name = str(value.get("name", value.get("key")) if key == "value" else key)  # `{name: TOKEN, value: ...}`
            if value.get("kind") == "Secret" and key in ("data", "stringData"):
                result[key] = rewritten(item, lambda _, text: _secret(text))
            elif key == "key" and ("tolerations" in path or not _BESIDE_A_PLAIN_KEY.isdisjoint(value)):
                result[key] = mark(item, (*path, key), "", False)
            else:
                result[key] = mark(item, (*path, key), name, enclosed and not _REFERENCE.search(str(key)))
        return result

    def mark(value: Any, path: Path, name: str, enclosed: bool) -> Any:
        """`enclosed` says that the value is inside a map with a name such as `credentials`."""
        free = not _FREE_FORM.isdisjoint(path)
        telling = free and not _NAMES_ONE.search(name) and not _REFERENCE.search(name)
        if isinstance(value, list):
            flags = [each if re.fullmatch(r"--[\w-]+", each) else name for each in ("", *map(str, value))]
            return [mark(item, (*path, index), flags[index], enclosed) for index, item in enumerate(value)]
        if isinstance(value, dict):
            return mark_map(value, path, enclosed or (telling and bool(_HOLDS_THEM.search(name))))
        if telling and type(value) is int and re.search("(pass|password|token|secret|key)$", name, re.IGNORECASE):
            return SecretStr(str(value))  # Pulumi encrypts only text
        if not isinstance(value, str) or value in ("true", "false"):
            return value
        holds_known = any(each in value for each in known if free or len(each) > 7)
        looks_like_one = telling and (in_name(name) or any(each in value for each in suspected))
        is_secret = enclosed or holds_known or looks_like_one or (in_text(value) if free else _LOGIN.match(value))
        return _secret(value) if is_secret else value

    return mark_map(sections, (), False)
