"""What the lists of erasures know of the time after a backup, and applying that to a restored account."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from daybook.backup.tables import Held
from ledger import events
from ledger.book import Account
from ledger.erasure.reapplying import EraseAgain, Reapply, is_erasing
from ledger.events import OPERATOR
from ledger.records import Record
from ledger.store.erasure_list import ErasureList, Header
from projections.schedule import purges

_PAGE = 500
_OF_TEXT = (events.MemoryErased, events.ProposalErased)


class Reapplied(NamedTuple):
    """`erasures` counts memories, proposals, people, clients, resources and connections."""

    erasures: int
    withdrawals: int


class Later(NamedTuple):
    lists: list[ErasureList]
    held: Held

    @property
    def is_erased(self) -> bool:
        return any(each.is_erased(self.held.id) for each in self.lists)

    def latest(self) -> Header | None:
        """Of the list that was kept the longest. One that ends before the backup does knows nothing later."""
        headers = (header for each in self.lists if (header := each.header(self.held.id)))
        return max(
            (each for each in headers if each.through and each.at and each.at >= self.held.at),
            key=lambda each: each.through or self.held.at,
            default=None,
        )

    async def reapply(self, account: Account) -> Reapplied:
        """An erasure is for good, whenever it was. Access can be given again, so only later withdrawals count."""
        of_directory = set[Record]()

        def of_text() -> Iterator[events.MemoryErased | events.ProposalErased]:
            for record in (record for each in self.lists for record in each.read(self.held.id)):
                if isinstance(record.event, _OF_TEXT):
                    yield record.event
                elif type(record.event) in events.ERASURES or record.at > self.held.at:
                    of_directory.add(record)

        listed, before = of_text(), account.mirror.position
        while page := tuple(islice(listed, _PAGE)):
            await account.submit(OPERATOR, EraseAgain(page))
        erasures, withdrawals = account.mirror.position - before, 0
        targets: dict[UUID, UUID] = {}
        for record in sorted(of_directory, key=lambda each: each.at):
            if isinstance(event := record.event, events.ErasureScheduled):
                targets[event.subject] = event.target
            elif isinstance(event, events.ErasureCancelled):
                # It may be waiting under the id of an earlier try, which was listed and never committed.
                waiting = {each.target: each.id for each in account.mirror.directory.erasures.values()}
                event = events.ErasureCancelled(waiting.get(targets.get(event.subject, event.subject), event.subject))
            if (await account.submit(OPERATOR, Reapply(event))).outcome.status == "stored":
                erasures += type(event) in events.ERASURES
                withdrawals += not is_erasing(event)
                if type(event) in events.ERASURES:
                    await _purge(account, event.subject)
        return Reapplied(erasures, withdrawals)


async def _purge(account: Account, target: UUID) -> None:
    for erasure in (await account.arrive()).directory.erasures.values():
        if erasure.target == target:
            await purges.purge(account, erasure)
