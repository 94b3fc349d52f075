"""The graph that one call sees: a scope's web, from one branch, at one moment."""

import asyncio
from collections.abc import Callable, Container, Generator, Iterator
from contextlib import AsyncExitStack
from typing import Literal, NamedTuple, TypeVar

from ledger.graph.asked import TAGGED
from ledger.refusals import Unavailable
from projections.graph.web import SUPERSEDES, Edge, Item, Web

Result = TypeVar("Result")
# Long work is a generator, which yields now and then to let other calls through.
Work = Generator[None, None, Result]
Direction = Literal["out", "in", "both"]

BREATH = 200
_BREATHS_UNLOCKED = 4


class Node(NamedTuple):
    """One that only a tag or a path implies has no item. That, and a superseded memory, is not `stated`."""

    key: str
    name: str
    kind: str
    item: Item | None
    stated: bool = True

    @property
    def order(self) -> tuple[int, str]:
        """Entities by name, then memories by age. Ids are random, and never decide."""
        return (self.item.created, "") if self.item and not self.item.entity else (0, self.key)


class _Layer(NamedTuple):
    web: Web
    branch: str | None
    hidden: Container[bytes | None]


class View:
    """Several webs are an own scope's annex and then its base. Their names are one, and the first has the say."""

    def __init__(self, webs: list[Web], branch: str | None, now: int) -> None:
        self.webs, self.branch, self.now = webs, branch, now
        self._settle()

    def _settle(self) -> None:
        self.versions = tuple((web, web.version) for web in self.webs)
        self._nodes: dict[str, Node | None] = {}
        self._layers = [
            _Layer(web, self.branch, {each for item in self._branched(web) for each in item.hides}) for web in self.webs
        ]

    def _branched(self, web: Web) -> list[Item]:
        return list(web.branches.get(self.branch, {}).values()) if self.branch else []

    async def run(self, start: Callable[[], Work[Result]]) -> Result:
        """Short work is done at once. Long work starts again under the webs' locks, so that it sees no change."""
        if self._is_settled and (done := _advance(start(), _BREATHS_UNLOCKED)):
            return done[0]
        async with AsyncExitStack() as locks:
            for web in sorted(self.webs, key=lambda each: each.scope):
                await locks.enter_async_context(web.lock)
            if any(web.is_changing for web in self.webs):
                raise Unavailable("The graph was changing. Try again.")
            self._settle()
            work = start()
            while not (done := _advance(work, 1)):
                await asyncio.sleep(0)
            return done[0]

    @property
    def _is_settled(self) -> bool:
        return all(web.version == version and not web.is_changing for web, version in self.versions)

    def _sees(self, layer: _Layer, item: Item) -> bool:
        if item.branch is None:
            if layer.branch and (item.id in layer.hidden or item.key_digest in layer.hidden):
                return False
        elif item.branch != layer.branch:
            return False
        return item.start <= self.now < item.end

    def sees(self, item: Item) -> bool:
        return any(layer.web.scope == item.scope and self._sees(layer, item) for layer in self._layers)

    def node(self, key: str) -> Node | None:
        """An entity, a current memory, or what a current memory's tag, path or supersession implies."""
        if key not in self._nodes:
            self._nodes[key] = self._stated(key) or self._implied(key)
        return self._nodes[key]

    def _stated(self, key: str) -> Node | None:
        found = [
            item for layer in self._layers for item in layer.web.nodes.get(key, {}).values() if self._sees(layer, item)
        ]
        if not found:
            return None
        item = next((each for each in found if each.entity and not each.entity.is_bare), found[0])
        return Node(key, item.entity.name, item.entity.kind, item) if item.entity else Node(key, key, "memory", item)

    def _implied(self, key: str) -> Node | None:
        found = [
            (item.created, edge.relation, edge.implied, layer.web)
            for layer in self._layers
            for edge, item in layer.web.incoming.get(key, {}).items()
            if edge.implied is not None and self._sees(layer, item)
        ]
        if not found:
            return None
        _, relation, name, web = min(found, key=lambda each: each[:3])
        if relation != SUPERSEDES:
            return Node(key, name, "tag" if relation == TAGGED else "file", None, False)
        old = next((each for each in web.nodes.get(key, {}).values() if each.branch is None), None)
        return Node(key, key, "memory", old, False) if old else None

    def edges(
        self, key: str, direction: Direction, relations: Container[str] | None = None
    ) -> Iterator[tuple[Edge, Item, Node]]:
        """Each with the item that states it, and the node at its other end. A link lapses with either end."""
        is_stated = (node := self.node(key)) is not None and node.stated
        for layer in self._layers:
            for index, is_out in ((layer.web.outgoing, True), (layer.web.incoming, False)):
                for edge, item in index.get(key, {}).items() if direction != ("in" if is_out else "out") else ():
                    if (relations is None or edge.relation in relations) and self._sees(layer, item):
                        other = self.node(edge.target if is_out else edge.source)
                        if other and (edge.implied is not None or (other.stated and is_stated)):
                            yield edge, item, other

    def items(self) -> Iterator[Item]:
        """Every one, whether it is seen or not."""
        return (item for web in self.webs for item in web.items.values())


def _advance(work: Work[Result], breaths: int) -> tuple[Result] | None:
    try:
        for _ in range(breaths):
            next(work)
    except StopIteration as stop:
        return (stop.value,)
    return None
