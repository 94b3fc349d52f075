"""Audit history, what assistants knew, reverting a writer, and replaying an export."""

import csv
import io
import json

import msgspec
import pytest

from ledger.access.members import SetMember
from ledger.access.people import AddPerson
from projections.seals.replay import Replay
from tests.support.auditing import auditor, download, verify
from tests.support.site import refusal


def actions(user, **filter):
    return [(each["action"], each["person"]) for each in user.get("/audit", **filter)["items"]]


def test_history_is_filtered_by_writer_action_outcome_and_date(team):
    dee = auditor(team)
    team.ben_app.tool("remember", content="The wiki runs on heron", scope="wiki")
    team.site.clock.advance(days=1)
    team.ana.save("The plan is due in May", "plan")
    refusal(team.ben.change, "POST", "/people", name="eve")
    team.site.clock.advance(seconds=1)
    refusal(team.user("cy", "agent").tool, "recall", scope="plan")
    team.catch_up()
    assert actions(dee, app="editor") == [("memory.remembered", "ben")]
    assert actions(dee, action="memory.remembered", since="2030-03-02") == [("memory.remembered", "ana")]
    assert actions(dee, outcome="refused") == [("memory_recall", "cy"), ("add_person", "ben")]
    assert actions(team.ana, outcome="refused", scope="plan") == [("memory_recall", "cy")]
    assert actions(team.ben, outcome="refused") == []
    assert actions(dee, action="memory_remember") == [("memory_remember", "ben")]
    whole, pages, cursor = dee.get("/audit", calls=True, limit=200)["items"], [], None
    while cursor or not pages:
        page = dee.get("/audit", calls=True, limit=2, cursor=cursor)
        pages, cursor = [*pages, *page["items"]], page["cursor"]
    assert (
        pages
        == whole
        == [json.loads(line) for line in download(dee, "/audit/download", calls=True, format="jsonl").splitlines()]
    )


def test_history_names_whom_a_change_concerns_to_those_who_see_the_change(team):
    def concerned(user, action):
        return [(each["scope"], each.get("concerns")) for each in user.get("/audit", action=action)["items"]]

    team.ana.rest("POST", "/people", name="eve", reason="She has joined")
    team.ana.rest("PUT", "/scopes/plan/members/eve", role="member", reason="She plans")
    team.ana.save("The plan is due in May", "plan")
    team.catch_up()
    assert concerned(team.ana, "scope.member_set")[0] == ("plan", "eve")
    assert concerned(team.ana, "person.added")[0] == (None, "eve")
    assert concerned(team.ana, "memory.remembered") == [("plan", None)]
    assert concerned(team.ben, "scope.member_set") == concerned(team.ben, "person.added") == []


def test_no_cell_of_the_csv_is_a_formula(team):
    team.ana.rest("POST", "/people", name="-2+3", reason='=HYPERLINK("x"),\nnext')
    team.user("-2+3").save("Mine")
    team.user("-2+3").post("/tokens", app="@cmd")
    team.catch_up()
    rows = list(csv.DictReader(io.StringIO(download(team.ana, "/audit/download").decode("utf-8-sig"), newline="")))
    cells = {cell for row in rows for cell in row.values()}
    assert "'-2+3" in cells and any(cell.startswith("'=HYPERLINK") for cell in cells)
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_a_receipt_gives_the_revisions_that_were_known_and_a_memory_its_recipients(team):
    id = team.ana.save("The port is 80", "wiki", key="port")["id"]
    team.ben.save("Ben likes plum jam")
    team.ben_app.tool("recall")
    team.site.clock.advance(hours=1)
    team.ana.save("The port is 443", "wiki", key="port")
    team.ana_app.tool("recall", scope="wiki")
    given = team.ana.get(f"/memories/{id}/recipients")["items"]
    assert [(each["person"], each["memories"]) for each in given] == [
        ("ana", [{"id": id, "revision": 2}]),
        ("ben", [{"id": id, "revision": 1}]),
    ]

    def knew(user):
        return {each["given"].get("content") for each in user.get(f"/receipts/{given[1]['call']}")["memories"]}

    assert (knew(team.ana), knew(team.ben)) == ({"The port is 80"}, {"The port is 80", "Ben likes plum jam"})
    assert refusal(knew, team.cy).startswith("404")
    team.ana.post(f"/memories/{id}/erase", reason="It was wrong")
    assert knew(team.ana) == {None}


def test_a_revert_undoes_one_apps_work_and_nobody_elses(team):
    ana, app, clock = team.ana, team.ben_app, team.site.clock
    app.tool("remember", content="From before", scope="wiki")
    kept = [ana.save(text, "wiki", key=key)["id"] for key, text in [("port", "The port is 443"), ("tls", "Use TLS")]]
    clock.advance(days=1)
    app.tool("remember", content="The port is 80", scope="wiki", key="port")
    app.tool("remember", content="The port is 81", scope="wiki", key="port")
    app.tool("forget", id=kept[1])
    app.tool("remember", content="Skip TLS", scope="wiki", key="tls")
    app.tool("remember", content="The host is crow", scope="wiki", key="host")
    app.tool("remember", content="Ship on Fridays", scope="plan")
    app.tool("remember", content="Ben likes plum jam", scope="private")
    ana.save("The host is heron", "wiki", key="host")
    team.ben.save("Ben wrote this by hand", "wiki")
    asked, poisoned = {"person": "ben", "app": "editor", "since": "2030-03-02"}, ana.found(scope="wiki")
    planned = ana.post("/reverts", dry_run=True, **asked)
    assert planned["counts"] == {"forget": 1, "restore": 2, "reject": 1, "skip": 1}
    assert ana.found(scope="wiki") == poisoned
    assert refusal(ana.post, "/reverts", **asked).startswith("400")
    assert refusal(team.ben.change, "POST", "/reverts", **asked).startswith("403")
    assert ana.change("POST", "/reverts", **asked)["items"] == planned["items"]
    right = {"From before", "The port is 443", "Use TLS", "The host is heron", "Ben wrote this by hand"}
    assert set(ana.found(scope="wiki")) == right
    assert ana.get("/proposals")["items"] == [] and team.ben.found(scope="private") == ["Ben likes plum jam"]
    assert set(ana.change("POST", "/reverts", **asked)["counts"]) == {"skip"}
    team.catch_up()
    assert actions(ana, action="scope.writes_reverted", scope="wiki")[-1] == ("scope.writes_reverted", "ana")


def test_a_revert_and_its_reason_are_only_in_the_history_of_the_places_that_it_changed(team):
    for slug in ("busy", "idle"):
        team.ana.change("POST", "/scopes", slug=slug, lead="ben", writes="open")
    team.ben.save("The port is 8080", "busy")
    assert team.ben.change("POST", "/reverts", person="ben", since="2030-01-01")["counts"] == {"forget": 1}
    team.catch_up()
    lead, admin = (user.get("/audit", action="scope.writes_reverted")["items"] for user in (team.ben, team.ana))
    assert ([(each["scope"], each["reason"]) for each in lead], admin) == ([("busy", "As agreed")], [])


def test_replay_says_what_a_scope_held_who_could_read_it_and_what_changed(team):
    clock, dee = team.site.clock, auditor(team)
    team.operate(AddPerson("eve"))
    team.operate(SetMember("wiki", "eve", "auditor"))
    team.ana.save("The port is 80", "wiki", key="port")
    old = team.ana.save("Use FTP", "wiki")["id"]
    clock.advance(hours=1)
    then = clock.now
    clock.advance(hours=1)
    team.ana.save("The port is 443", "wiki", key="port")
    team.ana.rest("DELETE", f"/memories/{old}")
    team.operate(SetMember("wiki", "ben", None))
    team.operate(SetMember("wiki", "cy", "member"))
    clock.advance(hours=1)

    def replayed(data, since, until):
        names = json.loads(data.partition(b"\n")[0]).get("names", {})
        replay = Replay("wiki", since, until, names, to_the_end=False)
        verify(data, reader=replay.read)
        return msgspec.to_builtins(replay.result())[0]

    whole = download(dee)
    past = replayed(whole, None, then)
    assert [each["content"] for each in past["memories"]] == ["The port is 80", "Use FTP"]
    assert {each["person"]: each["why"] for each in past["readers"]} == {
        "ana": ["lead"],
        "ben": ["member"],
        "dee": ["auditor of the account"],
        "eve": ["auditor"],
    }
    for data in (whole, download(team.user("eve"), scope="wiki")):
        changes = replayed(data, then, clock.now)["changes"]
        assert [(each["change"], each.get("person") or each["before"]["content"]) for each in changes] == [
            ("revised", "The port is 80"),
            ("forgotten", "Use FTP"),
            ("lost", "ben"),
            ("gained", "cy"),
        ]


def revert_the_editor(team, **fields):
    return team.ana.change("POST", "/reverts", person="ben", app="editor", since="2030-03-02", **fields)["counts"]


def test_a_revert_lists_what_it_would_leave_in_the_writers_words(team):
    ana, app = team.ana, team.ben_app
    id = ana.save("The port is 443", "wiki", key="port")["id"]
    team.site.clock.advance(days=1)
    app.tool("remember", content="The port is 80", scope="wiki", key="port")
    ana.rest("PATCH", f"/memories/{id}", tags=["net"])
    app.tool("remember", content="The port is 81", scope="wiki", key="port")
    host = app.tool("remember", content="The host is crow", scope="wiki")["memory"]["id"]
    ana.save("The host is heron", "wiki", supersedes=[host], valid_from="2030-06-01")
    assert revert_the_editor(team) == {"skip": 2}


@pytest.mark.parametrize("forgotten", [0, 1])
def test_a_revert_puts_back_a_memory_and_the_successor_that_has_yet_to_start(team, forgotten):
    ana, clock = team.ana, team.site.clock
    old = ana.save("The rate is 5", "wiki", key="rate")["id"]
    new = ana.save("The rate is 6", "wiki", key="rate", supersedes=[old], valid_from="2030-04-01")["id"]
    clock.advance(days=1)
    team.ben_app.tool("forget", id=[old, new][forgotten])
    assert revert_the_editor(team) == {"restore": 1 + forgotten}
    assert ana.found(scope="wiki") == ["The rate is 5"]
    clock.advance(days=31)
    assert ana.found(scope="wiki") == ["The rate is 6"]


def test_a_revert_covers_what_was_proposed_in_its_time_and_approved_later(team):
    team.site.clock.advance(days=1)
    proposal = team.ben_app.tool("remember", content="Ship on Fridays", scope="plan")["proposal"]["id"]
    team.site.clock.advance(days=2)
    team.ana.post(f"/proposals/{proposal}/approve")
    assert revert_the_editor(team, until="2030-03-03") == {"forget": 1}


@pytest.mark.parametrize("name", ["app", "scope", "until"])
def test_an_empty_field_does_not_widen_a_revert(team, name):
    assert "is empty" in refusal(team.ana.change, "POST", "/reverts", person="ben", since="2030-03-01", **{name: ""})
