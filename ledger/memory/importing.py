"""Commands that keep a scope in step with a source outside. What they write follows the scope's write rule."""

from datetime import timedelta
from typing import Self
from uuid import UUID

from msgspec.structs import replace

from ledger import fields, limits
from ledger.access.directory import Scope
from ledger.approvals.heads import UNDECIDED
from ledger.approvals.seeing import is_requester
from ledger.decision import Command, Context, Decision, Emit, Outcome
from ledger.events import ImportMatched, MemoryText, MemoryType, OriginText, ProposalWithdrawn
from ledger.memory.changes import Change
from ledger.memory.commands import held, require_fact
from ledger.memory.facts import Fact
from ledger.memory.heads import MemoryHead
from ledger.memory.origins import Origin, Said
from ledger.memory.placement import require_writable
from ledger.memory.remember import Remember
from ledger.refusals import Conflict, Invalid

_INSTANT = timedelta(microseconds=1)
_GONE = "It was forgotten, superseded or erased here, so it is not brought back."
_REJECTED = "It was turned down, and its source has not changed since."
_WAITING = "It waits for a lead."
_WITHDRAWN = "It was still waiting for a lead, so it is withdrawn."
_SAID = "A memory here says this already."


class ImportFact(Command, frozen=True):
    """It changes nothing unless the source has changed, so what people have edited, forgotten or rejected stays so.

    `memory` has the fact's fields once they are checked.
    """

    scope: str
    collection: str
    fact: Fact
    review: bool = False
    memory: Remember = Remember()

    def checked(self) -> Self:
        fact = self.fact
        if not fields.text("source", fact.source, limits.SOURCE_MAX_CHARACTERS):
            raise Invalid("`source` is missing. Give the fact's id in its collection.")
        fields.within("supersedes", len(fact.supersedes), 0, limits.SUPERSEDES_MAX)
        fields.text("file", fact.file, limits.SOURCE_MAX_CHARACTERS)
        if not fact.content:
            return self
        lists = {"tags": list(fact.tags), "paths": list(fact.paths), "commands": list(fact.commands)}
        times = {"valid_from": fact.valid_from, "valid_until": fact.valid_until}
        memory = Remember(fact.content, fact.type, self.scope, fact.key, fact.reference, fact.details)
        return replace(
            self, memory=replace(memory, severity=fact.severity, branch=fact.branch, **lists, **times).checked()
        )

    def decide(self, context: Context) -> Decision:
        scope, fact = context.scope(self.scope, "read"), self.fact
        require_writable(context, scope, imported=True)
        if scope.branch(self.memory.branch):
            base = memory_from(context, scope, self.collection, fact.base) if fact.base else None
            older = filter(None, (memory_from(context, scope, self.collection, each) for each in fact.supersedes))
            memory = replace(
                self.memory, id=str(base.id) if base else None, supersedes=[str(each.id) for each in older]
            )
            review = self.review or _overreaches(context, memory.change(context, scope, base))
            return memory.saving(context, imported=True, review=review)
        words = MemoryText(self.memory.content or "", self.memory.key, details=self.memory.details)
        origin = Origin.of(context.state, scope.id, fact.source, self.collection, words)
        if origin.is_ended:
            is_agreed = fact.ended and origin.memory and origin.memory.state == "superseded"
            return _unchanged(None if is_agreed else _GONE)
        head = origin.memory or self._reworded(context, scope)
        last = origin.last(context.state)
        if last and last.proposal and last.proposal.state == "withdrawn":
            last = None
        if not (fact.content or head):
            emits = _withdrawal(context, last)
            return Decision(Outcome("stored"), emits, report=_WITHDRAWN) if emits else _unchanged(None)
        type, text = self._text(context, scope, head, last.text if last else None)
        # A proposal cannot name what is itself only proposed, and is not made again once it could.
        if last and (type, replace(text, supersedes=last.text.supersedes) if last.proposal else text) == last[:2]:
            state = last.proposal.state if last.proposal else "approved"
            why = None if state == "approved" else _WAITING if state in UNDECIDED else _REJECTED
            return _unchanged(
                why, last.proposal.memory if why and last.proposal and last.proposal.base_revision else None
            )
        if head is None and (head := context.state.match(scope.id, text)):
            if self._is_said_by(context, head, type, text):
                matched = [Emit(ImportMatched(origin.id, scope.id, head.id))] * (head.id not in origin.known)
                return _unchanged(_SAID, head.id, *matched)
            head = head if text.key and head.id not in text.supersedes else None
        elif head and not fact.replaces and not last and self._is_said_by(context, head, type, text):
            return _unchanged(None)
        imported = origin.head.revision if origin.head else None
        if head and fact.revision and str(head.id) == fact.source and head.revision not in (fact.revision, imported):
            raise Conflict("Its memory has changed since this export. Export again, or import into another scope.")
        id = head.id if head else context.new_id() if origin.known else origin.new_id
        change = Change(id, scope.id, head, type, text)
        decision = change.decide(
            context, imported=True, review=(self.review or _overreaches(context, change)) and not scope.owner
        )
        proposal = decision.outcome.proposal
        emits = [*decision.emits, *_withdrawal(context, last, but=proposal)]
        if proposal:
            emits.append(Emit(ImportMatched(origin.id, scope.id, proposal=proposal)))
        elif head or id != origin.new_id or last:
            revision = change.revision + bool(decision.emits)
            emits.append(Emit(ImportMatched(origin.id, scope.id, id, revision=revision)))
        return decision._replace(emits=emits)

    def _reworded(self, context: Context, scope: Scope) -> MemoryHead | None:
        head = held(context, self.fact.replaces) if self.fact.replaces else None
        text = context.state.texts[head.id] if head and (head.scope, head.state) == (scope.id, "live") else None
        return head if text and text.origin and text.origin.collection == self.collection else None

    def _text(
        self, context: Context, scope: Scope, head: MemoryHead | None, last: MemoryText | None
    ) -> tuple[MemoryType, MemoryText]:
        fact, now = self.fact, context.state.texts[head.id] if head else None
        if head:
            require_fact(head)
        if fact.content:
            older = (memory_from(context, scope, self.collection, each) for each in fact.supersedes)
            named = [
                each.id
                for each in older
                if each and each is not head and (each.state == "live" or (head and each.superseded_by == head.id))
            ]
            type, text = fields.memory_type(fact.type), self.memory.text_over(context, MemoryText(""), named)
            text = replace(text, origin=OriginText(self.collection, fact.source, fact.file))
        else:
            assert head and now
            type, text = head.type, now
        if fact.content and (text.valid_until or not fact.ended):
            return type, text
        ends = (each.valid_until for each in (text, last, now) if each and each.valid_until)
        end = next((each for each in ends if each <= context.now), context.now)
        # With no start, what has ended would seem to have held for all time before.
        starts = (text.valid_from, now.valid_from if now else None, head.created_at if head else None)
        start = next((each for each in starts if each and each < end), end - _INSTANT)
        return type, replace(text, valid_from=start, valid_until=end)

    def _is_said_by(self, context: Context, head: MemoryHead, type: MemoryType, text: MemoryText) -> bool:
        """One that was saved by hand, or came from another source, is left as it is if it serves as well."""
        kept = context.state.texts[head.id]
        assert kept is not None
        # It may still name what has since been restored or forgotten.
        older = kept.supersedes if set(text.supersedes) <= set(kept.supersedes) else text.supersedes
        if (type, replace(text, origin=kept.origin, supersedes=older)) == (head.type, kept):
            return True
        alike = all(
            getattr(text, name) == getattr(kept, name) for name in ("content", "paths", "commands", "valid_until")
        )
        return (
            alike
            and type in (head.type, "fact")
            and text.details in (None, kept.details)
            and not (text.key or text.supersedes)
        )


def memory_from(context: Context, scope: Scope, collection: str, source: str) -> MemoryHead | None:
    """The memory that a fact became, if it is still held."""
    head = Origin.of(context.state, scope.id, source, collection).memory
    return head if head and head.is_held else None


def _withdrawal(context: Context, last: Said | None, but: UUID | None = None) -> list[Emit]:
    """Of what the source no longer says, if the caller proposed it and it still waits."""
    old = last.proposal if last else None
    if old and old.id != but and old.state in UNDECIDED and is_requester(context, old):
        return [Emit(ProposalWithdrawn(old.id, old.scope))]
    return []


def _overreaches(context: Context, change: Change) -> bool:
    """The right to import does not reach to what was written by hand, though a key or an id can name that."""
    if context.may("write", change.scope) or change.text is None:
        return False
    heads = [change.head, *map(context.state.memory, (*change.bases, *change.text.supersedes))]
    texts = (context.state.texts[each.id] for each in heads if each and each.state == "live")
    return any(each and not each.origin for each in texts)


def _unchanged(why: str | None, memory: UUID | None = None, *emits: Emit) -> Decision:
    """`memory` is one that says it already, or that it has been proposed for."""
    return Decision(Outcome("unchanged", memory), list(emits), report=why)
