"""Shows what a running script is waiting for. The function `waiting` in lib/base.sh sends these notices."""

import asyncio
import time
from collections.abc import Awaitable, Callable

Show = Callable[[str], Awaitable[None]]
"""Takes a text such as "waiting for cloud-init to finish", or an empty one when the wait is over."""

_NOTICE = b"slipway-waiting:"
REMINDER_SECONDS = 60


class WaitReporter:
    """Reads the standard error of one script, and shows its wait notices as the resource's status."""

    def __init__(self, show: Show | None, pace: Callable[[bytes], Awaitable[None]] | None = None) -> None:
        """`pace` gets each line, and may hold back those after it."""
        self._show, self._pace, self._since = show, pace, 0.0
        self.reason = ""

    async def follow(self, read: Callable[[int], Awaitable[bytes]]) -> bytes:
        """Reads to the end, and returns all but the notices."""
        messages: list[bytes] = []
        unfinished = b""
        while True:
            try:
                async with asyncio.timeout(REMINDER_SECONDS if self.reason else None):
                    chunk = await read(1 << 16)
            except TimeoutError:
                # A log without a terminal gets a line only when the status changes.
                await self._report(f"waiting {self.reason} ({time.monotonic() - self._since:.0f} s so far)")
                continue
            if not chunk:
                return b"".join([*messages, unfinished])
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for line in lines:
                message, is_notice, reason = (line + b"\n").partition(_NOTICE)
                messages.append(message)
                if is_notice:
                    await self.change(reason[:-1].decode(errors="replace"))
                elif self._pace:
                    await self._pace(message)

    async def change(self, reason: str) -> None:
        if reason != self.reason:
            self.reason, self._since = reason, time.monotonic()
            await self._report(reason and f"waiting {reason}")

    async def _report(self, text: str) -> None:
        if self._show:
            await self._show(text)
