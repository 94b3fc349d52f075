"""The MCP memory server's file, what its `read_graph` gives, and the files of servers that follow it."""

import hashlib
import re
from collections.abc import Iterator

from connectors.earlier import BY_WORDS
from connectors.files.columns import Facts, folded, text_of
from connectors.files.entries import Entry, Row, rows_of
from connectors.files.graphs import Graph, name_of
from connectors.files.plain import each_entry
from connectors.files.source import File
from connectors.records import Failed, Record, Skipped
from ledger.memory.facts import Fact
from ledger.refusals import Invalid

_ENDS = (("from", "source"), ("relationtype", "relationship", "relation", "type"), ("to", "target", "destination"))
_OF_AN_ENTITY = {"type", "name", "entityname", "entitytype", "observations", "createdat", "updatedat"}
_HEADING = re.compile(r".{1,200}:|[=#-]{2,9} .{1,200} [=#-]{2,9}")
_LISTED = re.compile(r"(?:[-*•]|\d{1,3}[.)]) ")
_STATUSES = "Its entity has more than one status, and the file does not say which holds. Forget those that do not."


def read(file: File) -> Iterator[Record]:
    graph = Graph(file)

    def convert(facts: Facts, entry: Entry) -> Iterator[Record]:
        try:
            yield from () if is_relation(entry.row) else _entity(file, graph, facts, entry)
        except Invalid as refusal:
            yield Record(file.name, entry.line, Failed(str(refusal)))

    yield from each_entry(file, convert)
    has_said = False
    for entry in rows_of(file):
        if is_relation(entry.row):
            record = relation(file, graph, entry)
            if not has_said and any(all(folded(name) not in each for each in _ENDS) for name in entry.row):
                note = f"{record.note or ''} A link keeps only its ends and its relation, here and below.".strip()
                record, has_said = record._replace(note=note), True
            yield record


def is_relation(row: Row) -> bool:
    names = set(map(folded, row))
    return row.get("type") == "relation" or ("name" not in names and all(names.intersection(each) for each in _ENDS))


def relation(file: File, graph: Graph, entry: Entry) -> Record:
    row = {folded(name): value for name, value in entry.row.items() if (name, value) != ("type", "relation")}
    if row.get("validto") or row.get("validuntil"):
        return Record(file.name, entry.line, Skipped("It holds only until a date, and a link has no dates."))
    source, word, target = (next((row[name] for name in names if name in row), None) for names in _ENDS)
    return graph.link(entry.line, name_of(source), word, name_of(target))


def _entity(file: File, graph: Graph, facts: Facts, entry: Entry) -> Iterator[Record]:
    row = {folded(name): value for name, value in entry.row.items()}
    if not (name := name_of(row.get("name") or row.get("entityname"))):
        raise Invalid("It is neither an entity with a `name`, nor a relation with `from` and `to`. Mend or remove it.")
    kind = text_of(row.get("entitytype") or (None if row.get("type") == "entity" else row.get("type")))
    created = facts.moment("createdAt", row.get("createdat"))
    others = {key: value for key, value in entry.row.items() if folded(key) not in _OF_AN_ENTITY}
    yield graph.entity(entry.line, name, kind, others)
    given = row.get("observations") or []
    texts = _joined([_observed(each) for each in (given if isinstance(given, list) else [given])])
    statuses = list(dict.fromkeys(each for each in texts if each.casefold().startswith("status:")))
    words = " ".join(kind.replace("_", " ").split())[:100]
    subject = name if folded(words) in folded(name) else f"{name} ({words})"
    for text in texts:
        if not text:
            yield Record(file.name, entry.line, Skipped("One of its observations is empty."))
            continue
        content = text if text.startswith(f"{name} ") else f"{subject}: {text}"
        # A link needs an id to go by. In this form, the pipeline pairs a reworded fact with one of the same entity.
        fact = Fact(content, f"{file.name} {_digest(name.casefold())}{BY_WORDS}{_digest(text)}", valid_from=created)
        yield Record(file.name, entry.line, fact, _STATUSES if len(statuses) > 1 and text == statuses[-1] else None)
        yield graph.about(entry.line, fact.source, name)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


def _joined(texts: list[str]) -> list[str]:
    """Assistants save a passage a line at a time. A heading says nothing alone, so it stays with what it leads into."""
    groups: list[list[str]] = []
    for text in texts:
        last = groups[-1] if groups else [""]
        if text and (_HEADING.fullmatch(last[-1]) or (len(last) > 1 and _LISTED.match(text))):
            last.append(text)
        else:
            groups.append([text])
    return ["\n".join(each) for each in groups]


def _observed(value: object) -> str:
    if isinstance(value, dict):
        value = next((value[name] for name in ("content", "text", "observation") if name in value), value)
    return text_of(value)
