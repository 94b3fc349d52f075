"""What is known of a file, a folder or a component: why it is as it is, and the research that was saved on it."""

from uuid import UUID

from ledger import fields, globs
from ledger.access.directory import fold_name
from ledger.graph.asked import TAGGED
from projections.graph import walks
from projections.graph.view import BREATH, Node, View, Work
from projections.graph.walks import Reached

RESEARCH = "research"


def nodes_in(view: View, field: str, area: str) -> Work[list[Node]]:
    """The entities, and the paths of memories, that cover the area or lie inside it."""
    [path] = fields.paths([area], field)
    folded, keys = fold_name(path).strip("/"), set[str]()
    for web in view.webs:
        for number, key in enumerate((*web.incoming, *web.nodes), 1):
            # A quick look first, since most names have nothing to do with it.
            is_near = folded in (".", key) or folded in key or key.strip("/") in folded or globs.is_glob(key)
            if is_near and globs.meets(key, path):
                keys.add(key)
            if number % BREATH == 0:
                yield
    found = (view.node(key) for key in sorted(keys))
    return [each for each in found if each and each.kind != "memory" and (each.stated or each.kind == "file")]


def story(view: View, path: str) -> Work[list[UUID]]:
    """The memories about it, and those that they superseded."""
    starts = yield from nodes_in(view, "path", path)
    found = yield from walks.history(view, starts)
    return [UUID(bytes=each.node.item.id) for each in found if each.node.item]


def research(view: View, area: str, depth: int | None) -> Work[tuple[list[bytes], list[Reached]]]:
    """The memories on it that are tagged as research, newest first, and its impact."""
    starts = yield from nodes_in(view, "node", area)
    starts += [tag] if (tag := view.node(fold_name(area))) and tag.kind == "tag" and tag not in starts else []
    beside = yield from walks.walk(view, starts, "both", None, 1)
    items = (each.node.item for each in reversed(beside) if each.node.item and each.node.stated)
    saved = [
        item.id for item in items if any((edge.relation, edge.target) == (TAGGED, RESEARCH) for edge in item.edges)
    ]
    return saved, (yield from walks.impact(view, starts, walks.DEPENDS_ON, depth))
