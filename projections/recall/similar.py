"""The live memories that a new one most resembles, by its rarest terms, so that its writer can supersede one."""

import math
from itertools import chain, islice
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
# Saves are looked up together while a term of each could come to this many slots in all.
_TOGETHER_SLOTS = 16_000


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
        by_scope: dict[UUID, list[int]] = {}
        for number, asked in enumerate(batch):
            by_scope.setdefault(asked.head.scope, []).append(number)
        scopes = list(by_scope)
        shelves = await self._shelves.open(account, scopes, wait=False)
        now, chosen = micros(account.clock()), dict[int, list[bytes]]()
        for shelf in shelves:
            waiting = iter(by_scope[shelf.scope])
            while some := list(islice(waiting, max(1, _TOGETHER_SLOTS // (COMMON + shelf.doubtful)))):
                chosen.update(zip(some, _resembling(shelf, now, [batch[number] for number in some]), strict=True))
        wanted = list({id for ids in chosen.values() for id in ids})
        rows = await reading.heads_of(account, scopes, wanted) if wanted else []
        found = {each.head.id.bytes: each for each in rows}
        return [[found[id] for id in chosen[number] if id in found] for number in range(len(batch))]


def _resembling(shelf: Shelf, now: int, saves: list[_Asked]) -> list[list[bytes]]:
    """Several at once, since NumPy's cost here is in its calls. None has any effect on another's answer.

    Counts are of live memories only, so a forgotten one cannot change which terms are the rarest.
    """
    hashes = [telling(terms(asked.text.content)) for asked in saves]
    totals = iter(shelf.postings.totals(np.fromiter(chain(*hashes), np.uint64)).tolist())
    # The totals include the new memory and the doubtful.
    rare = [_maybe_rarest(dict(zip(each, totals, strict=False)), 1 + shelf.doubtful) for each in hashes]
    found: list[list[bytes]] = [[] for _ in saves]
    if not (spans := list(shelf.postings.find(np.fromiter(chain(*rare), np.uint64)))):
        return found
    numbers, parts, _ = zip(*spans, strict=True)
    slots, of_term = np.concatenate(parts), np.array(numbers).repeat(list(map(len, parts)))
    of_save = np.arange(len(saves)).repeat([len(each) for each in rare])[of_term]
    held = shelf.slots.take(slots)
    live = held["standing"] & held["plain"] & (now < held["valid_until"])
    live &= held["created"] != np.array([micros(asked.head.created_at) for asked in saves])[of_save]

    is_rarest = np.zeros(sum(map(len, rare)), np.bool_)
    counts = enumerate(np.bincount(of_term[live], minlength=len(is_rarest)).tolist())
    ranked = (sorted((n, term) for term, n in islice(counts, len(each)) if 0 < n <= COMMON) for each in rare)
    is_rarest[[term for each in ranked for _, term in each[:RAREST]]] = True

    pairs, shared = np.unique((of_save * len(shelf.slots) + slots)[live & is_rarest[of_term]], return_counts=True)
    of_save, slots = np.divmod(pairs, len(shelf.slots))
    enough = shared >= np.array([math.ceil(SHARE_NEEDED * min(len(each), RAREST)) for each in hashes])[of_save]
    for save in set(of_save[enough].tolist()):
        mine = np.flatnonzero(enough & (of_save == save))
        # Most terms in common first, then the shortest, which has least else to say, then the newest.
        order = np.lexsort((slots[mine], -shelf.slots["length"][slots[mine]], shared[mine]))[::-1][:SHOWN]
        found[save] = shelf.slots["id"][slots[mine[order]]].tolist()
    return found


def _maybe_rarest(totals: dict[int, int], over: int) -> list[int]:
    """A total exceeds the live count by `over` at most, which rules out the commoner terms."""
    most = over + min([COMMON, *sorted(total for total in totals.values() if total > over)[RAREST - 1 : RAREST]])
    return [term for term, total in totals.items() if 1 < total <= most]
