"""BM25 over any of a query's terms."""

import numpy as np

from projections.memory.pool import Hits, Mask, Pool, Scores

# The usual values for short passages.
K1 = 0.9
B = 0.4


def scores(pool: Pool, mask: Mask, hits: Hits) -> Scores:
    """Every statistic comes from the slots in `mask` alone, as `hits` did."""
    terms, slots, weights = hits
    lengths, count = pool.slots["length"], np.count_nonzero(mask)
    mean_length = max(1.0, lengths.sum(where=mask) / max(1, count))
    holding = np.bincount(terms)
    rarity = np.log1p((count - holding + 0.5) / (holding + 0.5))
    parts = rarity[terms] * weights * (K1 + 1) / (weights + K1 * (1 - B + B * lengths[slots] / mean_length))
    return np.bincount(slots, parts, minlength=len(pool)).astype(np.float64, copy=False)
