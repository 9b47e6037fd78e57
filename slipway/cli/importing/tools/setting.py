"""A value in another tool's file, together with the place where it stands."""

import pathlib
from dataclasses import dataclass
from typing import Any

from slipway import text, yamlio
from slipway.errors import SlipwayError
from slipway.settings.core.base import Path, dotted
from slipway.settings.core.leaves import rewritten
from slipway.settings.helm.files import read_documents


@dataclass(frozen=True)
class Setting:
    """Any key can be asked of it, and a missing one has the value None. Reading it does not count as carrying it."""

    origin: str
    """The file or section, where the path alone would not tell settings apart."""
    path: Path
    value: Any

    def __getitem__(self, key: str) -> "Setting":
        """The setting below this one at a path such as `a.b`."""
        first, _, rest = key.partition(".")
        value = self.value.get(first) if isinstance(self.value, dict) else None
        child = Setting(self.origin, (*self.path, first), value)
        return child[rest] if rest else child

    def __bool__(self) -> bool:
        """Whether it is given. False and 0 are."""
        return self.value not in (None, "", [], {})

    @property
    def place(self) -> Path:
        return (self.origin, *self.path)

    @property
    def name(self) -> str:
        return dotted(self.path)

    @property
    def key(self) -> str:
        return str(self.path[-1])

    @property
    def entries(self) -> list["Setting"]:
        """Those of a map."""
        pairs = self.value.items() if isinstance(self.value, dict) else ()
        return [Setting(self.origin, (*self.path, str(key)), value) for key, value in pairs]

    @property
    def items(self) -> list["Setting"]:
        """Those of a list."""
        pairs = enumerate(self.value) if isinstance(self.value, list) else ()
        return [Setting(self.origin, (*self.path, index), value) for index, value in pairs]

    @property
    def text(self) -> str:
        """A single value as a command line would have it. Anything else is empty."""
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return str(self.value) if isinstance(self.value, str | int | float) else ""

    @property
    def words(self) -> list[str]:
        """The values of a list, or of a text with commas."""
        return [word.strip() for each in self.items or [self] for word in each.text.split(",") if word.strip()]

    @property
    def on(self) -> bool:
        return self.text.lower() in ("true", "yes", "on", "1")

    @property
    def off(self) -> bool:
        return self.text.lower() in ("false", "no", "off", "0")


MISSING = Setting("", (), None)


def read_text(file: pathlib.Path) -> str:
    try:
        return yamlio.decoded(text.read_bytes(file), str(file))
    except OSError as error:
        raise SlipwayError(f"Cannot read {file}: {error.strerror}.", "Check the path.") from None
    except ValueError as error:
        raise SlipwayError(f"{error}.") from None


def _without_zero_fraction(path: Path, value: Any) -> Any:
    """1.0 is 1 to Helm and Kubernetes, and a stack file takes only the second."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def documents(name: str, source: str) -> list[Any]:
    """The documents of a YAML or JSON text, as programs in Go read them."""
    try:
        return [rewritten(each, _without_zero_fraction) for each in read_documents(name, source, None)]
    except ValueError as error:
        raise SlipwayError(f"{error}.") from None
