"""Scripts that travel to a host together, and run there one after the other until one fails."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from slipway.host import retry, shell, timeouts, trace

# A very slow mirror would keep these scripts, and so the host's lock, for ever. Each can safely be stopped.
_DOWNLOADS = ("packages", "host-packages", "containerd", "containerd-release", "update-packages", "binaries", "images")


@dataclass(frozen=True)
class Call:
    """A script with its values. `limit` is a last resort: scripts bound their own waits."""

    script: str
    values: Mapping[str, shell.Value]
    limit: float = 900

    @property
    def allowed(self) -> int | None:
        """The seconds after which the host itself stops the script, if it does."""
        downloads = self.script in _DOWNLOADS
        installs = (self.script, self.values.get("action")) == ("update-packages", "install")
        return max(round(retry.scaled(self.limit)), 1) if downloads and not installs else None

    @property
    def patience(self) -> int:
        """The seconds for which its result is awaited."""
        return self.allowed + 60 if self.allowed else timeouts.stretched(self.limit)


class ScriptSequence:
    """The text that runs some scripts, and how far the host has got with it. Entering it begins the trace."""

    def __init__(self, host: str, calls: Sequence[Call], ended: Callable[[bytes], Awaitable[None]]) -> None:
        """`ended` gets the output of each script but the last, as soon as that script has succeeded."""
        self._host, self._calls, self._ended = host, calls, ended
        self._separator = f"slipway-{secrets.token_hex(8)}"
        self._index = 0
        self._handed_over = asyncio.Semaphore(0)
        """Counts the scripts whose output `ended` has taken, less those whose end standard error has reached."""
        self._trace = contextlib.ExitStack()

    def __enter__(self) -> ScriptSequence:
        self._trace.enter_context(trace.timed(self._host, self.current.script, self.current.values))
        return self

    def __exit__(self, *_: object) -> None:
        self._trace.close()

    @property
    def current(self) -> Call:
        return self._calls[self._index]

    @property
    def has_more(self) -> bool:
        return self._index + 1 < len(self._calls)

    @property
    def text(self) -> bytes:
        texts = [shell.compose(call.script, call.values) for call in self._calls]
        seconds = [str(call.allowed or "") for call in self._calls]
        if seconds == [""]:
            return texts[0].encode()
        return shell.compose("sequence", {"separator": self._separator, "seconds": seconds, "texts": texts}).encode()

    async def follow(self, read: Callable[[int], Awaitable[bytes]], began: Callable[[Call], None]) -> bytes:
        """Reads standard output to its end, and returns that of the script that ran last."""
        unread, separator = b"", f"{self._separator}\n".encode()
        while self.has_more:
            if separator in unread:
                output, _, unread = unread.partition(separator)
                self.__exit__()
                self._index += 1
                self.__enter__()
                began(self.current)
                await self._ended(output)
                self._handed_over.release()
            elif chunk := await read(1 << 20):
                unread += chunk
            else:
                break
        for _ in self._calls:  # standard error may have got further before the connection was lost
            self._handed_over.release()
        return unread + await read(-1)

    async def keep_pace(self, line: bytes) -> None:
        """Takes each line of standard error, and keeps that stream from getting ahead of standard output.

        Otherwise a script's wait would show under the step before it, and its own step would then hide it.
        """
        if line.endswith(f"{self._separator}\n".encode()):
            await self._handed_over.acquire()

    def own_messages(self, stderr: bytes) -> bytes:
        """Returns the standard error of the script that ran last."""
        return stderr.rpartition(f"{self._separator}\n".encode())[2]
