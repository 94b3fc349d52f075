"""What Graphiti's tools give: facts with their validity, nodes and episodes."""

from collections.abc import Iterator

from msgspec.structs import replace

from connectors.files.columns import Facts, is_in_order, text_of, without
from connectors.files.entries import Entry, Row, rows_of
from connectors.files.graphs import Graph, name_of
from connectors.files.plain import each_entry
from connectors.files.seen import Seen
from connectors.files.source import File
from connectors.records import Record
from ledger import limits
from ledger.memory.facts import Fact

_ENDS = ("source_node_uuid", "target_node_uuid")
_DERIVED = (
    "fact_embedding",
    "name_embedding",
    "episodes",
    "entity_edges",
    "labels",
    "group_id",
    "attributes",
    "source",
)


def read(file: File) -> Iterator[Record]:
    graph, names = Graph(file), Seen()
    for entry in rows_of(file):
        if _is_node(entry.row):
            row, name = entry.row, name_of(entry.row.get("name"))
            names.put(text_of(row.get("uuid")), name)
            labels = row["labels"] if isinstance(row.get("labels"), list) else []
            kind = next((each for each in labels if each != "Entity"), "entity")
            summary = "" if _has_long_summary(row) else text_of(row.get("summary"))
            yield graph.entity(entry.line, name, kind, _attributes(row), summary)

    def convert(facts: Facts, entry: Entry) -> Iterator[Record]:
        row, line = entry.row, entry.line
        if _is_node(row):
            if not _has_long_summary(row):
                return
            ends = [name_of(row.get("name"))]
            record = facts.record(line, without(row, *_DERIVED))
        else:
            ends = [names.get(text_of(row[each])) or "" for each in _ENDS if row.get(each)]
            record = _fact(facts, entry)
        yield record
        if isinstance(fact := record.item, Fact) and fact.source and fact.content:
            yield from (graph.about(line, fact.source, name) for name in ends if name)
            # A link has no dates, so one that has ended would seem to hold.
            if len(ends) == 2 and all(ends) and not fact.valid_until:
                yield graph.link(line, ends[0], row.get("name"), ends[1])

    yield from each_entry(file, convert)


def _is_node(row: Row) -> bool:
    return not ("fact" in row or "content" in row)


def _has_long_summary(row: Row) -> bool:
    return len(text_of(row.get("summary"))) > limits.ABOUT_MAX_CHARACTERS


def _attributes(row: Row) -> Row:
    given = row.get("attributes")
    return without(given, *_DERIVED, *row) if isinstance(given, dict) else {}


def _fact(facts: Facts, entry: Entry) -> Record:
    row = without(entry.row, *_DERIVED, *_ENDS, "reference_time", "created_at", "expired_at", "invalid_at")
    row |= {f"attributes.{name}": value for name, value in _attributes(entry.row).items()}
    row["invalid_at"] = entry.row.get("invalid_at") or entry.row.get("expired_at")
    if not row.get("valid_at"):
        row["created_at"] = entry.row.get("reference_time") or entry.row.get("created_at")
    if group := text_of(entry.row.get("group_id")):
        row["tags"] = [f"group:{group}"]
    if "fact" in row:
        row["relation"] = row.pop("name", None)
    else:
        row |= {"type": "event", "reference": row.pop("source_description", None)}
    record = facts.record(entry.line, row)
    fact = record.item
    if (
        isinstance(fact, Fact)
        and fact.valid_from
        and fact.valid_until
        and is_in_order(fact.valid_until, fact.valid_from)
    ):
        note = "It ends no later than it starts, so only its end was kept."
        return record._replace(item=replace(fact, valid_from=None), note=note)
    return record
