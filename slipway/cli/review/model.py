"""What a review says about one stack. No field holds a secret."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["create", "import", "update", "replace", "delete", "same"]
Outcome = Literal["unchanged", "changes", "refused", "failed"]
Lane = Literal["Control planes", "Workers", "Autoscaled pools", "Machines", "Add-ons"]


@dataclass(frozen=True)
class Finding:
    """A sentence of the verdict, and the harm that it stands for, if any."""

    sentence: str = ""
    disruptive: str = ""
    destructive: str = ""
    irreversible: str = ""
    """Nothing is lost, but taking the edit back does not undo it."""


@dataclass(frozen=True)
class Difference:
    """Values are JSON text, `[secret]` or `[unknown]`, and None where there is none."""

    path: str
    old: str | None
    new: str | None
    replaces: bool = False


@dataclass(frozen=True)
class Change:
    action: Action
    type: str
    name: str
    differences: tuple[Difference, ...] = ()


@dataclass(frozen=True)
class Part:
    """Something in the picture of the cluster."""

    lane: Lane
    name: str
    action: Action
    note: str = ""


@dataclass(frozen=True)
class Review:
    stack: str
    outcome: Outcome
    verdict: tuple[str, ...]
    destructive: tuple[str, ...] = ()
    irreversible: tuple[str, ...] = ()
    disruptive: tuple[str, ...] = ()
    drift: tuple[str, ...] = ()
    cost: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    parts: tuple[Part, ...] = ()

    @property
    def lists(self) -> dict[str, tuple[str, ...]]:
        """What follows the verdict, by heading."""
        lists = {
            "Destructive": self.destructive,
            "Cannot be undone": self.irreversible,
            "Disruptive": self.disruptive,
            "Drift": self.drift,
            "Monthly cost": self.cost,
        }
        return {heading: lines for heading, lines in lists.items() if lines}
