"""The inputs and outputs of the resources that change nothing, and only refuse edits."""

from typing import Any

from pydantic import Field

from slipway.contract.base import PropertyModel


class ImmutableGuardSpec(PropertyModel):
    settings: dict[str, Any]
    """The values that cannot change, by the name that users know."""
    secrets: dict[str, Any] = Field(repr=False)
    """The same for values that no message may show."""
    reason: str
    """Why they cannot change, and the way out."""
    unlocked: list[str] = []
    """The settings that may change after all, because nothing depends on them yet."""


class PlannedMachine(PropertyModel):
    role: str
    shape: str
    """It changes whenever the machine would be replaced."""


class ReplacementGuardSpec(PropertyModel):
    machines: dict[str, PlannedMachine]
    bastion: str = ""
    """The bastion's shape."""
    missing: list[str] = []
    """The machines that do not exist, and so may change freely."""
    max_unavailable: int | str
