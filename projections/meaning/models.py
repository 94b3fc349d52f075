"""The models of one process. Daybook serves by keyword while a model is away."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

import structlog

from ledger import limits
from ledger.refusals import Overloaded
from ledger.turns import Turns
from projections import heap
from projections.meaning import files
from projections.meaning.encoders import Embedder, Reranker
from projections.meaning.files import ModelError, NotDownloaded

Encoder = TypeVar("Encoder", Embedder, Reranker)
Result = TypeVar("Result")

RETRY_SECONDS = 60
_WAVE_MAX = 8

logger = structlog.get_logger()


class Model(Generic[Encoder]):
    """`name` is a folder or a model on the hub, or None for no model. `problem` says why `ready` is None."""

    def __init__(self, kind: type[Encoder], name: str | None) -> None:
        self._kind: type[Encoder] = kind
        self.name = name
        self.ready: Encoder | None = None
        self.problem = "it has not been loaded" if name else "it is switched off"
        self._attempt: Future[None] | None = None
        self._retry_at = 0.0
        self._cores = os.cpu_count() or 1
        self._threads = ThreadPoolExecutor(self._cores, kind.__name__)
        self.waiting = 0
        self._held, self._wave = 0, asyncio.Event()
        # For long work, of which even one account's share of the running requests would be a long queue.
        self.turns = Turns(self._cores + 1, limits.TURN_WAIT_MAX_SECONDS)

    def load(self, *, download: bool) -> Encoder | None:
        """Blocks until the model is ready or has failed."""
        if self.name and not self.ready:
            try:
                found = files.find(self.name, download=download)
                heap.trim()
                self.ready = self._kind(found)
            except ModelError as error:
                self.problem = str(error)
                if download or not isinstance(error, NotDownloaded):
                    logger.warning("model is unavailable", cause=self.problem)
            except Exception as error:
                self.problem = f"{self.name} is damaged, or is another kind of model ({type(error).__name__})"
                logger.warning("model is unavailable", cause=self.problem)
        return self.ready

    async def fetch(self, wait_max_seconds: float | None) -> Encoder | None:
        """Load in the background, downloading if need be. A failure is not tried again for a while."""
        if self.name and not self.ready:
            if self._attempt is None or (self._attempt.done() and time.monotonic() >= self._retry_at):
                self._attempt = Future()
                # A daemon, so that stopping never waits for a download.
                threading.Thread(target=self._fetch, args=(self._attempt,), daemon=True).start()
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(self._attempt)), wait_max_seconds)
        return self.ready

    def _fetch(self, attempt: Future[None]) -> None:
        logger.info("fetching model", model=self.name)
        if self.load(download=True):
            logger.info("model is ready", model=self.name)
        self._retry_at = time.monotonic() + RETRY_SECONDS
        attempt.set_result(None)

    def run(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """On this model's own threads, so that neither model's queue holds up the other's."""
        if self.waiting >= limits.MODEL_QUEUE_MAX:
            raise Overloaded
        future = asyncio.get_running_loop().run_in_executor(self._threads, work)
        self.waiting += 1
        future.add_done_callback(self._finished)
        return future

    async def wave(self) -> None:
        """For a call whose work is done. It waits for a few of those that still queue, and they go on together.

        A busy model would hand them over evenly spaced, and then no two would share a round trip to Postgres.
        """
        await self._wave.wait()

    def _finished(self, future: object) -> None:
        self.waiting -= 1
        if self._wave.is_set():
            self._held, self._wave = 0, asyncio.Event()
        self._held += 1
        # With a thread to spare nothing queues, and what still runs may be long work.
        if self._held >= min(self.waiting - self._cores + 1, _WAVE_MAX):
            self._wave.set()


class Models:
    def __init__(self, embedder: str | None = None, reranker: str | None = None) -> None:
        self.embedder, self.reranker = Model(Embedder, embedder), Model(Reranker, reranker)
