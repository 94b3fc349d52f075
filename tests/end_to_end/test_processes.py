"""Several processes on one port, stopping under load, and what probes are told meanwhile."""

import asyncio
import itertools
import json
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import aiohttp
import httpx2
import psutil
import pytest

from daybook.postgres.cluster import Cluster, local_cluster
from daybook.postgres.home import open_home
from ledger.store.database import connect
from tests.support.light_client import LightClient
from tests.support.process import DAYBOOK, Daybook
from tests.support.watching import METRICS_TOKEN, eventually, scrape
from tests.support.web import Tab

pytestmark = pytest.mark.slow

WATCHED = {"DAYBOOK_METRICS_TOKEN": METRICS_TOKEN}
HANGS_ON_A_SIGNAL = """
import signal, sys, threading

def hang(*_):
    threading.Event().wait()

if {"daybook.beside", "serve"} & set(sys.orig_argv):
    from daybook import processes

    processes.HUNG_SECONDS = 8
    signal.signal(signal.SIGUSR1, hang)
"""


def others_of(server):
    found = []
    for child in psutil.Process(server.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            found += [child] * ("daybook.beside" in child.cmdline())
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def paused(process):
    """So that a new connection has to go to the other."""
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def test_two_processes_serve_as_one_and_none_outlives_the_first(folder):
    def saved(content):
        body = {"scope": "private", "content": content}
        return httpx2.post(f"{server.url}/api/v1/memories", json=body, headers=headers, timeout=60).is_success

    def count():
        return scrape(server.url)("requests_total", route="POST /api/v1/memories")

    daybook = Daybook(folder, environment=WATCHED)
    with daybook.serve("--processes", "2") as server:
        first, [second], cluster = psutil.Process(server.process.pid), others_of(server), Cluster(open_home(folder))
        tab = Tab(server.url)
        tab.http.headers["Connection"] = "close"
        with paused(first):
            assert tab.redeem(re.search(r"/link/\w+", server.welcome)[0]).is_signed_in
        headers = {"Authorization": f"Bearer {daybook.token('ana')}"}
        for number, process in enumerate((first, second), 1):
            with paused(process):
                assert (tab.is_signed_in, saved(f"Fact {number}"), count()) == (True, True, number)

        second.kill()
        [second] = eventually(lambda: [each for each in others_of(server) if each.pid != second.pid])
        with paused(first):
            assert (saved("Fact 3"), count(), scrape(server.url)("process_restarts_total")) == (True, 3, 1)
        assert all(eventually(lambda n=n: scrape(server.url)("process_memory_bytes", process=n)) for n in "01")
        assert cluster.home.log.read_text().count("ready to accept connections") == 1

        server.process.kill()
        assert "Daybook" not in server.process.stdout.read()
        server.process.wait()
        eventually(lambda: has_ended(second))
    assert cluster.postmaster() is None


def test_a_process_that_hangs_says_where_and_is_replaced(folder, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(HANGS_ON_A_SIGNAL)
    daybook = Daybook(folder, environment={"PYTHONPATH": str(tmp_path)})
    with daybook.serve("--processes", "3") as server:
        hung, well = others_of(server)
        hung.send_signal(signal.SIGUSR1)
        eventually(lambda: has_ended(hung))
        eventually(lambda: len(others_of(server)) == 2)
        assert " in hang\n" in server.log() and not has_ended(well)
        assert server.log().count("it is being replaced") == 1


def test_a_first_process_that_hangs_ends_the_server_so_that_it_is_started_again(folder, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(HANGS_ON_A_SIGNAL)
    daybook = Daybook(folder, environment={"PYTHONPATH": str(tmp_path)})
    with daybook.serve("--processes", "2") as server:
        [second] = others_of(server)
        assert httpx2.get(f"{server.url}/readyz", timeout=60).is_success
        server.process.send_signal(signal.SIGUSR1)
        # The other takes every new connection, so no probe can tell.
        assert httpx2.get(f"{server.url}/healthz", timeout=60).is_success
        assert server.process.wait(30) == 1 and " in hang\n" in server.log()
        eventually(lambda: has_ended(second))
    assert Cluster(open_home(folder)).postmaster() is None


def test_a_public_server_of_one_process_ends_too_if_it_hangs(folder, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(HANGS_ON_A_SIGNAL)
    public = {"PYTHONPATH": str(tmp_path), "DAYBOOK_PUBLIC_URL": "http://127.0.0.1:1"}
    with local_cluster(folder), Daybook(folder, environment=public).serve() as server:
        server.process.send_signal(signal.SIGUSR1)
        assert server.process.wait(30) == 1 and " in hang\n" in server.log()


def test_on_sigterm_readiness_fails_first_and_every_call_that_was_taken_is_answered(folder):
    daybook, stored, recalls = Daybook(folder, environment={"DAYBOOK_SHUTDOWN_DELAY_SECONDS": "3"}), [], []

    def status(path):
        return httpx2.get(server.url + path, timeout=60).status_code

    async def caller(client, numbers):
        with suppress(aiohttp.ClientConnectionError):
            for number in numbers:
                stored.append(await client.call("memory_remember", scope="private", content=f"Fact {number}"))
                recalls.append(await client.call("memory_recall", scope="private", limit=1))

    async def load(token):
        async with LightClient(server.url, token) as client:
            numbers = itertools.count()
            await asyncio.gather(*(caller(client, numbers) for _ in range(16)))

    async def counts():
        async with connect(cluster.url) as connection:
            return await connection.fetchrow(
                """select (select count(*) from daybook.memory_heads),
                (select count(distinct call) from daybook.receipts where tool = 'memory_recall')"""
            )

    with daybook.serve("--processes", "2") as server, ThreadPoolExecutor() as threads:
        [second], loading = others_of(server), threads.submit(asyncio.run, load(daybook.token("ana", "editor")))
        eventually(lambda: len(stored) > 50)
        server.process.terminate()
        eventually(lambda: server.log().count('"stopping"') == 2)
        before = len(stored)
        assert ({status("/readyz") for _ in range(3)}, status("/healthz")) == ({503}, 200)
        loading.result(60)
        assert (server.process.wait(60), has_ended(second), len(stored) > before + 16) == (0, True, True)
        assert server.log().count('"steps_cut_short":0,"calls_left":0') == 2
        assert '"level":"error"' not in server.log()
    assert Cluster(open_home(folder)).postmaster() is None
    with local_cluster(folder) as cluster:
        assert tuple(asyncio.run(counts())) == (len(stored), len(recalls))


def test_a_write_that_is_still_waiting_when_the_port_closes_is_committed_and_acknowledged(folder):
    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    async def write_behind_a_lock(token):
        async with connect(Cluster(open_home(folder)).url) as holder, LightClient(server.url, token) as client:
            async with holder.transaction():
                await holder.execute("select from daybook.accounts for no key update")
                writing = asyncio.create_task(client.call("memory_remember", scope="private", content="In flight"))
                await asyncio.to_thread(eventually, lambda: scrape(server.url)("queued", queue="commands"))
                server.process.terminate()
                await asyncio.to_thread(eventually, is_closed)
                assert not writing.done()
            return await writing

    daybook = Daybook(folder, environment=WATCHED)
    with daybook.serve("--no-workers") as server:
        assert asyncio.run(write_behind_a_lock(daybook.token("ana", "editor")))["status"] == "stored"
        assert server.process.wait(60) == 0


def test_a_worker_answers_probes_and_scrapes_even_while_postgres_is_down(folder):
    with local_cluster(folder) as cluster:
        daybook = Daybook(folder / "data", environment=WATCHED | {"DAYBOOK_DATABASE_URL": cluster.url})
        daybook("migrate")
        assert "16 or more" in daybook.fails("worker", DAYBOOK_METRICS_TOKEN="short")
        with subprocess.Popen(
            [*DAYBOOK, "worker", "--port", "0"], env=daybook.environment, stderr=subprocess.PIPE
        ) as worker:
            try:
                url = f"http://127.0.0.1:{json.loads(worker.stderr.readline())['port']}"
                paths = ("/healthz", "/readyz", "/metrics", "/mcp")
                eventually(lambda: scrape(url)("database_up"))
                assert [httpx2.get(url + path).status_code for path in paths] == [200, 200, 401, 404]
                cluster.stop()
                eventually(lambda: not scrape(url)("database_up"))
                assert [httpx2.get(url + path).status_code for path in paths[:2]] == [200, 503]
            finally:
                worker.terminate()
            assert worker.wait(60) == 0, worker.stderr.read().decode()
