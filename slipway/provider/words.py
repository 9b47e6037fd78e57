"""Phrases that the provider's messages share."""

from collections.abc import Iterable


def some(things: Iterable[object], most: int = 5) -> str:
    """Such as `a, b and 498 more`."""
    names = sorted(map(str, things))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
