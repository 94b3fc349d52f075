"""What a process does beside answering requests, and how that is brought to a stop."""

import asyncio
import gc
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import structlog

from api.metrics import Metrics
from connectors.gate import Gate
from connectors.running import Runs
from daybook import sampling, serving
from daybook.postgres.cluster import Cluster
from ledger.book import Ledger
from ledger.refusals import SetupError, Unauthenticated, Unavailable
from ledger.store.erasure_list import Unwritable
from projections import heap
from projections.catalogue import PROJECTIONS
from projections.meaning import models
from projections.meaning import projection as meaning
from projections.recall import terms
from projections.recall.ranking import Search
from projections.runner import worker
from projections.runner.steps import Runner
from projections.schedule.daily_mail import Post
from projections.schedule.jobs import Schedule
from projections.seals.sealer import Sealer

WATCH_SECONDS = 1
CONNECTIONS_SECONDS = 2
SEAL_SECONDS = 3
GC_OBJECTS = 5_000
SWEEP_SECONDS = 5
SIGHTINGS_SECONDS = 30
SCHEDULE_SECONDS = 300
PRUNE_SECONDS = 600
FINISH_MAX_SECONDS = 5
_POLL_SECONDS = 0.02

logger = structlog.get_logger()


class Background:
    def __init__(self, ledger: Ledger, search: Search, group: asyncio.TaskGroup) -> None:
        self._ledger, self._search, self._group = ledger, search, group
        self._stopping = asyncio.Event()
        self._finishing: list[asyncio.Task[None]] = []
        self._cancellable: list[asyncio.Task[None]] = []

    def start(self, job: Coroutine[Any, Any, None]) -> None:
        """One that can be cancelled at any point."""
        self._cancellable.append(self._group.create_task(job))

    def every(self, seconds: float, step: Callable[[], Awaitable[None]]) -> None:
        self._finishing.append(self._group.create_task(every(seconds, step, self._stopping)))

    async def work(self, sealer: Sealer, gate: Gate | None) -> None:
        ledger, mailer = self._ledger, serving.mailer()
        post = Post(mailer.send, await serving.url(ledger.database)) if mailer else None
        self._project(Runner(ledger.database, PROJECTIONS))
        self.start(self._embed())
        self.every(PRUNE_SECONDS, ledger.prune)
        self.every(SCHEDULE_SECONDS, Schedule(ledger, post, serving.wording()).step)
        self.every(SEAL_SECONDS, sealer.step)
        if gate:
            self.start(self._keep_connected(Runs(ledger, gate)))

    def watch(self, cluster: Cluster | None, data: Path, metrics: Metrics | None) -> None:
        """What one process does for all those of its server."""
        self.every(SWEEP_SECONDS, self._list_erasures)
        if cluster:
            self.start(_keep_running(cluster))
        if metrics:
            disks = {"data": data} | ({"postgres": cluster.home.path} if cluster else {})
            sampler = sampling.Sampler(metrics, self._ledger, self._search.models, disks)
            self.every(sampling.DATABASE_SECONDS, sampler.step)

    async def fetch_model(self) -> None:
        model = self._search.models.embedder
        while model.name and not await model.fetch(None):
            await asyncio.sleep(models.RETRY_SECONDS)

    async def stop(self) -> None:
        """Each step under way may end, and then what is queued may commit. Whatever is cut short is rolled back."""
        self._stopping.set()
        for task in self._cancellable:
            task.cancel()
        _, late = await asyncio.wait([*self._finishing, *self._cancellable], timeout=FINISH_MAX_SECONDS)
        for task in late:
            task.cancel()
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(FINISH_MAX_SECONDS):
                while any(self._ledger.queued().values()):
                    await asyncio.sleep(_POLL_SECONDS)
                await self._ledger.save_sightings()
        logger.info("stopped", steps_cut_short=len(late), calls_left=sum(self._ledger.queued().values()))

    async def _list_erasures(self) -> None:
        try:
            await self._ledger.list_erasures()
        except Unwritable as error:
            logger.error("the list of erasures is not being kept", cause=str(error))

    def _project(self, runner: Runner) -> None:
        self._finishing.append(self._group.create_task(worker.work(self._ledger, runner, self._stopping)))

    async def _embed(self) -> None:
        await self.fetch_model()
        if embedder := self._search.models.embedder.ready:
            self._project(meaning.runner(self._ledger.database, embedder))

    async def _keep_connected(self, runs: Runs) -> None:
        try:
            await every(CONNECTIONS_SECONDS, runs.step, self._stopping)
        finally:
            await runs.stop()


@asynccontextmanager
async def open_background(ledger: Ledger, search: Search, metrics: Metrics | None) -> AsyncIterator[Background]:
    """Starts what every process does. A job that fails ends the process, rather than leave it serving without."""
    # A model that is on disk is loaded first, so that the answers just after a restart are the same as before it.
    await asyncio.to_thread(search.models.embedder.load, download=False)
    # What is loaded by now stays for good, and each full collection would walk it again while requests waited.
    gc.freeze()
    # By default, the calls in flight alone set off a collection, many times a second, which finds nothing.
    gc.set_threshold(GC_OBJECTS)
    async with asyncio.TaskGroup() as group:
        background = Background(ledger, search, group)
        background.start(background.fetch_model())
        background.start(_sweep(search))
        background.every(SWEEP_SECONDS, ledger.refresh)
        background.every(SIGHTINGS_SECONDS, ledger.save_sightings)
        if metrics:
            background.start(sampling.of_process(metrics, ledger, search.models))
        yield background
        await background.stop()


async def every(seconds: float, step: Callable[[], Awaitable[None]], stopping: asyncio.Event) -> None:
    while not stopping.is_set():
        # The second is what an account that was erased just now answers with.
        with suppress(Unavailable, Unauthenticated):
            await step()
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), seconds)


async def _sweep(search: Search) -> None:
    """So that no cache in this process outlasts an erasure by long, whichever server it went through."""
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        terms.forget_words()
        for cache in (search.shelves, search.graphs.webs):
            try:
                await cache.sweep()
            except Unauthenticated:
                cache.clear()
            except Exception:
                logger.exception("cache could not be swept, so it was emptied")
                cache.clear()
        await asyncio.to_thread(heap.trim)


async def _keep_running(cluster: Cluster) -> None:
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        if cluster.postmaster() is None:
            logger.error("postgres stopped, so it is being started again")
            try:
                await asyncio.to_thread(cluster.ensure_running)
            except SetupError as error:
                logger.error("postgres did not start", cause=str(error))
