"""Proposals as their proposers and leads see them."""

from datetime import datetime
from uuid import UUID

from msgspec import Struct
from msgspec.structs import astuple

from ledger import fields, records
from ledger.approvals.commands import NO_SUCH_PROPOSAL
from ledger.approvals.heads import ProposalHead, ProposalState
from ledger.book import Visit
from ledger.events import ChangeKind, MemoryText, MemoryType, Reason
from ledger.refusals import NotFound
from ledger.store.heads import IS_HELD, WITH_TEXT
from projections.memory.views import app_of, name_of
from projections.paging import Page, Paging, page_of

# After the head and its text: why it was rejected or erased, and the text of the memory that it would change.
_COLUMNS = f"""{WITH_TEXT},
(select body from payloads where account = $1 and position = h.position and h.state in ('rejected', 'erased')),
(select p.body from memory_heads m,
    lateral (select body from payloads where account = $1 and position = m.text_position limit 1) p
    where m.id = h.memory and m.account = $1 and m.state {IS_HELD} and h.state = 'open')"""

_ONE = f"select {_COLUMNS} from proposal_heads h where id = $2 and account = $1"

_LIST = f"""select {_COLUMNS} from (
    select h.* from unnest($2::uuid[]) wanted, lateral (
        select * from proposal_heads where scope = wanted and account = $1 and state = $5 and created_at < $6
            and (scope = any ($3) or proposer = $4)
        order by created_at desc limit $7) h
    order by created_at desc limit $7) h order by created_at desc"""


class Text(Struct, rename="camel"):
    content: str
    key: str | None
    reference: str | None
    details: str | None
    tags: tuple[str, ...]
    valid_from: datetime | None
    valid_until: datetime | None
    supersedes: tuple[UUID, ...]


class Proposal(Struct, rename="camel"):
    """`proposed` is the memory as it would be, and `current` the memory as it is while the proposal is open."""

    id: UUID
    scope: str
    state: ProposalState
    change: ChangeKind
    memory: UUID
    type: MemoryType
    proposed: Text | None
    current: Text | None
    proposer: str
    app: str | None
    created_at: datetime
    decided_by: str | None
    reason: str | None


async def proposal(visit: Visit, id: str) -> Proposal:
    visit.require("in_person")
    for found in await _fetch(visit, [scope.id for scope in visit.scopes("look_back")], _ONE, fields.identifier(id)):
        return found
    raise NotFound(NO_SUCH_PROPOSAL)


async def proposals(visit: Visit, slug: str | None, state: ProposalState, paging: Paging) -> Page[Proposal]:
    """Newest first."""
    visit.require("in_person")
    scopes = [scope.id for scope in ([visit.scope(slug, "look_back")] if slug else visit.scopes("look_back"))]
    audited = [scope for scope in scopes if visit.may("audit", scope)]
    arguments = (scopes, audited, visit.actor.person, state, paging.before(), paging.size + 1)
    return page_of(await _fetch(visit, scopes, _LIST, *arguments), paging, lambda each: each.created_at)


async def _fetch(visit: Visit, scopes: list[UUID], query: str, *arguments: object) -> list[Proposal]:
    async with visit.reading(scopes) as connection:
        rows = await connection.fetch(query, visit.account.id, *arguments)
    found = [(ProposalHead(*row[:-3]), row[-3:]) for row in rows]
    found = [(head, texts) for head, texts in found if visit.sees_work_of(head.proposer, head.scope)]
    await visit.confirm(head for head, _ in found)
    return [_view(visit, head, *texts) for head, texts in found]


def _view(
    visit: Visit, head: ProposalHead, proposed: bytes | None, why: bytes | None, current: bytes | None
) -> Proposal:
    reason = records.decode_payload(why) if why else None
    return Proposal(
        id=head.id,
        scope=visit.directory.scopes[head.scope].slug,
        state=head.state,
        change=head.change,
        memory=head.memory,
        type=head.type,
        proposed=_text(records.decode_text(proposed)) if proposed else None,
        current=_text(records.decode_text(current)) if current else None,
        proposer=name_of(visit, head.proposer),
        app=app_of(visit, head.install),
        created_at=head.created_at,
        decided_by=name_of(visit, head.decider) if head.decider or head.state in ("approved", "rejected") else None,
        reason=reason.reason if isinstance(reason, Reason) else None,
    )


def _text(text: MemoryText) -> Text:
    return Text(*astuple(text))
