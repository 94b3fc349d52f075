"""kuma's nodes and edges. What it derived from code, or keeps better elsewhere, is left behind."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from connectors.files.kuma_database import Database, Row
from connectors.files.kuma_notes import label_of, path_of
from connectors.files.source import File
from connectors.records import Item, Skipped
from ledger.graph.asked import FLOW, EntityAsked, Relation

_DOMAIN, _HOP = "feature_domain", "cross_service_link"
_KINDS = {_DOMAIN: "flow", "arch_flow": "flow", "workflow": "flow", _HOP: "component"} | {
    each: each for each in ("feature", "component", "module", "api_route", "db_table", "file")
}


def items(database: Database, home: File) -> Iterator[Item]:
    nodes, edges = database.rows["nodes"], database.rows["edges"]
    hops = defaultdict[str, list[Row]](list)
    for node in (each for each in nodes if each["type"] == _HOP):
        hops[node.inner("metadata")["domain"]].append(node)
    by_age = sorted(nodes, key=lambda each: each.number("updated_at"))
    domains = {each["name"]: each for each in by_age if each["type"] == _DOMAIN and each["name"]}
    kept = {
        each["id"]: each
        for each in by_age
        if each["name"]
        and each["type"] in _KINDS.keys() - {_HOP}
        and (each["type"] != _DOMAIN or each is domains[each["name"]])
    }

    def name(node: Row) -> str:
        return label_of(node["name"], home) if node["type"] == "file" else node["name"]

    between = [each for each in edges if each["source_id"] in kept and each["target_id"] in kept]
    linked = {each[end] for each in between for end in ("source_id", "target_id")}
    kept = {id: node for id, node in kept.items() if node["type"] != "file" or id in linked}
    for its_name, node in sorted({name(each): each for each in kept.values()}.items()):
        path = path_of(node["file_path"], home) if node["type"] != "file" else None
        description = node.inner("metadata")["description"] or None
        yield EntityAsked(its_name, _KINDS[node["type"]], description, properties={"path": path} if path else None)
    for edge in between:
        yield Relation(name(kept[edge["source_id"]]), edge["type"], name(kept[edge["target_id"]]))
    leading = {each["source_id"] for each in edges if each["type"] == FLOW}
    for flow, domain in domains.items():
        for order, hop in enumerate(_in_order(domain, hops[flow], leading), 1):
            yield Relation(flow, FLOW, label_of(hop, home) if "." in hop else hop, order)
    read_elsewhere = (_HOP, _DOMAIN, "gotcha", "decision", "research")
    left = Counter(each["type"] for each in nodes if each["id"] not in kept and each["type"] not in read_elsewhere)
    if left:
        yield Skipped(f"Nodes that kuma made from code, or that link to nothing: {left.total():,}.")
    if count := len(edges) - len(between):
        yield Skipped(f"Edges that a flow or a memory's paths now stand for, or whose nodes were left out: {count:,}.")


def _in_order(domain: Row, hops: list[Row], leading: set[str]) -> list[str]:
    """Each recording writes the domain and then its hops. Both ends of a hop have its index, the first one leading."""
    since = (
        [each for each in hops if each.number("updated_at") >= domain.number(at)] for at in ("updated_at", "created_at")
    )
    latest = next(filter(None, since), hops)
    ordered = sorted(latest, key=lambda each: (each.inner("metadata").number("hopIndex"), each["id"] not in leading))
    once = dict.fromkeys((each.inner("metadata").number("hopIndex"), each["name"]) for each in ordered if each["name"])
    return [name for name, _ in groupby(name for _, name in once)]
