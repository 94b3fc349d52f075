"""The live memories that a new one most resembles, by its rarest terms, so that its writer can supersede one."""

import math
from typing import NamedTuple
from uuid import UUID

import numpy as np

from ledger.book import Account, Visit
from ledger.events import MemoryText
from ledger.memory.heads import MemoryHead
from ledger.store.batcher import Batcher
from projections.memory import reading
from projections.memory.shelf import Shelf
from projections.memory.shelves import Shelves
from projections.memory.views import Found
from projections.recall.terms import telling, terms
from projections.times import micros

SHOWN = 3
RAREST = 6
SHARE_NEEDED = 0.4
# A term that more memories than this hold says little, and would cost much to look through.
COMMON = 1_000


class _Asked(NamedTuple):
    visit: Visit
    head: MemoryHead
    text: MemoryText


class Similar:
    """Saves to one account that finish together share one look at each shelf, and one fetch."""

    def __init__(self, shelves: Shelves) -> None:
        self._shelves = shelves
        self._batchers: dict[UUID, Batcher[_Asked, list[Found]]] = {}

    async def to(self, visit: Visit, head: MemoryHead, text: MemoryText) -> list[Found]:
        if head.account not in self._batchers:
            self._batchers[head.account] = Batcher(self._answer)
        found = await self._batchers[head.account].submit(_Asked(visit, head, text))
        return [each for each in found if each.head.is_held and each.head.id != head.base]

    async def _answer(self, batch: list[_Asked]) -> list[list[Found]]:
        account: Account = batch[0].visit.account
        scopes = list({asked.head.scope for asked in batch})
        shelves = {shelf.scope: shelf for shelf in await self._shelves.open(account, scopes, wait=False)}
        now = micros(account.clock())
        chosen = [_resembling(shelves[asked.head.scope], now, asked) for asked in batch]
        wanted = list({id for ids in chosen for id in ids})
        rows = await reading.heads_of(account, scopes, wanted) if wanted else []
        found = {each.head.id.bytes: each for each in rows}
        return [[found[id] for id in ids if id in found] for ids in chosen]


def _resembling(shelf: Shelf, now: int, asked: _Asked) -> list[bytes]:
    """Counts are of live memories only, so a forgotten one cannot change which terms are the rarest."""
    hashes = telling(terms(asked.text.content))
    needed = math.ceil(SHARE_NEEDED * min(len(hashes), RAREST))
    spans, totals = list(shelf.postings.find(np.array(hashes, np.uint64))), [0] * len(hashes)
    for span in spans:
        totals[span.term] += len(span.slots)
    # A total exceeds the live count by the new memory and the doubtful at most, which rules out the commoner terms.
    over = 1 + shelf.doubtful
    most = over + min([COMMON, *sorted(total for total in totals if total > over)[RAREST - 1 : RAREST]])
    spans = [span for span in spans if 1 < totals[span.term] <= most]
    if not spans:
        return []
    slots = np.concatenate([span.slots for span in spans])
    held = shelf.slots.take(slots)
    live = held["standing"] & held["plain"] & (now < held["valid_until"])
    live &= held["created"] != micros(asked.head.created_at)
    of_term = np.array([span.term for span in spans]).repeat([len(span.slots) for span in spans])
    counts = np.bincount(of_term[live], minlength=len(hashes)).tolist()
    rarest = np.zeros(len(hashes), np.bool_)
    rarest[[term for _, term in sorted((n, term) for term, n in enumerate(counts) if 0 < n <= COMMON)[:RAREST]]] = True
    # Sorted, a slot that holds enough of them is still itself that many places on.
    slots = np.sort(slots[live & rarest[of_term]])
    later = slots[needed - 1 :]
    slots, spare = np.unique(later[later == slots[: len(later)]], return_counts=True)
    # Most terms in common first, then the shortest, which has least else to say, then the newest.
    order = np.lexsort((slots, -shelf.slots["length"][slots], spare))[::-1][:SHOWN]
    ids: list[bytes] = shelf.slots["id"][slots[order]].tolist()
    return ids
