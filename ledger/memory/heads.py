"""A memory's head: what deciding and filtering need to know of it, as a pure fold of its events."""

import hashlib
from datetime import datetime
from typing import Literal
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from ledger import events
from ledger.events import Channel, MemoryText, MemoryType
from ledger.records import Entry

MemoryState = Literal["live", "superseded", "forgotten", "erased"]
HELD: tuple[MemoryState, ...] = ("live", "superseded")


class MemoryHead(Struct, frozen=True):
    """The fields are the columns of `memory_heads`, in order."""

    account: UUID
    id: UUID
    scope: UUID
    state: MemoryState
    revision: int
    type: MemoryType
    key_digest: bytes | None
    text_digest: bytes | None
    content_digest: bytes | None  # without its details, if it has any
    position: int
    text_position: int
    created_at: datetime
    updated_at: datetime
    author: UUID | None
    source: Channel
    editor: UUID | None
    superseded_by: UUID | None = None
    superseded_at: datetime | None = None

    @property
    def is_held(self) -> bool:
        """Whether an assistant may still be given it."""
        return self.state in HELD


def digest(*parts: bytes) -> bytes:
    return hashlib.blake2b(b"\0".join(parts), digest_size=16).digest()


def key_digest(scope: UUID, key: str) -> bytes:
    return digest(b"key", scope.bytes, key.encode())


def text_digest(scope: UUID, content: str, details: str | None) -> bytes:
    return digest(b"text", scope.bytes, content.encode(), (details or "").encode())


def evolve(head: MemoryHead | None, entry: Entry) -> MemoryHead:
    record, payload = entry
    event = record.event
    if isinstance(event, events.Revision):
        writer = event.approval.proposer if event.approval else record.actor
        text = payload if isinstance(payload, MemoryText) else None
        return MemoryHead(
            account=record.account,
            id=event.subject,
            scope=event.scope,
            state="live",
            revision=event.revision,
            type=event.type,
            key_digest=key_digest(event.scope, text.key) if text and text.key else None,
            text_digest=text_digest(event.scope, text.content, text.details) if text else None,
            content_digest=text_digest(event.scope, text.content, None) if text and text.details else None,
            position=record.position,
            text_position=record.position,
            created_at=head.created_at if head else record.at,
            updated_at=record.at,
            author=head.author if head else writer.person,
            source=head.source if head else writer.channel,
            editor=writer.person,
        )
    if head is None:
        raise ValueError(f"event {record.position} is about a memory that was never saved")
    head = replace(head, position=record.position, updated_at=record.at, text_digest=None, content_digest=None)
    if isinstance(event, events.MemorySuperseded):
        return replace(head, state="superseded", superseded_by=event.by, superseded_at=event.until or record.at)
    if isinstance(event, events.MemoryErased):
        return replace(head, state="erased", key_digest=None)
    return replace(head, state="forgotten")
