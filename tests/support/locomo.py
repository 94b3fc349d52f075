"""Recall quality on LoCoMo (Maharana et al., CC BY-NC 4.0), from a folder of JSON Lines that the caller supplies."""

import json
from statistics import mean


def read(folder, name):
    return [json.loads(line) for line in (folder / f"{name}.jsonl").read_text("utf-8").splitlines()]


async def save(call, items, prefix=""):
    """One at a time, so that ties break alike in every run. Gives the memory's id for each item's."""
    return {
        item["id"]: (await call("memory_remember", content=item["text"], scope=prefix + item["scope"]))["memory"]["id"]
        for item in items
    }


async def ask(call, questions, prefix="", **options):
    return [
        await call("memory_recall", query=question["query"], scope=prefix + question["scope"], **options)
        for question in questions
    ]


def recall_at_10(ids, questions, replies):
    """The mean share of a question's relevant items that are in its top ten, as a percentage."""
    tops = [{memory["id"] for memory in reply["memories"][:10]} for reply in replies]
    shares = (mean(ids[item] in top for item in each["relevant"]) for each, top in zip(questions, tops, strict=True))
    return 100 * mean(shares)
