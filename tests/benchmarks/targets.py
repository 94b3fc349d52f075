"""The headline targets, in one run with default settings. In the largest account, most vectors are synthetic."""

import asyncio
import subprocess
import sys
import time
from itertools import takewhile

from tests.benchmarks.filling import FIRST_SCOPE, SCOPE_SIZE, Filling
from tests.benchmarks.rig import beside, p50_ms, peak_mb, report
from tests.support.light_client import LightClient, share_out

PEER_MEMORIES = 1_000
BURST_SECONDS = 30
# The rate of a rebuild at the largest size, as a share of that at a tenth of it, that counts as linear.
LINEAR = 0.8


async def targets(rig):
    if not rig.options.peer:
        print("| No --peer was given, so the targets that name it are not judged | | | | |")
    async with LightClient(rig.options.peer or rig.server.url, "none") as client:
        peer = client if rig.options.peer else None
        await _remember(rig, peer)
        await _recall(rig, peer)
    await _growth(rig, await _single_remembers(rig))


async def _remember(rig, peer):
    def floor():
        return share_out(rig.corpus.facts(3_000), lambda fact: rig.empty.call("nothing", scope="notes", **fact))

    theirs = peer and await share_out(
        rig.corpus.facts(PEER_MEMORIES), lambda fact: peer.result("memory_store", content=fact["content"])
    )
    async with rig.account("remember", ["notes"]) as (client, _):
        before, facts, end = await floor(), rig.corpus.facts(100_000), time.perf_counter() + BURST_SECONDS
        ours = await share_out(
            takewhile(lambda _: time.perf_counter() < end, facts),
            lambda fact: client.call("memory_remember", scope="notes", **fact),
        )
    waited, what = rig.settle(), f"Remember, 16 callers for {BURST_SECONDS} s"
    if peer:
        report(f"{what}, beside mcp-memory-service", ours, "/s", theirs, at_least=20)
    report(f"{what}, beside the empty tool", ours, "/s", (before + await floor()) / 2, at_least=1 / 3)
    report("Until all of those are embedded", waited, "s")


async def _recall(rig, peer):
    def rate(act, count):
        return lambda: share_out(rig.corpus.questions(count), act)

    if peer:
        baseline, name = (
            rate(lambda query: peer.result("memory_search", query=query, limit=10), 120),
            "the peer at 1,000",
        )
    else:
        baseline, name = rate(lambda query: rig.empty.call("nothing", query=query), 1_000), "the empty tool"
    for size, times in ((1_000, 8), (10_000, 5)):
        async with rig.account(f"recall-{size}", ["notes"]) as (client, fill):
            await fill("notes", size)
            rig.settle()
            reply = await client.call("memory_recall", query="anything", scope="notes")
            assert (reply["mode"], reply["stale"]) == ("hybrid", False), (reply["mode"], reply["stale"])
            search = rate(lambda query: client.call("memory_recall", query=query, scope="notes"), 1_000)
            ours, theirs = await beside(search, baseline)
            report(f"Recall, 16 callers, {size:,} memories, beside {name}", ours, "/s", theirs, peer and times)


async def _single_remembers(rig):
    async with rig.account("single", ["notes"]) as (client, _):
        rate = await share_out(
            rig.corpus.facts(2_000), lambda fact: client.call("memory_remember", scope="notes", **fact), callers=1
        )
    report("Remember, one caller", rate, "/s")
    return rate


async def _growth(rig, single_rate):
    largest = max(rig.options.sizes)
    async with rig.account("growing", [FIRST_SCOPE]) as (client, fill):
        filling = await Filling.of(rig, "growing")
        # The scope that is searched has real vectors, so that questions find something in it.
        await fill(FIRST_SCOPE, SCOPE_SIZE)
        rig.settle()
        filling.sizes[FIRST_SCOPE] = SCOPE_SIZE
        await filling.catch_up()
        before = await _latencies(rig, client)
        await _commands(rig, client)
        await filling.grow_to(largest // 10)
        smaller = _rebuild(rig, largest // 10, single_rate)
        held = await _database_bytes(rig)
        await filling.grow_to(largest)
        report("Disk for each memory", (await _database_bytes(rig) - held) / (largest - largest // 10), "bytes")
        for name, after in (await _latencies(rig, client)).items():
            what = f"{name} p50 in a scope of 1,000, in an account of {largest:,}, beside it alone"
            report(what, after, "ms", before[name], at_most=1.5)
        report("The server's peak memory", peak_mb(rig.server.process.pid), "MB")
        rate = _rebuild(rig, largest, single_rate)
        report(f"The same, beside the rebuild of {largest // 10:,}", rate, "events/s", smaller, at_least=LINEAR)


async def _database_bytes(rig):
    async with rig.ledger.database.connection() as connection:
        return await connection.fetchval("select pg_database_size(current_database())")


async def _latencies(rig, client):
    def latency(act):
        return lambda: p50_ms(rig.corpus.questions(200), act)

    recall, context = await beside(
        latency(lambda query: client.call("memory_recall", query=query, scope="notes")),
        latency(lambda _: client.call("memory_load_context", scope="notes")),
    )
    return {"Recall": recall, "Context": context}


def _rebuild(rig, size, single_rate):
    """The whole command, from its start to its end."""
    started = time.perf_counter()
    rows = rig.daybook.json("projections", "rebuild", "--account", "growing")
    rate = rows[0]["events"] / (time.perf_counter() - started)
    assert "meaning" not in [row["rebuilt"] for row in rows]
    report(f"Rebuild of {size:,}, embeddings reused, beside one caller's remembers", rate, "events/s", single_rate, 15)
    return rate


async def _commands(rig, client):
    """Each from its start to its end, with the call that it makes."""
    variables = {"DAYBOOK_URL": rig.server.url, "DAYBOOK_TOKEN": client.secret}

    def latency(run):
        return lambda: p50_ms(rig.corpus.questions(3), lambda text: asyncio.to_thread(run, text))

    for arguments in (
        lambda _: ["--help"],
        lambda text: ["recall", text, "--scope", "notes"],
        lambda _: ["context", "--scope", "notes"],
        lambda text: ["remember", text, "--scope", "private"],
    ):
        ours, bare = await beside(
            latency(lambda text, arguments=arguments: rig.daybook(*arguments(text), **variables)),
            latency(lambda _: subprocess.run([sys.executable, "-c", ""], check=True)),
        )
        report(f"`daybook {arguments('')[0]}`, beside a bare Python", ours, "ms", bare, at_most=10)
