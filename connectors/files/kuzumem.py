"""KuzuMem's bulk-import payloads, and its lists of components, decisions and rules."""

from collections.abc import Iterator

from msgspec.structs import replace

from connectors.files.columns import Facts, text_of, without
from connectors.files.entries import Entry, rows_of
from connectors.files.graphs import Graph, name_of
from connectors.files.plain import each_entry
from connectors.files.seen import Seen
from connectors.files.source import File
from connectors.records import Record, Skipped
from ledger.memory.facts import Fact

_PREFIXES = {"comp": "components", "dec": "decisions", "rule": "rules"}
_NOT_KEPT = ("repository", "branch", "graph_unique_id", "updated_at")
_DEPENDS = ("depends_on", "dependsOn")


def read(file: File) -> Iterator[Record]:
    names, graphs = Seen(), dict[str | None, Graph]()
    for entry in rows_of(file):
        if kind_of(entry) == "components":
            row, branch = entry.row, _branch(entry)
            names.put(text_of(row.get("id")), name := _name(entry))
            others = without(row, "name", "kind", "description", "status", "created_at", *_NOT_KEPT, *_DEPENDS)
            graph = graphs[branch] = graphs.get(branch) or Graph(file)
            about = text_of(row.get("description")), text_of(row.get("status"))
            yield graph.entity(entry.line, name, row.get("kind"), others, *about)._replace(branch=branch)

    def convert(facts: Facts, entry: Entry) -> Iterator[Record]:
        if kind_of(entry) is None:
            yield Record(file.name, entry.line, Skipped("It is not a component, a decision or a rule."))
        elif kind_of(entry) != "components":
            yield _fact(facts, entry)
        else:
            given: object = next(filter(None, map(entry.row.get, _DEPENDS)), [])
            for id in given if isinstance(given, list) else [given]:
                target, branch = names.get(text_of(id)) or name_of(id), _branch(entry)
                yield graphs[branch].link(entry.line, _name(entry), "depends_on", target)._replace(branch=branch)

    yield from each_entry(file, convert)


def kind_of(entry: Entry) -> str | None:
    if entry.under in _PREFIXES.values():
        return entry.under
    if any(name in entry.row for name in _DEPENDS):
        return "components"
    return _PREFIXES.get(text_of(entry.row.get("id")).partition("-")[0])


def _name(entry: Entry) -> str:
    return name_of(entry.row.get("name") or entry.row.get("id"))


def _branch(entry: Entry) -> str | None:
    branch = text_of(entry.row.get("branch") or entry.reply.get("branch"))
    return None if branch in ("", "main", "master") else branch


def _fact(facts: Facts, entry: Entry) -> Record:
    row, branch, is_rule = without(entry.row, *_NOT_KEPT), _branch(entry), kind_of(entry) == "rules"
    if not (is_rule or row.get("content")):
        row["content"] = row.pop("context", None) or row.pop("rationale", None)
    is_proposed = "proposed" in (row.get("status"), row.get("decisionStatus"), row.get("ruleStatus"))
    row["type"] = "open_question" if is_proposed else "constraint" if is_rule else "decision"
    record = facts.record(entry.line, row)
    if not (branch and isinstance(fact := record.item, Fact)):
        return record
    if fact.ended:
        return record._replace(item=Skipped("It no longer holds, and was only on a branch."))
    return record._replace(item=replace(fact, branch=branch, source=fact.source and f"{fact.source} on {branch}"))
