"""Printing what hosts send, as it arrives."""

import os
import signal
import sys
from collections.abc import Callable
from typing import TextIO


def write(data: bytes, stream: TextIO | None = None) -> None:
    """Writes to standard output at once. If its reader has gone, as `head` does, the command ends quietly."""
    buffer = (stream or sys.stdout).buffer
    try:
        buffer.write(data)
        buffer.flush()
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)


class Lines:
    """Collects chunks of output, and passes on whole lines."""

    def __init__(self, show: Callable[[bytes], None]) -> None:
        self._show, self._unfinished = show, b""

    def add(self, chunk: bytes) -> None:
        lines, newline, self._unfinished = (self._unfinished + chunk).rpartition(b"\n")
        if newline:
            self._show(lines + newline)

    def close(self) -> None:
        if self._unfinished:
            self.add(b"\n")
