"""Sessions that are started before their scripts are known.

Opening a session and starting its command take a round trip each, and sshd takes no input before that. A spare session
has both behind it, so its script takes one round trip. Until then it is a shell of the login user that reads a line.
"""

import asyncio
import collections
import contextlib

import asyncssh

Process = asyncssh.SSHClientProcess[bytes]
_SPARES = 4
_RETRIES = 2


class SpareSessions:
    """Starts the sessions of one connection. Spares and sessions in use together number at most `most`."""

    def __init__(self, connection: asyncssh.SSHClientConnection, most: int) -> None:
        self._connection, self._most = connection, most
        self._spares: collections.deque[asyncio.Task[Process | None]] = collections.deque()
        self._in_use: set[asyncio.Task[None]] = set()
        """For each session, a task that ends when it has closed."""
        self._starting = 0
        self._command = ""
        self._giving_up: asyncio.Task[None] | None = None

    def keep(self, command: str) -> None:
        """From now on, some sessions run this command before they are needed. It must wait for its input."""
        self._command = self._command or command
        self._refill()

    async def start(self, command: str) -> Process:
        self._starting += 1
        try:
            process = await self._spare() if command == self._command else None
            process = process or await self._new(command)
        finally:
            self._starting -= 1
        self._in_use.add(closing := asyncio.create_task(process.wait_closed()))
        closing.add_done_callback(self._in_use.discard)
        self._refill()
        return process

    def _refill(self) -> None:
        wanted = min(_SPARES, self._most - len(self._in_use) - self._starting)
        while self._command and not self._giving_up and len(self._spares) < wanted:
            self._spares.append(asyncio.create_task(self._start_spare()))

    async def _start_spare(self) -> Process | None:
        with contextlib.suppress(asyncssh.Error, OSError):
            return await self._open(self._command)
        self._give_up()
        return None

    async def _spare(self) -> Process | None:
        while self._spares:
            task = self._spares.popleft()
            try:
                process = await asyncio.shield(task)
            except asyncio.CancelledError:
                self._spares.appendleft(task)
                raise
            if process and not process.is_closing():  # sshd's ChannelTimeout ends idle sessions
                return process
        return None

    async def _new(self, command: str) -> Process:
        if self._command and not (self._giving_up and self._giving_up.done()):
            with contextlib.suppress(asyncssh.ChannelOpenError):
                return await self._open(command)
            await asyncio.shield(self._give_up())
        return await self._open(command)

    async def _open(self, command: str) -> Process:
        """sshd still counts sessions whose end it reads together with this request, so a refusal is not yet final."""
        for _ in range(_RETRIES):
            with contextlib.suppress(asyncssh.ChannelOpenError):
                return await self._connection.create_process(command, encoding=None)
        return await self._connection.create_process(command, encoding=None)

    def _give_up(self) -> asyncio.Task[None]:
        """This sshd has a low MaxSessions, so spares would take the place of sessions that are needed."""

        async def end(spares: list[asyncio.Task[Process | None]]) -> None:
            for process in filter(None, await asyncio.gather(*spares)):
                process.close()
                await process.wait_closed()

        if not self._giving_up:
            self._giving_up = asyncio.create_task(end(list(self._spares)))
            self._spares.clear()
        return self._giving_up
