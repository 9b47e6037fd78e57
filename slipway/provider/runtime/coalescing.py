"""Coalesces the same request from many operations, since hundreds of nodes ask one control plane."""

import asyncio
import copy
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from slipway.errors import SlipwayError

Item = TypeVar("Item")
Answer = TypeVar("Answer")


@dataclass
class _Batch:
    items: list[Any] = field(default_factory=list)
    waiting: int = 0
    task: "asyncio.Task[Any]" = field(init=False)


class RequestCoalescer:
    """Merges concurrent requests of the same kind into one.

    Callers that arrive during a request share the next one, so no answer is older than its question.
    """

    def __init__(self) -> None:
        self._next: dict[Hashable, _Batch] = {}
        self._under_way: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._answers: dict[Hashable, asyncio.Future[Any]] = {}

    async def once(self, kind: Hashable, work: Callable[[], Awaitable[Answer]]) -> Answer:
        """Returns the first answer of this kind for the rest of the run, such as that to a read of a refresh."""
        if kind not in self._answers:
            self._answers[kind] = asyncio.ensure_future(work())
        try:
            answer: Answer = await asyncio.shield(self._answers[kind])
            return answer
        except SlipwayError as error:
            raise copy.copy(error) from None

    async def run(self, kind: Hashable, work: Callable[[], Awaitable[Answer]]) -> Answer:
        return await self.add(kind, None, lambda _: work())

    async def add(self, kind: Hashable, item: Item, work: Callable[[list[Item]], Awaitable[Answer]]) -> Answer:
        """Adds an item to the next batch, and returns the result of running one caller's `work` on all items."""

        async def serve() -> Answer:
            async with self._under_way[kind]:
                del self._next[kind]
                return await work(batch.items)

        if not (batch := self._next.get(kind) or _Batch()).waiting:
            self._next[kind], batch.task = batch, asyncio.create_task(serve())
        batch.items.append(item)
        batch.waiting += 1
        try:
            answer: Answer = await asyncio.shield(batch.task)
            return answer
        except SlipwayError as error:
            raise copy.copy(error) from None  # each operation writes its own host and step into it
        finally:
            batch.waiting -= 1
            if not batch.waiting:
                batch.task.cancel()
                if self._next.get(kind) is batch:
                    del self._next[kind]
