"""One scope's graph as a server holds it, with all its branches. It has entities' text, and no memory's."""

import asyncio
import sys
from collections import defaultdict
from typing import Any, NamedTuple
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from ledger.access.directory import fold_name
from ledger.events import EntityText, MemoryText, MemoryType, Severity
from ledger.graph.asked import TAGGED
from ledger.memory.heads import identity
from projections.times import EVER, NEVER, micros

SUPERSEDES, ABOUT_FILE = "supersedes", "affects"


class Edge(Struct, frozen=True, eq=False, gc=False):
    """Its ends are keys: a folded name, or a memory's id. One that a tag or path implies has that as its `implied`."""

    source: str
    relation: str
    target: str
    item: bytes
    order: int | None = None
    implied: str | None = None


class Item(Struct, gc=False):
    """A memory that is held. It is current from `start` until `end`. `hides` are ids, or the digest of a key."""

    id: bytes
    scope: UUID
    revision: int
    type: MemoryType
    created: int
    end: int
    key_digest: bytes | None
    start: int = EVER
    node: str | None = None
    entity: EntityText | None = None
    edges: tuple[Edge, ...] = ()
    branch: str | None = None
    hides: tuple[bytes, ...] = ()
    severity: Severity | None = None

    def read(self, text: MemoryText) -> None:
        self.start = micros(text.valid_from) if text.valid_from else EVER
        self.end = min(self.end, micros(text.valid_until) if text.valid_until else NEVER)
        self.severity = text.severity
        if text.branch:
            self.branch = sys.intern(text.branch)
            hidden = [id.bytes for id in (*text.supersedes, *([text.base.id] if text.base else ()))]
            self.hides = (*hidden, *filter(None, [identity(self.scope, replace(text, branch=None))]))
        if link := text.link:
            self.edges = (Edge(_key(link.source), sys.intern(link.relation), _key(link.target), self.id, link.order),)
        elif text.entity:
            self.node, self.entity = _key(text.entity.name), text.entity
        elif not text.removes:
            self.node = node = str(text.base.id if text.base else UUID(bytes=self.id))
            self.edges = (
                *(Edge(node, TAGGED, _key(each), self.id, implied=each) for each in text.tags),
                *(Edge(node, ABOUT_FILE, _key(each), self.id, implied=each) for each in text.paths),
                *(Edge(node, SUPERSEDES, str(each), self.id, implied="") for each in text.supersedes),
            )


class Census(NamedTuple):
    """Gotchas by severity, newest first, and the paths with the most. It holds from `start` until `end`."""

    by_severity: dict[Severity, list[bytes]]
    by_file: dict[str, int]
    start: int
    end: int


class Web:
    """`version` rises with each change. While `lock` is held it may be changing, or being read at length."""

    def __init__(self, scope: UUID, epoch: int) -> None:
        self.scope, self.epoch = scope, epoch
        self.position = self.version = 0
        self.lock, self.is_changing = asyncio.Lock(), False
        self.items: dict[bytes, Item] = {}
        self.gotchas: dict[bytes, Item] = {}
        self.census: Census | None = None
        self.nodes: defaultdict[str, dict[bytes, Item]] = defaultdict(dict)
        self.branches: defaultdict[str, dict[bytes, Item]] = defaultdict(dict)
        self.outgoing: defaultdict[str, dict[Edge, Item]] = defaultdict(dict)
        self.incoming: defaultdict[str, dict[Edge, Item]] = defaultdict(dict)

    def put(self, id: bytes, item: Item | None) -> None:
        self.version += 1
        if old := self.items.pop(id, None):
            if self.gotchas.pop(id, None):
                self.census = None
            _drop(self.nodes, old.node, id)
            _drop(self.branches, old.branch, id)
            for edge in old.edges:
                _drop(self.outgoing, edge.source, edge)
                _drop(self.incoming, edge.target, edge)
        if item:
            self.items[id] = item
            if item.type == "gotcha":
                self.gotchas[id], self.census = item, None
            if item.node:
                self.nodes[item.node][id] = item
            if item.branch:
                self.branches[item.branch][id] = item
            for edge in item.edges:
                self.outgoing[edge.source][edge] = self.incoming[edge.target][edge] = item


def _key(name: str) -> str:
    return sys.intern(fold_name(name))


def _drop(index: dict[str, dict[Any, Item]], key: str | None, member: object) -> None:
    """An empty entry goes too, or its key would keep an erased name."""
    if key is not None:
        del index[key][member]
        if not index[key]:
            del index[key]
