"""A memory as callers see it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Generic, Literal, NamedTuple, TypeVar
from uuid import UUID

from msgspec import Struct

from ledger import limits
from ledger.access.caller import Caller
from ledger.events import Channel, MemoryText, MemoryType
from ledger.memory.heads import MemoryHead, MemoryState

Body = TypeVar("Body")
Depth = Literal["whole", "listed", "digest"]


class Answer(NamedTuple, Generic[Body]):
    """A reply, and the revisions whose text is in it, for the receipt."""

    body: Body
    given: Sequence[MemoryHead] = ()


class Memory(Struct, rename="camel", omit_defaults=True):
    """In a list, `detailsLength` stands in for `details`. Recall the memory by its id to get them."""

    id: UUID
    scope: str
    type: MemoryType
    key: str | None
    content: str
    reference: str | None
    author: str
    source: Channel
    revision: int
    created_at: datetime
    updated_at: datetime
    tags: tuple[str, ...] = ()
    details: str | None = None
    details_length: int | None = None
    updated_by: str | None = None
    state: MemoryState | None = None


def name_of(caller: Caller, person: UUID | None) -> str:
    if person is None:
        return "operator"
    # Someone who joined after the request arrived is not in its directory yet.
    return found.name if (found := caller.directory.people.get(person)) else str(person)


def app_of(caller: Caller, install: UUID | None) -> str | None:
    return found.name if install and (found := caller.directory.installs.get(install)) else None


def memory_view(caller: Caller, head: MemoryHead, text: MemoryText, depth: Depth) -> Memory:
    return Memory(
        id=head.id,
        scope=caller.slug(caller.directory.scopes[head.scope]),
        type=head.type,
        key=text.key,
        content=text.content,
        reference=None if depth == "digest" else text.reference,
        author=name_of(caller, head.author),
        source=head.source,
        revision=head.revision,
        created_at=head.created_at,
        updated_at=head.updated_at,
        tags=text.tags,
        details=text.details if depth == "whole" else None,
        details_length=len(text.details) if text.details and depth != "whole" else None,
        updated_by=None if head.editor == head.author else name_of(caller, head.editor),
        state=None if head.state == "live" else head.state,
    )


def how_many_fit(caller: Caller, sizes: Sequence[int], limit: int) -> int:
    """An assistant has little room, so its page may end early. It always gets at least one item."""
    if caller.actor.channel != "mcp":
        return len(sizes)
    room = min(
        max(limit * limits.ANSWER_CHARACTERS_PER_ITEM, limits.ANSWER_MIN_CHARACTERS), limits.ANSWER_MAX_CHARACTERS
    )
    for count, size in enumerate(sizes):
        room -= size
        if room < 0:
            return max(count, 1)
    return len(sizes)
