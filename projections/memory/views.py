"""A memory as callers see it."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from ledger import limits
from ledger.events import Channel, EntityText, LinkText, MemoryText, MemoryType, Severity
from ledger.memory.heads import MemoryHead, MemoryState

# The import command loads this module, and has no use for the policy.
if TYPE_CHECKING:
    from ledger.access.caller import Caller

Body = TypeVar("Body")


class Found(NamedTuple):
    head: MemoryHead
    text: MemoryText
    details_length: int | None = None

    @classmethod
    def of(cls, head: MemoryHead, text: MemoryText, whole: bool = False) -> "Found":
        return (
            cls(head, text) if whole or not text.details else cls(head, replace(text, details=None), len(text.details))
        )


class Cited(NamedTuple):
    scope: UUID
    id: UUID
    revision: int


Quoted = MemoryHead | Cited


class Waiting(Struct):
    id: UUID
    note: str = "Nothing has changed yet. A lead of the scope must approve this first."


class Answer(NamedTuple, Generic[Body]):
    """A reply, and the revisions whose text is in it, for the receipt."""

    body: Body
    given: Sequence[Quoted] = ()


class Memory(Struct, rename="camel", omit_defaults=True):
    """In a list, `detailsLength` stands in for `details`. Recall the memory by its id to get them.

    On a `branch`, `base` is the id of the trunk's memory that it stands for. `needsReview` has those of its
    `paths` whose files have changed or gone since it was written.
    """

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
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    supersedes: tuple[UUID, ...] = ()
    superseded_by: UUID | None = None
    paths: tuple[str, ...] = ()
    branch: str | None = None
    base: UUID | None = None
    entity: EntityText | None = None
    link: LinkText | None = None
    commands: tuple[str, ...] = ()
    severity: Severity | None = None
    needs_review: tuple[str, ...] = ()


def name_of(caller: "Caller", person: UUID | None) -> str:
    if person is None:
        return "operator"
    # Someone who joined after the request arrived is not in its directory yet.
    return found.name if (found := caller.directory.people.get(person)) else str(person)


def app_of(caller: "Caller", install: UUID | None) -> str | None:
    return found.name if install and (found := caller.directory.installs.get(install)) else None


def changed_paths(head: MemoryHead, text: MemoryText) -> tuple[str, ...]:
    bits = head.changed_paths
    return tuple(path for number, path in enumerate(text.paths) if bits >> number & 1) if bits else ()


def memory_view(caller: "Caller", found: Found, *, brief: bool = False) -> Memory:
    head, text, details_length = found
    return Memory(
        id=head.id,
        scope=caller.slug(caller.directory.scopes[head.scope]),
        type=head.type,
        key=text.key,
        content=text.content,
        reference=None if brief else text.reference,
        author=name_of(caller, head.author),
        source=head.source,
        revision=head.revision,
        created_at=head.created_at,
        updated_at=head.updated_at,
        tags=text.tags,
        details=text.details,
        details_length=details_length,
        updated_by=None if head.editor == head.author else name_of(caller, head.editor),
        state=None if head.state == "live" else head.state,
        valid_from=text.valid_from,
        valid_until=min(filter(None, (text.valid_until, head.superseded_at)), default=None),
        supersedes=text.supersedes,
        superseded_by=head.superseded_by,
        paths=text.paths,
        branch=text.branch,
        base=text.base.id if text.base else None,
        entity=text.entity,
        link=text.link,
        commands=text.commands,
        severity=text.severity,
        needs_review=changed_paths(head, text),
    )


def how_many_fit(caller: "Caller", sizes: Sequence[int], limit: int) -> int:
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
