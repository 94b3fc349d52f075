"""Queries that start at one node and follow its edges."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from ledger.graph.asked import FLOW
from projections.graph.view import BREATH, Direction, Node, View, Work
from projections.graph.web import SUPERSEDES, Edge, Item

DEPENDS_ON = ("depends_on",)
_WARNINGS = ("decision", "constraint", "gotcha")
_RULES = ("decision", "constraint", "convention")


class Reached(NamedTuple):
    """`by` are the edges that lead to it from the nodes one step nearer."""

    node: Node
    depth: int
    by: list[tuple[Edge, Item]]


def walk(
    view: View, starts: Iterable[Node], direction: Direction, relations: Container[str] | None, depth_max: int | None
) -> Work[list[Reached]]:
    """Nearest first, without the nodes that it starts from."""
    frontier = list(starts)
    seen, found, depth, steps = {each.key for each in frontier}, list[Reached](), 0, 0
    while frontier and depth != depth_max:
        depth, level = depth + 1, dict[str, Reached]()
        for node in frontier:
            for edge, item, other in view.edges(node.key, direction, relations):
                if other.key not in seen:
                    level.setdefault(other.key, Reached(other, depth, [])).by.append((edge, item))
                if (steps := steps + 1) % BREATH == 0:
                    yield
        seen.update(level)
        reached = sorted(level.values(), key=lambda each: each.node.order)
        found += reached
        frontier = [each.node for each in reached]
    return found


def impact(view: View, starts: list[Node], relations: Container[str], depth_max: int | None) -> Work[list[Reached]]:
    """The decisions, constraints and gotchas on them and on their dependents, and then those dependents."""
    dependents = yield from walk(view, starts, "in", relations, depth_max)
    depths = {each.key: 0 for each in starts} | {each.node.key: each.depth for each in dependents}
    beside = yield from walk(view, [*starts, *(each.node for each in dependents)], "both", None, 1)
    return [*_by_nearest([each for each in beside if _is_of(each.node, _WARNINGS)], depths), *dependents]


def governance(view: View, start: Node) -> Work[list[Reached]]:
    """What governs it or anything that contains it, and the decisions, constraints and conventions on those."""
    above = yield from walk(view, [start], "in", ("contains",), None)
    depths = {start.key: 0} | {each.node.key: each.depth for each in above}
    beside = yield from walk(view, [start, *(each.node for each in above)], "both", None, 1)
    rules = [
        each
        for each in beside
        if _is_of(each.node, _RULES)
        or any((edge.relation, edge.source) == ("governs", each.node.key) for edge, _ in each.by)
    ]
    # A walk leaves out the nodes that it starts from, and one that contains it may govern it too.
    for each in above:
        governed = view.edges(each.node.key, "out", ("governs",))
        by = [(edge, item) for edge, item, other in governed if other.key in depths]
        rules += [each._replace(by=by)] if by else []
        yield
    return _by_nearest(rules, depths)


def history(view: View, starts: list[Node]) -> Work[list[Reached]]:
    """The memories on them and those that they superseded, newest first."""
    beside = yield from walk(view, starts, "both", None, 1)
    memories = [each for each in beside if each.node.kind == "memory"]
    earlier = yield from walk(view, [*starts, *(each.node for each in memories)], "out", (SUPERSEDES,), None)
    found = [*memories, *(each._replace(depth=each.depth + 1) for each in earlier)]
    return sorted(found, key=lambda each: each.node.order, reverse=True)


def flow(view: View, start: Node) -> Work[list[Reached]]:
    """Hops that have an `order` come first, and the rest as they were added."""
    hops = sorted(
        view.edges(start.key, "out", (FLOW,)), key=lambda hop: (hop[0].order is None, hop[0].order, hop[1].created)
    )
    yield
    return [Reached(node, number, [(edge, item)]) for number, (edge, item, node) in enumerate(hops, 1)]


def _is_of(node: Node, types: tuple[str, ...]) -> bool:
    return node.stated and node.item is not None and node.item.type in types


def _by_nearest(found: list[Reached], depths: dict[str, int]) -> list[Reached]:
    """Each takes the depth of the nearest node that it is on."""
    placed = [
        each._replace(depth=min(depths.get(edge.target, depths.get(edge.source, 0)) for edge, _ in each.by))
        for each in found
    ]
    return sorted(placed, key=lambda each: each.depth)
