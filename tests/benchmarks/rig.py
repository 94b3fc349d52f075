"""What the benchmarks share: a server on a fresh cluster, the empty tool beside it, and the report."""

import re
import socket
import subprocess
import sys
import time
from argparse import Namespace
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from daybook.postgres.cluster import Cluster
from ledger.access.people import CreateAccount
from ledger.access.scopes import CreateScope
from ledger.book import Ledger
from ledger.events import OPERATOR, Actor
from ledger.memory.remember import Remember
from tests.benchmarks.corpus import Corpus
from tests.support.light_client import LightClient, share_out
from tests.support.process import Daybook, Server

ROUNDS = 5


class Rig(NamedTuple):
    daybook: Daybook
    server: Server
    cluster: Cluster
    ledger: Ledger
    empty: LightClient
    corpus: Corpus
    options: Namespace

    @asynccontextmanager
    async def account(self, slug, scopes):
        """Yields an assistant's client, and a function that fills a scope straight through the ledger."""
        account = await self.ledger.create_account(slug, CreateAccount("ana", solo=False))
        await share_out(scopes, lambda name: account.submit(OPERATOR, CreateScope(name, writes="open", lead="ana")))
        secret, done = await (await account.arrive()).issue_token("ana", "bench")
        writer = Actor("rest", done.caller.directory.owner.id)

        async def fill(scope, count, callers=256):
            facts = self.corpus.facts(count)
            return await share_out(facts, lambda fact: account.submit(writer, Remember(scope=scope, **fact)), callers)

        async with LightClient(self.server.url, secret) as client:
            client.secret = secret
            yield client, fill

    def settle(self):
        """Waits until the workers have caught up, so that one measurement does not pay for the last."""
        started = time.perf_counter()
        while _is_behind(self.daybook.json("projections", "status")):
            time.sleep(min(5, 0.1 + (time.perf_counter() - started) / 20))
        return time.perf_counter() - started


def _is_behind(rows):
    """A new account has no row for `meaning` until its first batch is embedded."""
    embedding = {row["account"] for row in rows if row["projection"] == "meaning"}
    return any(row["lag"] or (embedding and row["account"] not in embedding) for row in rows)


def peak_mb(pid):
    """Linux only."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


@contextmanager
def empty_tool():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "tests.benchmarks.empty_tool", str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.terminate()


async def p50_ms(items, act):
    times = []
    for item in items:
        started = time.perf_counter()
        await act(item)
        times.append(time.perf_counter() - started)
    return 1000 * median(times)


async def beside(ours, floor):
    """The medians of rounds that alternate, so that a noisy moment falls on both sides."""
    rounds = [(await ours(), await floor()) for _ in range(ROUNDS)]
    return median(pair[0] for pair in rounds), median(pair[1] for pair in rounds)


def report(what, value, unit, baseline=None, at_least=None, at_most=None):
    """A target is for the ratio where there is a baseline, and for the value where there is none."""

    def number(each):
        return f"{each:,.0f}" if each >= 100 else f"{each:.3g}"

    judged = value / baseline if baseline else value
    target = ""
    if at_least or at_most:
        met = judged >= at_least if at_least else judged <= at_most
        target = f"{'≥' if at_least else '≤'} {number(at_least or at_most)}: {'met' if met else 'MISSED'}"
    against = f"{number(baseline)} | {judged:.2f}" if baseline else " | "
    print(f"| {what} | {number(value)} {unit} | {against} | {target} |", flush=True)
