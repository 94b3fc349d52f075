"""An account at a glance, counted over the scopes that the caller may read."""

import numpy as np
from msgspec import Struct

from ledger.book import Visit
from ledger.events import MemoryType
from ledger.fields import MEMORY_TYPES
from projections import directory
from projections.memory.views import Memory
from projections.recall.query import Recall, recall
from projections.recall.ranking import Search
from projections.times import micros


class Overview(Struct, rename="camel"):
    scopes_total: int
    scopes_archived: int
    entries_total: int
    entries_by_type: dict[MemoryType, int]
    entries_by_scope: dict[str, int]
    recent: list[Memory]
    members: list[directory.PersonView]
    stale: bool


async def overview(visit: Visit, search: Search) -> Overview:
    members, scopes = directory.people(visit), visit.scopes("read")
    recent = (await recall(visit, search, Recall())).body
    pool = await search.pool(visit, [scope.id for scope in scopes])
    current = pool.current(micros(visit.now))
    counts = np.bincount(pool.slots["type"][current], minlength=len(MEMORY_TYPES)).tolist()
    by_type = dict(zip(MEMORY_TYPES, counts, strict=True))
    by_scope = {visit.slug(scope): 0 for scope in scopes}
    for scope, start, end in pool.extents():
        by_scope[visit.slug(visit.directory.scopes[scope])] = int(current[start:end].sum())
    archived = sum(scope.archived for scope in scopes)
    total = sum(by_scope.values())
    return Overview(len(scopes), archived, total, by_type, by_scope, recent.memories, members, recent.stale)
