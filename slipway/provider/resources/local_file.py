"""A file on the computer that runs Pulumi. A relative path starts at the project's folder."""

import contextlib
import os
import pathlib
import stat
import tempfile
from collections.abc import Iterator

from pydantic import Field

from slipway.errors import SlipwayError
from slipway.provider import properties
from slipway.provider.handler import Handler, Operation
from slipway.provider.properties import Change, Properties
from slipway.provider.specs import Record


class LocalFileSpec(Record):
    path: str
    content: str = Field(repr=False)
    private: bool = False
    if_taken: str | None = None
    """If set, another file at the path is neither overwritten at first nor ever removed, and this is the way out."""

    @property
    def place(self) -> pathlib.Path:
        return pathlib.Path(self.path).expanduser()

    @property
    def mode(self) -> int:
        return 0o600 if self.private else 0o644


class LocalFileState(Record):
    """It holds no digest, which would let a reader of the state test guesses at a secret."""

    drift: str | None = None


@contextlib.contextmanager
def _explained(verb: str, spec: LocalFileSpec) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SlipwayError(
            f"Cannot {verb} {spec.path}: {error.strerror}.", "Make its folder a writable one, and run Pulumi again."
        ) from None


def _drift(spec: LocalFileSpec) -> str | None:
    with _explained("read", spec):
        if not spec.place.is_file():
            return "missing"
        if spec.place.read_bytes() != spec.content.encode():
            return "edited"
        mode = stat.S_IMODE(spec.place.stat().st_mode)
    return None if mode == spec.mode else f"mode {mode:04o}"


def _is_foreign(spec: LocalFileSpec) -> bool:
    return spec.if_taken is not None and _drift(spec) == "edited"


def _claim(spec: LocalFileSpec) -> None:
    if spec.if_taken and _is_foreign(spec):
        raise SlipwayError(f"{spec.path} exists, and this stack did not write it.", spec.if_taken)


def _write(spec: LocalFileSpec) -> None:
    """The draft is private from its first byte, and a reader sees the old file or the new one, whole."""
    with _explained("write", spec):
        for folder in reversed(spec.place.parents):
            folder.mkdir(mode=0o755, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=spec.place.parent, prefix=".slipway-")
        draft = pathlib.Path(name)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(spec.content.encode())
                file.flush()
                os.fsync(descriptor)
            draft.chmod(spec.mode)
            draft.replace(spec.place)
        finally:
            draft.unlink(missing_ok=True)


def _remove(spec: LocalFileSpec) -> None:
    if not _is_foreign(spec):
        with _explained("remove", spec):
            spec.place.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # it goes with its last file
            spec.place.parent.rmdir()


class LocalFile(Handler[LocalFileSpec, LocalFileState]):
    """No operation awaits, so none removes a folder into which another is about to write."""

    spec, state = LocalFileSpec, LocalFileState

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        known = all(properties.is_known(news[key]) for key in ("path", "content"))
        if known and olds.get("path") != news["path"]:
            _claim(LocalFileSpec.model_validate(news))

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        """A new path is an update. A replacement would delete the file if both paths led to it."""
        return properties.changes(olds, news, ("path", "content", "private")) + properties.drift(state)

    async def create(self, op: Operation, spec: LocalFileSpec) -> LocalFileState:
        _claim(spec)
        _write(spec)
        return LocalFileState()

    async def read(self, op: Operation, spec: LocalFileSpec, state: LocalFileState) -> LocalFileState:
        return LocalFileState(drift=_drift(spec))

    async def update(
        self, op: Operation, spec: LocalFileSpec, state: LocalFileState, old: LocalFileSpec
    ) -> LocalFileState:
        if _is_foreign(old):
            _claim(spec)
        _write(spec)
        if not (old.place.exists() and old.place.samefile(spec.place)):
            _remove(old)
        return LocalFileState()

    async def delete(self, op: Operation, spec: LocalFileSpec, state: LocalFileState) -> None:
        _remove(spec)
