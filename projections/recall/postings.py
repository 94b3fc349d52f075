"""An inverted index over hashed terms, as a few sorted runs of NumPy arrays. Changing it makes a new one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MERGE_RATIO = 8
# Merging needs three times a run's size in memory for a moment, so runs stop growing here.
_RUN_MAX = 500_000


class _Run(NamedTuple):
    hashes: NDArray[np.uint64]
    slots: NDArray[np.int32]
    weights: NDArray[np.float16]


# One of the wanted terms, some of the slots that hold it, and its weight in each. A named tuple would double its cost.
Span = tuple[int, NDArray[np.int32], NDArray[np.float16]]


class Postings(NamedTuple):
    """Each run is much smaller than the one before, so an addition costs little and a lookup searches few."""

    runs: tuple[_Run, ...] = ()

    @property
    def size_bytes(self) -> int:
        return sum(array.nbytes for run in self.runs for array in run)

    def plus(self, first_slot: int, terms: list[bytes], weights: list[bytes]) -> "Postings":
        slots = np.arange(first_slot, first_slot + len(terms), dtype=np.int32).repeat([len(row) // 8 for row in terms])
        runs, parts = (
            list(self.runs),
            [_Run(np.frombuffer(b"".join(terms), "<u8"), slots, np.frombuffer(b"".join(weights), "<f2"))],
        )
        size = len(slots)
        while runs and len(runs[-1].slots) <= min(size * _MERGE_RATIO, _RUN_MAX - size):
            parts.insert(0, runs.pop())
            size += len(parts[0].slots)
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = columns[0].argsort(kind="stable")
        return Postings((*runs, _Run(*(column[order] for column in columns))))

    def keeping(self, kept: NDArray[np.bool_]) -> "Postings":
        """Without the other slots, and with these numbered from zero."""
        renumbered = (kept.cumsum() - 1).astype(np.int32)
        staying = ((run, kept[run.slots]) for run in self.runs)
        return Postings(
            tuple(_Run(run.hashes[stays], renumbered[run.slots[stays]], run.weights[stays]) for run, stays in staying)
        )

    def totals(self, hashes: NDArray[np.uint64]) -> NDArray[np.intp]:
        """How many slots hold each."""
        counts = (run.hashes.searchsorted(hashes, "right") - run.hashes.searchsorted(hashes) for run in self.runs)
        return sum(counts, np.zeros(len(hashes), np.intp))

    def find(self, hashes: NDArray[np.uint64]) -> Iterator[Span]:
        for run in self.runs:
            starts, ends = run.hashes.searchsorted(hashes).tolist(), run.hashes.searchsorted(hashes, "right").tolist()
            for term, (start, end) in enumerate(zip(starts, ends, strict=True)):
                if end > start:
                    yield term, run.slots[start:end], run.weights[start:end]
