"""The order of disruptive work within one run.

Chains of dependencies between nodes would not order deletes, and would break `--target`.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from slipway.errors import SlipwayError


class NotStartedError(SlipwayError):
    pass


class Rollout:
    def __init__(self) -> None:
        self._changed = asyncio.Condition()
        self._limits: dict[str, int] = {}
        self._stopped = ""

    @property
    def busy(self) -> frozenset[str]:
        return frozenset(self._limits)

    def stop(self, reason: str) -> None:
        self._stopped = self._stopped or reason

    @contextlib.asynccontextmanager
    async def turn(self, node: str, at_once: int = 1, *, begins_alone: bool = False) -> AsyncIterator[None]:
        """Waits until every node at work, this one too, has room. After a failure nobody gets a turn.

        Nobody follows a node that `begins_alone` until it calls `make_room`.
        """
        async with self._changed:
            await self._changed.wait_for(lambda: len(self._limits) < min([at_once, *self._limits.values()]))
            if self._stopped:
                raise NotStartedError(f"{node} was left as it is, because {self._stopped}.")
            self._limits[node] = 1 if begins_alone else at_once
        try:
            yield
        except BaseException:
            self.stop(f"{node} failed")
            raise
        finally:
            async with self._changed:
                del self._limits[node]
                self._changed.notify_all()

    async def make_room(self, node: str, at_once: int) -> None:
        async with self._changed:
            self._limits[node] = at_once
            self._changed.notify_all()
