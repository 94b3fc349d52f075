"""A graph to look at: part of it for the console, and all of it as Mermaid or GraphML."""

import asyncio
import itertools
import re
from collections.abc import AsyncIterator, Iterator
from typing import Literal, NamedTuple
from uuid import UUID
from xml.sax.saxutils import escape

import numpy as np
from msgspec import Struct

from ledger import fields, limits, records
from ledger.book import Visit
from ledger.graph.asked import word
from projections.graph import walks
from projections.graph.answers import excerpt
from projections.graph.query import Graphs, find, scopes_of
from projections.graph.view import BREATH, Node, View, Work
from projections.graph.web import Edge
from projections.graph.whole import Whole
from projections.memory import reading
from projections.memory.views import Cited

_LABEL_CHARACTERS = 80
_CHUNK_LINES = 500
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_MERMAID = re.compile(r"[^\w .,:/@()+-]")
_KEYS = {"node": ("name", "kind", "description", "status", "properties"), "edge": ("relation", "order")}


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    """With `node`, only what is within `depth` steps of it."""

    scope: str | None = None
    branch: str | None = None
    node: str | None = None
    depth: int = 2
    relations: list[str] | None = None
    kind: str | None = None


class AskDrawing(Part, frozen=True):
    format: Literal["mermaid", "graphml"] = "mermaid"


class Drawing(NamedTuple):
    """`labels` has the start of each memory's text, by its key. `total` counts the nodes before any were left out."""

    nodes: list[Node]
    edges: list[Edge]
    labels: dict[str, str]
    total: int
    view: View
    whole: Whole

    def given(self) -> list[Cited]:
        items = {node.item.id: node.item for node in self.nodes if node.item}.values()
        return [Cited(each.scope, UUID(bytes=each.id), each.revision) for each in items]

    def label(self, node: Node) -> str:
        return self.labels.get(node.key, node.name)


async def drawing(visit: Visit, graphs: Graphs, part: Part, nodes_max: int | None = None) -> Drawing:
    """Where there are too many, it keeps the nearest, or with no `node`, those that have the most edges."""
    scopes = scopes_of(visit, part.scope, None)
    relations = frozenset(word("relations", each) for each in part.relations) if part.relations else None
    view, depth = (
        await graphs.view(visit, scopes, part.branch),
        fields.within("depth", part.depth, 1, limits.GRAPH_DEPTH_MAX),
    )
    whole = await graphs.wholes.of(view, relations)

    def choose() -> Work[tuple[list[Node], list[Edge], int]]:
        if part.node:
            start = find(view, "node", part.node)
            reached = yield from walks.walk(view, [start], "both", relations, depth)
            nodes = [start, *(each.node for each in reached if part.kind in (None, each.node.kind))]
        else:
            degrees = np.bincount(whole.pairs.ravel(), minlength=len(whole.nodes))
            order = np.argsort(-degrees, kind="stable").tolist() if nodes_max else range(len(whole.nodes))
            nodes = [node for each in order if part.kind in (None, (node := whole.nodes[each]).kind)]
        kept, edges = {each.key: number for number, each in enumerate(nodes[:nodes_max])}, list[Edge]()
        for number, key in enumerate(kept):
            found = {
                (kept[other.key], edge.relation, edge.order or 0): edge
                for edge, _, other in view.edges(key, "out", relations)
                if other.key in kept
            }
            edges += [found[each] for each in sorted(found)]
            if number % (BREATH // 10) == 0:
                yield
        return nodes[:nodes_max], edges, len(nodes)

    nodes, edges, total = await view.run(choose)
    keys = {node.item.id: node.key for node in nodes if node.item and not node.item.entity}
    texts = await reading.by_ids(visit, [scope.id for scope in scopes], list(keys))
    await visit.confirm(view.webs)
    labels = {keys[each.head.id.bytes]: excerpt(each.text.content, _LABEL_CHARACTERS) for each in texts}
    return Drawing(nodes, edges, labels, total, view, whole)


async def chunks(drawn: Drawing, format: Literal["mermaid", "graphml"]) -> AsyncIterator[bytes]:
    lines = _mermaid(drawn) if format == "mermaid" else _graphml(drawn)
    while chunk := "".join(itertools.islice(lines, _CHUNK_LINES)):
        yield chunk.encode()
        await asyncio.sleep(0)


def _mermaid(drawn: Drawing) -> Iterator[str]:
    def quoted(text: str) -> str:
        return '"' + _NOT_MERMAID.sub(lambda match: f"#{ord(match[0])};", text) + '"'

    numbers = {node.key: number for number, node in enumerate(drawn.nodes)}
    yield "flowchart LR\n"
    for number, node in enumerate(drawn.nodes):
        label = quoted(drawn.label(node))
        yield f"    n{number}({label})\n" if node.kind == "memory" else f"    n{number}[{label}]\n"
    for edge in drawn.edges:
        yield f"    n{numbers[edge.source]} -->|{quoted(edge.relation)}| n{numbers[edge.target]}\n"


def _graphml(drawn: Drawing) -> Iterator[str]:
    def data(of: str, *values: object) -> str:
        given = ((key, value) for key, value in zip(_KEYS[of], values, strict=False) if value not in (None, ""))
        return "".join(f'<data key="{key}">{escape(_NOT_XML.sub(" ", str(value)))}</data>' for key, value in given)

    numbers = {node.key: number for number, node in enumerate(drawn.nodes)}
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for of, keys in _KEYS.items():
        for key in keys:
            type = "int" if key == "order" else "string"
            yield f'<key id="{key}" for="{of}" attr.name="{key}" attr.type="{type}"/>\n'
    yield '<graph edgedefault="directed">\n'
    for number, node in enumerate(drawn.nodes):
        about: tuple[object, ...] = (drawn.labels.get(node.key),)
        if entity := node.item.entity if node.item else None:
            about = (
                entity.description,
                entity.status,
                records.encode(entity.properties).decode() if entity.properties else None,
            )
        yield f'<node id="n{number}">{data("node", node.name, node.kind, *about)}</node>\n'
    for edge in drawn.edges:
        ends = f'source="n{numbers[edge.source]}" target="n{numbers[edge.target]}"'
        yield f"<edge {ends}>{data('edge', edge.relation, edge.order)}</edge>\n"
    yield "</graph>\n</graphml>\n"
