"""Writing files that hold secrets."""

import contextlib
import pathlib
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def replacing(path: pathlib.Path) -> Iterator[pathlib.Path]:
    """A draft with mode 0600, which takes the place of `path` only if it is finished. A link stays a link."""
    path = path.expanduser().resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".slipway-") as folder:
        draft = pathlib.Path(folder) / path.name
        draft.touch(mode=0o600)
        yield draft
        draft.replace(path)
