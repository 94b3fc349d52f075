"""Ranking, `similar`, and the models' comings and goings. The tiny models show the plumbing, and no meaning."""

import asyncio
import random
import shutil
import threading

import pytest

from ledger.events import MemoryText
from projections.meaning import files
from projections.meaning import projection as meaning
from projections.meaning.encoders import Embedder
from projections.meaning.models import Model
from projections.recall import projection, similar
from projections.runner import upkeep
from projections.runner.steps import Backlog
from projections.runner.worker import Pacer
from tests.support import tiny_model
from tests.support.site import no_progress


@pytest.fixture(params=["keyword", "hybrid", "thorough"])
def search(request, site, team, tiny):
    user = team.ana if request.param == "keyword" else team.ana.at(site.another(models=tiny, embed_tail_max=50))

    def found(query, **fields):
        reply = user.get("/memories", query=query, thorough=request.param == "thorough", **fields)
        assert (reply["mode"], reply["stale"]) == (request.param, False)
        return [each["content"] for each in reply["memories"]]

    found.user = user
    return found


EXACT = {
    "db.pool": ("Twenty connections at most", {"key": "db.pool"}),
    "DB.POOL": ("Twenty connections at most", {"key": "db.pool"}),
    "why does getUser fail for a user": ("Call getUser with care, among many other things that one should do", {}),
    "app.py": ("The entry point, as every newcomer is told, is src/app.py", {}),
    "v1.2.3": ("The regression came with the long-awaited release v1.2.3", {}),
    "ERR_CONN_RESET": ("A proxy restart shows up as ERR_CONN_RESET in the browser", {}),
    "10.0.3.17": ("The metrics endpoint of the old cluster listens on 10.0.3.17:8443", {}),
    "node 20.11.1": ("Every service that we still maintain runs on Node v20.11.1", {}),
    "--force": ("Nobody may ever use git push --force on a shared branch", {}),
    "zanzibar": ("See the details", {"details": "filler words " * 7_000 + "ending in Zanzibar"}),
    "anzib": ("See the details", {"details": "filler words " * 7_000 + "ending in Zanzibar"}),
}
NEAR = [
    "db pool db.pool",
    "getUsers fail for a user",
    "app py",
    "v1.2.30 and 3.2.1",
    "err conn reset",
    "Host 10.0.17.3",
    "Node 18.20.1, 11 of",
    "We force",
    "Lunch, e.g. for on-call",
]


@pytest.mark.parametrize("projected", [True, False])
def test_an_exact_key_or_identifier_ranks_first(team, search, projected):
    for content, fields in [*EXACT.values(), *((content, {}) for content in NEAR)]:
        team.ana.save(content, **fields)
    if projected:
        team.catch_up()
    assert {query: search(query)[0] for query in EXACT} == {query: content for query, (content, _) in EXACT.items()}


def test_words_that_are_only_joined_do_not_outrank_the_answer(team):
    for content in ("Roll back a deploy with helm", "Lunch, e.g. for on-call"):
        team.ana.save(content)
    assert team.ana.found("roll back a helm deploy, e.g. when on-call")[0] == "Roll back a deploy with helm"


def test_filters_come_before_the_cut_and_ties_go_to_the_newest(team, search):
    for number in range(12):
        team.ana.save("The same words", key=f"k{number}", type="gotcha" if number < 2 else "fact")
    reply = search.user.get("/memories", query="same words", type="gotcha", limit=2)
    assert [each["key"] for each in reply["memories"]] == ["k1", "k0"]


def test_paging_misses_nothing_when_earlier_results_are_forgotten(team):
    for number in range(25):
        team.ana.save(f"Obsolete note {number}")
    cursor, seen = None, 0
    while (page := team.ana.get("/memories", query="obsolete", cursor=cursor)) and page["memories"]:
        seen += sum(team.ana.rest("DELETE", f"/memories/{each['id']}")["deleted"] for each in page["memories"])
        if not (cursor := page["cursor"]):
            break
    assert seen == 25


def test_a_pile_of_combining_marks_is_read_as_its_first_few():
    piles = ["a" + "\u0301" * count + "\u0316" * count for count in (40, 49_999)]
    assert (
        len({(*projection.term_columns(MemoryText(pile)), projection.words(MemoryText(pile))) for pile in piles}) == 1
    )


class TestSimilar:
    @staticmethod
    def to(user, content, scope="wiki"):
        return [each["content"] for each in user.post("/memories", content=content, scope=scope)["similar"]]

    def test_it_lists_three_live_memories_of_the_same_scope_closest_first(self, team):
        for content in (
            "Lunch is at noon",
            "The cache timeout is 5 seconds",
            *(f"Timeout {n} in seconds" for n in range(3)),
        ):
            team.ana.save(content, "wiki")
        team.ana.save("The cache timeout is 7 seconds", "private")
        team.ana.save("The cache timeout is 8 seconds", "wiki", valid_until="2020-01-01")
        team.ana.rest("DELETE", f"/memories/{team.ana.save('The cache timeout is 6 seconds', 'wiki')['id']}")
        expected = ["The cache timeout is 5 seconds", "Timeout 2 in seconds", "Timeout 1 in seconds"]
        assert self.to(team.ana_app, "The cache timeout is 9 seconds") == expected
        assert len(team.ana.get("/receipts")["items"][0]["memories"]) == 4
        assert self.to(team.ana_app, "Parking is behind the building") == []

    def test_forgotten_memories_do_not_make_a_term_common(self, team, monkeypatch):
        monkeypatch.setattr(similar, "COMMON", 3)
        saved = [team.ana.save(f"Heron {number}", "wiki") for number in range(8)]
        assert self.to(team.ana, "Heron") == []
        for memory in saved[1:]:
            team.ana.rest("DELETE", f"/memories/{memory['id']}")
        assert self.to(team.ana, "Heron") == ["Heron 0"]

    def test_forgotten_memories_do_not_decide_which_terms_are_rarest(self, team, monkeypatch):
        monkeypatch.setattr(similar, "RAREST", 1)
        saved = [team.ana.save(f"{'Egret' if number < 5 else 'Heron'} {number}", "wiki") for number in range(11)]
        for memory in saved[9:]:
            team.ana.rest("DELETE", f"/memories/{memory['id']}")
        assert self.to(team.ana, "Egret heron") == ["Heron 8", "Heron 7", "Heron 6"]

    def test_saves_that_finish_together_are_told_what_each_is_told_alone(self, site, team, monkeypatch):
        dice, words = random.Random(0), [f"word{number}" for number in range(25)]
        saves = [
            {"content": " ".join(dice.sample(words, dice.randint(1, 9))), "scope": dice.choice(["wiki", "private"])}
            for _ in range(60)
        ]
        for each in saves:
            team.ana.save(**each)
        alone = [self.to(team.ana, **each) for each in saves]
        sizes, real = [], similar._resembling
        monkeypatch.setattr(similar, "_resembling", lambda *given: sizes.append(len(given[-1])) or real(*given))
        replies = site.together([team.ana.send("POST", "/api/v1/memories", json=each) for each in saves])
        assert [[each["content"] for each in reply.json()["similar"]] for reply in replies] == alone
        assert min(max(sizes), sum(map(bool, alone))) > 5


class TestModels:
    def test_calls_that_queue_for_a_model_go_on_in_waves_and_none_is_left(self, site, monkeypatch):
        monkeypatch.setattr("os.cpu_count", lambda: 2)
        model, released = Model(Embedder, None), []

        async def call(gate):
            await model.run(gate.wait)
            await model.wave()
            released.append(gate)

        async def finish_one_by_one():
            gates, counts = [threading.Event() for _ in range(6)], []
            calls = [asyncio.create_task(call(gate)) for gate in gates]
            await asyncio.sleep(0)
            for done, gate in enumerate(gates, 1):
                gate.set()
                while model.waiting > len(gates) - done:
                    await asyncio.sleep(0)
                await asyncio.sleep(0)
                await asyncio.sleep(0)
                counts.append(len(released))
            await asyncio.gather(*calls)
            return counts

        assert site.run(finish_one_by_one()) == [0, 0, 3, 4, 5, 6]

    def test_without_a_model_a_save_is_found_by_keyword_and_the_answer_says_so(self, site, team, tiny, folder):
        broken = shutil.copytree(tiny[0], folder / "broken")
        (broken / "model.onnx").write_text("not a model")
        for name, cause in (
            (str(broken), "damaged"),
            (str(folder / "gone"), "no folder"),
            (str(folder), "needs"),
            (None, "off"),
        ):
            server = site.another(models=[name, name])
            team.ana.at(server).save(f"Saved while the model is {cause}")
            reply = team.ana.at(site.another(models=[name, name])).get("/memories", query=cause, thorough=True)
            assert (reply["count"], reply["mode"]) == (1, "keyword")
            assert all(words in reply["notice"] for words in ("keyword only", "Not reranked"))
            assert cause in server.search.models.embedder.problem
        assert "keyword only" in team.ana.get("/context", task="anything")["notice"]

    def test_the_reranker_is_loaded_by_its_first_use(self, site, team, tiny):
        server = site.another(models=tiny)
        team.ana.save("A fact")
        team.ana.at(server).found("fact")
        assert server.search.models.reranker.ready is None
        assert team.ana.at(server).get("/memories", query="fact", thorough=True)["mode"] == "thorough"

    def test_a_backlog_of_vectors_hides_no_keyword_hit_and_is_called_stale(self, site, tiny):
        team = site.another(models=tiny).team()
        for number in range(20):
            team.ana.save(f"Note {number}", "wiki")
        team.ben.save("Note of my own")
        replies = [team.ben.get("/memories", query="note", scope=scope, limit=50) for scope in ("wiki", "private")]
        assert [(reply["count"], reply["stale"]) for reply in replies] == [(20, True), (1, False)]
        team.catch_up()
        assert not team.ben.get("/memories", query="note")["stale"]

    def test_changing_the_model_is_an_online_rebuild_and_so_is_changing_back(self, site, tiny, folder):
        first = site.another(models=tiny, embed_tail_max=0)
        team, other = first.team(), tiny_model.make(folder / "other", seed=1)
        for number in range(70):
            team.ana.save(f"Note {number}")
        team.catch_up()
        before = team.ana.get("/memories", query="note 7")
        for name in (other, tiny[0]):
            server = site.another(models=[name], embed_tail_max=0)
            user, runner, stale = team.ana.at(server), server.runners[1], []
            while team.id in site.run(runner.due()):
                reply = user.get("/memories", query="note 7")
                assert reply["memories"][0]["content"] == "Note 7"
                stale.append(reply["stale"])
                site.run(runner.step(team.id))
            assert (stale[0], stale[-1], team.count("meaning_rows")) == (True, False, 70)
            assert site.run(upkeep.check(runner, team.id, meaning.NAME, no_progress))[1] == 0
            assert name == tiny[0] or team.id not in site.run(first.runners[1].due())
        assert user.get("/memories", query="note 7") == before

    def test_the_same_files_are_the_same_model_wherever_they_are(self, tiny, folder):
        copy = shutil.copytree(tiny[0], folder / "copy")
        assert files.find(str(copy), download=False).fingerprint == files.find(tiny[0], download=False).fingerprint
        (copy / "model.onnx.data").write_bytes((copy / "model.onnx.data").read_bytes()[::-1])
        assert files.find(str(copy), download=False).fingerprint != files.find(tiny[0], download=False).fingerprint

    def test_text_outside_the_vocabulary_is_not_searched_by_meaning(self, site, team, tiny):
        for content in ("🚀", "备份"):
            team.ana.save(content)
        assert team.ana.at(site.another(models=tiny)).found("🎉") == []


def test_embedding_gives_way_to_an_accounts_own_bulk_writes_and_to_no_one_elses():
    now, heads, allowed = 0.0, {"bulk": 0, "quiet": 0}, {"bulk": 0, "quiet": 0}
    pacer = Pacer(lambda: now)
    for tick in range(100):
        now = tick / 10
        for account, step in (("bulk", 50), ("quiet", 1)):
            heads[account] += step
            allowed[account] += pacer.allows(account, Backlog(heads[account], 1_000))
    assert (5 <= allowed["bulk"] <= 12, allowed["quiet"]) == (True, 100)
    for tick in range(100, 170):
        now = tick / 10
        resumed = pacer.allows("bulk", Backlog(heads["bulk"], 1_000))
    assert resumed
