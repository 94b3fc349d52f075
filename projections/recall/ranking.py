"""How well each memory answers a query: by keyword, by meaning, and by both."""

import math
from collections.abc import Awaitable
from functools import partial
from typing import NamedTuple
from uuid import UUID

import numpy as np

from ledger.book import Visit
from projections.graph.query import Graphs
from projections.meaning import vectors
from projections.meaning.encoders import Embedder, Vector
from projections.meaning.models import Models
from projections.memory.pool import Mask, Pool, Scores
from projections.memory.shelves import Shelves
from projections.recall import bm25, substrings
from projections.recall.terms import Query

# With fewer matches than this, parts of words fill in.
ENOUGH = 10
# In standard deviations above unrelated text. Anything less close is no evidence.
CLOSE = 3.0

KEYWORD_ONLY = "Searched by keyword only, because no model is loaded. `daybook doctor` says why."


class Question(NamedTuple):
    """It has no embedder without a model, and no vector if the model cannot read it."""

    text: str
    embedder: Embedder | None
    vector: Awaitable[Vector] | None


class Ranking(NamedTuple):
    """A score of zero is no answer, and up to one is a match. Exact keys and identifiers add whole numbers."""

    scores: Scores
    exact: Scores
    stale: bool


class Search:
    """What the queries of one process share."""

    def __init__(self, shelves: Shelves, models: Models, embed_tail_max: int = vectors.TAIL_MAX) -> None:
        self.shelves, self.models, self._embed_tail_max = shelves, models, embed_tail_max
        self.graphs = Graphs.new()

    async def ask(self, text: str, *, by_meaning: bool = True) -> Question:
        """The model works on its thread while keywords are scored. A call that must queue for it waits here, though,
        before it has a pool to hold in memory.
        """
        model = self.models.embedder
        if not (by_meaning and (embedder := model.ready) and (tokens := embedder.read(text))):
            return Question(text, model.ready if by_meaning else None, None)
        vector = model.run(partial(embedder.embed, tokens))
        if model.waiting > 1:
            await vector
            await model.wave()
        return Question(text, embedder, vector)

    async def pool(self, visit: Visit, scopes: list[UUID], question: Question | None = None) -> Pool:
        opened = await self.shelves.open(visit.account, scopes)
        if question and question.embedder:
            await vectors.fill(
                visit, self.shelves, opened, self.models.embedder, question.embedder, self._embed_tail_max
            )
        return Pool(opened)


async def rank(
    visit: Visit, pool: Pool, known: Mask, wanted: Mask, question: Question, *, strict: bool = False
) -> Ranking:
    """Statistics come from the `known` slots, and results from those of them that are `wanted`.

    If one of them answers, all that match are ranked. With `strict`, each has to answer by itself.
    """
    text, embedder, vector = question
    query = Query.of(text)
    hits = pool.find(query.terms, known)
    keyword = bm25.scores(pool, known, hits) * wanted
    keyword /= keyword.max(initial=0) or 1
    sure = wanted & (bm25.coverage(pool, known, hits, len(query.terms)) >= 0.5)
    exact = pool.count(query.identifiers, wanted) + (len(query.identifiers) + 1.0) * pool.count(query.keys, wanted)

    stale = pool.stale
    if not strict and np.count_nonzero(keyword) < ENOUGH and wanted.any() and (parts := substrings.parts_of(text)):
        inside, late = await substrings.holding(visit, pool, wanted, parts)
        # One that holds every part outranks those that hold only some of the terms, and no others.
        keyword[inside & ~sure] = (keyword[sure].min() / 2) if sure.any() else 1
        sure, stale = sure | inside, stale or late

    if embedder is None or vector is None:
        return Ranking((keyword * sure if strict else keyword) + exact, exact, stale)
    fused = _fused(keyword, pool.closeness(embedder, await vector), wanted, pool.embedded, sure | (exact > 0), strict)
    return Ranking(fused + exact, exact, stale or bool((wanted & ~pool.embedded).any()))


def _fused(keyword: Scores, closeness: Scores, wanted: Mask, embedded: Mask, sure: Mask, strict: bool) -> Scores:
    """Both kinds of score, each scaled from zero to one, in equal parts. All zero if nothing answers."""
    measured, matched = wanted & embedded, keyword > 0
    if not measured.any():
        return keyword * sure if strict else keyword
    values = closeness[measured]
    least, most = values.min(), values.max()
    # The closest of n unrelated memories lies about sqrt(2 ln n) deviations out, by chance alone.
    close = measured & (closeness >= max(CLOSE, math.sqrt(2 * math.log(len(values))) + 1))
    if not (close.any() or sure.any() or (matched & ((closeness >= CLOSE) | ~embedded)).any()):
        return np.zeros(len(keyword))
    matched = matched & (sure | (measured & (closeness >= CLOSE))) if strict else matched
    slots, fused = np.flatnonzero(matched | close), np.zeros(len(keyword))
    meaning = (closeness[slots] - least) / (most - least) if most > least else 1
    # A memory that is not embedded yet is ranked by its keywords alone, and loses nothing by it.
    fused[slots] = (keyword[slots] + np.where(embedded[slots], meaning, keyword[slots])) / 2
    return fused
