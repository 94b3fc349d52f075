"""Entities and links from a source outside. What is there already, or was removed here, is left as it is."""

from typing import Literal, NamedTuple

from msgspec.structs import astuple, replace

from ledger import fields
from ledger.decision import Command, Context, Decision, Outcome
from ledger.events import EntityText, LinkText, MemoryText
from ledger.graph.asked import EntityAsked, LinkAsked, Relation
from ledger.graph.linking import Link, entity_text, link_text
from ledger.memory.commands import held
from ledger.memory.heads import identity
from ledger.memory.importing import memory_from
from ledger.memory.overlay import Sight
from ledger.memory.placement import require_writable

Fate = Literal["new", "there", "removed", "unresolved"]


class Fates(NamedTuple):
    entities: list[Fate]
    links: list[Fate]


class ImportLinks(Command, frozen=True):
    """Its entities and links have been checked one by one, so that none can fail the rest."""

    scope: str
    collection: str
    entities: tuple[EntityAsked, ...]
    links: tuple[Relation, ...]
    review: bool = False
    branch: str | None = None

    def decide(self, context: Context) -> Decision:
        scope = context.scope(self.scope, "read")
        require_writable(context, scope, imported=True)
        sight = Sight.of(context, scope, self.branch)

        def resolved(link: Relation) -> LinkAsked | None:
            heads = {end: memory_from(context, scope, self.collection, getattr(link, end)) for end in link.facts}
            for end in ("source", "target"):
                if end not in heads and fields.identifier(id := getattr(link, end)) != fields.NO_ID:
                    heads[end] = head if (head := held(context, id)) and head.scope == scope.id else None
            ids = {end: str(head.id) for end, head in heads.items() if head}
            plain = LinkAsked(link.source, link.relation, link.target, link.order)
            return replace(plain, **ids) if len(ids) == len(heads) else None

        links = context.state.each(resolved, self.links)
        named = [entity_text(EntityText(each.name)) for each in self.entities]
        linked = [link_text(LinkText(*astuple(each))) if each else None for each in links]
        sight.load(texts := [*named, *filter(None, linked)])
        context.state.require_all("forgotten_key", filter(None, (identity(scope.id, each) for each in texts)))
        seen: set[bytes | None] = set()

        def fate(text: MemoryText | None, entity: EntityAsked | None = None) -> Fate:
            if text is None:
                return "unresolved"
            key, kept = identity(scope.id, text), sight.text_of(sight.match(text))
            is_repeated = key in seen
            seen.add(key)
            if is_repeated or (kept and not (entity and kept.entity and entity.over(kept.entity) != kept.entity)):
                return "there"
            return "removed" if not kept and key and context.state.was_forgotten(key) else "new"

        fates = Fates(list(map(fate, named, self.entities)), [fate(each) for each in linked])
        new = Link(
            self.scope,
            tuple(each for each, its in zip(links, fates.links, strict=True) if each and its == "new"),
            tuple(each for each, its in zip(self.entities, fates.entities, strict=True) if its == "new"),
            branch=self.branch,
        )
        decision = new.linking(context, imported=True, review=self.review and not scope.owner)
        return Decision(decision.outcome if decision.emits else Outcome("unchanged"), decision.emits, report=fates)
