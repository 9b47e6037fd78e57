"""One difference between an inventory and what is there, and how a list of them is worded."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass

_MOST_SHOWN = 12
UNFINISHED_ROTATION = "a rotation of the key for Secrets did not finish"
UNFINISHED_UPDATE = "an update did not finish"
UNFINISHED = (UNFINISHED_ROTATION, UNFINISHED_UPDATE)
"""The values of a Cluster's `drift` that a failed update leaves. They are stored in state."""


class Fix(enum.Enum):
    """The smallest action that repairs a difference."""

    RESTORE_FILE = enum.auto()
    RESTORE_MODE = enum.auto()
    FETCH_PROGRAM = enum.auto()
    PREPARE_HOST = enum.auto()
    START_UNIT = enum.auto()
    RESTART = enum.auto()
    LOAD_KERNEL_SETTINGS = enum.auto()
    CONFIGURE_CONTAINERD = enum.auto()
    APPLY_HOST_SETTINGS = enum.auto()
    CREATE_OBJECT = enum.auto()
    RESTORE_OBJECT = enum.auto()
    SCALE_UP = enum.auto()
    BY_HAND = enum.auto()


@dataclass(frozen=True)
class Drift:
    """One thing that is no longer as Slipway left it."""

    text: str
    """Such as "bird is not running"."""
    fix: Fix = Fix.BY_HAND
    subject: str = ""
    """The path, unit or object that the fix applies to."""
    restarts: str = ""
    """What runs now, and is restarted by the repair."""
    remedy: str = ""
    """What a person must do, if Slipway cannot repair it."""


def summary(found: Iterable[Drift]) -> str | None:
    """Returns the text for a resource's `drift` output. It stays short, since state holds it."""
    texts = list(dict.fromkeys(each.text for each in found))
    more = [f"and {len(texts) - _MOST_SHOWN} more"] if len(texts) > _MOST_SHOWN else []
    return "; ".join([*texts[:_MOST_SHOWN], *more]) or None


def restarts(found: Iterable[Drift]) -> list[str] | None:
    return sorted({each.restarts for each in found} - {""}) or None


def warnings(who: str, found: list[Drift]) -> list[str]:
    """Returns what a refresh says."""
    repairable = summary(each for each in found if not each.remedy)
    told = [f"{who} has drifted: {repairable}. The next `pulumi up` repairs it."] if repairable else []
    return told + [
        f"{who} has drifted, and Slipway cannot repair that: {each.text}. {each.remedy}"
        for each in found
        if each.remedy
    ]
