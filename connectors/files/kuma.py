"""A .kuma folder. Its database and its Markdown each hold what the other has lost, so they are read together."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from connectors.files import kuma_database, kuma_graph
from connectors.files.adr import headed, period
from connectors.files.adr_status import Status, status_of
from connectors.files.kuma_database import Database, Row
from connectors.files.kuma_names import DATABASE, DECISIONS, GOTCHAS
from connectors.files.kuma_notes import Note, dated, label_of, notes, path_of
from connectors.files.markdown import text_of
from connectors.files.source import File
from connectors.records import Failed, Record, Skipped
from ledger import fields, limits
from ledger.memory.facts import Fact
from ledger.refusals import Invalid

# kuma takes two gotchas of one file for the same when they start with this many characters alike.
_IDENTITY_CHARACTERS = 30
_SUMMARY_MAX_CHARACTERS = 600
_UPDATED = Skipped("A later entry updates it.")
_WHY_NOT = {
    "policy.yml": "It is a policy. Set one for the scope in the console, as docs/hook.md says.",
    "ARCHITECTURE_FLOW.md": "It has only the last flow. Flows are read from kuma.db.",
    "kuma.db-wal": "It may hold changes that kuma.db lacks. Stop kuma, and import again.",
}


def read(home: File, files: Sequence[File]) -> Iterator[Record]:
    """`home` is the folder."""
    within = {posixpath.relpath(each.name, home.name): each for each in files}
    stored = within.pop(DATABASE, None) or next(
        (within.pop(each) for each in list(within) if re.fullmatch(r"[^/]*\.db", each)), None
    )
    gotchas = within.pop(GOTCHAS, None)
    decisions = within.pop(f"memories/{DECISIONS}", None) or within.pop(DECISIONS, None)
    reading = stored
    try:
        database = kuma_database.load(reading)
        written = list(notes(reading := gotchas, "###"))
        decided = list(notes(reading := decisions, "##"))
    except Invalid as error:
        # Without the rest, a gotcha that was resolved would come back.
        for file in files:
            reason = str(error) if file is reading else "It is read with another file of this folder, which failed."
            yield Record(file.name, 0, Failed(reason))
        return
    for each, its_notes in ((gotchas, written), (decisions, decided)):
        if each and not its_notes:
            yield Record(each.name, 0, Skipped("It has no entries under headings such as kuma writes."))
    folder = _Folder(home, database, stored.name if stored else "")
    yield from folder.gotchas(gotchas or home, written)
    yield from folder.decisions(decisions or home, decided)
    yield from folder.research([within.pop(each) for each in list(within) if re.fullmatch(r"research/.*\.json", each)])
    yield from (Record(folder.stored, 0, each) for each in kuma_graph.items(database, home))
    if count := sum(database.others.values()):
        yield Record(folder.stored, 0, Skipped(f"Rows of sessions, changes and other working state: {count:,}."))
    for name, file in within.items():
        yield Record(
            file.name,
            0,
            Skipped(_WHY_NOT.get(name, "It is not one of kuma's files of gotchas, decisions or research.")),
        )


class _Folder:
    def __init__(self, home: File, database: Database, stored: str) -> None:
        self._home, self._rows, self.stored = home, database.rows, stored

    def gotchas(self, file: File, written: list[Note]) -> Iterator[Record]:
        rows, latest, firsts = dict[str, Row](), dict[str, Note](), dict[str, Note]()
        for note in written:
            source = self._gotcha_id(*_parted(note.title))
            if source in latest:
                yield Record(file.name, latest[source].line, _UPDATED)
            latest[source] = note
            firsts.setdefault(source, note)
        for row in sorted(self._rows["known_gotchas"], key=lambda each: each.number("updated_at")):
            source = self._gotcha_id(row["file_path"], row["description"])
            # kuma reads its own template as a gotcha, and cuts a path at its first hyphen.
            if row["file_path"] == "[File Path]" or (source not in latest and re.match(r"\S+ — ", row["description"])):
                yield Record(self.stored, 0, Skipped("It is a row that kuma misread from its own Markdown."))
                continue
            if source in rows:
                yield Record(self.stored, 0, _UPDATED)
            rows[source] = row
        for source, note in latest.items():
            (path, summary), said, row = _parted(note.title), note.fields, rows.pop(source, Row())
            issue = said["issue"] if said["issue"].startswith(summary) else f"{summary}. {said['issue']}".strip()
            told = {"file_path": path, "description": issue, "severity": said["severity"]}
            told |= {"workaround": said["workaround"] or said["fix"], "trigger_command": said["trigger"].strip("`")}
            told |= {"status": said["status"] if said["status"].lower() != "active" else ""}
            added, why = dated(firsts[source].fields["added"], file)
            merged = Row(row | {name: value for name, value in told.items() if value})
            yield self._gotcha(file.name, note.line, source, merged, added, why)
        yield from (self._gotcha(self.stored, 0, source, row) for source, row in rows.items())
        for node, about in self._of_flows("gotcha"):
            row = Row(file_path=about["domain"], description=about["gotcha"], created_at=node["created_at"])
            yield self._gotcha(self.stored, 0, self._gotcha_id(about["domain"], about["gotcha"]), row)

    def _gotcha_id(self, path: str, description: str) -> str:
        return f"{self._home.name}/gotcha/{label_of(path, self._home)}/{description[:_IDENTITY_CHARACTERS].lower()}"

    def _gotcha(
        self, file: str, line: int, source: str, row: Row, added: str | None = None, note: str | None = None
    ) -> Record:
        if not row["description"]:
            return Record(file, line, Skipped("It has no text."))
        path, label = path_of(row["file_path"], self._home), label_of(row["file_path"], self._home)
        is_over = row["status"].lower().startswith(("resolved", "deprecated"))
        start = row.moment("created_at") or added
        resolved = row.moment("updated_at") if row.number("updated_at") > row.number("created_at") else None
        until, ended = period(Status("ended" if is_over else "settled", ""), start, resolved)
        content = ": ".join(filter(None, ("Resolved" * is_over, label, row["description"])))
        fact = Fact(
            f"{content}\nWorkaround: {row['workaround']}" if row["workaround"] else content,
            source,
            type="gotcha",
            reference=file,
            paths=(path,) if path else (),
            commands=tuple(filter(None, [" ".join(row["trigger_command"].split())])),
            severity=next((each for each in fields.SEVERITIES if row["severity"].lower().startswith(each)), None),
            valid_from=start,
            valid_until=until,
            ended=ended,
        )
        if not path and "/" in row["file_path"].replace("\\", "/"):
            note = f"{note or ''} Its path is not one of this project's, so it has none.".strip()
        return Record(file, line, fact, note)

    def decisions(self, file: File, decided: list[Note]) -> Iterator[Record]:
        nodes = {
            _slug(each["id"].removeprefix("decision::")): each
            for each in self._rows["nodes"]
            if each["type"] == "decision" and not each.inner("metadata")["decision"]
        }
        about = defaultdict[str, list[str]](list)
        for edge in (each for each in self._rows["edges"] if each["target_id"].startswith("file::")):
            about[edge["source_id"]] += filter(None, [path_of(edge["target_id"].removeprefix("file::"), self._home)])
        titled = {_slug(each["name"].removeprefix("ADR: ")): slug for slug, each in nodes.items()}
        unwritten = dict(nodes)
        for note in decided:
            slug = titled.get(_slug(note.title), _slug(note.title))
            unwritten.pop(slug, None)
            start, why = dated(note.fields["date"], file)
            fact = self._decision(file.name, note.title, note.fields, start, about[nodes.get(slug, Row())["id"]])
            yield Record(file.name, note.line, fact, why)
        for node in unwritten.values():
            said = node.inner("metadata")
            start = dated(said["timestamp"], file)[0] or node.moment("created_at")
            fact = self._decision(self.stored, node["name"].removeprefix("ADR: "), said, start, about[node["id"]])
            yield Record(self.stored, 0, fact, "It is only in the database, where kuma cuts its reasons short.")
        for node, said in self._of_flows("decision"):
            fact = self._decision(self.stored, f"{said['domain']}: {said['decision']}", Row(), None, [])
            yield Record(self.stored, 0, replace(fact, valid_from=node.moment("created_at")))

    def _decision(self, file: str, title: str, said: Row, start: str | None, paths: list[str]) -> Fact:
        """Titles repeat, so the time is part of the id."""
        # An outcome is free text, and "Replaced the cache" is no status.
        status = (status_of(said["outcome"]) if len(said["outcome"].split()) <= 2 else None) or Status("settled", "")
        outcome = f"\nOutcome: {said['outcome']}" if said["outcome"] and not status.word else ""
        parts = (
            f"{name.capitalize()}: {said[name]}"
            for name in ("context", "options", "rationale", "outcome")
            if said[name]
        )
        until, ended = period(status, start)
        return Fact(
            headed(status, title, f"{said['rationale']}{outcome}"),
            f"{self._home.name}/decision/{_slug(title)[:200]}/{start or ''}",
            type="open_question" if status.state == "open" else "decision",
            details="\n\n".join(parts) or None,
            reference=file,
            paths=tuple(paths[: limits.PATHS_MAX]),
            valid_from=start,
            valid_until=until,
            ended=ended,
        )

    def _of_flows(self, type: str) -> Iterator[tuple[Row, Row]]:
        """What was noted with a flow is kept nowhere but in its node."""
        nodes = ((each, each.inner("metadata")) for each in self._rows["nodes"] if each["type"] == type)
        return ((node, about) for node, about in nodes if about[type])

    def research(self, files: list[File]) -> Iterator[Record]:
        known = {_slug(each["scope"]) for each in self._rows["research_cache"]}
        yield from (self._finding(self.stored, each) for each in self._rows["research_cache"])
        for file in files:
            if _slug(scope := file.path.stem) in known:
                yield Record(file.name, 0, Skipped("The database has the same research."))
                continue
            try:
                yield self._finding(file.name, Row(scope=scope, record=text_of(file)))
            except Invalid as error:
                yield Record(file.name, 0, Failed(str(error)))

    def _finding(self, file: str, row: Row) -> Record:
        said, scope = row.inner("record"), label_of(row["scope"], self._home)
        prose = next(
            filter(None, (said[name] for name in ("summary", "content", "findings", "notes", "description"))), ""
        )
        rest = "\n".join(f"{name}: {value}" for name, value in said.items() if value and name != "scope")
        if not (summary := prose or (rest if said else row["record"]).strip()):
            return Record(file, 0, Skipped("It has no text."))
        if len(summary) > _SUMMARY_MAX_CHARACTERS:
            summary = f"{summary[:_SUMMARY_MAX_CHARACTERS].rsplit(' ', 1)[0]} …"
        path = path_of(row["scope"], self._home)
        fact = Fact(
            f"Research on {scope}: {summary}",
            f"{self._home.name}/research/{scope}",
            details=row["record"],
            reference=file,
            tags=("research",),
            paths=(path,) if path else (),
            valid_from=row.moment("created_at"),
        )
        return Record(file, 0, fact)


def _parted(title: str) -> tuple[str, str]:
    """A gotcha's path and its description."""
    *path, description = re.split(r" [—\u2013-] ", title, maxsplit=1)
    return "".join(path), description


def _slug(title: str) -> str:
    return re.sub(r"[\W_]+", "-", title.lower()).strip("-")
