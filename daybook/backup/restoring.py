"""Restoring a backup. It is one transaction, so nothing is served until all of it has held."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import asyncpg
from msgspec import Struct

from daybook.backup import keys, tables, verifying
from daybook.backup.archive import Archive
from daybook.backup.later import Later
from daybook.backup.owner import OneTransaction, explained
from daybook.backup.tables import Held
from daybook.postgres.cluster import Cluster, local_cluster, remove_cluster
from daybook.postgres.home import open_home
from ledger import events
from ledger.book import Account, Ledger
from ledger.erasure.reapplying import EndSignIns, Postpone
from ledger.refusals import SetupError
from ledger.seals import notes
from ledger.seals.commands import AddSealKey, MarkRestored
from ledger.seals.keyring import Keyring
from ledger.store import scrub
from ledger.store.database import connect
from ledger.store.erasure_list import ErasureList
from projections.catalogue import PROJECTIONS
from projections.runner.steps import Runner
from projections.seals.sealer import Sealer


class Plan(NamedTuple):
    """With `check`, read models are compared with a replay, and nothing is committed."""

    key_files: keys.Places
    lists: list[ErasureList]
    role: str | None = None
    without_erasures: bool = False
    keep_tokens: bool = False
    check: bool = False


class Restored(Struct, rename="camel"):
    """`reached` is how far the lost branch is known to have got. `differences` are from a check, by read model.

    `stand_in` is an admin that was added, because the backup's last one has since been erased, disabled or demoted.
    """

    account: str
    events: int
    erased: bool = False
    seals: int = 0
    reached: int | None = None
    erasures_through: datetime | None = None
    erasures: int = 0
    withdrawals: int = 0
    revoked: int = 0
    waiting: int = 0
    stand_in: str | None = None
    lacking: list[str] = []
    differences: dict[str, int] = {}


class Report(Struct, rename="camel"):
    taken_at: datetime
    accounts: list[Restored]


def require_ready(archive: Archive, plan: Plan) -> None:
    """What can be refused before any database is touched."""
    keys.require_room(archive.keys, plan.key_files)
    known = (Later(plan.lists, each) for each in archive.manifest.accounts)
    unknown = [each.held.slug for each in known if not (each.is_erased or each.latest())]
    if unknown and not (plan.without_erasures or plan.check):
        raise SetupError(
            f"There is no list of erasures for {', '.join(unknown[:5])} that is as recent as the backup, so whatever "
            "was erased since would come back. Name the folder `erasures` of any server or worker with --erasures. "
            "If every copy is lost, pass --without-erasures."
        )


async def restore(url: str, archive: Archive, plan: Plan, bars: verifying.Bars) -> Report:
    taken_at, accounts = archive.manifest.taken_at, archive.manifest.accounts
    with explained():
        async with connect(url) as connection:
            # If this is left in any other way than by the commit, closing the connection rolls it back.
            await (transaction := connection.transaction()).start()
            with bars("loading") as archive.progress:
                await tables.load(connection, archive, plan.role)
            with keys.placed(archive.keys, plan.key_files):
                ledger = Ledger(OneTransaction(connection))
                done = [await _restore(connection, ledger, each, taken_at, plan, bars) for each in accounts]
            await (transaction.rollback() if plan.check else transaction.commit())
    return Report(taken_at, done)


async def _restore(
    connection: asyncpg.Connection, ledger: Ledger, held: Held, backup_at: datetime, plan: Plan, bars: verifying.Bars
) -> Restored:
    later, done = Later(plan.lists, held), Restored(held.slug, held.position)
    if later.is_erased:
        await scrub.erase_account(connection, held.id, lambda *_: None)
        done.erased = True
        return done
    done.seals = await verifying.verify(ledger, held, bars)
    if plan.check:
        done.differences = await verifying.compare_read_models(ledger, held, bars)
    if latest := later.latest():
        done.erasures_through, done.reached = latest.through, latest.position if latest.at != held.at else None
    account = ledger.account(held.id)
    restored = events.AccountRestored(held.id, backup_at, done.reached, done.erasures_through)
    await account.submit(events.OPERATOR, MarkRestored(restored))
    people = account.mirror.directory.people
    with bars("reapplying erasures"):
        done.erasures, done.withdrawals = await later.reapply(account)
    await account.submit(events.OPERATOR, Postpone())
    before = account.mirror.position
    await account.submit(events.OPERATOR, EndSignIns(tokens=not plan.keep_tokens))
    visit = await account.arrive()
    done.revoked, done.waiting = visit.position - before, len(visit.directory.erasures)
    done.stand_in = next((each.name for id, each in visit.directory.people.items() if id not in people), None)
    done.lacking = sorted(await keys.lacking(visit, plan.key_files))
    if visit.directory.seal_key and keys.SEAL not in done.lacking:
        await _seal(ledger, account, Keyring(plan.key_files[keys.SEAL]))
    with bars("read models"):
        runner = Runner(ledger.database, PROJECTIONS)
        while await runner.step(held.id):
            pass
    return done


async def _seal(ledger: Ledger, account: Account, keyring: Keyring) -> None:
    """A key that was rotated out after the backup stays out."""
    old, new = account.mirror.directory.seal_key, keyring.newest()
    if old and old != new:
        endorsement = keyring.signer(old).sign(notes.endorsement_text(account.id, new))
        await account.submit(events.OPERATOR, AddSealKey(new, old, endorsement))
    await Sealer(ledger, keyring).seal(account)


@contextmanager
def local_target(data: Path) -> Iterator[str]:
    """The URL of the data folder's cluster. One that was made for a restore goes again if that fails."""
    was_there, is_new = data.exists(), not os.path.lexists(data / "postgres")
    try:
        with local_cluster(data) as cluster:
            yield cluster.url
    except BaseException:
        if is_new and not Cluster(open_home(data)).postmaster():
            remove_cluster(data)
            with suppress(OSError):
                if not was_there:
                    data.rmdir()
        raise
