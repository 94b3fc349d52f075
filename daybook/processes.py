"""A server's further processes. They take connections from its socket, and end with it however it ends."""

import asyncio
import faulthandler
import os
import shutil
import socket
import sys
import tempfile
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import structlog

from api.metrics import Metrics, Shared
from daybook import serving
from daybook.listening import Lifetime
from ledger.refusals import SetupError

RESTART_SECONDS = 1
RESTART_MAX_SECONDS = 30
HUNG_SECONDS = 60
# A write to a mapped file on a full disk kills the writer, so the metrics' files go in memory where they can.
_MEMORY = "/dev/shm"

logger = structlog.get_logger()


class Others:
    def __init__(self, listener: socket.socket, data: Path, shared: Shared | None) -> None:
        self._listener, self._data, self.shared = listener, data, shared
        self._running: dict[int, Process] = {}
        self._is_stopping = False

    async def start(self, number: int) -> bool:
        """Says whether it came to serve."""
        socket, folder = self._listener.fileno(), self.shared.folder if self.shared else ""
        process = self._running[number] = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "daybook.beside", str(number), str(socket), str(self._data), folder),
            stdin=PIPE,
            stdout=PIPE,
            pass_fds=[socket],
            # So that Ctrl-C reaches the first process alone, which passes it on.
            start_new_session=True,
        )
        if self._is_stopping:
            self.stop()
        assert process.stdout
        return bool(await process.stdout.readline())

    async def keep(self, metrics: Metrics | None) -> None:
        await asyncio.gather(*(self._keep(number, metrics) for number in self._running))

    def stop(self) -> None:
        self._is_stopping = True
        for process in self._running.values():
            with suppress(ProcessLookupError):
                process.terminate()

    async def close(self) -> None:
        if not self._is_stopping:
            self.stop()
        await asyncio.gather(*(process.wait() for process in self._running.values()))

    async def _keep(self, number: int, metrics: Metrics | None) -> None:
        pause = RESTART_SECONDS
        while True:
            status = await self._running[number].wait()
            await asyncio.sleep(pause)
            if self._is_stopping:
                return
            logger.error("a server process ended, so it is being replaced", number=number, status=status)
            if metrics:
                metrics.restarts.inc()
            pause = RESTART_SECONDS if await self.start(number) else min(2 * pause, RESTART_MAX_SECONDS)


@asynccontextmanager
async def started(count: int, listener: socket.socket, data: Path) -> AsyncIterator[Others]:
    shared = None
    if count and serving.metrics_token():
        parent = _MEMORY if os.access(_MEMORY, os.W_OK) else None
        shared = Shared(tempfile.mkdtemp(prefix="daybook-metrics-", dir=parent), 0)
    others = Others(listener, data, shared)
    try:
        if not all(await asyncio.gather(*map(others.start, range(1, count + 1)))):
            raise SetupError("A server process did not start. Its own line, above, says why.")
        yield others
    finally:
        await others.close()
        _clear(shared)


async def follow(lifetime: Lifetime, shared: Shared | None) -> None:
    """In a further process. Its input is a pipe from the first, which the kernel closes even after kill -9."""
    first = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(first), sys.stdin)
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), b"serving\n")
    await first.read()
    # Whatever starts the server again needs its port.
    lifetime.delay_seconds = 0
    lifetime.stop()
    _clear(shared)


async def end_if_hung() -> None:
    """If this process's event loop stands still, it prints where each thread is and exits, to be replaced.

    No probe would notice while another process answers on the port. The first takes the others with it as it exits.
    The timer is a thread in C, so it needs neither the loop, nor the interpreter's lock, nor another process.
    uvicorn's own check is answered by a Python thread, which goes on answering while the loop is stuck.
    """
    try:
        while True:
            faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
            await asyncio.sleep(HUNG_SECONDS / 10)
    finally:
        faulthandler.cancel_dump_traceback_later()


def _clear(shared: Shared | None) -> None:
    if shared:
        shutil.rmtree(shared.folder, ignore_errors=True)
