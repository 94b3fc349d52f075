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

_GATHER_TURNS_MAX = 8


class Batcher(Generic[Item, Result]):
    """`run` gives a result or an exception for each item. A batch starts after the items that it is given came."""

    def __init__(
        self, run: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]], size_max: int = limits.BATCH_MAX
    ) -> None:
        self._run, self._size_max = run, size_max
        self._waiting: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._running: list[tuple[Item, asyncio.Future[Result]]] = []

    @property
    def unanswered(self) -> int:
        return len(self._waiting) + len(self._running)

    def submit(self, item: Item) -> asyncio.Future[Result]:
        if len(self._waiting) >= limits.QUEUE_MAX:
            raise Overloaded
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._draining is None:
            # The task is its own, so a caller that hangs up cannot cancel the others' transaction.
            self._draining = asyncio.create_task(self._drain(), context=contextvars.Context())
        return future

    def more(self) -> list[Item]:
        """Takes those that wait into the running batch, as far as it has room. `run` answers them after the others."""
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._size_max - len(self._running)))]
        self._running += taken
        return [item for item, _ in taken]

    async def _gather(self) -> None:
        """Lets the loop run what is ready, for as long as that brings more. An idle loop comes straight back."""
        for _ in range(_GATHER_TURNS_MAX):
            before = len(self._waiting)
            await asyncio.sleep(0)
            if not before < len(self._waiting) < self._size_max:
                return

    async def _drain(self) -> None:
        try:
            while self._waiting:
                self._running = []
                await self._gather()
                try:
                    results = await self._run(self.more())
                except Exception as error:
                    if isinstance(error.__cause__, TimeoutError):
                        # The database has stopped answering. Each further batch would add its own wait to this one.
                        self._running += self._waiting
                        self._waiting.clear()
                    results = [error] * len(self._running)
                for (_, future), result in zip(self._running, results, strict=True):
                    if future.cancelled():
                        continue
                    if isinstance(result, Exception):
                        future.set_exception(result)
                    else:
                        future.set_result(result)
        finally:
            self._draining, self._running = None, []
