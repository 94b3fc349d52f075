"""Entities and links as they are asked for. The import command loads this, so it must not load the rules."""

import math
import re
import unicodedata
from collections.abc import Sized
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from ledger import fields, limits
from ledger.events import EntityText, Property
from ledger.refusals import Invalid

FLOW, TAGGED = "flows_through", "tagged"

_WORD = re.compile(rf"\w{{1,{limits.WORD_MAX_CHARACTERS}}}")
_Relation = Annotated[
    str,
    Meta(description="depends_on, implements, governs, affects, contains, owns, explains, flows_through, or your own."),
]
_Kind = Annotated[str, Meta(description="component, file, feature, flow, tag, person, or your own.")]


class LinkAsked(Struct, frozen=True, forbid_unknown_fields=True):
    source: Annotated[str, Meta(description="An entity's name, or a memory's id. So is `target`.")]
    relation: _Relation
    target: str
    order: Annotated[int, Meta(description="Of a flow's hop. Default: as given.")] | None = None

    def checked(self) -> Self:
        order = self.order if self.order is None else fields.within("order", self.order, 0, 10**6)
        return replace(
            self,
            source=node_name("source", self.source),
            relation=word("relation", self.relation),
            target=node_name("target", self.target),
            order=order,
        )


class EntityAsked(Struct, frozen=True, forbid_unknown_fields=True):
    """What is not given stays as it is. An empty text clears it."""

    name: str
    kind: _Kind | None = None
    description: str | None = None
    status: str | None = None
    properties: dict[str, Property] | None = None

    def checked(self) -> Self:
        if fields.identifier(self.name) != fields.NO_ID:
            raise Invalid("An entity's `name` cannot be an id. To link a memory, give its id in `links`.")
        require_few("properties", self.properties or (), limits.PROPERTIES_MAX)
        if self.kind and word("kind", self.kind) == "memory":
            raise Invalid("The kind `memory` is for memories. Choose another.")
        properties = {
            fields.name("properties", name): _property(value) for name, value in (self.properties or {}).items()
        }
        return replace(
            self,
            name=node_name("name", self.name),
            kind=word("kind", self.kind) if self.kind else None,
            description=self.description
            and fields.kept("description", self.description, limits.ABOUT_MAX_CHARACTERS).strip(),
            status=self.status and fields.name("status", self.status),
            properties=properties,
        )

    def over(self, old: EntityText) -> EntityText:
        merged = old.properties | (self.properties or {})
        require_few("properties", [each for each in merged.values() if each != ""], limits.PROPERTIES_MAX)
        return EntityText(
            old.name,
            self.kind or old.kind,
            old.description if self.description is None else self.description,
            old.status if self.status is None else self.status,
            {name: value for name, value in sorted(merged.items()) if value != ""},
        )


class Relation(LinkAsked, frozen=True, omit_defaults=True):
    facts: Annotated[tuple[Literal["source", "target"], ...], Meta(description="The ends that are facts' ids.")] = ()


def node_name(field: str, value: str) -> str:
    return fields.line(field, value, limits.PATH_MAX_CHARACTERS)


def word(field: str, value: str) -> str:
    value = re.sub(r"[\s-]+", "_", fields.name(field, value).lower())
    # Many scripts write their vowels as marks, which `\w` leaves out.
    if not _WORD.fullmatch("".join("_" if unicodedata.category(each) in ("Mn", "Mc") else each for each in value)):
        raise Invalid(
            f"`{field}` takes up to {limits.WORD_MAX_CHARACTERS} letters, digits and underscores, such as depends_on."
        )
    return value


def _property(value: Property) -> Property:
    if isinstance(value, str):
        return fields.kept("properties", value, limits.DESCRIPTION_MAX_CHARACTERS).strip()
    # JSON would store it as null, and no reader of the ledger could then decode the entity.
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid("`properties` holds a number that is not finite. Give it as text.")
    return value


def require_few(field: str, items: Sized, most: int) -> None:
    if len(items) > most:
        raise Invalid(f"`{field}` has {len(items):,} items, and the limit is {most:,}. Send fewer at once.")
