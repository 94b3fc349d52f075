"""The recall projection: the terms and words of each revision of each memory."""

import struct
from collections import Counter

from ledger.events import MemoryText
from projections.projection import Projection, for_each_revision
from projections.recall.terms import fold, key_hashes, tag_hash, terms

# A word in `details` counts for less than one in the fact itself, and long details do not dilute the fact.
_DETAILS_WEIGHT = 0.25
_DETAILS_COUNT_MAX = 3


def term_columns(text: MemoryText) -> tuple[int, bytes, bytes]:
    """The fact's length in terms, the hashes of all its terms, and the weight of each."""
    found = [term.hash for term in terms(" ".join((text.content, text.key or "", *text.tags)))]
    weights: dict[int, float] = dict(Counter(found))
    if text.details:
        for hash, count in Counter(term.hash for term in terms(text.details)).items():
            weights[hash] = weights.get(hash, 0) + _DETAILS_WEIGHT * min(count, _DETAILS_COUNT_MAX)
    weights |= dict.fromkeys([*map(tag_hash, text.tags), *(key_hashes(text.key) if text.key else ())], 1)
    size = len(weights)
    return len(found), struct.pack(f"<{size}Q", *weights), struct.pack(f"<{size}e", *weights.values())


def words(text: MemoryText) -> str:
    """Each word once, without case or accents, for finding parts of words."""
    whole = " ".join((text.content, text.key or "", *text.tags, text.details or ""))
    return " ".join(dict.fromkeys(fold(whole).split()))


RECALL = Projection("recall", "1", for_each_revision(lambda text: (*term_columns(text), words(text))))
