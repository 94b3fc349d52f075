"""How well each memory answers a query: by keyword, by meaning, and by both."""

import math
from typing import NamedTuple
from uuid import UUID

import numpy as np

from ledger.book import Visit
from projections.meaning import vectors
from projections.meaning.encoders import Embedder
from projections.meaning.models import Models
from projections.memory.pool import Mask, Pool, Scores
from projections.memory.shelves import Shelves
from projections.recall import bm25, substrings
from projections.recall.terms import Query

# With fewer matches than this, parts of words fill in.
ENOUGH = 10
# In standard deviations above unrelated text. Nothing less close is given for its meaning alone.
CLOSE = 3.0

KEYWORD_ONLY = "Searched by keyword only, because no model is loaded. `daybook doctor` says why."


class Ranking(NamedTuple):
    """A score of zero is no answer, and up to one is a match. Exact keys and identifiers add whole numbers."""

    scores: Scores
    exact: Scores
    by_meaning: bool
    stale: bool


class Search:
    """What the queries of one process share."""

    def __init__(self, shelves: Shelves, models: Models, embed_tail_max: int = vectors.TAIL_MAX) -> None:
        self.shelves, self.models, self._embed_tail_max = shelves, models, embed_tail_max

    async def pool(self, visit: Visit, scopes: list[UUID], *, with_vectors: bool = False) -> Pool:
        opened, model = await self.shelves.open(visit.account, scopes), self.models.embedder
        if with_vectors and model.ready:
            for shelf in await vectors.fill(visit, opened, model, model.ready, self._embed_tail_max):
                self.shelves.weigh(shelf)
        return Pool(opened)

    async def rank(
        self, visit: Visit, pool: Pool, known: Mask, wanted: Mask, text: str, *, by_meaning: bool
    ) -> Ranking:
        """Statistics come from the `known` slots, and results from those of them that are `wanted`."""
        model, query = self.models.embedder, Query.of(text)
        embedder = model.ready if by_meaning else None
        # The model runs on its thread while the keywords are scored here.
        pending = model.run(lambda: _closeness(pool, embedder, text)) if embedder and wanted.any() else None
        hits = pool.find(query.terms, known)
        keyword = bm25.scores(pool, known, hits) * wanted
        keyword /= keyword.max(initial=0) or 1
        sure = wanted & (2 * np.bincount(hits.slots, minlength=len(pool)) >= max(1, len(query.terms)))
        exact = pool.count(query.identifiers, wanted) + (len(query.identifiers) + 1.0) * pool.count(query.keys, wanted)

        stale = pool.stale
        if np.count_nonzero(keyword) < ENOUGH and wanted.any() and (parts := substrings.parts_of(text)):
            inside, late = await substrings.holding(visit, pool, wanted, parts)
            # One that holds every part outranks those that hold only some of the terms, and no others.
            keyword[inside & ~sure] = (keyword[sure].min() / 2) if sure.any() else 1
            sure, stale = sure | inside, stale or late

        closeness = await pending if pending else None
        if closeness is None:
            return Ranking(keyword + exact, exact, embedder is not None, stale)
        embedded = pool.slots["embedded"]
        fused = _fused(keyword, closeness, wanted, embedded, sure | (exact > 0))
        return Ranking(fused + exact, exact, True, stale or bool((wanted & ~embedded).any()))


def _closeness(pool: Pool, embedder: Embedder, text: str) -> Scores | None:
    return pool.closeness(embedder, embedder.embed(text)) if embedder.can_read(text) else None


def _fused(keyword: Scores, closeness: Scores, wanted: Mask, embedded: Mask, sure: Mask) -> Scores:
    """Both kinds of score, each scaled from zero to one, in equal parts. All zero if nothing answers."""
    measured, matched = wanted & embedded, keyword > 0
    if not measured.any():
        return keyword
    values = closeness[measured]
    least, most = values.min(), values.max()
    close = measured & (closeness >= CLOSE)
    # The closest of n unrelated memories lies about sqrt(2 ln n) deviations out, by chance alone.
    beyond_chance = most >= max(CLOSE, math.sqrt(2 * math.log(len(values))) + 1)
    if not (beyond_chance or sure.any() or (matched & (close | ~embedded)).any()):
        return np.zeros(len(keyword))
    # A memory that is not embedded yet is ranked by its keywords alone, and loses nothing by it.
    meaning = np.where(embedded, (closeness - least) / (most - least) if most > least else 1, keyword)
    return np.where(matched | close, (keyword + meaning) / 2, 0)
