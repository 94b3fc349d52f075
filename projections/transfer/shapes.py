"""What passes between an import or an export and the server. The command loads this, so it must not load the store."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

from msgspec import Meta, Struct

from ledger.events import OriginText
from ledger.graph.asked import EntityAsked, Relation
from ledger.memory.facts import Fact
from ledger.statuses import Status
from projections.memory.views import Memory

VERSION = 1
COLUMNS = (
    *("id", "type", "key", "content", "details", "reference", "tags", "paths", "commands", "severity"),
    *("valid_from", "valid_until", "supersedes", "superseded_by", "revision", "author", "created_at", "updated_at"),
)
WORDS_CHARACTERS = 500


class Batch(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """With `review`, all of it waits for a lead. `branch` is that of the entities and links."""

    scope: str
    collection: Annotated[str, Meta(description="The name of the source, the same in every run.")]
    facts: Sequence[Fact] = ()
    entities: Sequence[EntityAsked] = ()
    links: Sequence[Relation] = ()
    branch: str | None = None
    review: bool = False
    dry_run: bool = False


class Result(Struct, omit_defaults=True):
    status: Status | Literal["failed"]
    id: UUID | None = None
    proposal: UUID | None = None
    detail: str | None = None


class Results(Struct):
    """In the order asked. One that fails does not stop the others."""

    results: list[Result]


class Header(Struct, rename="camel"):
    daybook_export: int
    scope: str
    exported_at: datetime


class Footer(Struct, rename="camel"):
    """The last line, by which a file that was cut short is known."""

    daybook_lines: int


class Exported(Memory, kw_only=True):
    """With `removes`, it only says that its branch has removed its `base`."""

    removes: bool = False
    origin: OriginText | None = None


class Imported(Struct):
    """`words` are the start of its content. One that `waits` is only a proposal of the caller's."""

    id: str
    source: str
    file: str
    words: str
    ended: bool
    waits: bool = False
