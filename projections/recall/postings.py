"""An inverted index over hashed terms, as a few sorted runs of NumPy arrays."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_MERGE_RATIO = 8


class _Run(NamedTuple):
    hashes: NDArray[np.uint64]
    slots: NDArray[np.int32]
    weights: NDArray[np.float32]


class Hits(NamedTuple):
    """For each occurrence: which of the wanted terms, in which slot, with what weight."""

    terms: NDArray[np.intp]
    slots: NDArray[np.int32]
    weights: NDArray[np.float32]


class Postings:
    """Each run is much smaller than the one before, so an addition costs little and a lookup searches few."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []

    @property
    def size_bytes(self) -> int:
        return sum(16 * len(run.hashes) for run in self._runs)

    def add(self, first_slot: int, terms: list[bytes], weights: list[bytes]) -> None:
        slots = np.arange(first_slot, first_slot + len(terms), dtype=np.int32).repeat([len(row) // 8 for row in terms])
        run = _Run(np.frombuffer(b"".join(terms), "<u8"), slots, np.frombuffer(b"".join(weights), "<f4"))
        while self._runs and len(run.hashes) * _MERGE_RATIO >= len(self._runs[-1].hashes):
            pairs: Iterable[Any] = zip(self._runs.pop(), run, strict=True)
            run = _Run(*map(np.concatenate, pairs))
        order = run.hashes.argsort(kind="stable")
        self._runs.append(_Run(run.hashes[order], run.slots[order], run.weights[order]))

    def keep(self, kept: NDArray[np.bool_]) -> None:
        """Drop the other slots, and number these from zero."""
        renumbered = (kept.cumsum() - 1).astype(np.int32)
        for index, run in enumerate(self._runs):
            stays = kept[run.slots]
            self._runs[index] = _Run(run.hashes[stays], renumbered[run.slots[stays]], run.weights[stays])

    def find(self, hashes: NDArray[np.uint64]) -> Hits:
        terms, counts, slots, weights = [], [], [np.empty(0, np.int32)], [np.empty(0, np.float32)]
        for run in self._runs:
            starts, ends = run.hashes.searchsorted(hashes).tolist(), run.hashes.searchsorted(hashes, "right").tolist()
            for term, (start, end) in enumerate(zip(starts, ends, strict=True)):
                if end > start:
                    terms.append(term)
                    counts.append(end - start)
                    slots.append(run.slots[start:end])
                    weights.append(run.weights[start:end])
        return Hits(np.array(terms, np.intp).repeat(counts), np.concatenate(slots), np.concatenate(weights))
