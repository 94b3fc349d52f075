"""BM25 over any of a query's terms."""

import numpy as np
from numpy.typing import NDArray

from projections.memory.shelf import Shelf

# The usual values for short passages.
K1 = 0.9
B = 0.4


def scores(shelves: list[Shelf], hashes: list[int]) -> list[NDArray[np.float64]]:
    """A score for each slot of each shelf. Every statistic comes from the live memories of these shelves alone."""
    wanted = np.array(hashes, np.uint64)
    found = [shelf.find(wanted) for shelf in shelves]
    count = sum(shelf.count for shelf in shelves)
    mean_length = max(1.0, sum(shelf.total_length for shelf in shelves) / max(1, count))
    holding = sum((np.bincount(hits.terms, minlength=len(hashes)) for hits in found), np.zeros(len(hashes)))
    rarity = np.log1p((count - holding + 0.5) / (holding + 0.5))
    scored = []
    for shelf, (terms, slots, weights) in zip(shelves, found, strict=True):
        damping = K1 * (1 - B + B * shelf.slots["length"][slots] / mean_length)
        parts = rarity[terms] * weights * (K1 + 1) / (weights + damping)
        scored.append(np.bincount(slots, parts, minlength=len(shelf.slots)).astype(np.float64, copy=False))
    return scored
