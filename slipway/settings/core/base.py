"""The base class of all settings models, and the errors that validation reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ModelWrapValidatorHandler, model_validator
from pydantic.alias_generators import to_camel

from slipway.settings.core import secret_marks

Path = tuple[str | int, ...]
ENCRYPTED = "(encrypted)"
"""Stands for a secret of a file that is read without Pulumi."""


class Model(BaseModel):
    """camelCase in files, snake_case in Python, and no unknown keys."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_bare_keys(cls, data: Any) -> Any:
        """A bare `key:` leaves the default. Pulumi delivers a bare section as an empty string."""
        if data is None or data == "":
            return {}
        if isinstance(data, dict):
            known = {field.alias for field in cls.model_fields.values()}
            return {key: value for key, value in data.items() if value is not None or key not in known}
        return data

    @model_validator(mode="wrap")
    @classmethod
    def _keep_marks(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Whatever a field's validators make of a secret is a secret."""
        model = validate(data)
        if isinstance(data, dict) and secret_marks.holds_secret(data):
            for name, field in cls.model_fields.items():
                vars(model)[name] = secret_marks.carried(data.get(field.alias, data.get(name)), vars(model)[name])
        return model


def dotted(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


@dataclass(frozen=True)
class ValidationIssue:
    """One mistake or warning. The message names the way out."""

    path: Path
    message: str
    depends_on: tuple[Path, ...] = ()
    """Other settings that the check read, with `*` for any key. If one is unreadable, the issue is not reported."""
    warning: bool = False

    def __str__(self) -> str:
        where = "".join(each if each.isprintable() else repr(each)[1:-1] for each in dotted(self.path))
        return f"{where}: {self.message}" if self.path else self.message

    def is_affected_by(self, unreadable: Path) -> bool:
        return any(
            len(unreadable) <= len(read) and all(a in ("*", b) for a, b in zip(read, unreadable, strict=False))
            for read in (self.path, *self.depends_on)
        )


class InvalidSettingsError(ValueError):
    def __init__(self, issues: Iterable[ValidationIssue]) -> None:
        self.issues = list(issues)
        count = f"{len(self.issues)} error{'s' if len(self.issues) > 1 else ''}"
        super().__init__("\n".join([f"The settings have {count}:", *(f"  {issue}" for issue in self.issues)]))
