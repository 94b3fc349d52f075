"""Daybook's own exports."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from typing import Literal
from uuid import UUID

import msgspec
from msgspec.structs import replace

from connectors.files.columns import Facts, is_in_order, without
from connectors.files.entries import Entry, Row, entries
from connectors.files.lines import Unreadable
from connectors.files.seen import Seen
from connectors.files.source import File
from connectors.records import Failed, Item, Record, Skipped
from ledger import fields
from ledger.events import EntityText, LinkText
from ledger.graph.asked import EntityAsked, Relation
from ledger.memory.facts import Fact
from projections.transfer.shapes import VERSION, Exported

_ID = re.compile("[0-9a-f-]{36}")
_CUT_SHORT = "It was cut short, or has lost lines, so memories are missing from it. Export it again."
_NOT_A_LINE = "It is not a line of a Daybook export. Export it again, or import plain records with --format json."
_KEYLESS = "It is superseded, so it comes without its key, which another may have by now."


def read(file: File) -> Iterator[Record]:
    # With no name, SQLite uses a file that it deletes itself.
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        held = _Held(database)
        yield from _load(file, held)
        for line, memory in held.in_order():
            item = _item(memory, held)
            branch = None if isinstance(item, Fact) else memory.branch
            record = Record(file.name, line, item, _note(memory, held.get(memory.base)), branch)
            successor = held.get(memory.superseded_by)
            is_named = bool(successor and memory.id in successor.supersedes)
            yield _superseded(record, memory.key, is_named) if memory.state == "superseded" else record


class Table:
    """The rows of the export in CSV, which may have been through a spreadsheet."""

    def __init__(self, facts: Facts, rows: Iterable[Entry]) -> None:
        self._facts, self._superseded, self._named = facts, Seen(), Seen()
        for _, row, *_ in rows:
            if row["superseded_by"]:
                self._superseded.put(row["id"], row["superseded_by"])
            for id in _ID.findall(row["supersedes"]):
                self._named.put(f"{id} by {row['id']}", "yes")

    def record(self, line: int, row: Row) -> Record:
        older = [id for id in _ID.findall(row["supersedes"]) if self._superseded.get(id) == row["id"]]
        given = without(row, "superseded_by", "revision", "author", "created_at", "updated_at") | {"supersedes": older}
        if not (successor := row["superseded_by"]):
            record, revision = self._facts.record(line, given), row["revision"].strip()
            if isinstance(record.item, Fact) and revision.isdecimal() and len(revision) < 10:
                return record._replace(item=replace(record.item, revision=int(revision)))
            return record
        is_named = bool(self._named.get(f"{row['id']} by {successor}"))
        return _superseded(self._facts.record(line, without(given, "key")), row["key"], is_named)


def _superseded(record: Record, key: str | None, is_named: bool) -> Record:
    """It is live until its successor comes, and would meanwhile take the place of whichever has its key."""
    if not isinstance(fact := record.item, Fact):
        return record
    # It ended before it was to start. A successor that names it gives that end again, and else it never held.
    if fact.valid_from and fact.valid_until and is_in_order(fact.valid_until, fact.valid_from):
        if not is_named:
            return record._replace(item=Skipped("It never held, and the memory that superseded it is gone."))
        fact = replace(fact, valid_until=None)
    return record._replace(item=replace(fact, key=None), note=_KEYLESS if key else None)


class _Held:
    """The file's memories. They are on disk, to keep memory flat."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute
        self._run("create table held (id primary key, line, is_link, created, memory)")

    def put(self, line: int, memory: Exported) -> int | None:
        """Gives the line that this takes the place of."""
        earlier = self._run("select line from held where id = ?", [memory.id.bytes]).fetchone()
        created, text = memory.created_at.isoformat(timespec="microseconds"), msgspec.json.encode(memory)
        values = [memory.id.bytes, line, memory.link is not None, created, text]
        self._run("insert or replace into held values (?, ?, ?, ?, ?)", values)
        return int(earlier[0]) if earlier else None

    def get(self, id: UUID | None) -> Exported | None:
        found = self._run("select memory from held where id = ?", [id and id.bytes]).fetchone()
        return _decode(found[0]) if found else None

    def in_order(self) -> Iterator[tuple[int, Exported]]:
        """As they were made. That orders a flow's hops, and tells what a branch added from what it changed."""
        rows = self._run("select line, memory from held order by is_link, created, line")
        return ((line, _decode(memory)) for line, memory in rows)


def _load(file: File, held: _Held) -> Iterator[Record]:
    count, is_open, is_whole = 0, False, True
    for entry in entries(file):
        if not isinstance(entry, Entry):
            count += 1
            yield entry
        elif (version := entry.row.get("daybookExport")) is not None:
            if not isinstance(version, int) or version > VERSION:
                raise Unreadable(entry.line, "A newer Daybook wrote it. Upgrade this one, and import it again.")
            count, is_open, is_whole = 0, True, is_whole and not is_open
        elif "daybookLines" in entry.row:
            is_open, is_whole = False, is_whole and entry.row["daybookLines"] == count
        else:
            count, is_open = count + 1, True
            try:
                earlier = held.put(entry.line, msgspec.convert(entry.row, Exported))
            except (msgspec.ValidationError, UnicodeError, OverflowError):
                yield Record(file.name, entry.line, Failed(_NOT_A_LINE))
                continue
            if earlier:
                yield Record(file.name, earlier, Skipped(f"It changed during the export. Line {entry.line} has it."))
    if is_open or not is_whole:
        yield Record(file.name, 0, Failed(_CUT_SHORT))


def _item(memory: Exported, held: _Held) -> Item:
    if memory.removes:
        return Skipped("It says that a branch has removed something, which an import cannot do. Remove that again.")
    if memory.link:
        return _link(memory.link, held)
    base = held.get(memory.base)
    if memory.entity:
        return _entity(memory.entity, base.entity if base else None)
    # One that a person has restored since is still named by its old successor. A branch only hides what is live.
    named = filter(None, map(held.get, memory.supersedes if not _starts_later_on_a_branch(memory) else ()))
    successor = None if memory.branch else memory.id
    older = [each.id for each in named if each.superseded_by == successor and each.id != memory.base]
    # On a branch, what is not given stays as the trunk has it, and an empty text clears it.
    unset = "" if memory.branch else None
    return Fact(
        memory.content,
        str(memory.id),
        type=memory.type,
        revision=memory.revision,
        key=memory.key,
        details=memory.details or unset,
        reference=memory.reference or unset,
        tags=memory.tags,
        paths=memory.paths,
        commands=memory.commands,
        severity=memory.severity,
        valid_from=_time(memory.valid_from) or unset,
        valid_until=_time(memory.valid_until) or unset,
        supersedes=tuple(map(str, older)),
        branch=memory.branch,
        base=str(base.id) if base and base.state is None else "",
    )


def _starts_later_on_a_branch(memory: Exported) -> bool:
    start = _time(memory.valid_from) if memory.branch else None
    return bool(start and not is_in_order(start, memory.updated_at.isoformat()))


def _note(memory: Exported, base: Exported | None) -> str | None:
    if memory.supersedes and _starts_later_on_a_branch(memory):
        return "It starts later, so on its branch it supersedes nothing."
    if base and ((base.key and not memory.key) or (base.severity and not memory.severity)):
        return "It takes the key or severity that the trunk has gained since its branch changed it."
    return None


def _entity(entity: EntityText, base: EntityText | None) -> EntityAsked:
    cleared = dict.fromkeys(base.properties if base else (), "")
    return EntityAsked(entity.name, entity.kind, entity.description, entity.status, {**cleared, **entity.properties})


def _link(link: LinkText, held: _Held) -> Relation | Skipped:
    ids = {end: id for end in _ENDS if (id := fields.identifier(getattr(link, end))) != fields.NO_ID}
    memories = [held.get(id) for id in ids.values()]
    if not all(memories):
        return Skipped("A memory that it links was forgotten, or is missing from the file.")
    if any(each and each.branch for each in memories):
        return Skipped("It links a memory that is only on a branch, which an import cannot do. Link it again.")
    return Relation(link.source, link.relation, link.target, link.order, tuple(ids))


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


_ENDS: tuple[Literal["source", "target"], ...] = ("source", "target")
_decode = msgspec.json.Decoder(Exported).decode
