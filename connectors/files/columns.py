"""A row of named values as a fact, whether it comes from a table or from JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache

from connectors.files import dates
from connectors.files.entries import Row
from connectors.files.seen import Seen
from connectors.files.source import File
from connectors.records import Failed, Record, Skipped
from ledger import fields
from ledger.events import MemoryType
from ledger.memory.facts import Fact
from ledger.refusals import Invalid

# Where a row has several for one field, the earliest here is taken.
_NAMES = {
    "content": "content memory fact text statement rule decision observation body message note definition answer "
    "summary description notes comment",
    "title": "title name subject term question heading",
    "details": "details detail rationale context background",
    "id": "id uuid memoryid",
    "key": "key",
    "type": "type kind memorytype",
    "tags": "tags tag labels label categories category keywords topics",
    "reference": "reference url link ref sourceurl source",
    "paths": "paths path files globs",
    "commands": "commands command",
    "severity": "severity",
    "status": "status state decisionstatus rulestatus",
    "supersedes": "supersedes replaces",
    "start": "validfrom validat effectivefrom effectivedate startdate since date decisiondate decidedon decided",
    "created": "createdat created createdon datecreated createddate timestamp added dateadded",
    "end": "validuntil validto invalidat until enddate expires expiresat expiry expirydate expirationdate expiredat",
}
_FIELDS = {name: (field, rank) for field, names in _NAMES.items() for rank, name in enumerate(names.split())}
_TYPES: dict[str, MemoryType] = {"rule": "constraint", "question": "open_question", "term": "glossary"}
_ENDED = {"archived", "paused", "inactive", "superseded", "rejected", "deprecated", "obsolete", "expired", "retired"}
_SEPARATORS = {
    "tags": re.compile(r"[,;|\n]"),
    "supersedes": re.compile(r"[,;|\n]"),
    # The comma of *.{js,ts} separates nothing.
    "paths": re.compile(r"[;|\n]|,(?![^{}]{0,100}\})"),
    "commands": re.compile(r"\n"),
}
_NO_DATE = {"0", "-", "n/a", "na", "none", "null", "never"}
_NO_CONTENT = "It has no field that holds its text. Name that one `content`."
_KEY_TAKEN = "An earlier record has its key, so it has none."


@lru_cache(maxsize=1_024)
def folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def field_of(name: str) -> str | None:
    return _FIELDS.get(folded(name), (None,))[0]


def text_of(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    return "" if value in (None, [], {}) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def without(row: Row, *names: str) -> dict[str, object]:
    return {name: value for name, value in row.items() if name not in names}


def type_of(text: str) -> MemoryType | None:
    for name in (text, text.casefold().removesuffix("s")):
        with suppress(Invalid):
            return _TYPES.get(name.casefold()) or fields.memory_type(name)
    return None


class Facts:
    """Of one file. `again` reads its rows anew, which is only done if a date could be either day or month first."""

    def __init__(self, file: File, again: Callable[[], Iterable[Row]]) -> None:
        self._file, self._again, self._keys = file, again, Seen()

    def record(self, line: int, row: Row) -> Record:
        try:
            return self._record(line, row)
        except Invalid as refusal:
            return Record(self._file.name, line, Failed(str(refusal)))

    def source(self, id: str) -> str:
        if len(id) == 36 and fields.identifier(id) != fields.NO_ID:
            return id
        # A spreadsheet may save 12 as 12.0.
        return f"{self._file.name}#{id.removesuffix('.0') if id[:-2].isdigit() else id}"

    def moment(self, name: str, value: object) -> str | None:
        if not (text := text_of(value)) or text.casefold() in _NO_DATE:
            return None
        with suppress(Invalid):
            return dates.moment(text, self._file.options.day_first)
        shown = self._orders.get(name) or set[bool]().union(*self._orders.values())
        try:
            return dates.moment(text, next(iter(shown)) if len(shown) == 1 else None)
        except Invalid as refusal:
            raise Invalid(f"`{folded(name) if field_of(name) else 'date'}`: {refusal}") from None

    @cached_property
    def _orders(self) -> dict[str, set[bool]]:
        orders = defaultdict(set)
        for row in self._again():
            for name, value in row.items():
                is_date = isinstance(value, str) and field_of(name) in ("start", "created", "end")
                if is_date and (order := dates.shows_day_first(value)) is not None:
                    orders[name].add(order)
        return orders

    def _record(self, line: int, row: Row) -> Record:
        rest = {name: text for name, value in row.items() if (text := text_of(value))}
        plan = _plan(tuple(row))
        names = {field: name for name, field in plan if name in rest}
        given = {field: rest[name] for field, name in names.items()}
        if not any(field in ("content", "title") for _, field in plan):
            raise Invalid(_NO_CONTENT)
        if (status := given.pop("status", "").casefold()) == "deleted":
            return Record(self._file.name, line, Skipped("It was deleted at its source."))
        if any(isinstance(row[names[field]], dict | list) for field in ("content", "title") if field in names):
            raise Invalid("Its text is a list or an object. Give it as a string.")
        lists = {field: _items(row[names[field]], pattern) for field, pattern in _SEPARATORS.items() if field in names}
        start, end = self._times(names, given)
        type = type_of(given["type"]) if "type" in given else None
        severity = next((each for each in fields.SEVERITIES if each == given.get("severity", "").casefold()), None)
        id, key, note = given.get("id"), given.get("key"), None
        if key and self._keys.first(key.casefold(), id or "") is not None:
            key, note = None, _KEY_TAKEN
        unfit = {
            "type": not type,
            "severity": not severity,
            "key": not key,
            "paths": not _are_paths(lists.get("paths")),
        }
        for field in given:
            if not unfit.get(field):
                del rest[names[field]]
        details = (
            [row[names["details"]] if isinstance(row[names["details"]], str) else given["details"]]
            if "details" in given
            else []
        )
        others = "\n".join(f"{' '.join(name.split())}: {text}" for name, text in rest.items())
        fact = Fact(
            _titled(given.get("title", ""), given.get("content", "")),
            self.source(id) if id else self.source(f"key {key}") if key else "",
            type=type or "fact",
            key=key,
            details="\n\n".join(filter(None, [*details, others])) or None,
            reference=" ".join(given["reference"].splitlines()) if "reference" in given else None,
            tags=lists.get("tags", ()),
            paths=() if unfit["paths"] else lists.get("paths", ()),
            commands=lists.get("commands", ()),
            severity=severity,
            valid_from=start,
            valid_until=end,
            ended=status in _ENDED,
            supersedes=tuple(map(self.source, lists.get("supersedes", ()))),
        )
        return Record(self._file.name, line, fact, note)

    def _times(self, names: dict[str, str], given: dict[str, str]) -> tuple[str | None, str | None]:
        """The day that it was written down stands in for its start. If it does not, it is taken out of `given`."""
        start, end = (self.moment(names[each], given[each]) if each in given else None for each in ("start", "end"))
        if "created" in given:
            created = None if start else self.moment(names["created"], given["created"])
            if created and not (end and is_in_order(end, created)):
                return created, end
            del given["created"]
        return start, end


def is_in_order(earlier: str, later: str) -> bool:
    """Or the same."""
    return fields.moment("date", earlier) <= fields.moment("date", later)


@lru_cache(maxsize=64)
def _plan(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each name that stands for a field, with that field. The best come last."""
    ranked = sorted((_FIELDS[folded(name)][::-1], at, name) for at, name in enumerate(names) if field_of(name))
    return [(name, field) for (_, field), _, name in reversed(ranked)]


def _titled(title: str, content: str) -> str:
    if not (title and content) or content.casefold().startswith(title.casefold()):
        return content or title
    return f"{title} {content}" if title.endswith(tuple(".?!:")) else f"{title}: {content}"


def _items(value: object, separator: re.Pattern[str]) -> tuple[str, ...]:
    if isinstance(value, str) and value.lstrip().startswith(('["', "[]")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    parts = map(text_of, value) if isinstance(value, list) else map(str.strip, separator.split(text_of(value)))
    return tuple(dict.fromkeys(filter(None, parts)))


def _are_paths(paths: tuple[str, ...] | None) -> bool:
    try:
        return not paths or bool(fields.paths(paths))
    except Invalid:
        return False
