"""Erasing a memory with what came of it, a person, a client and an account."""

import json
from unittest import mock

import pytest

from ledger.access.bots import AddBot
from ledger.access.directory import Directory
from ledger.access.members import SetMember
from ledger.access.people import ChangePerson
from ledger.access.scopes import CreateScope
from ledger.refusals import SetupError, Unavailable
from ledger.seals.notes import Seal
from ledger.store import repair, scrub
from ledger.store.database import connect
from projections.schedule import purges
from projections.schedule.jobs import Schedule
from projections.seals import export
from projections.seals.replay import Replay
from tests.support import importing
from tests.support.auditing import auditor, download, verify
from tests.support.site import Site, no_progress, refusal


@pytest.fixture
def site(postgres, tiny):
    """Its own database, since the schedule visits every account."""
    with Site(postgres, postgres.migrated_database(), models=tiny[:1]) as site:
        yield site


def holds(team, text):
    """In a row, as text or as bytes, or in a server's directory."""
    stored = team.everything_stored()
    return text in stored or text.encode().hex() in stored or text in repr(team.account.mirror.directory)


def after_the_wait(team):
    team.site.clock.advance(days=30, seconds=1)
    team.site.run(Schedule(team.site.ledger).step())


def folded_afresh(team) -> Directory:
    return team.site.run(team.site.another().ledger.account(team.id).arrive()).directory


def at_acme(team):
    team.operate(CreateScope("acme", "Acme Quokka", kind="client", writes="open", lead="ben", members=("cy",)))
    team.operate(
        CreateScope("portal", client="acme", writes="open", lead="ben", remotes=("https://git.example/quokka/x",))
    )
    team.ben_app.tool("remember", content="The quokka portal is in Go", scope="portal")
    team.ben_app.tool("remember", content="Their quokka lead is slow", scope="private")


def test_a_memory_takes_its_promotions_with_it(team):
    ana = team.ana
    id = team.ben.save("The quokka host is heron", "wiki")["id"]
    [asked] = team.ben.post("/requests", kind="promotion", memory=id, scope="global", evidence="All need the quokka")[
        "requests"
    ]
    ana.post(f"/proposals/{asked['id']}/approve", revision=1)
    team.catch_up()
    derived = ana.get(f"/memories/{id}/derived")
    assert [(each["scope"], each["content"]) for each in derived["memories"]] == [
        ("global", "The quokka host is heron")
    ]
    assert [each["id"] for each in derived["proposals"]] == [asked["id"]]
    assert refusal(team.ben.get, f"/memories/{id}/derived").startswith("403")
    assert refusal(team.ana_app.post, f"/memories/{id}/erase", reason="Unwanted").startswith("403")
    ana.post(f"/memories/{id}/erase", reason="Unwanted")
    assert not holds(team, "quokka") and ana.found("heron") == [] and team.count("meaning_rows") == 0


def test_a_memory_takes_the_proposals_with_the_words_of_any_revision(team):
    def ask(content, scope="wiki"):
        return team.ben.post("/requests", kind="addition", scope=scope, content=content)["requests"][0]["id"]

    waiting, rejected = ask("The quokka is one"), ask("The quokka is two")
    others = [ask("The heron is one"), ask("The host is heron", "plan")]
    team.ana.post(f"/proposals/{rejected}/reject", reason="Not so")
    for content in ("The quokka is one", "The quokka is two", "The host is heron", "The host is wombat"):
        id = team.ana.save(content, "wiki", key="host")["id"]
    assert {each["id"] for each in team.ana.get(f"/memories/{id}/derived")["proposals"]} == {waiting, rejected}
    team.ana.post(f"/memories/{id}/erase", reason="Unwanted")
    assert not holds(team, "quokka")
    assert [team.ana.get(f"/proposals/{each}")["state"] for each in others] == ["open", "open"]


def promote(user, content, **fields):
    """The private memory, and any request that came of it."""
    id = user.save(content, "private", **fields)["id"]
    return id, [each["id"] for each in user.post("/requests", kind="promotion", memory=id, scope="global")["requests"]]


@pytest.mark.parametrize(
    ("content", "fields"),
    [("We use quokka", {"key": "db"}), ("We use heron", {"key": "db", "details": "And quokka"})],
    ids=["other words", "other details"],
)
def test_a_promotion_never_revises_a_memory(team, content, fields):
    mine, [asked] = promote(team.cy, content, **fields)
    theirs = team.ana.save("We use heron", "global", key="db")["id"]
    for refused in (
        refusal(team.ana.post, f"/proposals/{asked}/approve"),
        refusal(team.cy.post, "/requests", kind="promotion", memory=mine, scope="global"),
    ):
        assert refused.startswith("409") and theirs in refused and "request a correction" in refused
    team.cy.post(f"/memories/{mine}/erase", reason="Unwanted")
    assert team.ana.found(scope="global") == ["We use heron"] and not holds(team, "quokka")


@pytest.mark.parametrize("fields", [{}, {"key": "db"}, {"key": "db", "tags": ["mine"]}], ids=["words", "key", "tags"])
def test_a_promotion_of_what_the_target_says_already_derives_nothing(team, fields):
    mine, [asked] = promote(team.cy, "We use heron", **fields)
    theirs = team.ana.save("We use heron", "global", key=fields.get("key"))["id"]
    assert team.ana.post(f"/proposals/{asked}/approve")["memory"] == theirs
    assert promote(team.cy, "We use heron", **fields) == (mine, [])
    assert team.cy.get(f"/memories/{mine}/derived")["memories"] == []
    team.cy.post(f"/memories/{mine}/erase", reason="Unwanted")
    [kept] = team.ana.get("/memories", scope="global")["memories"]
    assert (kept["id"], kept["revision"]) == (theirs, 1)


def bring(user, source, content, review=False, **fields):
    return importing.bring(user, "wiki", content, review=review, source=source, **fields)[0]


def test_an_import_does_not_bring_back_what_was_erased(team):
    bring(team.ana, "doc-7", "The quokka is one")
    bring(team.ana, "doc-7", "The quokka is two")
    [memory] = team.ana.get("/memories", scope="wiki")["memories"]
    assert memory["revision"] == 2
    team.ana.post(f"/memories/{memory['id']}/erase", reason="Unwanted")
    bring(team.ana, "doc-7", "The quokka is three")
    assert not holds(team, "quokka")


def stays_erased(team, id, *source_ids):
    """Also with the heads folded afresh from the log."""
    site = team.site
    team.ana.post(f"/memories/{id}/erase", reason="Unwanted")
    assert site.run(repair.refold_heads(site.database, team.id, no_progress, mend=False)) == 0
    for source_id in source_ids:
        assert bring(team.ana, source_id, "The quokka is one")["status"] == "unchanged"
    site.sql("delete from daybook.import_heads where account = $1", team.id)
    assert site.run(repair.refold_heads(site.database, team.id, no_progress, mend=True)) == len(source_ids)
    for source_id in source_ids:
        assert bring(team.ana, source_id, "The quokka is one", review=True)["status"] == "unchanged"
    return not holds(team, "quokka")


@pytest.mark.parametrize("review", [False, True], ids=["direct", "proposed"])
@pytest.mark.parametrize("by", ["words", "key"])
def test_a_source_id_sticks_to_the_memory_that_it_matched(team, by, review):
    id = team.ana.save("The quokka is one" if by == "words" else "It is none", "wiki", key="count")["id"]
    named = {"words": {}, "key": {"key": "count"}}[by]
    bring(team.ana, "quokka-7", "The quokka is one", review, **named)
    events = team.count("events")
    bring(team.ana, "quokka-7", "The quokka is one", review, **named)
    assert team.count("events") == events
    assert bring(team.ana, "quokka-7", "The quokka is two", **named)["id"] == id
    assert stays_erased(team, id, "quokka-7")
    assert verify(download(auditor(team)))


def test_a_source_id_follows_its_proposal_to_a_memory_that_said_the_same(team):
    asked = bring(team.ana, "doc-7", "The quokka is one", review=True)["proposal"]
    id = team.ana.save("The quokka is one", "wiki")["id"]
    assert team.ana.post(f"/proposals/{asked}/approve")["memory"] == id
    assert stays_erased(team, id, "doc-7")


def test_sources_that_propose_one_fact_all_stick_to_its_one_memory(team):
    asked = [bring(team.ana, each, "The quokka is one", review=True)["proposal"] for each in ("doc-7", "doc-8")]
    [id] = {team.ana.post(f"/proposals/{each}/approve")["memory"] for each in asked}
    assert stays_erased(team, id, "doc-7", "doc-8")


def test_a_person_goes_and_their_shared_memories_stay(team):
    team.ana.change("POST", "/people", name="Quokka", email="quokka@example.com")
    team.operate(SetMember("wiki", "Quokka", "member"))
    team.operate(SetMember("plan", "Quokka", "member"))
    them, app, dee = team.user("Quokka"), team.user("Quokka", "quokka-editor"), auditor(team)
    app.tool("remember", content="My quokka is called Bo", scope="private")
    app.tool("remember", content="A quokka note", scope="agent")
    app.tool("remember", content="A quokka proposal", scope="plan")
    id = them.save("The wiki runs on heron", "wiki")["id"]
    team.catch_up()
    earlier = Seal.parse(verify(download(dee)).seal)
    assert refusal(team.ben.change, "POST", "/people/Quokka/erase").startswith("403")
    assert "last admin" in refusal(team.ana.change, "POST", "/people/ana/erase")
    waiting = team.ana.change("POST", "/people/Quokka/erase")
    assert refusal(them.change, "DELETE", f"/erasures/{waiting['id']}").startswith("403")
    assert "erasure_scheduled" in [each["kind"] for each in them.get("/notifications")["items"]]
    about, *memories = map(json.loads, download(them, "/me/export").splitlines())
    assert about["person"]["email"] == "quokka@example.com"
    assert {each["revisions"][0]["content"] for each in memories} == {
        "My quokka is called Bo",
        "A quokka note",
        "The wiki runs on heron",
    }
    team.site.run(Schedule(team.site.ledger).step())
    assert holds(team, "quokka")
    after_the_wait(team)
    data = download(dee)
    assert not holds(team, "uokka") and b"uokka" not in data
    assert verify(data, earlier=earlier).proven_by == "seal"
    assert "anonymous" in json.dumps(team.ben.get(f"/memories/{id}/history"))
    assert team.ben.found("heron") == ["The wiki runs on heron"]
    assert refusal(them.get, "/me").startswith("401") and refusal(app.tool, "recall").startswith("401")
    assert team.ana.get("/erasures")["items"] == []
    assert "anonymous" not in json.dumps([team.ana.get("/people"), team.ana.get("/scopes/global/members")])
    assert folded_afresh(team) == team.account.mirror.directory
    team.ana.change("POST", "/people", name="Quokka")


def test_a_client_is_hidden_at_once_and_comes_back_if_that_is_cancelled(team):
    at_acme(team)
    assert "exact name" in refusal(team.ben.change, "POST", "/scopes/acme/erase", name="acme quokka")
    assert refusal(team.cy.change, "POST", "/scopes/acme/erase", name="Acme Quokka").startswith("403")
    waiting = team.ben.change("POST", "/scopes/acme/erase", name="Acme Quokka")
    for user in (team.ben, team.ben_app, team.cy, auditor(team)):
        assert user.found("quokka") == [] and "portal" not in json.dumps(user.get("/scopes"))
    assert refusal(team.cy.post, "/requests", kind="access", scope="portal", evidence="To help").startswith("404")
    team.ben.change("DELETE", f"/erasures/{waiting['id']}")
    after_the_wait(team)
    assert len(team.ben_app.found("quokka")) == 2


def test_a_client_is_purged_with_its_projects_and_annexes_even_after_a_crash(team):
    at_acme(team)
    dee = auditor(team)
    team.ben.rest("POST", "/grants", scope="portal", person="ana", reason="For the quokka launch")
    team.ben.post(
        "/resources", scope="portal", kind="document", name="Quokka plan", location="https://example.com/plan"
    )
    team.ana.save("The wiki runs on heron", "wiki")
    team.catch_up()
    earlier = Seal.parse(verify(download(dee)).seal)
    team.ana.change("POST", "/scopes/acme/erase", name="Acme Quokka")
    with mock.patch.object(purges, "_pages", side_effect=OSError):
        after_the_wait(team)
    [waiting] = team.ana.get("/erasures")["items"]
    assert refusal(team.ana.change, "DELETE", f"/erasures/{waiting['id']}").startswith("409")
    after_the_wait(team)
    data = download(dee)
    assert not any(holds(team, word) or word.encode() in data for word in ("uokka", "acme", "portal"))
    assert verify(data, earlier=earlier).payloads_erased > 3
    assert team.count("meaning_rows") == 1 and team.ben_app.found() == ["The wiki runs on heron"]
    assert folded_afresh(team) == team.account.mirror.directory
    team.operate(CreateScope("acme", lead="ana"))


def test_an_annex_can_be_erased_by_its_owner_after_leaving_the_client(team):
    at_acme(team)
    app = team.user("cy", "editor")
    app.tool("recall", scope="acme")
    id = app.tool("remember", content="A wombat of mine", scope="private")["memory"]["id"]
    team.operate(SetMember("acme", "cy", None))
    assert refusal(team.ben.post, f"/memories/{id}/erase", reason="Unwanted").startswith("404")
    assert "wombat" not in json.dumps(team.cy.get(f"/memories/{id}/derived"))
    team.cy.post(f"/memories/{id}/erase", reason="Unwanted")
    assert not holds(team, "wombat")


def test_an_account_is_erased_by_the_databases_owner_alone(site, team):
    async def erase(connecting):
        async with connecting as connection:
            await scrub.erase_account(connection, team.id, lambda *_: None)

    other = site.team()
    for each in (team, other):
        each.ben_app.tool("remember", content="The wiki runs on heron", scope="wiki")
        each.catch_up()
        download(auditor(each))
    before = other.everything_stored()
    with pytest.raises(SetupError):
        site.run(erase(site.database.connection()))
    site.run(erase(connect(site.url)))
    assert team.everything_stored() == "" and other.everything_stored() == before
    assert refusal(team.ana.get, "/me").startswith("401")
    assert list(site.run(site.ledger.accounts())) == [other.slug]


def test_a_purge_takes_the_reasons_of_earlier_erasures_in_its_scopes(team):
    at_acme(team)
    for user, scope in [(team.ben, "portal"), (team.cy, "private")]:
        user.post(f"/memories/{user.save('A slip', scope)['id']}/erase", reason="It named the wombat")
    [asked] = team.cy.post("/requests", kind="question", scope="acme", evidence="Who signs?")["requests"]
    team.ben.post(f"/proposals/{asked['id']}/erase", reason="It named the wombat")
    team.ana.post(f"/memories/{team.ana.save('A slip', 'wiki')['id']}/erase", reason="It named the heron")
    team.ana.change("POST", "/scopes/acme/erase", name="Acme Quokka")
    team.ana.change("POST", "/people/cy/erase")
    after_the_wait(team)
    assert not holds(team, "wombat") and holds(team, "heron")
    assert verify(download(auditor(team)))


def test_a_persons_bots_lose_their_secrets_with_them(team):
    team.operate(CreateScope("ops", kind="team", lead="ana", members=("cy",)))
    team.operate(AddBot("robo", "ops", "It files tickets", sponsor="cy"))
    team.cy.post("/bots/robo/secrets")
    team.ana.change("POST", "/people/cy/erase")
    after_the_wait(team)
    assert [each["enabled"] for each in team.ana.get("/bots")["items"]] == [False]
    assert team.site.sql("select from daybook.credentials where purpose = 'bot_secret'") == []
    assert folded_afresh(team) == team.account.mirror.directory


def test_asking_first_does_not_let_a_person_cancel_what_an_admin_asks_for(team):
    first = team.cy.change("POST", "/people/cy/erase")
    team.site.clock.advance(days=1)
    assert team.ana.change("POST", "/people/cy/erase") == first | {"askedBy": "ana"}
    assert team.cy.change("POST", "/people/cy/erase")["askedBy"] == "ana"
    assert refusal(team.cy.change, "DELETE", f"/erasures/{first['id']}").startswith("403")


def test_someone_who_is_to_be_erased_replaces_no_lead_or_admin(team):
    team.operate(CreateScope("duo", lead="ben"))
    team.operate(SetMember("duo", "cy", "lead"))
    team.operate(ChangePerson("ben", "admin"))
    team.ben.change("POST", "/people/ben/erase")
    assert "last lead of duo once" in refusal(team.cy.change, "POST", "/people/cy/erase")
    assert "last admin once" in refusal(team.ana.change, "POST", "/people/ana/erase")


def test_a_purge_that_waits_for_another_admin_can_be_cancelled(team):
    team.operate(ChangePerson("cy", "admin"))
    waiting = team.cy.change("POST", "/people/cy/erase")
    team.operate(ChangePerson("ana", "member"))
    after_the_wait(team)
    team.cy.change("DELETE", f"/erasures/{waiting['id']}")
    assert team.cy.get("/erasures")["items"] == []


def test_a_hidden_client_is_found_by_its_slug_in_any_case(team):
    at_acme(team)
    first, again = (team.ana.change("POST", "/scopes/ACME/erase", name="Acme Quokka") for _ in range(2))
    assert first == again


def test_replay_does_not_say_that_a_hidden_client_held_nothing(team):
    def held():
        replay = Replay(None, None, then, {}, to_the_end=False)
        verify(download(dee), reader=replay.read)
        return [[memory.content for memory in scope.memories] for scope in replay.result()[3:]]

    at_acme(team)
    team.site.clock.advance(hours=1)
    dee, then = auditor(team), team.site.clock()
    team.site.clock.advance(hours=1)
    assert held() == [[], ["The quokka portal is in Go"]]
    team.ana.change("POST", "/scopes/acme/erase", name="Acme Quokka")
    assert held() == []
    after_the_wait(team)
    assert held() == [[], [None]]


def test_an_export_breaks_off_if_a_client_is_hidden_under_it(site, team):
    async def rest():
        return [chunk async for chunk in chunks]

    at_acme(team)
    visit = site.run(team.account.arrive(auditor(team).actor))
    with mock.patch.object(export, "PAGE_EVENTS", 5):
        chunks, _ = site.run(export.export(visit, site.sealer, export.AskExport()))
        site.run(anext(chunks))
        team.operate(CreateScope("later", lead="ana"))
        site.run(anext(chunks))
        team.ana.change("POST", "/scopes/acme/erase", name="Acme Quokka")
        with pytest.raises(Unavailable, match="Export again"):
            site.run(rest())
