"""Undoing what one writer changed over a stretch of time, for a lead's revert and for a rollback alike."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import datetime
from functools import reduce
from itertools import groupby, takewhile
from typing import Literal, NamedTuple
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from ledger import limits
from ledger.access.directory import Scope
from ledger.approvals.heads import UNDECIDED
from ledger.book import Visit
from ledger.decision import Command
from ledger.events import WORK_TYPES, MemoryText
from ledger.memory import heads
from ledger.memory.changes import is_pending
from ledger.memory.reverting import Compensate
from ledger.records import Entry
from ledger.refusals import Conflict, Refusal
from ledger.store import ids, log
from ledger.store.writer import Done
from projections.audit.projection import AUDIT

Undoing = Literal["forget", "restore", "propose", "reject", "withdraw", "skip"]

_PAGE = 50

_CHANGED = f"""select id, position from memory_heads
where scope = $2 and account = $1 and position > $3 and position <= $4 and updated_at >= $5 and state <> 'erased'
    and type not in {WORK_TYPES} and (branch is null or $6::uuid[] is null or branch = any ($6) or state = 'forgotten')
order by position limit {_PAGE}"""

# Whatever changed since a moment comes after this in the log. A late worker only makes it earlier.
_BEFORE = f"""select position from audit_rows
where scope = $2 and generation = {AUDIT.live_generation} and at < $3 order by at desc limit 1"""

_WAITING = f"""select id, revision from proposal_heads where scope = $2 and account = $1 and state in {UNDECIDED}
and created_at >= $3 and created_at < $4 and proposer = $5 and ($6::uuid is null or install = $6) order by created_at"""


class Undone(Struct, omit_defaults=True):
    """`id` is a memory's, or for `reject` and `withdraw` a proposal's. `revision` is the one whose text comes back."""

    id: UUID
    scope: str
    does: Undoing
    revision: int | None = None
    why: str | None = None


class Reverted(Struct, rename="camel", omit_defaults=True):
    """`items` has the first thousand, and `counts` covers all."""

    dry_run: bool
    scopes: list[str]
    counts: dict[Undoing, int]
    items: list[Undone]
    notice: str | None = None


class Culprit(NamedTuple):
    """`by_apps` leaves out what they did in person, and `from_the_start` what they had proposed before `since`."""

    person: UUID
    install: UUID | None
    since: datetime
    until: datetime
    by_apps: bool = False
    from_the_start: bool = False

    def made(self, entry: Entry) -> bool:
        """What a lead approved is its proposer's work, both of when it was proposed and of when it was approved."""
        approval = getattr(entry.record.event, "approval", None)
        writer = approval.proposer if approval else entry.record.actor
        times = [entry.record.at, *([ids.period_of(approval.proposal)[0]] if approval else [])]
        return (
            writer.person == self.person
            and self.install in (None, writer.install)
            and (writer.install is not None or not self.by_apps)
            and (all if self.from_the_start else any)(self.since <= at < self.until for at in times)
        )


class Remedy(NamedTuple):
    """`proposing_app` narrows the waiting proposals to one app's, and `branches` the memories that are on one.

    What was forgotten comes back on any branch, since a merge forgets the branch's side of what it moves to the trunk.
    `first` is awaited in each scope before anything changes there.
    """

    culprit: Culprit
    proposing_app: UUID | None
    branches: frozenset[UUID] | None
    for_memory: Callable[[Compensate], Compensate]
    for_proposal: Callable[[UUID, int], tuple[Undoing, Command]]
    first: Callable[[Scope], Awaitable[object]] | None = None


_Plan = tuple[Undone, Command | None]


async def carry_out(visit: Visit, scopes: list[Scope], remedy: Remedy, dry_run: bool) -> Reverted:
    counts: Counter[Undoing] = Counter()
    items: list[Undone] = []
    for scope in scopes:
        first = None if dry_run else remedy.first
        async for page in _pages(visit, scope, remedy):
            if first:
                await first(scope)
                first = None
            for undone in await _tried(visit, page, dry_run):
                counts[undone.does] += 1
                items += [undone] * (len(items) < limits.OUTCOMES_LISTED_MAX)
    return Reverted(dry_run, visit.slugs(scopes), dict(counts), items)


async def _tried(visit: Visit, page: list[_Plan], dry_run: bool) -> list[Undone]:
    results = iter(await visit.attempt([command for _, command in page if command], dry_run=dry_run))

    def told(undone: Undone, result: Done | Refusal) -> Undone:
        if isinstance(result, Done):
            return replace(undone, does="propose") if result.outcome.status == "proposed" else undone
        # A dry run has not made the earlier pages' changes, after which the refusal may not hold.
        if dry_run:
            return undone
        if isinstance(result, Conflict):
            return Undone(undone.id, undone.scope, "skip", why=str(result))
        raise result

    return [told(undone, next(results)) if command else undone for undone, command in page]


async def _pages(visit: Visit, scope: Scope, remedy: Remedy) -> AsyncIterator[list[_Plan]]:
    """Proposals go first, so that those which this makes are not among them. What takes a key goes last."""
    culprit = remedy.culprit
    async with visit.reading([scope.id]) as connection:
        rows = await connection.fetch(
            _WAITING, visit.account.id, scope.id, culprit.since, culprit.until, culprit.person, remedy.proposing_app
        )
        after = await connection.fetchval(_BEFORE, visit.account.id, scope.id, culprit.since) or 0
    for start in range(0, len(rows), limits.PAGE_MAX):
        ended = ((row["id"], *remedy.for_proposal(*row)) for row in rows[start : start + limits.PAGE_MAX])
        yield [(Undone(id, visit.slug(scope), does), command) for id, does, command in ended]
    for takes_key in (False, True):
        async for page in _plans(visit, scope, remedy, after):
            if chosen := [plan for plan in page if _takes_key(plan[1]) == takes_key]:
                yield [(undone, command and remedy.for_memory(command)) for undone, command in chosen]


def _takes_key(command: Compensate | None) -> bool:
    return command is not None and command.text is not None and command.successor is None


async def _plans(
    visit: Visit, scope: Scope, remedy: Remedy, after: int
) -> AsyncIterator[list[tuple[Undone, Compensate | None]]]:
    culprit, branches = remedy.culprit, remedy.branches
    while True:
        async with visit.reading([scope.id]) as connection:
            rows = await connection.fetch(
                _CHANGED, visit.account.id, scope.id, after, visit.position, culprit.since, branches
            )
            entries = await log.read_changes(connection, visit.account.id, [row["id"] for row in rows])
        if not rows:
            return
        after, rank = rows[-1]["position"], {row["id"]: row["position"] for row in rows}
        entries.sort(key=lambda entry: rank[entry.record.event.subject])
        stories = (list(story) for _, story in groupby(entries, lambda entry: entry.record.event.subject))
        yield [plan for story in stories if (plan := _plan(visit, visit.slug(scope), culprit, story))]


def _plan(visit: Visit, slug: str, culprit: Culprit, story: list[Entry]) -> tuple[Undone, Compensate | None] | None:
    """Back to how the memory was before the culprit's last unbroken run of changes, if nothing has come since."""
    id, kept = story[0].record.event.subject, list(story)
    while kept and culprit.made(kept[-1]):
        kept.pop()
    now, before = reduce(heads.evolve, story[1:], heads.evolve(None, story[0])), None
    for entry in kept:
        before = heads.evolve(before, entry)
    if len(kept) == len(story):
        is_affected = (now.state == "live" or is_pending(visit, now)) and any(map(culprit.made, story))
        return (Undone(id, slug, "skip", why="It has been changed since."), None) if is_affected else None
    if before is None or not (before.state == "live" or is_pending(visit, before)):
        is_to_go = now.is_held if before is None else now.state == "live"
        return (Undone(id, slug, "forget"), Compensate(id, now.position, now.type, None)) if is_to_go else None
    text = next(entry.payload for entry in kept if entry.record.position == before.text_position)
    if not isinstance(text, MemoryText):
        return None
    wordings = [(entry, entry.payload.content) for entry in kept if isinstance(entry.payload, MemoryText)]
    *_, (first, _) = takewhile(lambda each: each[1] == text.content, reversed(wordings))
    if culprit.made(first):
        return Undone(id, slug, "skip", why="Someone changed it in between, and kept the writer's words."), None
    successor = (before.superseded_by, before.superseded_at) if before.superseded_by and before.superseded_at else None
    restoring = Compensate(id, now.position, before.type, text, successor)
    return Undone(id, slug, "restore", before.revision), restoring
