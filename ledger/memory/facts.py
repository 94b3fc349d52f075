"""A fact from a source outside. The import command loads this, so it must not load the rules that decide on one."""

from typing import Annotated

from msgspec import Meta, Struct

from ledger.events import Severity


class Fact(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """All that a source says of one thing. A memory that it revises keeps nothing that this leaves out."""

    content: Annotated[str, Meta(description="Empty if the source has dropped it, which ends its memory.")]
    source: Annotated[str, Meta(description="Its id in its collection, the same in every run.")] = ""
    file: str = ""
    type: str = "fact"
    key: str | None = None
    details: str | None = None
    reference: str | None = None
    tags: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    severity: Severity | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    ended: Annotated[bool, Meta(description="It no longer holds. With no `valid_until`, it ends now.")] = False
    supersedes: Annotated[tuple[str, ...], Meta(description="Other facts' `source`.")] = ()
    replaces: Annotated[
        str, Meta(description="The id of a memory whose source has been reworded or moved into this.")
    ] = ""
    revision: Annotated[int, Meta(description="From an export: that of the memory whose id is `source`.")] = 0
    branch: str | None = None
    base: Annotated[str, Meta(description="On a branch, the `source` of the fact that it changes.")] = ""
