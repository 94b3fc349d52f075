"""Finding parts of words, when whole terms find too little. It scans the scopes' words in Postgres."""

import numpy as np

from ledger.book import Visit
from projections.memory.pool import Mask, Pool
from projections.memory.reading import texts_at
from projections.recall.english import FILLER
from projections.recall.projection import RECALL, words
from projections.recall.terms import fold

PARTS_MAX = 4
_WORD_MIN_CHARACTERS = 2
_TAIL_MAX = 200

# `strpos` has no wildcards. The parts are padded to a fixed number with empty ones, which every row holds.
_SCAN = f"""select (select position from generations where id = {RECALL.live_generation}), array(
    select r.position from unnest($2::uuid[]) wanted, lateral (
        select position from recall_rows where scope = wanted and generation = {RECALL.live_generation} and words <> ''
        and {" and ".join(f"strpos(words, ${3 + index}) > 0" for index in range(PARTS_MAX))} offset 0) r)"""


def parts_of(query: str) -> list[str]:
    """None for a long query, which is a question and not a fragment."""
    parts = [part.strip("\"'`?!,;") or part for part in fold(query).split()]
    parts = [part for part in parts if part not in FILLER and (len(part) >= _WORD_MIN_CHARACTERS or not part.isalnum())]
    return parts if len(parts) <= PARTS_MAX else []


async def holding(visit: Visit, pool: Pool, mask: Mask, parts: list[str]) -> tuple[Mask, bool]:
    """The slots whose words hold every part, and whether workers were too far behind to tell for all."""
    positions = pool.slots["position"]
    async with visit.reading(pool.scopes) as connection:
        padded = [*parts, *[""] * (PARTS_MAX - len(parts))]
        [(reached, found)] = await connection.fetch(_SCAN, visit.account.id, list(set(pool.scopes)), *padded)
        tail = positions[mask & (positions > (reached or 0))].tolist()
        texts = await texts_at(connection, visit.account.id, tail) if 0 < len(tail) <= _TAIL_MAX else {}
    found += [position for position, text in texts.items() if all(map(words(text).__contains__, parts))]
    return mask & np.isin(positions, found), len(tail) > _TAIL_MAX
