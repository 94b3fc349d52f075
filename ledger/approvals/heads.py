"""A proposal's head, as a pure fold of its events."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from ledger import events
from ledger.events import Actor, ChangeKind, Channel, MemoryText, MemoryType, Payload, ProposalMade
from ledger.memory.heads import digest, text_digest
from ledger.records import Entry, encode

ProposalState = Literal["open", "approved", "rejected", "erased"]


class ProposalHead(Struct, frozen=True):
    """The fields are the columns of `proposal_heads`, in order."""

    account: UUID
    id: UUID
    scope: UUID
    state: ProposalState
    change: ChangeKind
    memory: UUID
    base_revision: int
    type: MemoryType
    request_digest: bytes | None
    content_digest: bytes | None  # until it is approved or erased
    position: int
    text_position: int
    created_at: datetime
    updated_at: datetime
    proposer: UUID | None
    install: UUID | None
    source: Channel
    decider: UUID | None


def request_digest(actor: Actor, event: ProposalMade, text: Payload | None) -> bytes:
    """The same when a proposer asks the same thing again. A new memory's id is fresh each time, so it is left out."""
    target = None if event.change == "remember" else event.memory
    return digest(encode((actor.person, actor.install, event.scope, target, event.base_revision, event.type, text)))


def evolve(head: ProposalHead | None, entry: Entry) -> ProposalHead:
    record, text = entry
    event, actor = record.event, record.actor
    if isinstance(event, ProposalMade):
        return ProposalHead(
            account=record.account,
            id=event.subject,
            scope=event.scope,
            state="open",
            change=event.change,
            memory=event.memory,
            base_revision=event.base_revision,
            type=event.type,
            request_digest=request_digest(actor, event, text),
            content_digest=text_digest(event.scope, text.content, None) if isinstance(text, MemoryText) else None,
            position=record.position,
            text_position=record.position,
            created_at=record.at,
            updated_at=record.at,
            proposer=actor.person,
            install=actor.install,
            source=actor.channel,
            decider=None,
        )
    if head is None:
        raise ValueError(f"event {record.position} is about a proposal that was never made")
    head = replace(head, position=record.position, updated_at=record.at, request_digest=None)
    if isinstance(event, events.ProposalApproved):
        return replace(head, state="approved", decider=actor.person, memory=event.memory, content_digest=None)
    if isinstance(event, events.ProposalRejected):
        return replace(head, state="rejected", decider=actor.person)
    return replace(head, state="erased", content_digest=None)
