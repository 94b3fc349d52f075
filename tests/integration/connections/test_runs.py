"""Runs: leases, cursors, and sources that are slow, fail, or are stopped midway."""

import threading

import pytest
from structlog.testing import capture_logs

from connectors import running
from connectors.records import Failed, Record
from connectors.sources import catalogue
from connectors.sources.source import SourceFailed
from ledger import limits
from ledger.memory.facts import Fact
from ledger.refusals import Unavailable
from ledger.store.runs import LEASE_SECONDS
from projections.transfer import bringing
from tests.support.connecting import MAIL, Worker, run_now, waiting
from tests.support.web import signed_in


class Script:
    """Stands for every source. It gives the `items` after its cursor. With the secret `slow`, it first waits."""

    def __init__(self):
        self.items, self.is_whole, self.cursors = [Fact("The staging host is heron", "1")], False, []
        self.is_waiting, self.may_go = threading.Event(), threading.Event()

    def open(self, settings, secret, reach, cursor):
        script = self

        class Source:
            is_whole = script.is_whole

            def records(self):
                script.cursors.append(cursor)
                if secret == "slow":
                    script.is_waiting.set()
                    script.may_go.wait(60)
                for item in script.items[0 if self.is_whole else int(cursor or 0) :]:
                    if isinstance(item, Exception):
                        raise item
                    yield Record("OPS", 0, item)
                self.cursor = str(len(script.items))

        return Source()


@pytest.fixture
def script(monkeypatch):
    monkeypatch.setattr(catalogue, "open_source", (script := Script()).open)
    yield script
    script.may_go.set()


def held_up(it, script, worker=None):
    tasks = (worker or it.work).start()
    assert script.is_waiting.wait(60)
    return tasks


def test_a_failed_run_loses_nothing_and_repeats_nothing(it, script, monkeypatch):
    path, real = it.on(it.ana, "plan"), bringing.bring
    it.work()
    script.items += [Fact("Deploys are on Tuesday", "2"), SourceFailed("It broke off.")]
    assert run_now(it, it.ana, path)["error"] == "It broke off."
    script.items[-1] = Fact("CI runs on Debian", "3")

    async def once(visit, batch):
        if batch.facts[0].source == "3":
            raise Unavailable("The database did not answer.")
        return await real(visit, batch)

    with monkeypatch.context() as patch:
        patch.setattr(limits, "IMPORT_BATCH_MAX", 1)
        patch.setattr(bringing, "bring", once)
        run = run_now(it, it.ana, path)
    assert (run["imported"], run["error"]) == (1, "The database did not answer.")
    run = run_now(it, it.ana, path)
    assert (run["imported"], run["unchanged"], len(waiting(it.ana, "plan"))) == (1, 1, 3)
    it.ana.rest("PATCH", path, name="Renamed")
    run_now(it, it.ana, path)
    it.ana.rest("PATCH", path, source=it.source | {"projects": ["OPS", "WEB"]})
    run_now(it, it.ana, path)
    assert script.cursors == [None, "1", "1", "1", "3", None]


@pytest.mark.slow
def test_a_fault_shows_nothing_of_its_message_and_runs_are_bounded(it, script):
    path = it.on(it.ana, "plan")
    script.items = [Failed("It has no text.")] * 12
    it.work()
    [run] = it.ana.get(path)["runs"]
    assert (run["failed"], len(run["failures"])) == (12, limits.RUN_FAILURES_KEPT)
    script.items.append(ValueError("kestrel"))
    with capture_logs():
        for _ in range(limits.RUNS_KEPT):
            it.site.clock.advance(hours=1)
            it.work()
    errors = [each["error"] for each in it.ana.get(path)["runs"]]
    assert errors == ["Daybook failed. The operator's log has the cause."] * limits.RUNS_KEPT


@pytest.mark.slow
def test_a_whole_source_proposes_to_end_what_it_has_dropped(it, script):
    script.is_whole, path = True, it.on(it.ana, "site")
    for items in ([], None):
        it.work()
        assert it.ana.found(scope="site") == ([] if items == [] else ["The staging host is heron"])
        it.ana.post(f"/proposals/{waiting(it.ana, 'site')[0]['id']}/approve")
        it.site.clock.advance(hours=1)
        script.items = []
    assert (it.ana.get(path)["runs"][0]["removed"], it.ana.found(scope="site")) == (1, [])


@pytest.mark.slow
def test_mail_is_never_approved_in_bulk_even_once_its_connection_is_gone(it, script):
    it.ana.change("PUT", "/switches/mail_connections", value=True)
    path = it.on(it.ana, "plan", source=MAIL)
    it.work()
    it.ana.rest("DELETE", path)
    [proposal] = waiting(it.ana, "plan")
    assert "one at a time" in it.ana.post("/imports/approve", ids=[proposal["id"]])["results"][0]["detail"]
    tab = signed_in(it.team, "ana").get("/approvals")
    assert "approve_imports" not in tab.offers
    assert "Approved." in tab.do("approve").text


def test_two_workers_never_share_a_run_and_a_dead_ones_is_taken_up(it, script):
    path, other = it.on(it.ana, "plan", secret="slow"), Worker(it.site.another(setup=it.site.setup))
    first = held_up(it, script)
    assert (it.ana.post(f"{path}/run")["state"], other.start(), it.work.start()) == ("running", set(), set())
    it.site.clock.advance(seconds=LEASE_SECONDS)
    second = other.start()
    script.may_go.set()
    it.work.finish(first | second)
    assert (len(second), len(it.ana.get(path)["runs"]), len(waiting(it.ana, "plan"))) == (1, 1, 1)


@pytest.mark.slow
def test_a_slow_source_holds_up_neither_others_nor_stopping(it, script):
    slow = [it.on(it.ana, "plan", secret="slow") for _ in range(8)]
    held_up(it, script)
    it.on(it.ana, "site")
    assert (it.work(), len(waiting(it.ana, "site"))) == (1, 1)
    it.site.run(it.work.runs.stop())
    assert {(it.ana.get(path)["state"], len(it.ana.get(path)["runs"])) for path in slow} == {("queued", 0)}
    script.may_go.set()
    assert Worker(it.site)() == 8


@pytest.mark.slow
def test_disallowing_its_type_ends_a_run_that_is_reading(it, script, monkeypatch):
    monkeypatch.setattr(running, "RENEW_SECONDS", 0.01)
    path = it.on(it.ana, "plan", secret="slow")
    tasks = held_up(it, script)
    it.ana.change("PUT", "/switches/jira_connections", value=False)
    it.work.finish(tasks)
    assert "The run was stopped. The switch" in it.ana.get(path)["runs"][0]["error"]


def test_a_run_that_is_switched_off_as_it_writes_stores_nothing_more_and_keeps_its_place(it, script, monkeypatch):
    path, real = it.on(it.ana, "plan"), bringing._attempt

    async def switched_off(*arguments):
        await it.ana.send("PATCH", f"/api/v1{path}", json={"enabled": False})
        try:
            return await real(*arguments)
        finally:
            await it.ana.send("PATCH", f"/api/v1{path}", json={"enabled": True})

    with monkeypatch.context() as patch:
        patch.setattr(bringing, "_attempt", switched_off)
        it.work()
    assert ("It is off" in it.ana.get(path)["runs"][0]["error"], waiting(it.ana, "plan")) == (True, [])
    assert run_now(it, it.ana, path)["proposed"] == 1


@pytest.mark.slow
def test_a_run_that_outlasts_its_connection_leaves_nothing(it, script):
    path = it.on(it.ana, "plan", secret="slow")
    tasks = held_up(it, script)
    it.ana.rest("DELETE", path)
    script.may_go.set()
    it.work.finish(tasks)
    assert (it.team.count("connection_states"), waiting(it.ana, "plan")) == (0, [])


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "words"), [("READING_MAX_BYTES", "MiB"), ("READING_MAX_MINUTES", "took over")])
def test_a_source_that_is_too_large_or_too_slow_fails_its_run(it, script, monkeypatch, limit, words):
    monkeypatch.setattr(limits, limit, 0)
    path = it.on(it.ana, "plan", secret="slow" if words == "took over" else "quick")
    it.work()
    assert words in it.ana.get(path)["runs"][0]["error"]
