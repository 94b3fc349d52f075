"""The one way in for files and live sources: records are given ids, fitted to the limits, and sent in batches."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from pathlib import PurePosixPath
from typing import Literal, NamedTuple, Protocol
from uuid import UUID

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from connectors.earlier import BY_WORDS, Earlier
from connectors.records import Failed, Record, Skipped
from ledger import limits
from ledger.graph.asked import FLOW, EntityAsked, Relation
from ledger.memory.facts import Fact
from projections.transfer.shapes import Batch, Imported, Result

Fate = Literal["imported", "unchanged", "skipped", "failed"]
Kind = Literal["fact", "entity", "link", "removal"]

_BATCH_MAX_BYTES = limits.BODY_MAX_BYTES // 2
_SENTENCE_END = re.compile(r"(?s).*(?:[.!?]\s|\n)")
_SHORTENED = "It is too long for one fact, so that has its start, and `details` has all of it."
_REPEATED = "An earlier record has the same {}."
_TOO_LONG = f"It is over the limit of {limits.DETAILS_MAX_CHARACTERS:,} characters. Split it."


class Door(Protocol):
    """The way to one scope, through a server or inside one."""

    def imported(self, scope: str, collection: str) -> Iterable[Imported]: ...

    def bring(self, batch: Batch) -> list[Result]: ...


class RecordReport(Struct, omit_defaults=True):
    """What became of one record. One that was `imported` as a `proposal` waits for a lead."""

    file: str
    line: int
    kind: Kind
    fate: Fate
    words: str = ""
    reason: str | None = None
    id: UUID | None = None
    proposal: UUID | None = None


class Totals(Struct, rename="camel"):
    """The first two count facts, and the next two any record. `links`, `entities` and `removed` count changes.

    `proposed` is how many of all those wait for a lead, and `missing` how many memories the source no longer has.
    """

    imported: int = 0
    unchanged: int = 0
    skipped: int = 0
    failed: int = 0
    links: int = 0
    entities: int = 0
    graph_unchanged: int = 0
    removed: int = 0
    proposed: int = 0
    missing: int = 0

    def count(self, each: RecordReport) -> None:
        if each.fate == "imported":
            name = {"fact": "imported", "link": "links", "entity": "entities", "removal": "removed"}[each.kind]
        else:
            name = "graph_unchanged" if each.fate == "unchanged" and each.kind in ("link", "entity") else each.fate
        setattr(self, name, getattr(self, name) + 1)
        self.proposed += each.fate == "imported" and each.proposal is not None


class Job(NamedTuple):
    """`to` has the scope and the options of each batch. With `sync`, what the source has dropped is ended.

    That is only looked for in the files that the job `covers`. A source that gives just its changes covers none.
    A file that `is_there` and gives no record was passed over, as a CSV in a folder is, and has dropped nothing.
    """

    to: Batch
    covers: Callable[[str], bool] | None = None
    sync: bool = False
    is_there: Callable[[str], bool] = lambda file: False


def run(records: Iterable[Record], door: Door, job: Job, tell: Callable[[RecordReport], None]) -> Totals:
    """It can be stopped anywhere. Run again, it finds what was done unchanged and goes on with the rest."""
    with closing(Earlier(door.imported(job.to.scope, job.to.collection) if job.covers else ())) as earlier:
        return _Run(door, job, tell, earlier).through(records)


class _Run:
    def __init__(self, door: Door, job: Job, tell: Callable[[RecordReport], None], earlier: Earlier) -> None:
        self._door, self._job, self._tell, self._earlier = door, job, tell, earlier
        self._totals, self._unread = Totals(), set[str]()
        self._waiting: list[Record] = []
        self._waiting_bytes, self._is_ending = 0, False

    def through(self, records: Iterable[Record]) -> Totals:
        earlier, successors = self._earlier, dict[str, Record]()
        for record in self._fitted(records):
            if isinstance(fact := record.item, Fact):
                is_known = earlier.see(fact.source)
                # What it supersedes, or changes on a branch, has to be there first.
                if any(each in successors or not earlier.has_sent(each) for each in _needs(fact)):
                    successors[fact.source] = record
                elif is_known or BY_WORDS not in fact.source or not earlier.put_off(record, fact):
                    self._add(record)
            # A flow's hops go by the order that they come in, so those to entities wait with those to facts.
            elif isinstance(record.item, Relation) and (record.item.facts or record.item.relation == FLOW):
                earlier.put_last(record)
            else:
                self._add(record)
        for record in chain(earlier.reworded(self._was_read), _in_order(successors)):
            self._add(record)
        if self._waiting and self._job.covers:
            self._send()
        self._is_ending = True
        for record in chain(earlier.moved(self._was_read), earlier.last()):
            self._add(record)
        for record in earlier.dropped(self._was_read):
            if self._job.sync:
                self._add(record)
            else:
                self._totals.missing += 1
        self._send()
        return self._totals

    def _was_read(self, file: str) -> bool:
        """What is missing from a file or a folder that could not be read in full may only be unread."""
        path, covers = PurePosixPath(file), self._job.covers
        if not (covers and covers(file) and self._unread.isdisjoint((file, *map(str, path.parents)))):
            return False
        return self._earlier.has_met(file) or not self._job.is_there(file)

    def _fitted(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            try:
                record = _fit(record) if isinstance(record.item, Fact) else record
                msgspec.json.encode((record.file, record.item))
            except UnicodeError:
                file = record.file.encode(errors="replace").decode()
                record = Record(file, record.line, Failed("It holds what is not valid Unicode. Remove that."))
            self._earlier.meet(record.file)
            if isinstance(fact := record.item, Fact) and self._earlier.is_repeat(fact.source):
                record = record._replace(item=Skipped(_REPEATED.format("words" if BY_WORDS in fact.source else "id")))
            if isinstance(item := record.item, Skipped | Failed):
                self._unread |= {record.file} if isinstance(item, Failed) else set()
                fate: Fate = "failed" if isinstance(item, Failed) else "skipped"
                self._report(RecordReport(record.file, record.line, "fact", fate, reason=item.reason))
            else:
                yield record

    def _add(self, record: Record) -> None:
        size = len(msgspec.json.encode(record.item))
        if size > _BATCH_MAX_BYTES:
            self._report(RecordReport(record.file, record.line, _kind(record), "failed", reason=_TOO_LONG))
            return
        is_full = len(self._waiting) == limits.IMPORT_BATCH_MAX or self._waiting_bytes + size > _BATCH_MAX_BYTES
        if is_full or (self._waiting and self._waiting[-1].branch != record.branch):
            self._send()
        self._waiting.append(record)
        self._waiting_bytes += size

    def _send(self) -> None:
        """Even an empty batch is sent at the end, so that a scope which is not open is refused."""
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        parts = {
            name: [each for each in waiting if isinstance(each.item, kind)]
            for name, kind in (("facts", Fact), ("entities", EntityAsked), ("links", Relation))
        }
        items = {name: [each.item for each in part] for name, part in parts.items()}
        results = self._door.bring(replace(self._job.to, branch=waiting[0].branch if waiting else None, **items))
        for record, result in zip(chain(*parts.values()), results, strict=True):
            # The source of the memory that says it may yet turn out to have dropped or changed it.
            if (
                result.status == "unchanged"
                and result.id
                and not self._is_ending
                and self._earlier.hold(record, result.id)
            ):
                continue
            result = Result("stored") if result.status == "missing" and self._would_be_there(record) else result
            fate, is_removal = _FATES[result.status], _kind(record) == "removal"
            reason = (
                " ".join(filter(None, (result.detail, record.note if fate == "imported" and not is_removal else None)))
                or None
            )
            # A text that was refused may hold a secret.
            words = "" if fate == "failed" else _words(record)
            self._report(RecordReport(*record[:2], _kind(record), fate, words, reason, result.id, result.proposal))

    def _would_be_there(self, record: Record) -> bool:
        """In a dry run, the facts that a link joins have not been saved."""
        ends = [getattr(record.item, end) for end in record.item.facts] if isinstance(record.item, Relation) else []
        return self._job.to.dry_run and bool(ends) and all(map(self._earlier.has_sent, ends))

    def _report(self, report: RecordReport) -> None:
        self._totals.count(report)
        self._tell(report)


_FATES: dict[str, Fate] = {
    "stored": "imported",
    "proposed": "imported",
    "unchanged": "unchanged",
    "missing": "skipped",
    "failed": "failed",
}


def _fit(record: Record) -> Record:
    fact, note = record.item, record.note
    assert isinstance(fact, Fact)
    if not (content := fact.content.strip()):
        return record._replace(item=Skipped("It has no text."))
    known_by = "\0".join((content, *fact.paths, fact.valid_from or "", fact.valid_until or ""))
    source = fact.source or f"{record.file}{BY_WORDS}{hashlib.sha256(known_by.encode()).hexdigest()[:24]}"
    if len(content) > limits.CONTENT_MAX_CHARACTERS:
        start = content[: limits.CONTENT_MAX_CHARACTERS - 2]
        whole = found[0] if (found := _SENTENCE_END.match(start)) and found.end() > len(start) // 2 else start
        details = (
            fact.details if content in (fact.details or "") else "\n\n".join(filter(None, (content, fact.details)))
        )
        fact, note = replace(fact, content=f"{whole.rstrip()} …", details=details), f"{note or ''} {_SHORTENED}".strip()
    return Record(record.file, record.line, replace(fact, source=source, file=record.file), note)


def _needs(fact: Fact) -> tuple[str, ...]:
    return (*fact.supersedes, *([fact.base] if fact.base else ()))


def _in_order(successors: dict[str, Record]) -> list[Record]:
    """Each after those that it needs. Where they need each other, as they came."""
    needs = {source: _needs(each.item) for source, each in successors.items() if isinstance(each.item, Fact)}
    try:
        return [successors[each] for each in TopologicalSorter(needs).static_order() if each in successors]
    except CycleError:
        return list(successors.values())


def _kind(record: Record) -> Kind:
    if isinstance(record.item, Fact):
        return "fact" if record.item.content else "removal"
    return "entity" if isinstance(record.item, EntityAsked) else "link"


def _words(record: Record) -> str:
    match record.item:
        case Fact(content=content):
            return content or record.note or ""
        case Relation() as link:
            link = replace(link, **dict.fromkeys(link.facts, "(a fact)"))
            return f"{link.source} {link.relation} {link.target}"
        case EntityAsked(name=name):
            return name
    return ""
