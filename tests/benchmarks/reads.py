"""Recall and context through MCP, REST and the command line, and the quality of recall."""

import asyncio
import subprocess
import sys

from tests.benchmarks.rig import beside, p50_ms, report
from tests.support import locomo
from tests.support.light_client import share_out


async def recall(rig):
    for size in (100, 10_000):
        async with rig.account(f"recall-{size}", ["notes"]) as (client, fill):
            await fill("notes", size)
            rig.settle()
            await _latencies(rig, client, size)


async def _latencies(rig, client, size):
    def latency(act, count=200):
        return lambda: p50_ms(rig.corpus.questions(count), act)

    def search(query):
        return client.call("memory_recall", query=query, scope="notes")

    def nothing(query):
        return rig.empty.call("nothing", query=query, scope="notes")

    report(f"First recall after a start, {size:,} memories", await latency(search, 1)(), "ms")
    target = 5 if size == 10_000 else None
    for name, act, at_most in (
        ("`memory_recall`", search, target),
        ("`memory_load_context`", lambda _: client.call("memory_load_context", scope="notes"), target),
        (
            "`GET /memories`",
            lambda q: client.rest("GET", "/api/v1/memories", params={"query": q, "scope": "notes"}),
            None,
        ),
    ):
        ours, empty = await beside(latency(act), latency(nothing))
        report(f"{name} p50, {size:,} memories", ours, "ms", empty, at_most=at_most)
    ours, empty = await beside(
        lambda: share_out(rig.corpus.questions(1_000), search), lambda: share_out(rig.corpus.questions(1_000), nothing)
    )
    report(f"`memory_recall`, 16 callers, {size:,} memories", ours, "/s", empty)

    variables = {"DAYBOOK_URL": rig.server.url, "DAYBOOK_TOKEN": client.secret}
    ours, bare = await beside(
        latency(lambda query: asyncio.to_thread(rig.daybook, "recall", query, **variables), 3),
        latency(lambda _: asyncio.to_thread(subprocess.run, [sys.executable, "-c", ""]), 3),
    )
    report(f"`daybook recall` p50, {size:,} memories, beside a bare Python", ours, "ms", bare)


async def quality(rig, folder):
    for items_name, questions_name, target in (("facts", "fact_queries", 69), ("turns", "turn_queries", None)):
        items, questions = locomo.read(folder, items_name), locomo.read(folder, questions_name)
        async with rig.account(items_name, sorted({item["scope"] for item in items})) as (client, _):
            ids = await locomo.save(client.call, items)
            score = locomo.recall_at_10(ids, questions, await locomo.ask(client.call, questions))
        report(f"LoCoMo {items_name}, recall@10", score, "%", at_least=target)
