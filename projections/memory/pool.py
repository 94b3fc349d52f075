"""The shelves that one call searches, as one run of slots. Later changes to those shelves do not move them."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from projections.meaning.encoders import Embedder, Vector
from projections.memory.shelf import SLOT, TYPE_CODES, Shelf, Slots
from projections.recall.postings import Postings
from projections.times import EVER

Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]


class Hits(NamedTuple):
    """For each occurrence: which of the wanted terms, in which slot, with what weight."""

    terms: NDArray[np.intp]
    slots: NDArray[np.intp]
    weights: NDArray[np.float32]


class _Index(NamedTuple):
    """A shelf's, and where its slots start in the pool."""

    start: int
    postings: Postings
    vector_slots: NDArray[np.int32]
    vectors: Vector


class Pool:
    """It starts with every slot, of which those `shown` are the memories of the trunk, or of a branch.

    Each query then narrows it to a mask, before it counts or ranks anything.
    """

    def __init__(self, shelves: list[Shelf]) -> None:
        self.scopes = [shelf.scope for shelf in shelves]
        self.stale = any(shelf.stale for shelf in shelves)
        # A shelf changes only its flags in place. Masks are made from those at once, so one shelf needs no copy.
        rooms = (shelf.slots.view(np.uint8).data for shelf in shelves)
        self.slots = shelves[0].slots if len(shelves) == 1 else np.frombuffer(b"".join(rooms), SLOT)
        self.embedded: Mask = self.slots["embedded"].copy()
        self.shown: Mask = self.slots["plain"].copy()
        self._overlay: tuple[list[int], list[int]] | None = None
        self.starts = list(accumulate((len(shelf.slots) for shelf in shelves), initial=0))
        self.shelved: int = self.starts[-1]  # how many slots the shelves have in all
        self._indexes = [
            _Index(start, shelf.postings, shelf.vector_slots, shelf.vectors)
            for start, shelf in zip(self.starts, shelves, strict=False)
        ]

    def __len__(self) -> int:
        return len(self.slots)

    def extents(self) -> Iterator[tuple[UUID, int, int]]:
        """Each shelf's scope, and where its slots start and end."""
        return zip(self.scopes, self.starts, self.starts[1:], strict=False)

    def overlay(self, shown: list[int], hidden: list[int]) -> None:
        """Turns to a branch, which shows and hides the memories that were created at these times."""
        self._overlay = shown, hidden
        self.shown = self._seen(self.slots) & (self.slots["type"] != TYPE_CODES["entity"])

    def entities(self) -> "Pool | None":
        others = np.flatnonzero(~self.shown)
        if not len(others):
            return None
        slots = self.slots[others]
        chosen = others[(slots["type"] == TYPE_CODES["entity"]) & slots["standing"] & self._seen(slots)]
        return _Part(self, chosen) if len(chosen) else None

    def _seen(self, slots: Slots) -> Mask:
        trunk: Mask = ~slots["branched"]
        if self._overlay is None:
            return trunk
        shown, hidden = (np.isin(slots["created"], each) for each in self._overlay)
        return (trunk & ~hidden) | shown

    def current(self, now: int) -> Mask:
        slots = self.slots
        mask: Mask = self.shown & slots["standing"] & (slots["valid_from"] <= now) & (now < slots["valid_until"])
        return mask

    def valid_at(self, moment: int) -> Mask:
        """With no `valid_from`, a memory holds from when it was first saved, unless it had already ended by then."""
        slots = self.slots
        unstated = (slots["valid_from"] == EVER) & (slots["created"] < slots["valid_until"])
        start = np.where(unstated, slots["created"], slots["valid_from"])
        mask: Mask = self.shown & slots["held"] & (start <= moment) & (moment < slots["valid_until"])
        return mask

    def ids(self, slots: NDArray[np.intp] | list[int]) -> list[bytes]:
        ids: list[bytes] = self.slots["id"][slots].tolist()
        return ids

    def find(self, hashes: list[int], mask: Mask) -> Hits:
        wanted = np.array(hashes, np.uint64)
        spans = [(index.start, *span) for index in self._indexes for span in index.postings.find(wanted)]
        starts, numbers, parts, weighed = zip(*spans, strict=True) if spans else ((), (), (), ())
        counts = list(map(len, parts))
        terms = np.array(numbers, np.intp).repeat(counts)
        slots = np.array(starts, np.intp).repeat(counts) + np.concatenate([np.empty(0, np.int32), *parts])
        weights = np.concatenate([np.empty(0, np.float32), *weighed])
        kept = mask[slots]
        return Hits(terms[kept], slots[kept], weights[kept])

    def count(self, hashes: list[int], mask: Mask) -> NDArray[np.intp]:
        """How many of these terms each slot holds."""
        if not hashes:
            return np.zeros(len(self), np.intp)
        return np.bincount(self.find(hashes, mask).slots, minlength=len(self))

    def closeness(self, embedder: Embedder, query: Vector) -> Scores:
        """It means nothing for a slot that is not embedded."""
        found = np.zeros(len(self))
        for start, _, slots, vectors in self._indexes:
            if len(slots):
                found[start:][slots] = embedder.closeness(query, vectors)
        return found

    def best(self, scores: Scores, count: int) -> list[int]:
        """Highest score first, and among equals the most recently written. A score of zero is out."""
        slots = np.flatnonzero(scores)
        if len(slots) > count:
            values = scores[slots]
            least = np.partition(values, -count)[-count]
            above, tied = slots[values > least], slots[values == least]
            spare = count - len(above)
            slots = np.concatenate([above, tied[np.argpartition(self.slots["updated"][tied], -spare)[-spare:]]])
        ranked: list[int] = slots[np.lexsort((self.slots["updated"][slots], scores[slots]))[::-1]].tolist()
        return ranked


class _Part(Pool):
    """Some slots of a pool, numbered from zero and all shown, so that ranking a few does not cost as much as all."""

    def __init__(self, whole: Pool, chosen: NDArray[np.intp]) -> None:
        self.slots, self.embedded, self.stale = whole.slots[chosen], whole.embedded[chosen], whole.stale
        self.shown, self._overlay = np.ones(len(chosen), np.bool_), None
        starts = chosen.searchsorted(whole.starts).tolist()
        holding = np.flatnonzero(np.diff(starts)).tolist()
        self.scopes = [whole.scopes[shelf] for shelf in holding]
        self.starts = [*(starts[shelf] for shelf in holding), len(chosen)]
        self._indexes = [whole._indexes[shelf] for shelf in holding]
        self._chosen, self._whole_length = chosen, len(whole)
        self.shelved = int(np.diff(whole.starts)[holding].sum())

    def find(self, hashes: list[int], mask: Mask) -> Hits:
        hits = super().find(hashes, self._in_whole(mask))
        return hits._replace(slots=self._chosen.searchsorted(hits.slots))

    def closeness(self, embedder: Embedder, query: Vector) -> Scores:
        found, is_chosen = np.zeros(len(self)), self._in_whole(self.shown)
        for start, _, slots, vectors in self._indexes:
            if len(rows := np.flatnonzero(is_chosen[start:][slots])):
                found[self._chosen.searchsorted(start + slots[rows])] = embedder.closeness(query, vectors[rows])
        return found

    def _in_whole(self, mask: Mask) -> Mask:
        spread = np.zeros(self._whole_length, np.bool_)
        spread[self._chosen] = mask
        return spread
