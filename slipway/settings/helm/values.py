"""Merges and validates a chart's values and release options from all their sources."""

import pathlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from slipway.maps import lookup, merged
from slipway.settings.core.base import InvalidSettingsError, Path, ValidationIssue
from slipway.settings.core.scalars import seconds
from slipway.settings.helm import Chart, set_flags
from slipway.settings.helm import arguments as helm_arguments
from slipway.settings.helm.files import Values, read_values

SOURCES = ("valuesFile", "overrideFile", "values", "helmArgs", "environment")
"""The settings that the merged values come from."""


def user_values(
    chart: Chart, variables: Mapping[str, str] | None = None, *, on_set: Callable[[Any], Any] = lambda value: value
) -> Values:
    """The values file, the override file, inline values and `helmArgs`, merged in that order.

    `variables` win over the chart's `environment`. `on_set` sees each value that comes from `--set` or its kin.
    """
    values, issues = _gather(chart, (), variables or {}, on_set)
    if issues:
        raise InvalidSettingsError(issues)
    return values


def release_options(chart: Chart) -> dict[str, Any]:
    return _own_options(chart) | helm_arguments.parse(chart.helm_args).options


def validate(chart: Chart, path: Path, variables: Mapping[str, str] | None = None) -> Iterator[ValidationIssue]:
    yield from _validate_source(chart, path)
    yield from _gather(chart, path, variables or {}, lambda value: value)[1]
    options = release_options(chart)
    for key, value in _own_options(chart).items():
        if key in chart.model_fields_set and options[key] != value:
            yield ValidationIssue((*path, key), f"`helmArgs` says otherwise with --{key}; keep one of the two")
    if options["atomic"] and not options["wait"]:
        yield ValidationIssue((*path, "wait"), "an atomic release has to wait; remove one of the two")


def clashes(values: Mapping[str, Any], owned: Mapping[str, tuple[Any, str]], path: Path) -> Iterator[ValidationIssue]:
    """Reports the user's values that contradict a setting.

    `owned` gives, for each dotted key, Slipway's value and the setting that it follows from.
    """
    for key, (ours, setting) in owned.items():
        theirs = lookup(values, key)
        if theirs not in (None, "") and _plain(theirs) != _plain(ours):
            message = f"the chart value {key} contradicts `{setting}`; remove the value, or change that setting"
            yield ValidationIssue((*path, "values", *key.split(".")), message, (tuple(setting.split(".")),))


def _plain(value: Any) -> list[str]:
    """Normalizes a value for comparison.

    Charts take "true" for true, "6443" for 6443 and often a lone value for a list.
    """
    return [str(item).lower() for item in (value if isinstance(value, list) else [value])]


def _own_options(chart: Chart) -> dict[str, Any]:
    return {"wait": chart.wait, "timeout": seconds(chart.timeout), "atomic": chart.atomic}


def _gather(
    chart: Chart, path: Path, variables: Mapping[str, str], on_set: Callable[[Any], Any]
) -> tuple[Values, list[ValidationIssue]]:
    arguments = helm_arguments.parse(chart.helm_args)
    # One argument that is encrypted makes nonsense of its neighbours.
    words = ((*path, "helmArgs", "*"),)
    issues = [ValidationIssue((*path, "helmArgs"), message, words) for message in arguments.issues]

    def read(key: str, name: str | None) -> Values:
        try:
            return read_values(name, {**chart.environment, **variables}) if name else {}
        except ValueError as error:
            issues.append(ValidationIssue((*path, key), str(error), ((*path, "environment"),)))
            return {}

    values = merged(
        read("valuesFile", chart.values_file),
        read("overrideFile", chart.override_file),
        chart.values,
        *(read("helmArgs", name) for name in arguments.files),
    )
    for flag, text in arguments.sets:
        try:
            values = set_flags.applied(values, flag, text, on_set)
        except ValueError as error:
            issues.append(ValidationIssue((*path, "helmArgs"), str(error), words))
    return values, issues


def _validate_source(chart: Chart, path: Path) -> Iterator[ValidationIssue]:
    source = chart.source
    depends_on = tuple((*path, key) for key in ("chart", "repository", "version", "username", "password"))

    def issue(key: str, message: str) -> ValidationIssue:
        return ValidationIssue((*path, key), message, depends_on)

    if not source.chart:
        yield issue("chart", "is missing; name a chart, an `oci://` reference or a local path")
    elif source.local:
        place = pathlib.Path(source.chart)
        if not place.is_file() and not (place / "Chart.yaml").is_file():
            yield issue("chart", f"{place} is neither an archive nor a folder with a Chart.yaml; correct the path")
    elif "://" not in source.chart and not source.repository:
        yield issue("repository", "is missing; give the URL of the chart's repository, or start a path with ./")
    elif not source.version and not re.match(r"https?://|oci://.*/[^/]*:[^/]*$", source.chart):
        yield issue("version", "is missing; without it, any run could upgrade the chart")
    if chart.repository and (source.local or "://" in (chart.chart or "")):
        yield issue("repository", "has no effect, since `chart` says where the chart is; remove one of the two")
    if bool(chart.username) != bool(chart.password):
        yield issue("password" if chart.username else "username", "is missing; a login needs `username` and `password`")
