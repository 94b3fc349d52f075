"""What earlier runs of a collection brought in, and what this one has put off. It is on disk, to keep memory flat."""

import re
import sqlite3
import textwrap
from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from itertools import groupby, islice
from uuid import UUID

import msgspec
from msgspec.structs import replace

from connectors.records import Record
from ledger.graph.asked import Relation
from ledger.memory.facts import Fact
from projections.transfer.shapes import WORDS_CHARACTERS, Imported

# In the id of a fact that is known by its words. It can only revise one whose id is the same up to here.
BY_WORDS = "#words "
# Two texts are one fact, reworded, if this share of their words is the same.
_ALIKE = 0.6
# Each new text is compared with so many old ones on either side of where it stands.
_NEAR = 25
_GROUP_MAX = 5_000


class Earlier:
    def __init__(self, imported: Iterable[Imported]) -> None:
        # With no name, SQLite uses a file that it deletes itself.
        self._database = sqlite3.connect("")
        self._run = self._database.execute
        self._run("create table known (source text primary key, id, file, words, ended, waits, kin, seen)")
        self._run("create index by_kin on known (kin, seen)")
        self._run("create table sent (source text primary key) without rowid")
        self._run("create table met (file text primary key) without rowid")
        self._run("create table put_off (file, line, fact, note, kin)")
        self._run("create index by_id on known (id)")
        self._run("create table held (file, line, fact, note, id)")
        self._run("create table last (file, line, link, note, branch)")
        for each in imported:
            # A memory comes after a proposal from the same source, and takes its place.
            kin = None if each.ended or each.waits else _kin(each.source)
            row = each.source, each.id, each.file, each.words, each.ended, each.waits, kin
            self._run("insert or replace into known values (?, ?, ?, ?, ?, ?, ?, 0)", row)

    def close(self) -> None:
        self._database.close()

    def is_repeat(self, source: str) -> bool:
        """Whether this run has had a fact with that id. From now on it has."""
        return not self._run("insert or ignore into sent values (?)", [source]).rowcount

    def has_sent(self, source: str) -> bool:
        return bool(self._run("select 1 from sent where source = ?", [source]).fetchone())

    def meet(self, file: str) -> None:
        self._run("insert or ignore into met values (?)", [file])

    def has_met(self, file: str) -> bool:
        return bool(self._run("select 1 from met where file = ?", [file]).fetchone())

    def see(self, source: str) -> bool:
        """Whether it has a memory."""
        self._run("delete from known where source = ? and waits", [source])
        return bool(self._run("update known set seen = 1 where source = ?", [source]).rowcount)

    def put_off(self, record: Record, fact: Fact) -> bool:
        """Keep a new fact for `reworded`, if there is an old one that it may replace."""
        query = "insert into put_off select ?, ?, ?, ?, kin from known where kin = ? and seen = 0 limit 1"
        return bool(self._run(query, [*record[:2], msgspec.json.encode(fact), record.note, _kin(fact.source)]).rowcount)

    def hold(self, record: Record, id: UUID) -> bool:
        """Keep a fact for `moved`, if the memory that stands for it came from another source of the collection."""
        if not isinstance(fact := record.item, Fact) or fact.replaces:
            return False
        query = "insert into held select ?, ?, ?, ?, id from known where id = ? and source <> ?"
        return bool(
            self._run(query, [*record[:2], msgspec.json.encode(fact), record.note, str(id), fact.source]).rowcount
        )

    def moved(self, was_read: Callable[[str], bool]) -> Iterator[Record]:
        """Those that were held. Each takes its memory over, if the source of that has dropped it."""
        for file, line, encoded, note, id in self._run("select * from held order by rowid"):
            fact = msgspec.json.decode(encoded, type=Fact)
            old = self._run("select source, file from known where id = ? and not seen", [id]).fetchone()
            if old and was_read(old[1]):
                self.see(old[0])
                fact = replace(fact, replaces=id)
            yield Record(file, line, fact, note)

    def put_last(self, record: Record) -> None:
        """A link to a fact, which may yet come."""
        self._run(
            "insert into last values (?, ?, ?, ?, ?)", [*record[:2], msgspec.json.encode(record.item), *record[3:]]
        )

    def last(self) -> Iterator[Record]:
        rows = self._run("select * from last order by rowid")
        return (Record(file, line, msgspec.json.decode(link, type=Relation), *rest) for file, line, link, *rest in rows)

    def reworded(self, was_read: Callable[[str], bool]) -> Iterator[Record]:
        """Those that were put off, each with the memory that it replaces, if there is one."""
        rows = self._run("select * from put_off order by kin, rowid")
        for kin, group in groupby(rows, lambda row: row[-1]):
            while new := [
                Record(file, line, msgspec.json.decode(fact, type=Fact), note)
                for file, line, fact, note, _ in islice(group, _GROUP_MAX)
            ]:
                yield from self._paired(kin, new) if was_read(new[0].file) else new

    def _paired(self, kin: str, new: list[Record]) -> list[Record]:
        query = "select source, id, words from known where kin = ? and seen = 0 order by rowid limit ?"
        old = self._run(query, [kin, _GROUP_MAX]).fetchall()
        pairs, matcher = [], SequenceMatcher[str](autojunk=False)
        for at, record in enumerate(new):
            assert isinstance(record.item, Fact)
            words = record.item.content[:WORDS_CHARACTERS]
            matcher.set_seq2(words.casefold().split())
            middle = at * len(old) // len(new)
            for other in range(max(0, middle - _NEAR), min(len(old), middle + _NEAR + 1)):
                matcher.set_seq1(old[other][2].casefold().split())
                if matcher.quick_ratio() >= _ALIKE and (ratio := matcher.ratio()) >= _ALIKE:
                    bodies = SequenceMatcher(None, _body(old[other][2]), _body(words), autojunk=False)
                    pairs += [(-ratio, at, other)] * (bodies.ratio() >= _ALIKE)
        taken: set[int] = set()
        for _, at, other in sorted(pairs):
            if other not in taken and isinstance(fact := new[at].item, Fact) and not fact.replaces:
                source, id, words = old[other]
                taken.add(other)
                self.see(source)
                note = f"{new[at].note or ''} It revises: {textwrap.shorten(words, 200, placeholder=' …')}".strip()
                new[at] = new[at]._replace(item=replace(fact, replaces=id), note=note)
        return new

    def dropped(self, covers: Callable[[str], bool]) -> Iterator[Record]:
        """A fact with no words for each that this run has not met, of the files that it `covers`. The note has them."""
        rows = self._run("select source, file, words from known where not seen and not ended order by rowid")
        return (Record(file, 0, Fact("", source, file), words) for source, file, words in rows if covers(file))


def _kin(source: str) -> str | None:
    kin, is_by_words, _ = source.partition(BY_WORDS)
    return kin if is_by_words else None


def _body(words: str) -> list[str]:
    """Without the heading or the subject that it shares with facts that are nothing like it."""
    return re.split(r":\s", words.casefold(), maxsplit=1)[-1].split()
