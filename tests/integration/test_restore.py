"""What a restore does about all that happened after the backup: erasures, withdrawn access, and the fork."""

import asyncio
import errno
import os
import shutil
import stat
from itertools import product
from pathlib import Path
from unittest import mock

import pytest

from daybook.backup import keys
from ledger import events
from ledger.access.members import SetMember
from ledger.access.people import AddPerson, ChangePerson
from ledger.access.scopes import CreateScope
from ledger.erasure.scheduling import EraseClient, ErasePerson
from ledger.refusals import SetupError, Unavailable
from ledger.seals import verify as verifier
from ledger.seals.keyring import Keyring
from ledger.seals.notes import Key, Seal
from ledger.store import scrub
from ledger.store.database import connect
from ledger.store.erasure_list import ErasureList
from projections.schedule.jobs import Schedule
from tests.support.auditing import auditor, download, fault, verify
from tests.support.backups import Backups, WallClock
from tests.support.connecting import setup_for
from tests.support.site import Site, refusal
from tests.support.web import signed_in

_WAITING = "select true from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"


@pytest.fixture
def site(postgres):
    with Site(postgres, postgres.migrated_database(), WallClock()) as site:
        yield site


@pytest.fixture
def backups(site, tmp_path):
    return Backups(site, tmp_path)


def holds(team, text):
    stored = team.everything_stored()
    return text in stored or text.encode().hex() in stored


def erase(user, memory):
    user.post(f"/memories/{memory['id']}/erase", reason="It held a wombat")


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

    async def erase_account():
        async with connect(site.url) as connection:
            await scrub.erase_account(connection, gone.id, backups.list.note_account)

    erase(team.ana, memory)
    erase(team.ana, team.ana.save("Made and erased since"))
    team.ana.rest("DELETE", f"/resources/{resource['id']}")
    purge(team, ErasePerson("Echidna", now=True))
    purge(team, EraseClient("acme", "Acme Dingo", now=True))
    site.run(erase_account())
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


@pytest.mark.slow
def test_a_host_that_erased_nothing_has_the_list_too(backups, site, team, tmp_path):
    memory = team.ana.save("The quokka host")
    other = site.another().ledger
    other.erasures = stale = ErasureList(tmp_path / "stale")
    site.run(other.list_erasures())
    team.ana.save("After the stale list")
    backups.take()
    erase(team.ana, memory)
    for lists in ([], [stale]):
        with pytest.raises(SetupError, match="no list of erasures"):
            backups.restore(site.url, lists=lists)
    site.run(other.list_erasures())
    again = backups.restored(team, lists=[stale])
    assert not holds(again, "quokka") and again.report.reached == team.account.mirror.position

    # The list goes on with the new branch, though it had got further in the old.
    for number in range(3):
        team.ana.save(f"Lost {number}")
    site.run(other.list_erasures())
    erase(ana := again.user("ana"), later := ana.save("On the new branch"))
    site.run(stale.follow(again.site.database, site.clock))
    assert later["id"] in {str(each.event.subject) for each in stale.read(team.id)}


def test_an_erasure_is_not_acknowledged_unless_it_is_listed(backups, site, team):
    first, second = team.ana.save("The quokka host"), team.ana.save("The dingo host")
    shutil.rmtree(backups.list.folder, ignore_errors=True)
    backups.list.folder.write_text("In the way")
    response = team.ana.request("POST", f"/memories/{first['id']}/erase", json={"reason": "Wrong"})
    assert response.status_code == 503 and "list of erasures" in response.text and holds(team, "quokka")
    team.ana.change("DELETE", f"/tokens/{team.ben.token_id}")
    backups.list.folder.unlink()
    erase(team.ana, first)
    [path] = backups.list.folder.iterdir()
    path.write_bytes(path.read_bytes() + b'{"account":"killed half way')
    assert len(list(backups.list.read(team.id))) == 1
    erase(team.ana, second)
    assert [str(each.event.subject) for each in backups.list.read(team.id)] == [first["id"], second["id"]]
    path.write_bytes(path.read_bytes().replace(b"memory.erased", b"memory.????ed", 1))
    with pytest.raises(SetupError, match=r"Line 2 .* is damaged"):
        list(backups.list.read(team.id))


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


def failing_at_commit(listed):
    async def note(account, appended, note=listed.note):
        await note(account, appended)
        raise Unavailable("The commit failed.")

    return mock.patch.object(listed, "note", note)


def test_an_erasure_whose_commit_failed_is_carried_out_only_if_the_log_was_never_asked(backups, site, team):
    spared, unconfirmed, unknown = (team.ana.save(f"The {name} host") for name in ("quokka", "dingo", "numbat"))
    backups.take()
    with failing_at_commit(backups.list), pytest.raises(RuntimeError, match="The commit failed"):
        erase(team.ana, spared)
    # As if its process had died just after the commit.
    with mock.patch.object(backups.list, "confirm"):
        erase(team.ana, unconfirmed)
    site.run(site.ledger.list_erasures())
    with failing_at_commit(backups.list), pytest.raises(RuntimeError, match="The commit failed"):
        erase(team.ana, unknown)
    again = backups.restored(team)
    assert [holds(again, name) for name in ("quokka", "dingo", "numbat")] == [True, False, False]


@pytest.mark.slow
def test_an_erasure_stays_listed_while_it_commits_and_when_the_log_loses_it(backups, site, team):
    first, second, following = team.ana.save("The quokka host"), team.ana.save("The dingo host"), []
    backups.take()

    async def note_and_be_followed(account, appended, note=backups.list.note):
        """It gives nothing back, so the erasure is never confirmed."""
        await note(account, appended)
        following.append(task := asyncio.create_task(site.ledger.list_erasures()))
        async with connect(site.url) as connection:
            while not (task.done() or await connection.fetchval(_WAITING)):
                pass

    def listed():
        return {str(each.event.subject) for each in backups.list.read(team.id)} & {first["id"], second["id"]}

    with mock.patch.object(backups.list, "note", note_and_be_followed):
        erase(team.ana, first)
    site.run(asyncio.wait(following))
    assert listed() == {first["id"]}
    erase(team.ana, second)
    # Like a standby that lagged, this has neither erasure.
    behind = backups.restored(team, lists=[], without_erasures=True).site
    site.run(backups.list.follow(behind.database, site.clock))
    assert listed() == {first["id"], second["id"]}


@pytest.mark.slow
def test_what_only_a_retry_acknowledged_stays_listed_when_the_log_loses_it(backups, site, team, tmp_path):
    def erasing(user, memory, headers):
        return user.request("POST", f"/memories/{memory['id']}/erase", json={"reason": "Wrong"}, headers=headers)

    memories, other = [team.ana.save(f"Host {number}") for number in range(4)], site.another()
    other.ledger.erasures = ErasureList(tmp_path / "other")
    backups.take()
    behind = backups.restored(team).site
    for memory, (host, has_key) in zip(memories, product((site, other), (True, False)), strict=True):
        headers = {"Idempotency-Key": memory["id"]} if has_key else {}
        with mock.patch.object(backups.list, "confirm", side_effect=Unavailable("The standby did not confirm.")):
            assert erasing(team.ana, memory, headers).status_code == 503
        assert erasing(team.ana.at(host), memory, headers).is_success
        site.run(host.ledger.erasures.follow(behind.database, site.clock))
        assert memory["id"] in {str(each.event.subject) for each in host.ledger.erasures.read(team.id)}

    with mock.patch.object(backups.list, "confirm"):
        team.operate(ChangePerson("cy", enabled=False))
    team.operate(ChangePerson("cy", enabled=False))
    site.run(backups.list.follow(behind.database, site.clock))
    assert events.PersonDisabled in {type(each.event) for each in backups.list.read(team.id)}


def test_a_list_that_cannot_be_written_refuses_the_retry_of_an_erasure_and_no_other(backups, site, team):
    memory = team.ana.save("The quokka host")
    backups.take()
    erase(team.ana, memory)
    shutil.rmtree(backups.list.folder)
    backups.list.folder.write_text("In the way")
    with pytest.raises(RuntimeError, match="list of erasures"):
        erase(team.ana, memory)
    statuses = [team.operate(ChangePerson("cy", enabled=False)).outcome.status for _ in range(2)]
    assert statuses == ["stored", "unchanged"]
    backups.list.folder.unlink()
    erase(team.ana, memory)
    assert memory["id"] in {str(each.event.subject) for each in backups.list.read(team.id)}
    # Nothing has followed this list, so it must not pass for one that was kept.
    with pytest.raises(SetupError, match="no list of erasures"):
        backups.restore(site.url)


@pytest.mark.slow
def test_what_was_acknowledged_stays_listed_though_one_of_the_two_writes_failed(backups, site, team):
    def failing(suffix, add=backups.list._add):
        def add_or_fail(path, *more):
            if path.suffix == suffix:
                raise OSError(errno.ENOSPC, "No space left on device")
            add(path, *more)

        return mock.patch.object(backups.list, "_add", add_or_fail)

    memory = team.ana.save("The quokka host")
    backups.take()
    with failing(".jsonl"):
        erase(team.ana, memory)
    with failing(".pending"):
        team.operate(ChangePerson("cy", role="auditor"))
    behind = backups.restored(team, lists=[], without_erasures=True).site
    site.run(backups.list.follow(behind.database, site.clock))
    assert {type(each.event) for each in backups.list.read(team.id)} >= {events.MemoryErased, events.RoleChanged}
    backups.list.note_account(team.id, has_committed=True)
    assert [path.suffix for path in backups.list.folder.iterdir()] == [".erased"]


def test_following_reads_the_folder_once_however_many_accounts_were_erased(backups, site):
    for _ in range(3):
        site.sql("insert into daybook.erased_accounts (id) values (gen_random_uuid())")
    site.run(site.ledger.list_erasures())
    with mock.patch.object(Path, "glob", autospec=True, side_effect=Path.glob) as glob:
        site.run(site.ledger.list_erasures())
    assert glob.call_count == 1


@pytest.mark.slow
def test_an_erasure_that_was_listed_and_never_committed_destroys_nobody(backups, site, team):
    team.operate(CreateScope("acme", "Acme", kind="client", lead="ana"))
    backups.take()
    for command in (ErasePerson("cy", now=True), EraseClient("acme", "Acme")):
        with failing_at_commit(backups.list), pytest.raises(Unavailable):
            team.operate(command)
    retried = team.operate(EraseClient("acme", "Acme")).outcome.subject
    team.ana.change("DELETE", f"/erasures/{retried}")
    again = backups.restored(team)
    again.site.run(Schedule(again.site.ledger).step())
    assert [each["name"] for each in again.user("ana").get("/erasures")["items"]] == ["cy"]
    assert again.user("cy").save("Still here")


def test_an_account_whose_erasure_never_committed_is_taken_off_the_list(backups, site, team):
    team.ana.post(f"/memories/{team.ana.save('A quokka')['id']}/erase", reason="Wrong")
    listed = list(backups.list.read(team.id))
    backups.list.note_account(team.id, has_committed=False)
    assert list(backups.list.read(team.id)) == listed != []
    site.run(site.ledger.list_erasures())
    assert backups.list.is_erased(team.id), "its commit may yet come"
    os.utime(backups.list.folder / f"{team.id}.erasing", (0, 0))
    site.run(site.ledger.list_erasures())
    assert not backups.list.is_erased(team.id)


@pytest.mark.slow
def test_an_account_whose_erasure_committed_stays_listed_when_the_database_has_it_again(backups, site, team):
    async def erase_account():
        async with connect(site.url) as connection:
            await scrub.erase_account(connection, team.id, backups.list.note_account)

    backups.take()
    behind = backups.restored(team).site
    site.run(erase_account())
    for path in backups.list.folder.iterdir():
        os.utime(path, (0, 0))
    site.run(backups.list.follow(behind.database, site.clock))
    assert backups.list.is_erased(team.id)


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
