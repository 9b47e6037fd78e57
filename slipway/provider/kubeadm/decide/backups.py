"""The backup warnings of `slipway status`: no scheduled backup, unencrypted copies, and archives with an old key."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from slipway.settings.backup import Backup

_TIME = re.compile(r"\d{8}T\d{6}Z")


@dataclass(frozen=True)
class Copies:
    """The copies of the cluster's data on one control plane, by path."""

    plain: Sequence[str] = ()
    encrypted: Sequence[str] = ()
    keys_changed: str = ""
    """When its keys for Secrets last changed, written like the time in an archive's name."""

    @classmethod
    def parse(cls, output: str) -> "Copies":
        """Parses the output of copies.sh."""
        pairs = [line.partition("=")[::2] for line in output.splitlines()]
        paths = sorted(value for name, value in pairs if name == "copy")
        encrypted = [path for path in paths if path.endswith(".age")]
        return cls([path for path in paths if path not in encrypted], encrypted, dict(pairs).get("keys", ""))


def warnings(
    backup: Backup | None, key_revision: int, archives: Sequence[str], copies: Mapping[str, Copies]
) -> Iterator[tuple[str, str]]:
    """Yields each warning with its remedy."""
    if not (backup and backup.s3):
        yield "no backup is scheduled, so losing the control planes loses the cluster", "Set backup.s3."
    for name, on_host in sorted(copies.items()):
        if on_host.plain:
            cause = f"{name} keeps copies of the cluster's data that are not encrypted: {', '.join(on_host.plain)}"
            yield cause, "Delete them, or leave them for the next upgrade to encrypt."

    rotated = max((on_host.keys_changed for on_host in copies.values()), default="") if key_revision > 1 else ""
    places = {"backup.s3": archives, **{name: on_host.encrypted for name, on_host in sorted(copies.items())}}
    for place, names in places.items():
        if older := sorted(name for name in names if (made := _TIME.search(name)) and made[0] < rotated):
            yield (
                f"{place} has archives from before the key for Secrets was rotated, up to {older[-1]}",
                "They hold the old key, so delete them if it has leaked.",
            )
