"""What any source of an import yields."""

from dataclasses import dataclass, field
from typing import Any

from slipway.settings.core.base import Path


@dataclass
class Imported:
    """The sections of a new stack file, and the report about them."""

    origin: str
    """Completes "Imported from ...", in the file's first line."""
    sections: dict[str, Any] = field(default_factory=dict)
    """As in a stack file, without `slipway:`. A `SecretStr`, and any text in a secret setting, gets encrypted.
    An empty `SecretStr` is one that the user has yet to store."""
    left_out: dict[str, str] = field(default_factory=dict)
    """What was not carried over, and why."""
    notes: list[str] = field(default_factory=list)
    """What the user should know before `pulumi up`."""
    comments: dict[Path, str] = field(default_factory=dict)
    """Where each setting came from. With these, the file also gets the report as comments."""
    verdict: str = ""
    """Whether the running cluster can be adopted."""
