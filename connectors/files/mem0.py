"""mem0's lists, its editor plugin's Markdown file, and OpenMemory's export."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from msgspec.structs import replace

from connectors.files import mcp_memory
from connectors.files.columns import Facts, text_of, without
from connectors.files.entries import Entry, Row
from connectors.files.graphs import Graph
from connectors.files.lines import Unreadable, lines
from connectors.files.plain import each_entry
from connectors.files.source import File
from connectors.records import Record, Skipped
from ledger import limits
from ledger.memory.facts import Fact

# What `get_all` gives when it is told no limit, now and in older releases.
_DEFAULT_LIMITS = (20, 100)
_DERIVED = ("hash", "score", "updated_at", "structured_attributes", "app_id", "category_ids", "deleted_at")
_PLUGIN_START = re.compile(r"\s*---\s+id:.*\s+created_at:")
_FIELD = re.compile(r"(\w+):(.*)")


def read(file: File) -> Iterator[Record]:
    if is_plugin_file(file):
        facts = Facts(file, lambda: (each.row for each in _blocks(file)))
        yield from (facts.record(each.line, each.row) for each in _blocks(file))
        return
    graph, count, is_counted = Graph(file), 0, False
    categories: dict[str, str] = {}
    reply: Row = {}

    def convert(facts: Facts, entry: Entry) -> Iterator[Record]:
        nonlocal count, is_counted, categories, reply
        if entry.under == "relations":
            yield mcp_memory.relation(file, graph, entry)._replace(note=None)
            return
        if entry.reply is not reply:
            reply, listed = entry.reply, entry.reply.get("categories")
            named = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
            categories = {text_of(each.get("id")): text_of(each.get("name")) for each in named}
        count, is_counted = count + 1, "count" in reply or "state" in entry.row
        yield _memory(facts, entry, categories)

    yield from each_entry(file, convert)
    if count in _DEFAULT_LIMITS and not is_counted:
        reason = f"It has just {count} memories, where get_all stops by default. If there are more, raise its limit."
        yield Record(file.name, 0, Skipped(reason))


def is_plugin_file(file: File) -> bool:
    try:
        return bool(_PLUGIN_START.match("".join(text for _, text in islice(lines(file), 5))))
    except Unreadable:
        return False


def _memory(facts: Facts, entry: Entry, categories: dict[str, str]) -> Record:
    row, metadata = without(entry.row, *_DERIVED), entry.row.get("metadata")
    if isinstance(metadata, dict):
        named = {name if name in ("type", "files", "tags") else f"metadata.{name}": metadata[name] for name in metadata}
        row = named | without(row, "metadata")
    if isinstance(ids := entry.row.get("category_ids"), list):
        row["categories"] = [categories.get(text_of(each)) for each in ids]
    if entry.row.get("deleted_at") or row.pop("is_deleted", None):
        row["state"] = "deleted"
    if row.get("state") == "active":
        row = without(row, "state", "archived_at")
    elif archived := row.pop("archived_at", None):
        row["valid_until"] = archived
    # In OpenMemory's file, a memory has only the number of its user's row.
    if isinstance(user := entry.reply.get("user"), dict):
        row["user_id"] = user.get("user_id")
    owners = {
        kind: name for kind in ("user", "agent") if (name := " ".join(text_of(row.pop(f"{kind}_id", None)).split()))
    }
    record = facts.record(entry.line, row)
    if not (owners and isinstance(fact := record.item, Fact) and fact.content):
        return record
    # "Likes tea" says nothing alone, and would be one memory for all who do.
    content = f"{next(iter(owners.values()))}: {fact.content}"
    tags = (*fact.tags, *(f"{kind}:{name}" for kind, name in owners.items()))
    return record._replace(item=replace(fact, content=content, tags=tags))


def _blocks(file: File) -> Iterator[Entry]:
    """A rule within a memory's text starts no block, since no `id` follows it."""
    start, row, body, size, is_heading = 0, dict[str, str](), list[str](), 0, False
    for number, text in chain(lines(file), [(0, "---"), (0, "id:")]):
        text = text.rstrip()
        if not is_heading and text.startswith("id:") and body[-1:] == ["---"]:
            if start:
                yield Entry(start, row | {"content": "\n".join(body[:-1])})
            start, row, body, size, is_heading = number - 1, {}, [], 0, True
        if (size := size + len(text) + 1) > limits.LINE_MAX_CHARACTERS:
            raise Unreadable(
                start, f"A memory is over the limit of {limits.LINE_MAX_CHARACTERS:,} characters. Split it."
            )
        if is_heading and (found := _FIELD.fullmatch(text)):
            row[found[1]] = found[2].strip().removeprefix('""')
            continue
        if not (is_heading and text == "---" and number):
            body.append(text)
        is_heading = False
