"""A slow link on loopback."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator


class Relay:
    """Leads to a port, and holds every byte back for half of `delay` in each direction."""

    def __init__(self, target: int) -> None:
        self.target, self.port, self.delay = target, 0, 0.0

    async def _carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        loop = asyncio.get_running_loop()
        under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def deliver() -> None:
            with contextlib.closing(sink):
                while (sent := await under_way.get())[1]:
                    await asyncio.sleep(sent[0] - loop.time())
                    sink.write(sent[1])

        delivery = asyncio.create_task(deliver())
        with contextlib.suppress(ConnectionError):
            while data := await source.read(1 << 16):
                under_way.put_nowait((loop.time() + self.delay / 2, data))
        under_way.put_nowait((0, b""))
        await delivery

    async def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
        with contextlib.suppress(asyncio.CancelledError):  # the relay is closed with connections open
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    @contextlib.contextmanager
    def running(self) -> Iterator["Relay"]:
        with asyncio.Runner() as runner:
            server, done = runner.run(asyncio.start_server(self.accept, "127.0.0.1")), asyncio.Event()
            self.port, loop = server.sockets[0].getsockname()[1], runner.get_loop()
            thread = threading.Thread(target=loop.run_until_complete, args=[done.wait()])
            thread.start()
            try:
                yield self
            finally:
                loop.call_soon_threadsafe(done.set)
                thread.join()
                server.close()
