"""The graph query: which scope and node, which walk or algorithm, and one page of what it finds."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, get_args
from uuid import UUID

from msgspec import Meta, Struct

from ledger import fields, limits
from ledger.access import whereabouts
from ledger.access.directory import Scope, fold_name
from ledger.book import Visit
from ledger.fields import Branch, Repo
from ledger.graph.asked import TAGGED, word
from ledger.refusals import Invalid, NotFound
from projections.graph import areas, walks
from projections.graph.answers import Graph, Pager
from projections.graph.view import Direction, Node, View, Work
from projections.graph.walks import DEPENDS_ON, Reached
from projections.graph.webs import Webs
from projections.graph.whole import Wholes
from projections.memory.history import AskHistory, History, history, history_of_many
from projections.memory.views import Answer
from projections.times import micros

Walk = Literal["neighbours", "dependencies", "dependents", "impact", "governance", "history", "tagged", "flow"]
Grouping = Literal["communities", "strong_components", "weak_components", "cycles", "islands"]
Question = Literal["schema", "entities", Walk, "research", "path", "pagerank", "k_core", Grouping]

_WALKS, _GROUPINGS = get_args(Walk), get_args(Grouping)
_REVISIONS = 10


class AskGraph(Struct, frozen=True, forbid_unknown_fields=True):
    query: Question
    scope: str | None = None
    node: Annotated[str, Meta(description="A name, or a memory's id. For entities, part of one.")] | None = None
    to: Annotated[str, Meta(description="Where a path ends.")] | None = None
    depth: Annotated[int, Meta(description="Default: 1 for neighbours, else all.")] | None = None
    relations: Annotated[list[str], Meta(description="Follow only these.")] | None = None
    kind: Annotated[str, Meta(description="List only nodes of this kind, or `memory`.")] | None = None
    direction: Direction = "both"
    repo: Repo | None = None
    branch: Branch | None = None
    limit: int = limits.GRAPH_PAGE_DEFAULT
    cursor: str | None = None


class Graphs(NamedTuple):
    """What the graph queries of one process share."""

    webs: Webs
    wholes: Wholes

    @classmethod
    def new(cls) -> "Graphs":
        return cls(webs := Webs(), Wholes(webs))

    async def view(self, visit: Visit, scopes: Sequence[Scope], branch: str | None) -> View:
        webs = await self.webs.open(visit.account, [scope.id for scope in scopes])
        return View(webs, scopes[0].branch(fields.branch(branch)), micros(visit.now))


def scopes_of(visit: Visit, named: str | None, repo: str | None) -> list[Scope]:
    """A graph is one scope's. With none named, it is that of the place where the call is."""
    if named:
        return visit.readable(named)
    if place := whereabouts.place_of(visit, None, repo):
        return visit.readable(place.scope.slug)
    raise Invalid(
        f"Give the `scope` whose graph you want. Yours are: {', '.join(visit.slugs(visit.scopes('read'))[:20])}."
    )


async def graph(visit: Visit, graphs: Graphs, asked: AskGraph) -> Answer[Graph]:
    scopes = scopes_of(visit, asked.scope, asked.repo)
    relations = frozenset(word("relations", each) for each in asked.relations) if asked.relations else None
    kind = word("kind", asked.kind) if asked.kind else None
    depth = None if asked.depth is None else fields.within("depth", asked.depth, 1, limits.GRAPH_DEPTH_MAX)
    view = await graphs.view(visit, scopes, asked.branch)
    pager = Pager(visit, view, Graph(visit.slug(scopes[0]), asked.query), asked.limit, asked.cursor)
    if asked.query == "research":
        if not (area := asked.node):
            raise Invalid("That query takes `node`: a file, a folder or an entity's name.")
        saved, found = await view.run(lambda: areas.research(view, area, depth))
        await pager.researched([] if asked.cursor else saved)
        pager.reached(None, [each for each in found if kind in (None, each.node.kind)])
        return await pager.answer()
    if asked.query in _WALKS:
        start, found = await view.run(lambda: _walked(view, asked, relations, depth))
        pager.reached(start, [each for each in found if kind in (None, each.node.kind)])
        if asked.query == "flow":
            pager.graph.path = [each.name for each in pager.graph.nodes or ()]
        if asked.query == "history" and start.item and not asked.cursor:
            told, given = await history(visit, AskHistory(str(UUID(bytes=start.item.id)), limit=_REVISIONS))
            pager.graph.revisions, pager.also_given = told.revisions, given
        return await pager.answer()

    whole = await graphs.wholes.of(view, relations)
    nodes = whole.nodes
    if asked.query == "schema":
        pager.graph.kinds, pager.graph.relations, pager.graph.total = whole.kinds, whole.relations, len(nodes)
        pager.graph.description, pager.graph.stack = scopes[0].description, scopes[0].stack
    elif asked.query == "entities":
        part = fold_name(asked.node or "")
        pager.listed(
            [each for each in nodes if (each.kind == kind if kind else each.kind != "memory") and part in each.key]
        )
    elif asked.query == "path":
        ends = [
            whole.numbers.get(find(view, field, name).key) for field, name in (("node", asked.node), ("to", asked.to))
        ]
        steps = (
            [] if ends[0] is None or ends[1] is None else await graphs.wholes.compute(whole, "path", ends[0], ends[1])
        )
        pager.listed([nodes[each] for each in steps] if depth is None or len(steps) <= depth + 1 else [])
        pager.graph.path = [each.name for each in pager.graph.nodes or ()]
    elif asked.query in _GROUPINGS:
        pager.grouped(nodes, await graphs.wholes.compute(whole, asked.query))
    else:
        scores = await graphs.wholes.compute(whole, asked.query)
        pager.scored(nodes, [each for each in scores if nodes[each[0]].kind == kind] if kind else scores)
    return await pager.answer()


async def history_of(visit: Visit, graphs: Graphs, asked: AskHistory) -> Answer[History]:
    """By `path`, it is that of every memory about the file, in the named scope or else all around the call's place."""
    if not (path := asked.path):
        return await history(visit, asked)
    if asked.id or asked.key:
        raise Invalid("Give `path` with `scope` or `repo`, and no `id` or `key`.")
    place = whereabouts.place_of(visit, None, asked.repo)
    scopes = visit.readable(asked.scope) if asked.scope else whereabouts.gathered(visit, place)
    view = await graphs.view(visit, scopes, asked.branch)
    return await history_of_many(visit, asked, scopes, await view.run(lambda: areas.story(view, path)))


def find(view: View, field: str, name: str | None) -> Node:
    if not name:
        raise Invalid(f"That query takes `{field}`: an entity's name, or a memory's id.")
    id = fields.identifier(name)
    # A branch's change to a memory, and an entity, each have an id besides the name that links know them by.
    known = next((item.node for web in view.webs if (item := web.items.get(id.bytes)) and view.sees(item)), None)
    # A tag may look like an id, and a path is saved without its `./`.
    keys = (known, None if id == fields.NO_ID else str(id), fold_name(name), fold_name(name.removeprefix("./")))
    if node := next(filter(None, map(view.node, filter(None, keys))), None):
        return node
    raise NotFound(f"`{field}` names nothing in this graph. The query `entities` lists its names.")


def _walked(
    view: View, asked: AskGraph, relations: frozenset[str] | None, depth: int | None
) -> Work[tuple[Node, list[Reached]]]:
    start = find(view, "node", asked.node)
    match asked.query:
        case "neighbours":
            work = walks.walk(view, [start], asked.direction, relations, depth or 1)
        case "dependencies" | "dependents":
            work = walks.walk(
                view, [start], "in" if asked.query == "dependents" else "out", relations or DEPENDS_ON, depth
            )
        case "impact":
            work = walks.impact(view, [start], relations or DEPENDS_ON, depth)
        case "governance":
            work = walks.governance(view, start)
        case "tagged":
            work = walks.walk(view, [start], "in", (TAGGED,), 1)
        case "flow":
            work = walks.flow(view, start)
        case _:
            work = walks.history(view, [start])
    return start, (yield from work)
