"""Reads the files that users give, up to a size limit, and makes text the same however it was saved."""

import errno
import io
import os
import pathlib

MIB = 1 << 20
MAX_SIZE = 16 * MIB


def normalize(text: str) -> str:
    """The text without a byte-order mark, and with LF line ends. A secret keeps its mark."""
    return without_bom(text).replace("\r\n", "\n")


def without_bom(text: str) -> str:
    """For text that was decoded elsewhere, such as a file that was piped into `pulumi config set`."""
    return text.removeprefix("\ufeff")


def decode(content: bytes, errors: str = "strict") -> str:
    """UTF-8 without a byte-order mark, and with LF line ends."""
    return content.decode("utf-8-sig", errors).replace("\r\n", "\n")


def read_stream(stream: io.BufferedIOBase, limit: int = MAX_SIZE) -> bytes:
    """Raises OSError past the limit, so that it also returns from a stream without an end."""
    if len(content := stream.read(limit + 1)) > limit:
        raise OSError(errno.EFBIG, f"it is larger than {limit // MIB} MiB")
    return content


def read_bytes(path: pathlib.Path, limit: int = MAX_SIZE) -> bytes:
    with path.open("rb") as file:
        return read_stream(file, limit)


def user_path(name: str) -> pathlib.Path:
    """With `~` expanded. That of an unknown user stays, where pathlib would raise."""
    return pathlib.Path(os.path.expanduser(name))  # noqa: PTH111


def read_named_file(name: str) -> bytes:
    """The content of a file that a setting names. Raises ValueError with a message for the user."""
    try:
        return read_bytes(user_path(name))
    except OSError as error:
        remedy = "divide it" if error.errno == errno.EFBIG else "paths start at the project's folder"
        raise ValueError(f"cannot read {name}: {error.strerror}; {remedy}") from None


def read_text(name: str) -> str:
    """The text of a file that a setting names. Raises ValueError with a message for the user."""
    try:
        return decode(read_named_file(name))
    except UnicodeError:
        raise ValueError(f"{name} is not text in UTF-8; save it as UTF-8") from None
