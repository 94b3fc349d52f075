"""An event in its place in the log, and the bytes that are stored for it."""

import hmac
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import msgspec

from ledger.events import (
    Actor,
    AnyEvent,
    ConnectionEvent,
    ImportMatched,
    MemoryEvent,
    MemoryText,
    Payload,
    ProposalEvent,
    WritesReverted,
)

SALT_BYTES = 32
_SCOPED = (MemoryEvent, ProposalEvent, ImportMatched, WritesReverted, ConnectionEvent)


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`at` rises strictly with `position`, so it orders an account's events without showing how many there are."""

    account: UUID
    position: int
    at: datetime
    actor: Actor
    event: AnyEvent
    commitment: bytes | None = None

    @property
    def scope(self) -> UUID:
        """Where row-level security files it. The account's own id stands for the directory."""
        return self.event.scope if isinstance(self.event, _SCOPED) else self.account


class Entry(NamedTuple):
    """A record with its payload, which is None if it never had one or was erased."""

    record: Record
    payload: Payload | None


encode = msgspec.json.Encoder().encode
decode_record = msgspec.json.Decoder(Record).decode
decode_text = msgspec.json.Decoder(MemoryText).decode
decode_payload = msgspec.json.Decoder(Payload).decode


def decode(body: bytes, payload: bytes | None) -> Entry:
    return Entry(decode_record(body), None if payload is None else decode_payload(payload))


def commitment(salt: bytes, payload: bytes) -> bytes:
    # A plain hash of a short fact could be guessed after its erasure. The salt is stored only beside the payload,
    # so once that row is gone the commitment says nothing, and the event's bytes stay as they were.
    return hmac.digest(salt, payload, "sha256")
