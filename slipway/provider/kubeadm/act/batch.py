"""Saves round trips: a script whose output decides nothing waits, and travels with the next one whose output does."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from slipway.errors import SlipwayError
from slipway.host import shell
from slipway.host.remote import Remote
from slipway.host.sequence import Call
from slipway.provider.runtime.handler import Operation

Report = Callable[[str], Awaitable[None]]


@dataclass
class _Waiting:
    call: Call
    step: str
    report: Report | None


class _Batch(Remote):
    """A host on which scripts run in the order in which they were given, each under the step that gave it."""

    def __init__(self, op: Operation, remote: Remote) -> None:
        super().__init__(remote.name, remote.access, remote.connections, remote.redactor, remote.show_wait)
        self._op, self.direct = op, remote
        self._sending = asyncio.Lock()
        self._first_error: SlipwayError | None = None
        self.waiting: list[_Waiting] = []

    def add(self, call: Call, report: Report | None) -> None:
        self.waiting.append(_Waiting(call, self._op.current_step, report))

    async def run(self, script: str, /, *, limit: float = 900, **values: shell.Value) -> str:
        outputs: list[str] = []

        async def keep(output: str) -> None:
            outputs.append(output)

        self.add(Call(script, values, limit), keep)
        await asyncio.sleep(0)  # for the other scripts of an `asyncio.gather`
        await self.send()
        return outputs[0]

    async def send(self) -> None:
        async with self._sending:
            if self._first_error:
                raise self._first_error
            left, self.waiting, step = self.waiting, [], self._op.current_step

            async def ended(output: str) -> None:
                if report := left.pop(0).report:
                    await report(output)
                if left and left[0].step != self._op.current_step:
                    await self._op.step(left[0].step)

            if left:
                self._op.current_step = left[0].step
                try:
                    await ended(await self.direct.run_in_turn([each.call for each in left], ended))
                except SlipwayError as error:
                    self._first_error = error
                    raise
                if step != self._op.current_step:
                    await self._op.step(step)


@contextlib.asynccontextmanager
async def together(op: Operation, remote: Remote) -> AsyncIterator[Remote]:
    """Yields the host, for `submit` to hold scripts back on. All of them have run once the block has ended.

    Within it, nothing else may depend on what a submitted script does, except later scripts on the yielded host.
    """
    assert not isinstance(remote, _Batch)
    batch, before = _Batch(op, remote), op.is_ahead
    op.is_ahead = lambda: bool(batch.waiting) or before()
    try:
        yield batch
    except SlipwayError:
        await batch.send()
        raise
    else:
        await batch.send()
    finally:
        op.is_ahead = before


async def caught_up(remote: Remote) -> Remote:
    """Runs what was held back, and returns the host for a script that may fail: within `together`, none may."""
    if not isinstance(remote, _Batch):
        return remote
    await remote.send()
    return remote.direct


async def submit(
    remote: Remote, script: str, report: Report | None = None, /, *, limit: float = 900, **values: shell.Value
) -> None:
    """Runs a script and gives its output to `report`. Within `together`, that happens later."""
    if isinstance(remote, _Batch):
        remote.add(Call(script, values, limit), report)
        return
    output = await remote.run(script, limit=limit, **values)
    if report:
        await report(output)
