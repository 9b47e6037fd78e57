"""Loads a stack's raw sections into settings, and collects all validation issues in one pass."""

import copy
import difflib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from slipway.settings.core import introspection, secret_marks, secret_rules
from slipway.settings.core.base import ENCRYPTED, InvalidSettingsError, Path, ValidationIssue, dotted
from slipway.settings.stack import Settings
from slipway.settings.validation import validate

_EXPECTED = {
    "dict_type": "must be a map of `name: value` entries",
    "model_type": "must be a map of `key: value` entries",
    "list_type": "must be a list",
    "string_type": "must be a single value",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "too_short": "must not be empty",
}
_MOST_KEYS_LISTED = 10
# Words that other tools use for our keys, which no likeness of spelling would find.
_SYNONYMS = {
    "facility": "metro",
    "host": "address",
    "ip": "address",
    "kubernetesversion": "version",
    "clusterdomain": "dnsDomain",
    "domain": "dnsDomain",
    "podsubnet": "podCidr",
    "servicesubnet": "serviceCidr",
    "vip": "virtualIp",
    "keyfile": "privateKeyFile",
    "keypath": "privateKeyFile",
    "key": "privateKey",
}


@dataclass(frozen=True)
class LoadResult:
    settings: Settings | None
    """None if there is an error."""
    issues: list[ValidationIssue]

    @property
    def errors(self) -> list[ValidationIssue]:
        return [issue for issue in self.issues if not issue.warning]

    @property
    def warnings(self) -> list[ValidationIssue]:
        return [issue for issue in self.issues if issue.warning]

    def require(self) -> Settings:
        if self.settings is None:
            raise InvalidSettingsError(self.errors)
        return self.settings


def read(
    sections: Mapping[str, Any], *, file_issues: Collection[ValidationIssue] = (), encrypted: Collection[Path] = ()
) -> LoadResult:
    """Validates a stack's sections. No issue quotes a secret, or a piece of one.

    `file_issues` are those that only the file's text shows. `encrypted` values are present but unknown.
    """
    result = _read(sections, file_issues, encrypted)
    secrets = {path: text for path, text in secret_rules.by_path(dict(sections)) if not introspection.is_secret(path)}
    if not (secrets and result.issues):
        return result
    # An issue that also appears with the secrets hidden cannot reveal them.
    blind = secret_marks.with_texts(dict(sections), lambda text: ENCRYPTED if secret_marks.holds_secret(text) else text)
    public = _read(blind, file_issues, {*encrypted, *dict(secret_rules.by_path(dict(sections)))}).issues
    told = [issue if issue in public else secret_rules.without_secrets(issue, secrets) for issue in result.issues]
    return LoadResult(result.settings, told)


def _read(
    sections: Mapping[str, Any], file_issues: Collection[ValidationIssue], encrypted: Collection[Path]
) -> LoadResult:
    """Drops each invalid value and validates again, so that cross-checks still run on the valid ones."""
    raw: dict[str, Any] = {
        name: {} if value in (None, "") else copy.deepcopy(value) for name, value in sections.items()
    }
    issues = list(file_issues)
    unreadable = {*encrypted, *(issue.path for issue in file_issues if not issue.warning)}
    while True:
        try:
            settings = Settings.model_validate(raw, by_name=False)
            break
        except ValidationError as invalid:
            errors = invalid.errors()
        fresh = [error for error in errors if not any(_nested(_path(error), path) for path in unreadable)]
        meant = {_meant(_path(error)) for error in fresh if error["type"] == "extra_forbidden"}
        issues += [ValidationIssue(_path(error), _explain(error)) for error in fresh if _path(error) not in meant]
        unreadable |= {_path(error) for error in errors} | {path for path in meant if path}
        before = copy.deepcopy(raw)
        for error in reversed(errors):
            _set_aside(raw, error)
        if raw == before:  # a short form can have an error at a path that leads nowhere in what was written
            for error in errors:
                unreadable.add(written := _written_part(raw, _path(error)))
                _set_aside(raw, error | {"loc": written, "type": "value_error"})
    issues += [issue for issue in validate(settings) if not any(map(issue.is_affected_by, unreadable))]
    return LoadResult(None if any(not issue.warning for issue in issues) else settings, issues)


def _path(error: ErrorDetails) -> Path:
    return tuple(part for part in error["loc"] if part != "[key]")


def _nested(one: Path, other: Path) -> bool:
    return all(a == b for a, b in zip(one, other, strict=False))


def _meant(path: Path) -> Path | None:
    """The path that an unknown key most likely stands for."""
    known = {key.lower(): key for key in introspection.fields(introspection.type_at(path[:-1]))}
    typed = str(path[-1]).lower().replace("_", "").replace("-", "")
    close = difflib.get_close_matches(_SYNONYMS.get(typed, typed).lower(), known, n=1, cutoff=0.65)
    return (*path[:-1], known[close[0]]) if close else None


def _example(path: Path) -> Any:
    return (introspection.fields(introspection.type_at(path[:-1]))[str(path[-1])].examples or [])[0]


def _explain(error: ErrorDetails) -> str:
    path = _path(error)
    match error["type"]:
        case "extra_forbidden":
            if meant := _meant(path):
                return f"unknown key; did you mean `{meant[-1]}`?"
            siblings = introspection.fields(introspection.type_at(path[:-1]))
            for key, field in siblings.items():
                if path[-1] in introspection.fields(introspection.bare(field.annotation)):
                    return f"unknown key; did you mean `{key}.{path[-1]}`?"
            if len(siblings) > _MOST_KEYS_LISTED:
                section = f"#{str(path[0]).lower()}" if len(path) > 1 else ""
                return f"unknown key; docs/reference/settings.md{section} and `slipway schema` list the keys"
            return f"unknown key; the keys here are {', '.join(siblings)}"
        case "missing" if introspection.is_secret(path):
            return f"is missing; store it with `pulumi config set --secret --path slipway:{dotted(path)}`"
        case "missing":
            return f"is missing; add it, as in `{path[-1]}: {json.dumps(_example(path))}`"
        case "value_error":
            return str(error["ctx"]["error"])
        case "literal_error":
            return f"{error['input']!r} is not known; use {error['ctx']['expected']}"
        case kind:
            return _EXPECTED.get(kind, error["msg"].replace("Input should", "must"))


def _written_part(holder: Any, path: Path) -> Path:
    """The longest start of the path that leads through maps to a value."""
    if not (path and isinstance(holder, dict) and path[0] in holder):
        return ()
    return (path[0], *_written_part(holder[path[0]], path[1:]))


def _set_aside(raw: dict[str, Any], error: ErrorDetails) -> None:
    """Removes an invalid value, or fills a missing one with its example."""
    path = _path(error)
    holder: Any = raw
    for depth, part in enumerate(path):
        last = depth == len(path) - 1
        if last and error["type"] == "missing":
            holder[part] = copy.deepcopy(_example(path))
            return
        if part not in (range(len(holder)) if isinstance(holder, list) else holder):
            return
        if holder[part] in (None, "") and not last:
            holder[part] = {}
        # A short form has errors at paths deeper than what was written.
        elif last or not isinstance(holder[part], list if isinstance(path[depth + 1], int) else dict):
            del holder[part]
            return
        holder = holder[part]
