"""Commands on memories: remember, forget, restore and erase."""

from typing import Annotated, Self
from uuid import UUID

from msgspec import Meta
from msgspec.structs import replace

from ledger import events, fields, limits
from ledger.access.directory import Scope
from ledger.approvals.heads import request_digest
from ledger.decision import Command, Context, Decision, Emit, Outcome, decided
from ledger.events import Approval, Change, MemoryText, MemoryType, Reason
from ledger.memory.heads import MemoryHead
from ledger.memory.placement import accepts_writes, placement
from ledger.refusals import Conflict, Forbidden, Invalid, NotFound, Outdated

NO_SUCH_MEMORY = "No such memory. Take its id from a recall."
TypeName = Annotated[str, Meta(extra_json_schema={"enum": [*fields.MEMORY_TYPES, "policy"]})]


class Remember(Command, frozen=True):
    """Save a memory. One with the same `id`, `key` or text is revised, and keeps the fields that are not given."""

    content: Annotated[str, Meta(description="One fact that stands alone, up to 2,000 characters.")] | None = None
    type: Annotated[TypeName, Meta(description="Default fact. A constraint is a rule that must apply.")] | None = None
    scope: Annotated[str, Meta(description="A scope's slug, such as private or global.")] | None = None
    key: Annotated[str, Meta(description="A stable name, such as db.engine. Saving under it again revises.")] | None = (
        None
    )
    reference: Annotated[str, Meta(description="Where the fact comes from, such as a URL.")] | None = None
    details: Annotated[str, Meta(description="Longer background, up to 100,000 characters.")] | None = None
    tags: list[str] | None = None
    id: Annotated[str, Meta(description="The memory to edit.")] | None = None
    expected_revision: (
        Annotated[int, Meta(description="Refuse unless this is still the revision; 0 if new.")] | None
    ) = None

    def checked(self) -> Self:
        content, key = self.content, fields.key(self.key)
        if content is not None:
            content = fields.filled("content", content, limits.CONTENT_MAX_CHARACTERS, "Put the rest in `details`.")
        elif not (self.id or key):
            raise Invalid("`content` is missing. Give the fact to remember.")
        return replace(
            self,
            content=content,
            key=key,
            type=fields.memory_type(self.type) if self.type else None,
            reference=self.reference and (fields.reference(self.reference) or ""),
            details=self.details and fields.text("details", self.details, limits.DETAILS_MAX_CHARACTERS),
            tags=self.tags and list(fields.tags(self.tags)),
        )

    def decide(self, context: Context) -> Decision:
        scope = self._scope(context)
        if scope is None:
            return Decision(Outcome("needs_scope"), [])
        require_writable(context, scope)
        head = self._target(context, scope)
        type, text = self._merged(context, head)
        revision = head.revision if head else 0
        same = head is not None and (type, text) == (head.type, context.state.texts[head.id])
        # A retry of an edit that went through finds its own result, one revision on.
        if self.expected_revision not in (None, revision, revision - same):
            raise Outdated(f"The memory is at revision {revision}, not {self.expected_revision}. Recall it and retry.")
        if head and same:
            return Decision(Outcome("unchanged", head.id, existed=True), [])
        require_free_key(context, scope.id, text, head)
        if not context.may("write", scope.id):
            return _propose(context, scope.id, head, type, text)
        event = change_event(head.id if head else context.new_id(), scope.id, revision, type, text)
        return Decision(Outcome("stored", event.subject, existed=head is not None), [Emit(event, text)])

    def _scope(self, context: Context) -> Scope | None:
        if not self.id:
            return context.scope(self.scope, "read") if self.scope else placement(context).target
        head = _live(context, self.id)
        if head is None:
            raise NotFound(NO_SUCH_MEMORY)
        if self.scope and context.scope(self.scope, "read").id != head.scope:
            raise Invalid("An edit cannot move a memory to another scope. Leave out `scope`, or leave out `id`.")
        return context.directory.scopes[head.scope]

    def _target(self, context: Context, scope: Scope) -> MemoryHead | None:
        if self.id:
            return _live(context, self.id)
        return context.state.match(scope.id, MemoryText(self.content or "", self.key, details=self.details))

    def _merged(self, context: Context, head: MemoryHead | None) -> tuple[MemoryType, MemoryText]:
        old = (context.state.texts[head.id] if head else None) or MemoryText("")
        text = MemoryText(
            content=self.content or old.content,
            key=self.key or old.key,
            reference=old.reference if self.reference is None else self.reference or None,
            details=old.details if self.details is None else self.details or None,
            tags=old.tags if self.tags is None else tuple(self.tags),
        )
        if not text.content:
            raise Invalid("`content` is missing, and no memory has that key yet. Give the fact to remember.")
        return fields.memory_type(self.type) if self.type else head.type if head else "fact", text


class Forget(Command, frozen=True):
    """Hide a memory, by `id` or by `scope` and `key`. Its history stays, and a person can restore it."""

    id: str | None = None
    scope: str | None = None
    key: str | None = None
    expected_revision: Annotated[int, Meta(description="Refuse unless this is still the revision.")] | None = None

    def checked(self) -> Self:
        key = fields.key(self.key)
        if not (self.id or (self.scope and key)):
            raise Invalid("Give `id`, or both `scope` and `key`.")
        return replace(self, key=key)

    def decide(self, context: Context) -> Decision:
        head = self._target(context)
        if head is None:
            return Decision(Outcome("missing"), [])
        require_writable(context, context.directory.scopes[head.scope])
        if self.expected_revision not in (None, head.revision):
            raise Outdated(f"The memory is at revision {head.revision}, not {self.expected_revision}. Recall it first.")
        if not context.may("write", head.scope):
            return _propose(context, head.scope, head, head.type, None)
        return decided(head.id, [Emit(change_event(head.id, head.scope, head.revision, head.type, None))])

    def _target(self, context: Context) -> MemoryHead | None:
        named = context.scope(self.scope, "read").id if self.scope else None
        if named and not self.id:
            return context.state.match(named, MemoryText("", self.key))
        head = _live(context, self.id or "")
        return head if head and named in (None, head.scope) else None


class Restore(Command, frozen=True):
    id: str

    def decide(self, context: Context) -> Decision:
        head = _past(context, self.id)
        scope, text = context.directory.scopes[head.scope], context.state.texts[head.id]
        require_writable(context, scope)
        context.require_lead("write", scope)
        if text is None:
            raise Conflict("That memory was erased, so it cannot be restored. Save it anew.")
        if head.state == "live":
            return decided(head.id, [])
        require_free_key(context, scope.id, text, head)
        return decided(head.id, [Emit(events.MemoryRestored(head.id, scope.id, head.revision + 1, head.type), text)])


class Erase(Command, frozen=True):
    """Destroy the text of every revision of a memory, and of every proposal about it."""

    id: str
    reason: str

    def checked(self) -> Self:
        return replace(self, reason=fields.reason(self.reason))

    def decide(self, context: Context) -> Decision:
        head = _past(context, self.id)
        context.require_lead("erase", context.directory.scopes[head.scope])
        if head.state == "erased":
            return decided(head.id, [])
        proposals = [proposal for proposal in context.state.proposals_on(head.id) if proposal.state != "erased"]
        emits = [Emit(events.ProposalErased(proposal.id, head.scope)) for proposal in proposals]
        erased = events.MemoryErased(head.id, head.scope, head.revision)
        return decided(head.id, [*emits, Emit(erased, Reason(self.reason))])


def change_event(
    memory: UUID,
    scope: UUID,
    revision: int,
    type: MemoryType,
    text: MemoryText | None,
    approval: Approval | None = None,
) -> events.MemoryRemembered | events.MemoryRevised | events.MemoryForgotten:
    """The event that takes a memory on from `revision` (0 for a new one) to `text`, or to forgotten without."""
    if text is None:
        return events.MemoryForgotten(memory, scope, revision, approval)
    kind = events.MemoryRevised if revision else events.MemoryRemembered
    return kind(memory, scope, revision + 1, type, approval)


def require_writable(context: Context, scope: Scope) -> None:
    if accepts_writes(context, scope):
        return
    why = (
        "is archived" if scope.archived else "is curated by its leads" if scope.writes == "curated" else "is read-only"
    )
    others = [context.slug(other) for other in context.scopes("read") if accepts_writes(context, other)]
    raise Forbidden(f"{scope.slug} {why}. Write to one of: {', '.join(others[:20])}.")


def require_free_key(context: Context, scope: UUID, text: MemoryText, head: MemoryHead | None) -> None:
    if text.key and (holder := context.state.match(scope, text)) and holder != head:
        raise Conflict(f"Memory {holder.id} now has that key in this scope. Edit or forget that one.")


def _live(context: Context, id: str) -> MemoryHead | None:
    head = context.state.memory(fields.identifier(id))
    return head if head and head.state == "live" and context.may("read", head.scope) else None


def _past(context: Context, id: str) -> MemoryHead:
    context.require("in_person")
    head = context.state.memory(fields.identifier(id))
    if head is None or not context.may("look_back", head.scope):
        raise NotFound(NO_SUCH_MEMORY)
    return head


def _propose(
    context: Context, scope: UUID, head: MemoryHead | None, type: MemoryType, text: MemoryText | None
) -> Decision:
    change: Change = "remember" if head is None else "revise" if text else "forget"
    memory, revision = (head.id, head.revision) if head else (context.new_id(), 0)
    made = events.ProposalMade(context.new_id(), scope, change, memory, revision, type)
    if waiting := context.state.open_request(request_digest(context.actor, made, text)):
        return Decision(Outcome("proposed", proposal=waiting.id), [])
    return Decision(Outcome("proposed", proposal=made.subject), [Emit(made, text)])
