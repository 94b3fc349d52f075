"""Choosing what goes into a digest's budget."""

import numpy as np
from numpy.typing import NDArray

from projections.digest.projection import FRAME_TOKENS
from projections.memory.pool import Pool, Scores
from projections.memory.shelf import TYPE_CODES

Order = NDArray[np.intp]

_CONSTRAINT = TYPE_CODES["constraint"]


def offered(pool: Pool, wanted: NDArray[np.bool_], relevance: Scores | None) -> Order:
    """What bears on the task, best first. Then the rest: the nearest scope first, and in it the newest."""
    slots = np.concatenate(
        [np.empty(0, np.intp), *(start + np.flatnonzero(wanted[start:end])[::-1] for _, start, end in pool.extents())]
    )
    if relevance is None:
        return slots
    bearing = relevance[slots] > 0
    return np.concatenate([slots[bearing][np.argsort(-relevance[slots[bearing]], kind="stable")], slots[~bearing]])


def fill(pool: Pool, slots: Order, extra_tokens: int, left_tokens: int) -> list[int]:
    """Constraints first. Then the type that has had the fewest tokens goes next, so that each gets a fair share."""
    types, tokens = pool.slots["type"][slots], pool.slots["tokens"]
    queues = {code: slots[types == code] for code in np.flatnonzero(np.bincount(types)).tolist()}
    spent, chosen = dict.fromkeys(queues, 0), []
    while spent and left_tokens >= FRAME_TOKENS:
        code = _CONSTRAINT if _CONSTRAINT in spent else min(spent, key=spent.__getitem__)
        queue = queues[code]
        if len(queue) and tokens[queue[0]] + extra_tokens > left_tokens:
            # What does not fit now never will.
            queue = queue[tokens[queue] + extra_tokens <= left_tokens]
        if not len(queue):
            del spent[code]
            continue
        cost = int(tokens[queue[0]]) + extra_tokens
        chosen.append(int(queue[0]))
        queues[code], spent[code], left_tokens = queue[1:], spent[code] + cost, left_tokens - cost
    return chosen
