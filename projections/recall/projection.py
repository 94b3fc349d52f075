"""The recall projection: the terms of each revision of each memory."""

import struct
from collections import Counter

from ledger.events import MemoryText, Revision
from ledger.records import Entry
from projections.projection import Projection
from projections.recall.terms import tag_hash, terms

# A word in `details` counts for less than one in the fact itself, and long details do not dilute the fact.
_DETAILS_WEIGHT = 0.25
_DETAILS_COUNT_MAX = 3


def columns(text: MemoryText) -> tuple[int, bytes, bytes]:
    """The fact's length in terms, the hashes of all its terms, and the weight of each."""
    found = [term.hash for term in terms(" ".join((text.content, text.key or "", *text.tags)))]
    weights: dict[int, float] = dict(Counter(found))
    if text.details:
        for hash, count in Counter(term.hash for term in terms(text.details)).items():
            weights[hash] = weights.get(hash, 0) + _DETAILS_WEIGHT * min(count, _DETAILS_COUNT_MAX)
    for tag in text.tags:
        weights[tag_hash(tag)] = 1
    size = len(weights)
    return len(found), struct.pack(f"<{size}Q", *weights), struct.pack(f"<{size}f", *weights.values())


def _derive(entry: Entry) -> tuple[int, bytes, bytes] | None:
    record, text = entry
    return columns(text) if isinstance(record.event, Revision) and isinstance(text, MemoryText) else None


RECALL = Projection("recall", 1, _derive)
