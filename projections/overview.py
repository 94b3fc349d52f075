"""An account at a glance, counted over the scopes that the caller may read."""

from msgspec import Struct

from ledger.book import Visit
from ledger.events import MemoryType
from ledger.fields import MEMORY_TYPES
from projections import directory
from projections.memory.shelves import Shelves
from projections.memory.views import Memory
from projections.recall.query import Recall, recall


class Overview(Struct, rename="camel"):
    scopes_total: int
    scopes_archived: int
    entries_total: int
    entries_by_type: dict[MemoryType, int]
    entries_by_scope: dict[str, int]
    recent: list[Memory]
    members: list[directory.PersonView]
    stale: bool


async def overview(visit: Visit, shelves: Shelves) -> Overview:
    members, scopes = directory.people(visit), visit.scopes("read")
    recent = (await recall(visit, shelves, Recall())).body
    by_type = dict.fromkeys(MEMORY_TYPES, 0)
    by_scope = {visit.slug(scope): 0 for scope in scopes}
    for shelf in await shelves.open(visit, scopes):
        by_scope[visit.slug(visit.directory.scopes[shelf.scope])] = shelf.count
        codes = shelf.slots["type"][shelf.slots["live"]]
        for code, type in enumerate(MEMORY_TYPES):
            by_type[type] += int((codes == code).sum())
    archived = sum(scope.archived for scope in scopes)
    total = sum(by_scope.values())
    return Overview(len(scopes), archived, total, by_type, by_scope, recent.memories, members, recent.stale)
