"""What a secret looks like in free text and in names. A false alarm only encrypts a harmless value."""

import re

_WORD = r"(pass(word|wd|phrase)?|pwd|secret|token|credentials?|key|psk|dsn|auth|webhook|(?<![a-z])(pat|pw))s?"
_VALUE = r"""["']?([^\s$"'=]|\$(\d|apr1))"""  # not a variable of the shell, though the hash of a password
_IN_TEXT = re.compile(
    rf"""{_WORD}["']? ?[=:]\s*{_VALUE}|--[\w-]{{0,30}}{_WORD}\s+{_VALUE}|://[^\s/:]*:[^\s/]+@"""
    r"|(Bearer|Basic)\s+[^\s$]|PRIVATE KEY|[?&]sig=|://hooks\.|/webhooks/|\b(gh[opsu]_|glpat-|xox[abp]-)"
    r"""|\s(-u|--user)[\s=]*["']?[^\s:]+:[^\s$"']|\b(login|sshpass)\b.*\s-p\s*["']?[^\s$"']"""
    r"|(?<![a-z0-9])(?<!sha256:)(?=[a-z]*[0-9])(?=[0-9]*[a-z])[a-z0-9]{20}",  # drawn at random, and no image's digest
    re.IGNORECASE,
)
_IN_NAME = re.compile(rf"{_WORD}([_.-]|$)|authorization$", re.IGNORECASE)


def in_text(text: str) -> bool:
    return bool(_IN_TEXT.search(text))


def in_name(name: str) -> bool:
    """Whether a key or a variable with this name may hold one, as `SECRET_KEY_BASE` and `passwordHash` do."""
    return bool(_IN_NAME.search(name) or _IN_NAME.search(re.sub("(?<=[a-z])(?=[A-Z0-9])", "_", name)))
