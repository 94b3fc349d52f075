"""The long-running processes: a server, each further process of it, and workers alone."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import structlog

from api.app import open_app
from api.metrics import Metrics, Shared
from api.probes import Probes
from api.setup import Setup
from connectors.gate import Gate
from daybook import logs, processes, serving, wiring
from daybook.background import WATCH_SECONDS, Background, open_background
from daybook.listening import Lifetime, tell_systemd_ready
from daybook.wiring import Postgres
from ledger.book import Ledger
from ledger.refusals import SetupError
from ledger.store.database import OUTDATED
from projections.memory.calls import MemoryCalls
from projections.memory.shelves import CACHE_BYTES, Shelves
from projections.recall.ranking import Search

logger = structlog.get_logger()


class Process(NamedTuple):
    probes: Probes
    lifetime: Lifetime
    search: Search
    background: Background


async def serve(
    ledger: Ledger,
    postgres: Postgres,
    data: Path,
    listener: socket.socket,
    setup: Setup,
    on_ready: Callable[[], None],
    *,
    workers: bool = True,
    count: int = 1,
) -> None:
    """The first of `count` processes. It serves as the others do, and also runs the workers and keeps Postgres up."""
    sealer = wiring.sealer(ledger, data)
    async with (
        processes.started(count - 1, listener, data) as others,
        _process(ledger, others.shared, serving.shutdown_delay()) as (probes, lifetime, search, background),
        open_app(ledger, MemoryCalls(search), sealer, setup, probes) as app,
    ):
        lifetime.on_stop.append(others.stop)
        background.watch(postgres.cluster, data, probes.metrics)
        background.start(others.keep(probes.metrics))
        # Left out on one person's machine, where nothing would start it again, and sleep or Ctrl-Z looks like a hang.
        if count > 1 or serving.public_url():
            background.start(processes.end_if_hung())
            # So that its timer is set before anything below can hang.
            await asyncio.sleep(0)
        if workers:
            await background.work(sealer, setup.gate)
        on_ready()
        tell_systemd_ready()
        await lifetime.answer(app, listener)


async def serve_beside(ledger: Ledger, data: Path, listener: socket.socket, shared: Shared | None) -> None:
    host, port, *_ = listener.getsockname()
    setup = serving.setup(host, port, data)
    async with (
        _process(ledger, shared, serving.shutdown_delay()) as (probes, lifetime, search, background),
        open_app(ledger, MemoryCalls(search), wiring.sealer(ledger, data), setup, probes) as app,
    ):
        background.start(processes.follow(lifetime, shared))
        background.start(processes.end_if_hung())
        await lifetime.answer(app, listener)


async def work(ledger: Ledger, postgres: Postgres, data: Path, listener: socket.socket | None, gate: Gate) -> None:
    async with _process(ledger, None, 0) as (probes, lifetime, _, background):
        background.watch(postgres.cluster, data, probes.metrics)
        await background.work(wiring.sealer(ledger, data), gate)
        logger.info("worker started", port=listener and listener.getsockname()[1])
        tell_systemd_ready()
        await lifetime.answer(probes.serve, listener)


@asynccontextmanager
async def _process(ledger: Ledger, shared: Shared | None, delay_seconds: int) -> AsyncIterator[Process]:
    metrics = Metrics(token, shared) if (token := serving.metrics_token()) else None
    if metrics:
        logs.on_error.append(metrics.errors.inc)
    probes, search = (
        Probes(ledger.database, metrics),
        Search(Shelves(serving.cache_bytes(CACHE_BYTES)), wiring.models()),
    )
    lifetime = Lifetime(probes, delay_seconds)
    ledger.database.on_outdated.append(lifetime.stop)
    async with open_background(ledger, search, metrics) as background:
        background.every(WATCH_SECONDS, ledger.database.ping)
        yield Process(probes, lifetime, search, background)
    if ledger.database.is_outdated:
        raise SetupError(OUTDATED)
