"""Lets the calls that arrive while one batch runs share the next."""

import asyncio
import contextvars
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from ledger import limits
from ledger.refusals import Overloaded

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """`run` gives a result or an exception for each item. A batch always starts after its items were submitted."""

    def __init__(
        self, run: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]], size_max: int = limits.BATCH_MAX
    ) -> None:
        self._run, self._size_max = run, size_max
        self._waiting: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._running = 0

    @property
    def unanswered(self) -> int:
        return len(self._waiting) + self._running

    def submit(self, item: Item) -> asyncio.Future[Result]:
        if len(self._waiting) >= limits.QUEUE_MAX:
            raise Overloaded
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._draining is None:
            # The task is its own, so a caller that hangs up cannot cancel the others' transaction.
            self._draining = asyncio.create_task(self._drain(), context=contextvars.Context())
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._size_max))]
                self._running = len(batch)
                try:
                    results = await self._run([item for item, _ in batch])
                except Exception as error:
                    if isinstance(error.__cause__, TimeoutError):
                        # The database has stopped answering. Each further batch would add its own wait to this one.
                        batch += self._waiting
                        self._waiting.clear()
                    results = [error] * len(batch)
                for (_, future), result in zip(batch, results, strict=True):
                    if future.cancelled():
                        continue
                    if isinstance(result, Exception):
                        future.set_exception(result)
                    else:
                        future.set_result(result)
        finally:
            self._draining, self._running = None, 0
