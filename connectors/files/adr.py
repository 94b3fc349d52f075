"""Architecture decision records. They are read together, since one may be all that tells of another's end."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from connectors.files import markdown
from connectors.files.adr_names import DATED, NUMBERED, OTHER_MARKUP, bare_path, is_aside, is_numbered, stem_of
from connectors.files.adr_outcome import Sections
from connectors.files.adr_status import LINK, PARTLY, SUPERSEDED, Claim, Labels, Status
from connectors.files.source import File
from connectors.records import Failed, Record, Skipped
from ledger import fields, limits
from ledger.memory.facts import Fact
from ledger.refusals import Invalid
from ledger.screening.credentials import credential_in

_WRITE_IT = "Write it as 2027-03-01."
_MENTION = re.compile(r"\badr[ #_-]*(?:[a-z]+-)?(\d{1,6})\b|(?:^|, |\band |& )#?(\d{1,6})\b(?![.-]\d)", re.IGNORECASE)
_OPENS_WITH_ONE = re.compile(r"\W*(?:the )?(?:\[|\d|(?:\w+-)*adr|\S+\.md)", re.IGNORECASE)


@dataclass(eq=False)
class _Adr:
    file: File
    title: str
    outcome: str
    status: Status
    claims: list[Claim]
    tags: list[str]
    start: str | None
    note: str | None
    failure: str | None
    source: str = ""
    older: list["_Adr"] = field(default_factory=list)
    newer: list["_Adr"] = field(default_factory=list)


def is_record(file: File) -> bool:
    """Whether it reads as one, wherever it is."""
    try:
        document = markdown.load(file)
    except Invalid:
        return is_numbered(file.name)
    sections, labels = Sections(document), Labels(document, file.options.day_first)
    signs = (sections.has_decision(), "status" in labels.values, is_numbered(file.name) or sections.has_reasons())
    return sum(signs) >= 2


def read(files: Sequence[File]) -> Iterator[Record]:
    parsed = [(file, _parse(file)) for file in files]
    _Index([each for _, each in parsed if isinstance(each, _Adr)]).link()
    for file, each in parsed:
        try:
            yield _record(each) if isinstance(each, _Adr) else Record(file.name, 0, each)
        except Invalid as error:
            yield Record(file.name, 0, Failed(str(error)))


def period(status: Status, start: str | None, end: str | None = None) -> tuple[str | None, bool]:
    """A fact's `valid_until` and `ended`. What was rejected never held, so it is given the shortest period."""
    if status.state not in ("ended", "rejected"):
        return None, False
    end = end or status.since
    if start and (status.state == "rejected" or (end and _time(end) <= _time(start))):
        end = (_time(start) + timedelta(seconds=1)).isoformat()
    return end, True


def _time(moment: str) -> datetime:
    return fields.moment("date", moment)


def _parse(file: File) -> _Adr | Skipped | Failed:
    if OTHER_MARKUP.search(file.name):
        return Skipped("Only Markdown records are read. Convert it, as with pandoc.")
    if is_aside(file.name):
        return Skipped("It is a template or an index.")
    try:
        document = markdown.load(file)
    except Invalid as error:
        return Failed(str(error))
    sections, labels, stem = Sections(document), Labels(document, file.options.day_first), stem_of(file.name)
    if sections.is_unfilled():
        return Skipped("It is a template, with a placeholder for its title.")
    if not (is_numbered(file.name) or sections.has_decision() or "status" in labels.values or file.options.format):
        return Skipped("It has no number, status or decision, so it is not taken for a record. Add one, if it is.")
    if sections.is_log():
        return Skipped("It holds several records. Put each in a file of its own.")
    if not ((outcome := sections.outcome()) or sections.title()):
        return Skipped("It has no title and no decision.")
    history: list[Status] = []
    start = failure = None
    written, dated = labels.date(), DATED.match(stem)
    try:
        history = labels.history()
        start = labels.moment(written) if written else None
    except Invalid as error:
        failure = str(error)
    note = None
    if written and not start:
        month = re.fullmatch(r"([A-Za-z]{3,9})[ ,]+(\d{4})|(\d{4}-\d\d)", written)
        start = labels.moment(f"{month[3]}-01" if month[3] else f"1 {month[1]} {month[2]}") if month else None
        note = f"Its date {'has no day, so it starts on the first' if start else 'could not be read'}. {_WRITE_IT}"
    began = [each.since for each in history if each.since and each.state != "ended"]
    start = start or (began[-1] if began else labels.moment("-".join(dated.groups())) if dated else None)
    status = history[-1] if history else Status("settled", labels.other_status())
    if not history and status.word:
        outcome, status = f"{outcome}\nStatus: {status.word}", Status("settled", "")
    slug = re.sub(r"[-_]+", " ", stem[found.end() if (found := dated or NUMBERED.match(stem)) else 0 :]).strip()
    title = sections.title() or slug[:1].upper() + slug[1:] or stem
    tags = [tag.strip(" #`") for each in labels.values.get("tags", ()) for tag in each.split(",")]
    tags = [each for each in tags if re.fullmatch(r"\w[\w ./+-]{0,40}", each)][: limits.TAGS_MAX - 2]
    return _Adr(file, title, outcome, status, labels.claims, tags, start, note, failure)


class _Index:
    """Gives records their ids, and finds those that they name."""

    def __init__(self, records: list[_Adr]) -> None:
        self._records = records
        self._by_path = {bare_path(each.file.name): each for each in records}
        self._by_stem, self._by_number = (
            defaultdict[str, list[_Adr]](list),
            defaultdict[tuple[str, int], list[_Adr]](list),
        )
        taken = set[str]()
        # Of two with one number, the earlier keeps it, so that the second's arrival does not change the first's id.
        for each in sorted(records, key=lambda each: (each.start or "", each.file.name)):
            folder, stem = posixpath.split(bare_path(each.file.name))
            self._by_stem[stem].append(each)
            each.source = each.file.name
            if not DATED.match(stem) and (numbered := NUMBERED.match(stem)):
                self._by_number[folder, int(numbered[2])].append(each)
                if (source := posixpath.join(folder, f"{(numbered[1] or '').lower()}{int(numbered[2])}")) not in taken:
                    taken.add(source)
                    each.source = source

    def link(self) -> None:
        pairs: dict[tuple[_Adr, _Adr], bool] = {}
        for each in self._records:
            for claim in each.claims:
                for other in self._named(claim.others, each):
                    pair = (other, each) if claim.is_of_older else (each, other)
                    pairs[pair] = pairs.get(pair, False) or claim.is_partial
                if not claim.is_of_older:
                    _mark(each, claim.is_partial)
        for (old, new), is_partial in pairs.items():
            # What is only proposed, or was turned down, replaces nothing.
            if new.status.state in ("open", "rejected") or new.status.word in ("withdrawn", "abandoned"):
                continue
            _mark(old, is_partial or old.status.word == PARTLY)
            if old.status.state != "settled" and not is_partial and new not in old.older:
                old.newer.append(new)
                new.older.append(old)

    def _named(self, text: str, by: _Adr) -> list[_Adr]:
        folder = posixpath.dirname(bare_path(by.file.name))
        if not _OPENS_WITH_ONE.match(text):
            return []
        found: list[list[_Adr]] = []
        for words, target in LINK.findall(text):
            target = target.partition("#")[0].rstrip("/")
            path = bare_path(posixpath.normpath(posixpath.join(posixpath.dirname(by.file.name), target)))
            if path in self._by_path:
                found.append([self._by_path[path]])
            elif (stem := posixpath.basename(path)) in self._by_stem or "://" in target:
                found.append(self._by_stem.get(stem, []))
            else:
                found += self._numbered(stem, folder) or self._numbered(words, folder)
        bare = re.sub(r"\([^()]*\)", "", LINK.sub("", text)).strip(" `[]")
        stems = [
            self._by_stem[stem]
            for each in re.findall(r"[\w.-]+", bare)
            if (stem := stem_of(each.rstrip("."))) in self._by_stem
        ]
        found += stems or self._numbered(bare, folder)
        return [each[0] for each in found if len(each) == 1 and each[0] is not by]

    def _numbered(self, text: str, folder: str) -> list[list[_Adr]]:
        return [self._by_number.get((folder, int(one or other)), []) for one, other in _MENTION.findall(text)]


def _mark(record: _Adr, is_partial: bool) -> None:
    if is_partial and record.status.state == "settled":
        record.status = Status("settled", PARTLY)
    elif not is_partial and record.status.state in ("open", "settled"):
        record.status = Status("ended", SUPERSEDED)


def _record(adr: _Adr) -> Record:
    if adr.failure:
        raise Invalid(adr.failure)
    status, document, notes = adr.status, markdown.load(adr.file), [adr.note]
    if not document.is_whole:
        notes.append("Its embedded pictures were left out.")
    if what := credential_in(details := document.text.strip()):
        details = ""
        notes.append(f"It has no `details`, since its text seems to hold credentials ({what}). Take them out of it.")
    elif len(details) > limits.DETAILS_MAX_CHARACTERS:
        details = f"{details[: limits.DETAILS_MAX_CHARACTERS - 2]} …"
        notes.append(f"`details` has only its first {limits.DETAILS_MAX_CHARACTERS:,} characters.")
    until, ended = period(
        status, adr.start, min((each.start for each in adr.newer if each.start), key=_time, default=None)
    )
    fact = Fact(
        headed(status, adr.title, adr.outcome),
        adr.source,
        type="open_question" if status.state == "open" else "decision",
        details=details or None,
        reference=adr.file.name,
        tags=tuple(dict.fromkeys(filter(None, ("adr", status.word.replace(" ", "-"), *adr.tags)))),
        valid_from=adr.start,
        valid_until=until,
        ended=ended,
        supersedes=tuple(each.source for each in adr.older),
    )
    return Record(adr.file.name, 0, fact, " ".join(filter(None, notes)) or None)


def headed(status: Status, title: str, outcome: str) -> str:
    """What does not simply hold says so first."""
    if status.state == "open":
        title = f"Not yet decided ({status.word}): {title}"
    elif status.state != "settled" or status.word == PARTLY:
        title = f"{status.word.capitalize()}: {title}"
    gap = "\n" if re.match(r"- |1\. ", outcome) else " "
    return f"{title}{'' if title.endswith(('.', '?', '!')) else '.'}{gap}{outcome}".strip()
