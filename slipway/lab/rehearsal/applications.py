"""Leaving out the charts and manifests that a rehearsal cannot apply, and all that depends on them."""

from slipway.lab import upstream
from slipway.lab.rehearsal.draft import Draft
from slipway.settings import applications_checks
from slipway.settings.applications import Manifest, Release
from slipway.settings.stack import Settings
from slipway.settings.stackfile import ENCRYPTED


def adapt(draft: Draft, settings: Settings) -> None:
    entries: dict[str, Release | Manifest] = {**settings.charts, **settings.manifests}
    left_out: set[str] = set()
    for name in applications_checks.order(entries):
        entry = entries[name]
        if reason := _obstacle(entry, left_out):
            section = "charts" if isinstance(entry, Release) else "manifests"
            draft.take(section, name)
            draft.not_run.append(f"{section}.{name}: {reason}")
            left_out.add(name)
    for section in ("charts", "manifests"):
        if not draft.get(section):
            draft.take(section)


def _obstacle(entry: Release | Manifest, left_out: set[str]) -> str | None:
    if isinstance(entry, Release):
        source = entry.source
        if not source.local and not upstream.may_fetch(source.repository or source.chart):
            return "SLIPWAY_OFFLINE forbids downloading its chart"
    elif ENCRYPTED in (*entry.files, *entry.inline):
        return "a whole entry is encrypted, and no generated value is an object"
    missing = sorted(left_out.intersection(entry.depends_on))
    return f"it depends on {missing[0]}" if missing else None
