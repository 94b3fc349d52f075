"""One fact for each issue of some projects."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from connectors.records import Failed, Record, Skipped
from connectors.sources.cursors import cursor_at, progress_of
from connectors.sources.jira.client import Client
from connectors.sources.jira.rich_text import ATTACHMENT, plain
from connectors.sources.source import Reach, SourceFailed
from ledger.connections.sources import address
from ledger.events.sources import Jira
from ledger.memory.facts import Fact

PAGE = 100
PAGES_MAX = 10_000
# Search lags behind a change, and the clocks of a cluster's nodes differ.
OVERLAP_SECONDS = 60 * 60
# No search by time finds an issue that was deleted, moved away or newly opened to the user, or a renamed status.
WHOLE_EVERY_SECONDS = 24 * 60 * 60
_FIELDS = "summary,issuetype,status,resolution,description,security"
_KEY = re.compile(r"\w+-([0-9]{1,18})")
_ENDLESS = "Jira's pages do not come to an end. Check `deployment`, and any cache that stands before Jira."


class _Progress(Struct):
    """In seconds since 1970: the first by Jira's clock, and the second by ours."""

    started_at: int
    whole_at: int


class _Named(Struct):
    name: str


class _User(Struct, rename="camel"):
    display_name: str


class _Fields(Struct):
    summary: str
    issuetype: _Named
    status: _Named
    resolution: _Named | None = None
    description: Any = None
    security: Any = None


class _Issue(Struct):
    id: str
    key: str
    fields: _Fields


class _CloudPage(Struct, rename="camel"):
    issues: list[Any]
    next_page_token: str | None = None


class _CountedPage(Struct):
    issues: list[Any]
    total: int


class JiraSource:
    def __init__(
        self,
        settings: Jira,
        secret: str,
        reach: Reach,
        cursor: str | None,
        sleep: Callable[[float], None] = time.sleep,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._settings, self._now, self.cursor = settings, int(clock()), cursor
        self._open = partial(Client, settings, secret, reach, sleep)
        progress = progress_of(cursor, settings, _Progress)
        self._progress = progress if progress and 0 <= self._now - progress.whole_at < WHOLE_EVERY_SECONDS else None
        self.is_whole = self._progress is None

    def test(self) -> str:
        with closing(self._open()) as jira:
            self._require_access(jira)
            for project in self._settings.projects:
                next(self._issues(jira, project, "id"), None)
        return f"Signed in to Jira, and found {', '.join(self._settings.projects)}."

    def records(self) -> Iterator[Record]:
        with closing(self._open()) as jira:
            self._require_access(jira)
            started_at = int(jira.time.timestamp()) if jira.time else self._now
            for project in self._settings.projects:
                for issue in self._issues(jira, project, _FIELDS):
                    yield self._record(project, issue)
            # If access ended on the way, Cloud has given empty pages and no error.
            self._require_access(jira)
        whole_at = self._progress.whole_at if self._progress else self._now
        self.cursor = cursor_at(_Progress(started_at, whole_at), self._settings)

    def _require_access(self, jira: Client) -> None:
        jira.get("myself", _User)
        for key in self._settings.projects:
            jira.get(f"project/{key}", _Named, f"Jira has no project {key} that this user may browse. Check the key.")

    def _issues(self, jira: Client, project: str, fields: str) -> Iterator[Any]:
        # A bare number is milliseconds since 1970. A date would be read to the minute, in the user's own time zone.
        changed = f" AND updated >= {(self._progress.started_at - OVERLAP_SECONDS) * 1000}" if self._progress else ""
        # In order of key, an issue that is edited keeps its place. The next run finds the edit.
        query = {"jql": f'project = "{project}"{changed} ORDER BY key ASC', "fields": fields, "maxResults": str(PAGE)}
        return _by_token(jira, query) if self._settings.deployment == "cloud" else _by_offset(jira, query)

    def _record(self, project: str, given: Any) -> Record:
        number = _number(given)
        try:
            issue = msgspec.convert(given, _Issue)
            if issue.fields.security:
                return Record(project, number, Skipped("It has a security level, so not everyone may read it."))
            details = plain(issue.fields.description)
        except (ValueError, msgspec.ValidationError):
            reason = "Its summary, type, status or description is missing or malformed. Open it in Jira and save it."
            return Record(project, number, Failed(reason))
        fields, url = issue.fields, self._settings.url
        resolution = f", resolution: {fields.resolution.name}" if fields.resolution else ""
        state = f"{fields.issuetype.name}, status: {fields.status.name}{resolution}"
        fact = Fact(
            f"Jira issue {issue.key}: {' '.join(fields.summary.split())} ({state})",
            # An issue that is moved gets a new key and keeps its id. Another Jira has the same ids.
            source=f"{address(self._settings)[0]}/{issue.id}",
            details=details or None,
            reference=f"{url}/browse/{issue.key}",
        )
        return Record(project, number, fact, "Its attachments were left out." if ATTACHMENT in details else None)


def _by_token(jira: Client, query: dict[str, str]) -> Iterator[Any]:
    for _ in range(PAGES_MAX):
        page = jira.get("search/jql", _CloudPage, **query)
        yield from page.issues
        if not page.next_page_token:
            return
        if page.next_page_token == query.get("nextPageToken"):
            break
        query = query | {"nextPageToken": page.next_page_token}
    raise SourceFailed(_ENDLESS)


def _by_offset(jira: Client, query: dict[str, str]) -> Iterator[Any]:
    """When an issue goes, those after it move up. So a page only counts if it starts with one that was seen."""
    start = last = 0
    for _ in range(PAGES_MAX):
        page = jira.get("search", _CountedPage, **query, startAt=str(start))
        numbers = [_number(each) for each in page.issues]
        if start and (not numbers or numbers[0] > last):
            start = max(0, min(start, page.total) - max(len(numbers), 1))
            continue
        yield from (each for each, number in zip(page.issues, numbers, strict=True) if not 0 < number <= last)
        if start + len(numbers) >= page.total:
            return
        if len(numbers) < 2:
            break
        start, last = start + len(numbers) - 1, max(last, *numbers)
    raise SourceFailed(_ENDLESS)


def _number(issue: Any) -> int:
    found = _KEY.fullmatch(str(issue.get("key"))) if isinstance(issue, dict) else None
    return int(found[1]) if found else 0
