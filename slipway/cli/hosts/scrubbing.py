"""Removes secrets from a support archive, also those that the stack does not know.

The archive goes to strangers, so this hides more than `Redactor` does, and some harmless text with it.
"""

import re
from typing import Any

from slipway.host.redact import Redactor

HIDDEN = "[secret]"
_SECRET_NAME = r"pass(word|wd|phrase)?|token|secret|credentials?|auth(orization)?|(api|access|private|secret)[-_]?key"
_AFTER_SECRET_NAME = re.compile(
    rf"""((?:{_SECRET_NAME})(?:[\\"']*[=:]| +[=:])|--[\w-]*(?:{_SECRET_NAME}) |\b(?:bearer|basic|password) ).+""", re.I
)
_KEY_OF_SECRET = re.compile(
    rf"(?:{_SECRET_NAME}|Script)$|^(?:content|script|annotations|hostKeys|controlPlanes)$", re.I
)
_SHAPES = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*|AGE-SECRET-KEY-\w+|(?<=\?)[\w-]+=[^\s\"']+")
"""A JSON Web Token, an age key, and the query of a URL, which may hold a signature."""
_LONG_WORD = re.compile(r"[A-Za-z0-9+/]{32,}=*")
_HOOK_FAILURE = re.compile(r"(?<=\w)( ended with status \d+| did not end in \w+( minutes)?):.*")
"""The error of a user's script quotes its last line."""
_HOOK_OUTPUT = re.compile(r"^  .*\n?", re.MULTILINE)


def _unless_plain(word: re.Match[str]) -> str:
    """Hides what looks like a key in base64, and keeps paths and hexadecimal ids."""
    is_plain = not re.search("[A-Z]", word[0]) or not re.search(r"[\d+=]", word[0])
    return word[0] if is_plain else HIDDEN


def text(content: str, redact: Redactor) -> str:
    content = _SHAPES.sub(HIDDEN, _HOOK_FAILURE.sub(r"\1", redact(content)))
    return _LONG_WORD.sub(_unless_plain, _AFTER_SECRET_NAME.sub(rf"\1{HIDDEN}", content))


def without_hook_output(log: str) -> str:
    """Drops the indented lines of slipway.log. They are what users' scripts printed, which may be anything."""
    return _HOOK_OUTPUT.sub("", log)


def data(value: Any, redact: Redactor) -> Any:
    """Hides encrypted values, the texts of files and scripts, and whatever has the name of a secret."""
    if isinstance(value, dict):
        if "ciphertext" in value or (_KEY_OF_SECRET.search(str(value.get("name"))) and "value" in value):
            return HIDDEN
        return {
            redact(key): HIDDEN if _KEY_OF_SECRET.search(key) else data(item, redact) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [data(item, redact) for item in value]
    return text(value, redact) if isinstance(value, str) else value
