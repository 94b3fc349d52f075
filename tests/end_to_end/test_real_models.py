"""The default models, from the hub, and a multilingual one."""

import asyncio

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from projections.meaning import files
from projections.meaning.encoders import Embedder, cosines
from tests.support.engineering import ANSWERED, UNANSWERED
from tests.support.process import Daybook
from tests.support.sdk_client import caller, connect

pytestmark = pytest.mark.network

DEFAULTS = {"DAYBOOK_MODEL": "", "DAYBOOK_RERANKER": ""}


def session(server, token, work):
    async def run():
        async with connect(server.url, token) as client, asyncio.timeout(300):
            call = caller(client)

            async def recall(query, **options):
                """Once the model has arrived and every memory has its vector."""
                while (reply := await call("memory_recall", query=query, **options))["stale"] or "notice" in reply:
                    pass
                return [each["content"] for each in reply["memories"]]

            return await work(call, recall)

    return asyncio.run(run())


def test_a_first_run_downloads_the_model_while_serving_and_then_finds_by_meaning(folder):
    caches = {"HF_HOME": str(folder / "hub"), "XDG_CACHE_HOME": str(folder / "cache")}
    daybook = Daybook(folder / "data", environment=DEFAULTS | caches)
    daybook("account", "add", "default", "--owner", "ana")
    # What another program has fetched of the same model is not taken for it.
    for name in ("tokenizer.json", "onnx/model.onnx"):
        hf_hub_download("Xenova/all-MiniLM-L6-v2", name, cache_dir=folder / "hub" / "hub")
    assert "keyword only" in daybook("doctor")

    async def first_run(call, recall):
        for fact in ANSWERED:
            await call("memory_remember", content=fact, scope="global")
        right = [fact in (await recall(question))[:3] for fact, question in ANSWERED.items()]
        empty = [not await recall(question) for question in UNANSWERED]
        assert min(np.mean(right), np.mean(empty)) > 2 / 3
        assert (await recall("who is in charge of payments?", thorough=True))[0] == "Mira leads the billing team"
        return await recall("which time zone do we use?")

    token = daybook.token("ana", "editor")
    with daybook.serve() as server:
        answer = session(server, token, first_run)
        assert "model is ready" in server.log()
    with daybook.serve() as server:
        daybook("projections", "rebuild")
        assert "meaning" in daybook("projections", "rebuild", "meaning")
        assert session(server, token, lambda _, recall: recall("which time zone do we use?")) == answer
        assert {row["checked"]: row["differences"] for row in daybook.json("projections", "check")}["meaning"] == 0
        assert {row["state"] for row in daybook.json("doctor")} == {"ok"}

    multilingual = {"DAYBOOK_MODEL": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
    with Daybook(folder / "data", environment=multilingual).serve() as server:
        found = session(server, token, lambda _, recall: recall("Wie lange werden Protokolle aufbewahrt?"))
        assert found[0] == "Logs are kept for thirty days and then deleted"


def test_weights_converted_here_give_the_vectors_of_the_published_onnx_model():
    names = ("sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2")
    ours, published = (Embedder(files.find(name, download=True)) for name in names)
    for fact in ANSWERED:
        assert cosines(ours.embed(ours.read(fact)), published.embed(published.read(fact))[np.newaxis])[0] > 0.97
