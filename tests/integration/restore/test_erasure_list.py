"""The list of erasures holds whatever was acknowledged, through failed commits, retries and failovers."""

import asyncio
import errno
import os
import shutil
from itertools import product
from pathlib import Path
from unittest import mock

import pytest

from ledger import events
from ledger.access.people import ChangePerson
from ledger.access.scopes import CreateScope
from ledger.erasure.scheduling import EraseClient, ErasePerson
from ledger.refusals import SetupError, Unavailable
from ledger.store.database import connect
from ledger.store.erasure_list import ErasureList
from projections.schedule.jobs import Schedule
from tests.support.backups import erase, holds

_WAITING = "select true from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"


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
    erase(team.ana, team.ana.save("A quokka"))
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
    backups.take()
    behind = backups.restored(team).site
    backups.erase_account(team)
    for path in backups.list.folder.iterdir():
        os.utime(path, (0, 0))
    site.run(backups.list.follow(behind.database, site.clock))
    assert backups.list.is_erased(team.id)
