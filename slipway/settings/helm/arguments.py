"""Arguments of `helm upgrade --install`, as options of Pulumi's Helm release."""

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from slipway.settings.helm import set_flags

_SWITCHES = {
    "--atomic": "atomic",
    "--rollback-on-failure": "atomic",
    "--cleanup-on-fail": "cleanup_on_fail",
    "--create-namespace": "create_namespace",
    "--dependency-update": "dependency_update",
    "--devel": "devel",
    "--disable-openapi-validation": "disable_openapi_validation",
    "--force": "force_update",
    "--force-replace": "force_update",
    "--no-hooks": "disable_webhooks",
    "--render-subchart-notes": "render_subchart_notes",
    "--reset-values": "reset_values",
    "--reuse-values": "reuse_values",
    "--skip-crds": "skip_crds",
    "--verify": "verify",
    "--wait": "wait",
    "--wait-for-jobs": "wait_for_jobs",
}
_OPTIONS = {
    "--ca-file": "ca_file",
    "--cert-file": "cert_file",
    "--description": "description",
    "--history-max": "max_history",
    "--key-file": "key_file",
    "--keyring": "keyring",
    "--post-renderer": "postrender",
    "--timeout": "timeout",
}
_FILES = ("-f", "--values")
_ALWAYS = ("-i", "--install")
_INSTEAD = {
    "-n": "set `namespace`",
    "--namespace": "set `namespace`",
    "--version": "set `version`",
    "--repo": "set `repository`",
    "--username": "set `username`",
    "--password": "set `password`",
    "--kubeconfig": "use the `kubeconfig` section",
    "--kube-context": "use the `kubeconfig` section",
    "--dry-run": "run `pulumi preview`",
}
# Quotes group at the start of a word or a value. Elsewhere they, like backslashes, are for Helm to read.
_QUOTED = r"""(?<![^\s=])(?:'([^']*)'|"([^"]*)")"""
_WORD = re.compile(rf"(?:{_QUOTED}|\S)+")
_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


@dataclass
class Arguments:
    options: dict[str, Any] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    sets: list[tuple[str, str]] = field(default_factory=list)
    """Each `--set` or one of its kin with its text, in the order in which they apply."""
    issues: list[str] = field(default_factory=list)


def parse(lines: Sequence[str]) -> Arguments:
    result, words = Arguments(), list(_words(lines))
    while words:
        flag, equals, value = words.pop(0).partition("=")
        takes_value = flag in (*_OPTIONS, *_FILES, *set_flags.FLAGS)
        known = takes_value or flag in (*_SWITCHES, *_ALWAYS)
        if not equals and (takes_value or not known) and words and not words[0].startswith("-"):
            value = words.pop(0)
        try:
            if not known:
                raise ValueError(_refusal(flag))
            if takes_value and not value:
                raise ValueError(f"{flag} needs a value")
            _take(result, flag, value)
        except ValueError as error:
            result.issues.append(str(error))
    result.sets.sort(key=lambda pair: set_flags.FLAGS.index(pair[0]))
    return result


def _words(lines: Sequence[str]) -> Iterator[str]:
    """Splits the items into words. One that starts with a flag is a command line, and any other is one word."""
    for line in lines:
        if line.lstrip().startswith("-"):
            words = (word[0] for word in _WORD.finditer(line) if word[0] != "\\")
            yield from (re.sub(_QUOTED, lambda quoted: quoted[1] or quoted[2] or "", word) for word in words)
        elif line.strip():
            yield line


def _refusal(flag: str) -> str:
    if not flag.startswith("-"):
        return "has a word that belongs to no flag; put quotes around a value that has spaces"
    if flag in _INSTEAD:
        return f"{flag} cannot be passed on; {_INSTEAD[flag]} instead"
    close = difflib.get_close_matches(flag, [*_SWITCHES, *_OPTIONS, *_FILES, *set_flags.FLAGS], n=1, cutoff=0.85)
    return f"{flag} has no counterpart in Pulumi's Helm release; " + (
        f"did you mean {close[0]}?" if close else "remove it"
    )


def _take(result: Arguments, flag: str, value: str) -> None:
    if flag in _FILES:
        result.files += value.split(",")
    elif flag in set_flags.FLAGS:
        result.sets.append((flag, value))
    elif flag in _SWITCHES:
        if value.lower() not in ("", "true", "false"):
            raise ValueError(f"{flag} takes true, false or no value")
        result.options[_SWITCHES[flag]] = value.lower() != "false"
    elif flag == "--timeout":
        part = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|h|m|s)"
        total = sum(float(count) * _UNITS[unit] for count, unit in re.findall(part, value))
        if not re.fullmatch(f"({part})+", value) or not total:
            raise ValueError("--timeout takes a duration with a unit, as in 90s or 10m")
        result.options["timeout"] = math.ceil(total)
    elif flag == "--history-max":
        if not re.fullmatch(r"[0-9]{1,9}", value):
            raise ValueError("--history-max takes a whole number")
        result.options["max_history"] = int(value)
    elif flag in _OPTIONS:
        result.options[_OPTIONS[flag]] = value
