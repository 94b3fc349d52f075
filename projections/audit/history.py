"""Audit history, newest first: what was done, what was refused and, if asked for, assistants' calls. No memory text."""

from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args
from uuid import UUID

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ledger import events, records
from ledger.book import Visit
from ledger.events import Channel
from ledger.fields import NO_ID
from ledger.refusals import Invalid
from ledger.store import log
from ledger.store.receipts import Stored
from projections.audit import receipts
from projections.audit.filters import Filter, Narrowing
from projections.audit.projection import AUDIT, place_of
from projections.memory.views import app_of, name_of
from projections.merging import first_of_scopes
from projections.paging import page_of
from projections.runner.worker import wait_for

ACTIONS = [events.action_of(kind) for kind in get_args(events.AnyEvent) if not issubclass(kind, events.ReceiptEvent)]

_OF_SCOPE = f"""select * from audit_rows where scope = wanted and generation = {AUDIT.live_generation}
    and at >= $3 and at < $4 and at <= $5 and (at < $5 or $6)
    and ($7::uuid is null or place = $7) and ($8::uuid is null or person = $8)
    and ($9::uuid[] is null or install = any ($9)) and ($10::text is null or action = $10)
    {{0}} and (place in (select unnest($2::uuid[])) or ($11 and action not like 'resource.%'))"""
_WITH_REASON = ("memory.erased", "proposal.rejected", "proposal.erased", "scope.writes_reverted")
_EVENTS = f"""select e.body, a.place, (select body from payloads where account = $1 and position = a.position
    and (a.scope = $1 or a.action in {_WITH_REASON}))
from ({first_of_scopes(_OF_SCOPE, "at desc", "$12")}) a,
lateral (select body from events where account = $1 and position = a.position limit 1) e order by a.at desc"""

# In the statement itself, so that its plan can use their indexes.
_COMMON = ("memory.remembered", "memory.revised")
_BY_PERSON, _BY_RARE_ACTION = "and person = $8", f"and action = $10 and action not in {_COMMON}"

_UNPROJECTED = """select exists (
    select from events where account = $1 and position > $2 and position <= $3 and scope = any ($4))"""


class HistoryFilter(Filter, frozen=True):
    """With `calls`, or a tool as the `action`, it also lists the calls that assistants were allowed."""

    calls: bool = False


class Happening(Struct, omit_defaults=True):
    """For a call, `subject` is its receipt's `call`. Only auditors and the operator get `position`.

    `person` did it. `concerns` names the person or bot whose membership, grant, role or login it is about.
    """

    at: datetime
    action: str
    outcome: Literal["allowed", "refused"]
    scope: str | None
    person: str
    app: str | None
    source: Channel | None
    subject: UUID
    details: dict[str, Any]
    reason: str | None = None
    position: int | None = None
    concerns: str | None = None


class AuditPage(Struct):
    items: list[Happening]
    cursor: str | None
    stale: bool


class _Item(NamedTuple):
    order: tuple[datetime, UUID, UUID]
    happening: Happening


async def history(visit: Visit, filter: HistoryFilter, wait_max_seconds: float) -> AuditPage:
    by, account = Narrowing.of(visit, filter), visit.account
    is_of_calls = bool(filter.action) and "." not in (filter.action or "")
    if filter.action and not is_of_calls and filter.action not in ACTIONS:
        raise Invalid(f"That is not an action. Use a tool's name, or one of: {', '.join(ACTIONS)}.")
    scopes = [scope.id for scope in visit.scopes("audit") if by.place in (None, scope.id)]
    items, stale = [], False
    if filter.outcome != "refused" and not is_of_calls:
        reached = await wait_for(account.database, account.id, [AUDIT], visit.position, wait_max_seconds)
        items, stale = await _events(visit, scopes, by, filter), await _is_stale(visit, scopes, reached)
    if is_of_calls or (not filter.action and (filter.calls or filter.outcome != "allowed")):
        wanted = filter if is_of_calls or filter.calls else replace(filter, outcome="refused")
        covered = [*scopes, *([account.id] if visit.has("inspect") and by.place is None else [])]
        items += [_of_call(visit, each) for each in await receipts.stored(visit, covered, by, wanted, filter.size + 1)]
    page = page_of(sorted(items, key=lambda item: item.order, reverse=True), filter, lambda item: item.order)
    return AuditPage([item.happening for item in page.items], page.cursor, stale)


async def _events(visit: Visit, scopes: list[UUID], by: Narrowing, filter: Filter) -> list[_Item]:
    """Of the directory's history, a lead sees what concerns their own scopes."""
    covered, (before, call, _) = [*scopes, visit.account.id], by.after
    chosen = (by.place, by.person, by.installs, filter.action or None, visit.has("inspect"), filter.size + 1)
    is_rare = filter.action and filter.action not in _COMMON
    query = _EVENTS.format(_BY_RARE_ACTION if is_rare else _BY_PERSON if by.person else "")
    async with visit.reading(covered) as connection:
        rows = await connection.fetch(
            query, visit.account.id, covered, by.since, by.until, before, call != NO_ID, *chosen
        )
    return [_of_event(visit, records.decode(body, reason), place) for body, place, reason in rows]


async def _is_stale(visit: Visit, scopes: list[UUID], reached: int) -> bool:
    account = visit.account.id
    async with visit.reading([*scopes, account]) as connection:
        if await connection.fetchval(_UNPROJECTED, account, reached, visit.position, scopes):
            return True
        late = await log.read_directory(connection, account, reached, visit.position)
    return any(visit.has("inspect") or place_of(entry.record.event) in scopes for entry in late)


def _of_event(visit: Visit, entry: records.Entry, place: UUID | None) -> _Item:
    record, payload = entry
    details = msgspec.to_builtins(record.event)
    happening = Happening(
        at=record.at,
        action=events.action_of(type(record.event)),
        outcome="allowed",
        scope=_slug(visit, place),
        person="Daybook" if record.actor == events.SCHEDULE else name_of(visit, record.actor.person),
        app=app_of(visit, record.actor.install),
        source=record.actor.channel,
        subject=record.event.subject,
        details={
            name: value for name, value in details.items() if name not in ("event", "subject", "scope", "sources")
        },
        reason=payload.reason if isinstance(payload, events.Explained) else None,
        position=record.position if visit.has("see_positions") else None,
        concerns=_concerned(visit, record.event),
    )
    return _Item((record.at, NO_ID, NO_ID), happening)


def _concerned(visit: Visit, event: events.Event) -> str | None:
    """Only the name for an id that the happening has already."""
    found = visit.directory.people.get(getattr(event, "person", event.subject))
    return found.name if found else None


def _of_call(visit: Visit, receipt: Stored) -> _Item:
    happening = Happening(
        at=receipt.at,
        action=receipt.tool,
        outcome="refused" if receipt.refusal else "allowed",
        scope=_slug(visit, receipt.scope),
        person=name_of(visit, receipt.person),
        app=app_of(visit, receipt.install),
        source=None,
        subject=receipt.call,
        details={"refusal": receipt.refusal} if receipt.refusal else {"given": len(receipt.memories)},
    )
    happening.details |= {"severity": receipt.severity} if receipt.severity else {}
    return _Item((receipt.at, receipt.call, receipt.scope), happening)


def _slug(visit: Visit, id: UUID | None) -> str | None:
    return scope.slug if id and (scope := visit.directory.scopes.get(id)) else None
