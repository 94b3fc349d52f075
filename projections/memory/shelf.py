"""One scope's live memories as a process holds them for ranking: ids, times, sizes and hashed terms, but no text."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ledger.events import MemoryType
from ledger.fields import MEMORY_TYPES
from projections.recall.postings import Hits, Postings

TYPE_CODES = {name: code for code, name in enumerate(MEMORY_TYPES)}

# Times are microseconds. No two events of an account share one, so `created` also tells memories apart.
_SLOT = np.dtype(
    [
        ("id", "V16"),
        ("created", "i8"),
        ("updated", "i8"),
        ("length", "i4"),
        ("tokens", "i4"),
        ("type", "u1"),
        ("live", "?"),
    ],
    align=True,
)
_EMPTY_SHELF_BYTES = 2_048


class Item(NamedTuple):
    id: bytes
    created: int
    updated: int
    type: MemoryType
    length: int
    terms: bytes
    weights: bytes
    tokens: int


class Shelf:
    """Slots are in the order in which they were last written. A revision takes a new slot, and its old one dies."""

    def __init__(self, scope: UUID, epoch: int) -> None:
        self.scope, self.epoch = scope, epoch
        self.position = 0
        self.stale = False
        self.lock = asyncio.Lock()
        self.count = self.total_length = 0
        self._room = np.zeros(0, _SLOT)
        self.slots = self._room
        self._postings = Postings()

    @property
    def size_bytes(self) -> int:
        return _EMPTY_SHELF_BYTES + self._room.nbytes + self._postings.size_bytes

    def add(self, items: Sequence[Item]) -> None:
        if not items:
            return
        start, end = len(self.slots), len(self.slots) + len(items)
        if end > len(self._room):
            self._room = np.concatenate([self.slots, np.zeros(len(items) + end // 4, _SLOT)], dtype=_SLOT)
        self._room[start:end] = [
            (item.id, item.created, item.updated, item.length, item.tokens, TYPE_CODES[item.type], True)
            for item in items
        ]
        self.slots = self._room[:end]
        self._postings.add(start, [item.terms for item in items], [item.weights for item in items])
        self.count += len(items)
        self.total_length += sum(item.length for item in items)

    def remove(self, created: list[int], *, purge: bool) -> None:
        """With `purge`, nothing of any dead slot is left in memory."""
        if not created:
            return
        live = self.slots["live"]
        dying = live & np.isin(self.slots["created"], created)
        self.count -= int(dying.sum())
        self.total_length -= int(self.slots["length"][dying].sum())
        live[dying] = False
        if purge or 2 * self.count < len(self.slots):
            self._postings.keep(live)
            self.slots = self._room = self.slots[live]

    def find(self, hashes: NDArray[np.uint64]) -> Hits:
        hits = self._postings.find(hashes)
        if self.count == len(self.slots):
            return hits
        live = self.slots["live"][hits.slots]
        return Hits(hits.terms[live], hits.slots[live], hits.weights[live])
