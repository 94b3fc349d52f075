"""What a restore does about all that happened after the backup: erasures, withdrawn access, and the fork."""

import stat

import pytest

from daybook.backup import keys
from ledger import events
from ledger.access.members import SetMember
from ledger.access.people import AddPerson, ChangePerson
from ledger.access.scopes import CreateScope
from ledger.erasure.scheduling import EraseClient, ErasePerson
from ledger.seals import verify as verifier
from ledger.seals.keyring import Keyring
from ledger.seals.notes import Key, Seal
from projections.schedule.jobs import Schedule
from tests.support.auditing import auditor, download, fault, verify
from tests.support.backups import Backups, WallClock, erase, holds
from tests.support.connecting import setup_for
from tests.support.site import Site, refusal
from tests.support.web import signed_in


def purge(team, command):
    team.operate(command)
    team.site.run(Schedule(team.site.ledger).step())


@pytest.mark.slow
def test_every_kind_of_erasure_is_reapplied(backups, site, team):
    team.operate(CreateScope("acme", "Acme Dingo", kind="client", writes="open", lead="ana"))
    team.operate(AddPerson("Echidna", "echidna@example.com"))
    team.user("Echidna").save("An echidna's own")
    team.ana.save("The dingo portal", "acme")
    memory = team.ben.save("The quokka host", "wiki")
    team.ben.post("/requests", kind="promotion", memory=memory["id"], scope="global", evidence="All need the quokka")
    resource = team.ana.post("/resources", scope="wiki", kind="service", name="numbat", location="https://n.example")
    team.ben.save("This stays", "wiki")
    (gone := site.account()).user("ana").save("A bilby")
    team.catch_up()
    site.run(site.sealer.seal(team.account))
    backups.take()

    erase(team.ana, memory)
    erase(team.ana, team.ana.save("Made and erased since"))
    team.ana.rest("DELETE", f"/resources/{resource['id']}")
    purge(team, ErasePerson("Echidna", now=True))
    purge(team, EraseClient("acme", "Acme Dingo", now=True))
    backups.erase_account(gone)
    words = ("quokka", "chidna", "ingo", "numbat")
    listed = b"".join(path.read_bytes() for path in backups.list.folder.iterdir()).decode()
    assert not any(word in listed for word in (*words, "wombat"))

    unlisted = backups.restored(team, lists=[], without_erasures=True)
    assert all(holds(unlisted, word) for word in words) and unlisted.report.erasures_through is None
    assert "not reapplied" in str(verify(download(auditor(unlisted))).forks[0])
    again = backups.restored(team)
    assert [word for word in words if holds(again, word)] == []
    assert again.user("ben").found() == ["This stays"]
    assert list(again.site.run(again.site.ledger.accounts())) == [team.slug]
    assert again.site.sql("select id from daybook.erased_accounts") == [(gone.id,)]
    assert verify(download(auditor(again))).payloads_erased >= 6


def test_access_that_was_withdrawn_stays_so(backups, team):
    team.operate(AddPerson("dee", role="admin"))
    team.operate(AddPerson("eve"))
    grant = team.ana.change("POST", "/grants", scope="plan", person="cy")
    team.cy.post(f"/grants/{grant['id']}/accept")
    team.operate(ChangePerson("ben", enabled=False))
    team.operate(ChangePerson("ben", enabled=True))
    forgotten, dee, tab = team.ana.save("Forgotten since", "wiki"), team.user("dee"), signed_in(team, "eve")
    backups.take()
    team.ana.change("DELETE", f"/grants/{grant['id']}")
    team.ana.change("DELETE", "/scopes/wiki/members/ben")
    team.ana.change("DELETE", f"/tokens/{team.ben_app.token_id}")
    team.ana.rest("DELETE", f"/memories/{forgotten['id']}")
    team.operate(ChangePerson("dee", role="member", enabled=False))

    again = backups.restored(team, keep_tokens=True)
    site, directory = again.site, again.site.run(again.account.arrive()).directory
    assert again.report.withdrawals == 5
    assert [refusal(user.at(site).found)[:3] for user in (team.ben_app, dee)] == ["401"] * 2
    assert [
        refusal(user.at(site).found, scope=scope)[:3] for user, scope in ((team.cy, "plan"), (team.ben, "wiki"))
    ] == ["404"] * 2
    assert team.ana.at(site).found(scope="wiki") == ["Forgotten since"]
    assert tab.is_signed_in and [each.revoked for each in directory.tokens.values() if each.kind == "session"] == [True]
    by_default = backups.restored(team).site
    assert [refusal(user.at(by_default).found)[:3] for user in (team.ana, team.ana_app, team.cy)] == ["401"] * 3


@pytest.mark.slow
def test_the_backups_last_admin_is_erased_all_the_same(backups, site):
    team = site.account("Echidna")
    backups.take()
    team.operate(AddPerson("ben", role="admin"))
    purge(team, ErasePerson("Echidna", now=True))
    again = backups.restored(team)
    assert not holds(again, "chidna") and again.user(again.report.stand_in).get("/me")["role"] == "admin"


@pytest.mark.slow
def test_a_waiting_erasure_is_as_it_was_last_known(backups, site, team):
    for slug in ("spared", "doomed"):
        team.operate(CreateScope(slug, slug, kind="client", lead="ana"))
    spared = team.operate(EraseClient("spared", "spared")).outcome.subject
    backups.take()
    team.ana.change("DELETE", f"/erasures/{spared}")
    team.operate(EraseClient("doomed", "doomed"))
    assert [each["name"] for each in backups.restored(team).user("ana").get("/erasures")["items"]] == ["doomed"]


@pytest.mark.slow
def test_whoever_was_made_an_auditor_does_not_get_the_earlier_role_back(backups, team):
    team.operate(AddPerson("dee", role="admin"))
    team.operate(SetMember("wiki", "ben", "member"))
    backups.take()
    for name in ("dee", "cy"):
        team.operate(ChangePerson(name, role="auditor"))
    team.operate(SetMember("wiki", "ben", "auditor"))
    again = backups.restored(team)
    assert [again.user(name).get("/me")["role"] for name in ("dee", "cy")] == ["auditor", "member"]
    assert refusal(again.user("ben").save, "Not mine to write", "wiki")


@pytest.mark.slow
def test_with_no_list_an_erasure_that_fell_due_can_still_be_called_off(backups, team):
    id = team.operate(ErasePerson("cy", now=True)).outcome.subject
    backups.take()
    again = backups.restored(team, lists=[], without_erasures=True)
    again.site.run(Schedule(again.site.ledger).step())
    again.user("ana").change("DELETE", f"/erasures/{id}")
    assert again.report.waiting == 1 and again.user("cy").save("Still here")


@pytest.mark.slow
def test_auditors_are_told_and_a_seal_of_the_lost_branch_never_passes(backups, site, team):
    def seal(team):
        return team.site.run(team.site.sealer.seal(team.account))

    dee = auditor(team)
    before, key = seal(team), Key.parse(dee.get("/seals/key")["key"])
    backups.take()
    lost = [team.ana.save(f"Lost {number}") and seal(team) for number in range(30)]
    site.run(site.ledger.list_erasures())
    again = backups.restored(team)
    data = download(dee := again.user("dee"))
    [fork] = verify(data, pinned=key, earlier=before).forks
    assert (fork.position, fork.reached) == (before.size + 1, lost[-1].size)
    assert lost[0].size < verify(data).events < lost[-1].size
    for each in (lost[0], lost[-1]):
        assert fault(data, pinned=key, earlier=each) == ("forked", fork.position)
    with pytest.raises(verifier.Broken, match="restored from a backup of"):
        verify(data, earlier=lost[0])

    # A restore excuses neither a seal of its own branch that disagrees, nor one from before the backup.
    now, signer = seal(again), Keyring(site.postgres.keys).signer(key.public)
    assert now.branch == fork.branch and before.branch == ""
    assert fault(data, earlier=Seal.signed(now.origin, now.size, bytes(32), signer, now.branch))[0] == "rewritten"
    assert fault(data, earlier=Seal.signed(now.origin, before.size, bytes(32), signer))[0] == "rewritten"
    assert fault(download(backups.restored(team).user("dee")), earlier=now)[0] == "forked"

    action = events.action_of(events.AccountRestored)
    assert [each["details"]["reached"] for each in dee.get("/audit", action=action)["items"]] == [fork.reached]
    assert verify(download(dee, scope="wiki")).forks == [fork]
    assert "restored from a backup" in signed_in(again, "ben").get("/audit").text
    assert f"after event {before.size}" in signed_in(again, "dee").get("/audit/seal").text


@pytest.mark.slow
def test_a_new_host_gets_the_keys_and_a_removed_connection_stays_removed(postgres, tmp_path):
    source = {"type": "jira", "url": "https://127.0.0.1:1", "projects": ["OPS"], "user": "ana@shop.example"}
    setup, places = setup_for(tmp_path / "connector.key", "127.0.0.1:1"), keys.places(tmp_path / "new")
    with Site(postgres, postgres.migrated_database(), WallClock(), setup=setup) as site:
        backups, team = Backups(site, tmp_path), site.team()
        _, removed = (
            team.ana.post("/connections", scope="wiki", name=name, source=source, secret="hunter2")["id"]
            for name in ("Kept", "Quokka")
        )
        site.run(site.sealer.seal(team.account))
        assert backups.take().lacking == []
        team.ana.rest("DELETE", f"/connections/{removed}")
        again = backups.restored(team, key_files=places)
        assert keys.read(places) == keys.read(backups.source.key_files) and len(keys.read(places)) == 2
        assert [stat.S_IMODE(path.stat().st_mode) for path in places.values()] == [0o600] * 2
        assert again.report.lacking == [] and holds(again, "Kept") and not holds(again, "Quokka")

        backups.file.unlink()
        assert len(backups.take(key_files=keys.places(tmp_path / "nowhere")).lacking) == 2
        assert backups.restored(team, key_files=keys.places(tmp_path / "bare")).report.lacking == sorted(places)


@pytest.mark.slow
def test_a_key_that_was_rotated_out_stays_out(backups, site, team, tmp_path):
    site.sealer.keyring = keyring = Keyring(tmp_path / "seal.key")
    backups.source.key_files["seal.key"] = keyring.path
    site.run(site.sealer.seal(team.account))
    backups.take()
    site.run(site.sealer.rotate(lost=False))
    again = backups.restored(team)
    assert [key for _, key in site.run(again.account.arrive()).directory.seal_keys] == list(keyring.keys())


@pytest.mark.slow
def test_what_callers_and_servers_held_from_before_gives_no_wrong_answer(backups, site, team):
    def context(user, **fields):
        digest = user.tool("load_context", scope="wiki", **fields)
        return digest, sorted(each["content"] for memories in digest["byType"].values() for each in memories)

    kept = team.ana.save("Kept", "wiki", paths=["a.py"])
    backups.take()
    team.ana.post("/memories", id=kept["id"], content="Lost")
    marks = [context(team.ben_app)[0]["since"], site.clock().isoformat()]
    [held] = team.ben_app.post("/anchors", have=[], scope="wiki")["anchors"]

    [(role,)] = site.sql("select name from daybook.runtime_login")
    site.sql("drop schema daybook cascade")
    backups.restore(site.url, keep_tokens=True, role=role)
    new = site.enter_context(Site(site.postgres, site.url.replace("daybook_owner", role), WallClock()))
    app = team.ben_app.at(new)
    team.ana.at(new).post("/memories", id=kept["id"], content="Revised anew")
    team.ana.at(new).save("Added", "wiki")
    assert team.ana.request("GET", "/memories").status_code == 503
    for since in marks:
        digest, found = context(app, since=since)
        assert found == ["Added", "Revised anew"] and "withdrawn" not in digest
    assert context(app, since=digest["since"])[1] == []
    reply = app.post("/anchors", have=[held["stamp"]], scope="wiki")
    assert (
        reply["dropped"] == [held["stamp"]] and reply["anchors"][0]["memory"]["revision"] == held["memory"]["revision"]
    )
