"""Reranking the best few with a cross-encoder, which reads the query and each memory together."""

import numpy as np

from ledger.book import Visit
from projections.meaning.encoders import Reranker
from projections.meaning.models import Model
from projections.memory import reading
from projections.memory.pool import Pool, Scores
from projections.recall.ranking import Ranking

CANDIDATES = 50
LOAD_WAIT_MAX_SECONDS = 30
UNAVAILABLE = "Not reranked, because that model is not loaded. `daybook doctor` says why."


async def rerank(
    visit: Visit, model: Model[Reranker], pool: Pool, ranking: Ranking, ranked: list[int], query: str
) -> list[int] | None:
    """`ranked` in a better order, or None without the model. Exact keys and identifiers stay first."""
    reranker = await model.fetch(LOAD_WAIT_MAX_SECONDS)
    if reranker is None:
        return None
    slots = dict(zip(pool.ids(ranked[:CANDIDATES]), ranked, strict=False))
    found = await reading.by_ids(visit, pool.scopes, list(slots))
    if not found:
        return ranked
    chosen = np.array([slots[each.head.id.bytes] for each in found])
    judged = np.array(await model.run(lambda: reranker.scores(query, [each.text.content for each in found])))
    # The first ranking keeps an equal say, since it has also seen keys, tags and details.
    scores = _scaled(judged) + _scaled(ranking.scores[chosen] - ranking.exact[chosen])
    reordered: list[int] = chosen[np.lexsort((-scores, -ranking.exact[chosen]))].tolist()
    return reordered + ranked[CANDIDATES:]


def _scaled(values: Scores) -> Scores:
    scaled: Scores = (values - values.min()) / (np.ptp(values) or 1)
    return scaled
