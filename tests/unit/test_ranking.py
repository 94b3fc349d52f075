"""The in-memory index against a naive twin."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.events import MemoryText
from projections.memory.shelf import Item, Shelf
from projections.recall import bm25, projection
from projections.recall.terms import query_hashes

WORDS = ["red", "green", "blue", "cyan", "pink"]
sentences = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6)


def naive_bm25(documents, query):
    mean = sum(map(len, documents)) / len(documents)

    def part(word, document):
        holding, count = sum(word in each for each in documents), document.count(word)
        rarity = math.log(1 + (len(documents) - holding + 0.5) / (holding + 0.5))
        return rarity * count * (bm25.K1 + 1) / (count + bm25.K1 * (1 - bm25.B + bm25.B * len(document) / mean))

    return [sum(part(word, document) for word in set(query)) for document in documents]


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, 25), st.none() | sentences, st.booleans()), min_size=1, max_size=80), sentences
)
def test_scores_equal_naive_bm25_after_any_additions_and_removals(changes, query):
    shelves, live = [Shelf(None, 0), Shelf(None, 0)], {}
    for updated, (created, words, purge) in enumerate(changes):
        shelf = shelves[created % 2]
        shelf.remove([created], purge=purge)
        live.pop(created, None)
        if words:
            shelf.add([Item(bytes(16), created, updated, "fact", *projection.columns(MemoryText(" ".join(words))), 1)])
            live[created] = words
    scores = bm25.scores(shelves, query_hashes(" ".join(query)))
    got = {
        int(slot["created"]): score
        for shelf, scored in zip(shelves, scores, strict=True)
        for slot, score in zip(shelf.slots, scored, strict=True)
        if slot["live"] or score
    }
    assert got == pytest.approx(dict(zip(live, naive_bm25(list(live.values()), query), strict=True)) if live else {})
