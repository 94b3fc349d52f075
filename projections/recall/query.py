"""The recall query: filter, rank, cut, then fetch."""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from ledger import fields, limits, records
from ledger.access.directory import Scope
from ledger.book import Visit
from ledger.memory.commands import TypeName
from projections.memory import reading
from projections.memory.shelf import TYPE_CODES, Shelf
from projections.memory.shelves import Shelves
from projections.memory.views import Answer, Memory, how_many_fit, memory_view
from projections.paging import read_cursor, write_cursor
from projections.recall import bm25
from projections.recall.terms import query_hashes, tag_hash


class Recall(Struct, frozen=True, forbid_unknown_fields=True):
    query: Annotated[str, Meta(description="Your own words. Leave out to list the newest.")] | None = None
    scope: Annotated[str, Meta(description="Leave out to search every scope that you may read.")] | None = None
    type: TypeName | None = None
    include_global: Annotated[bool, Meta(description="Search global as well as `scope`.")] = False
    id: Annotated[str, Meta(description="Get this one memory, with its details.")] | None = None
    tags: Annotated[list[str], Meta(description="Only memories that have all of these.")] | None = None
    limit: int = limits.RECALL_DEFAULT
    cursor: Annotated[str, Meta(description="From the last page, with the same other arguments.")] | None = None


class Recalled(Struct):
    memories: list[Memory]
    count: int
    searched: list[str]
    cursor: str | None
    stale: bool


class _Mark(Struct, array_like=True):
    """A ranking is paged by count. A listing is paged by time, which stays true as memories are added."""

    shown: Annotated[int, Meta(ge=0, le=2**31)] = 0
    before: Annotated[int, Meta(ge=0, le=2**62)] = 2**62


class _Ranked(NamedTuple):
    id: bytes
    updated: int


async def recall(visit: Visit, shelves: Shelves, request: Recall) -> Answer[Recalled]:
    limit = fields.within("limit", request.limit, 1, limits.PAGE_MAX)
    query = fields.text("query", request.query or "", limits.QUERY_MAX_CHARACTERS).strip()
    type = TYPE_CODES[fields.memory_type(request.type)] if request.type else None
    tags = sorted({tag_hash(tag) for tag in fields.tags(request.tags or [])})
    mark = read_cursor(request.cursor, _Mark) if request.cursor else _Mark()
    scopes = _searched(visit, request)
    ids, searched = [scope.id for scope in scopes], [visit.slug(scope) for scope in scopes]
    if request.id:
        found = await reading.by_ids(visit, ids, [fields.identifier(request.id).bytes])
        whole = [memory_view(visit, *each, "whole") for each in found]
        return Answer(Recalled(whole, len(whole), searched, None, False), [each.head for each in found])

    opened = await shelves.open(visit, scopes)
    stale = any(shelf.stale for shelf in opened)
    scores = bm25.scores(opened, query_hashes(query)) if query else [np.ones(len(shelf.slots)) for shelf in opened]
    for shelf, scored in zip(opened, scores, strict=True):
        scored *= _passes(shelf, type, tags, mark.before)
    ranked = _best(opened, scores, mark.shown + limit + 1)[mark.shown :]

    found = await reading.by_ids(visit, ids, [each.id for each in ranked[:limit]])
    memories = [memory_view(visit, *each, "listed") for each in found]
    count = how_many_fit(visit, [len(records.encode(memory)) for memory in memories], limit)
    passed = [each.id for each in ranked].index(memories[count].id.bytes) if count < len(memories) else limit
    cursor = None
    if passed < len(ranked):
        cursor = write_cursor(_Mark(shown=mark.shown + passed) if query else _Mark(before=ranked[passed - 1].updated))
    return Answer(Recalled(memories[:count], count, searched, cursor, stale), [each.head for each in found[:count]])


def _searched(visit: Visit, request: Recall) -> list[Scope]:
    if not request.scope:
        return visit.scopes("read")
    named = visit.scope(request.scope, "read")
    return [named, visit.directory.global_scope] if request.include_global and named.kind != "global" else [named]


def _passes(shelf: Shelf, type: int | None, tags: list[int], before: int) -> NDArray[np.bool_]:
    passes: NDArray[np.bool_] = shelf.slots["live"] & (shelf.slots["updated"] < before)
    if type is not None:
        passes &= shelf.slots["type"] == type
    if tags:
        passes &= np.bincount(shelf.find(np.array(tags, np.uint64)).slots, minlength=len(passes)) == len(tags)
    return passes


def _best(shelves: list[Shelf], scores: list[NDArray[np.float64]], count: int) -> list[_Ranked]:
    """Highest score first, and among equals the most recently written. A score of zero is out."""
    best: list[tuple[float, int, bytes]] = []
    for shelf, scored in zip(shelves, scores, strict=True):
        slots = np.flatnonzero(scored)
        if len(slots) > count:
            values = scored[slots]
            least = np.partition(values, -count)[-count]
            above = slots[values > least]
            # Later slots are newer, so of those tied at the cut the last ones are kept.
            slots = np.concatenate([above, slots[values == least][len(above) - count :]])
        chosen = shelf.slots[slots]
        best += zip(scored[slots].tolist(), chosen["updated"].tolist(), chosen["id"].tolist(), strict=True)
    return [_Ranked(id, updated) for _, updated, id in sorted(best, reverse=True)[:count]]
