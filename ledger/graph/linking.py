"""The command that adds or removes entities and links, all or none."""

from typing import Annotated, NamedTuple, Self
from uuid import UUID

from msgspec import Meta
from msgspec.structs import replace

from ledger import fields, limits
from ledger.access.directory import fold_name
from ledger.decision import Command, Context, Decision
from ledger.events import EntityText, LinkText, MemoryText
from ledger.graph.asked import FLOW, TAGGED, EntityAsked, LinkAsked, require_few
from ledger.memory import batches
from ledger.memory.changes import Change
from ledger.memory.heads import MemoryHead, identity, node_digest
from ledger.memory.overlay import Sight
from ledger.memory.placement import placement, require_writable
from ledger.records import encode
from ledger.refusals import Invalid, NotFound


class Linked(NamedTuple):
    """`created` names the entities that links called for. The counts are of entities and links together."""

    created: list[str]
    saved: int
    removed: int


class Link(Command, frozen=True):
    """With `remove` true, the links and entities are removed. As a list, it is links to remove beside those added."""

    scope: str | None = None
    links: tuple[LinkAsked, ...] = ()
    entities: tuple[EntityAsked, ...] = ()
    remove: (
        Annotated[bool, Meta(description="Remove these instead. An entity's links go with it.")] | tuple[LinkAsked, ...]
    ) = False
    branch: fields.Branch | None = None

    def checked(self) -> Self:
        unlinked = () if isinstance(self.remove, bool) else self.remove
        if not (self.links or self.entities or unlinked):
            raise Invalid("Give `links`, `entities` or both.")
        require_few("links", (*self.links, *unlinked), limits.LINKS_MAX)
        require_few("entities", self.entities, limits.LINKS_MAX)
        return replace(
            self,
            links=tuple(each.checked() for each in self.links),
            entities=tuple(each.checked() for each in self.entities),
            remove=self.remove is True or tuple(each.checked() for each in unlinked),
            branch=fields.branch(self.branch),
        )

    def decide(self, context: Context) -> Decision:
        return self.linking(context)

    def linking(self, context: Context, *, imported: bool = False, review: bool = False) -> Decision:
        scope = context.scope(self.scope, "read") if self.scope else placement(context).target
        if scope is None:
            raise Invalid("Give the `scope` whose graph this is.")
        require_writable(context, scope, imported=imported)
        unlinked = self.links if self.remove is True else self.remove or ()
        # An app that works for a client also sees what it saved outside, and is told why that cannot go.
        for outside in context.reach(self.scope)[1:] if self.scope and self.remove else ():
            trial = _Plan(Sight.of(context, outside, self.branch))
            trial.load(unlinked, self.entities)
            trial.remove(unlinked, self.entities if self.remove is True else ())
            if trial.changes:
                require_writable(context, outside)
        plan = _Plan(Sight.of(context, scope, self.branch))
        plan.load((*self.links, *unlinked), self.entities)
        if self.remove is True:
            plan.remove(unlinked, self.entities)
        else:
            plan.remove(unlinked, ())
            plan.add(self.links, self.entities)
        changes = [plan.sight.overlaid(each) for each in plan.changes.values()]
        decision = batches.decide(context, scope, changes, plan.named, imported=imported, review=review)
        removed = sum(each.text is None for each in plan.changes.values())
        return decision._replace(report=Linked(plan.created, len(changes) - removed, removed))


class _Plan:
    def __init__(self, sight: Sight) -> None:
        self.sight, self.state = sight, sight.context.state
        self.changes: dict[bytes | None, Change] = {}
        self.created: list[str] = []
        self.named: set[UUID] = set()  # what a proposal would hold the name of, and so must be erased with
        self._entities: dict[str, EntityText] = {}

    def load(self, links: tuple[LinkAsked, ...], entities: tuple[EntityAsked, ...]) -> None:
        ends = {name for each in links for name in (each.source, each.target)}
        self.state.require_all("memory", {fields.identifier(name) for name in ends} - {fields.NO_ID})
        names = {name for name in ends if fields.identifier(name) == fields.NO_ID} | {each.name for each in entities}
        self.sight.load([entity_text(EntityText(name)) for name in names])

    def add(self, links: tuple[LinkAsked, ...], entities: tuple[EntityAsked, ...]) -> None:
        for asked in entities:
            self._entities[fold_name(asked.name)] = asked.over(self._entity(asked.name) or EntityText(asked.name))
        texts, hops = [], set()
        for each in links:
            source = self._end(each.source, "flow" if each.relation == FLOW else "component")
            target = self._end(each.target, "tag" if each.relation == TAGGED else "component")
            texts.append(link_text(LinkText(source, each.relation, target, each.order)))
            if (hop := (source, target, each.order)) in hops and each.relation == FLOW:
                raise Invalid(f"That flow passes {target} twice. Give each of its hops an `order`.")
            hops |= {hop} if each.relation == FLOW else set()
        self.sight.load(texts)
        for text in (*map(entity_text, self._entities.values()), *texts):
            head, key = self.sight.match(text), identity(self.sight.scope, text)
            self.named |= {head.id} if head else set()
            old = self.sight.text_of(head)
            # In Python, 1 equals True. Their encodings differ.
            if old and encode((old.entity, old.link)) == encode((text.entity, text.link)):
                self.changes.pop(key, None)
            else:
                id = head.id if head else self.sight.context.new_id()
                self.changes[key] = Change(id, self.sight.scope, head, "entity" if text.entity else "link", text)

    def remove(self, links: tuple[LinkAsked, ...], entities: tuple[EntityAsked, ...]) -> None:
        """A hop that is named with no `order` goes wherever it is in its flow."""
        named = [
            LinkText(self._known(each.source), each.relation, self._known(each.target), each.order) for each in links
        ]
        texts = [*map(link_text, named), *(entity_text(EntityText(each.name)) for each in entities)]
        self.sight.load(texts)
        hops = {
            identity(self.sight.scope, link_text(each))
            for each in named
            if each.relation == FLOW and each.order is None
        }
        heads = [
            *map(self.sight.match, texts),
            *self._naming([each.name for each in entities]),
            *(
                head
                for head in self._naming([each.source for each in named if each.relation == FLOW])
                if (text := self.state.texts[head.id])
                and text.link
                and identity(self.sight.scope, link_text(replace(text.link, order=None))) in hops
            ),
        ]
        # Where both have one, it is the branch's that goes, and that then hides the trunk's.
        for head in sorted(filter(None, heads), key=lambda head: head.branch is not None):
            if text := self.sight.text_of(head):
                key = identity(head.scope, replace(text, branch=None))
                self.changes[key] = Change(head.id, head.scope, head, head.type, None)

    def _naming(self, names: list[str]) -> list[MemoryHead]:
        digests = {node_digest(self.sight.scope, name) for name in names}
        self.state.require_all("naming", digests)
        return self.sight.among([head for digest in digests for head in self.state.related("naming", digest)])

    def _entity(self, name: str) -> EntityText | None:
        if planned := self._entities.get(fold_name(name)):
            return planned
        text = self.sight.text_of(self.sight.match(entity_text(EntityText(name))))
        return text.entity if text else None

    def _known(self, name: str) -> str:
        """A branch's change to a memory has an id of its own. Links name the memory that it changes."""
        id = fields.identifier(name)
        head = None if id == fields.NO_ID else self.state.memory(id)
        return str(head.base or head.id) if head and head.scope == self.sight.scope else name

    def _end(self, name: str, kind: str) -> str:
        if (id := fields.identifier(name)) != fields.NO_ID:
            head = self.state.memory(id)
            text = self.sight.text_of(self.sight.resolve(head)) if head and head.scope == self.sight.scope else None
            if not (head and head.is_held and text) or text.link or text.work:
                raise NotFound(f"No memory of this scope has the id {id}. Take it from a recall of the same scope.")
            return self._end(text.entity.name, kind) if text.entity else self._known(name)
        if (entity := self._entity(name)) is None:
            entity = EntityText(name, kind)
            self.created.append(name)
        return self._entities.setdefault(fold_name(name), entity).name


def entity_text(entity: EntityText) -> MemoryText:
    return MemoryText(f"{entity.name}: {entity.description}" if entity.description else entity.name, entity=entity)


def link_text(link: LinkText) -> MemoryText:
    return MemoryText(f"{link.source} {link.relation} {link.target}", link=link)
