"""Commands on proposals: approve, reject and erase."""

from typing import Self

from msgspec.structs import replace

from ledger import events, fields
from ledger.access.caller import Caller
from ledger.access.policy import Action
from ledger.approvals.heads import ProposalHead
from ledger.decision import Command, Context, Decision, Emit, decided
from ledger.events import Actor, Approval, MemoryText, Reason
from ledger.memory.changes import Change
from ledger.memory.heads import MemoryHead
from ledger.memory.placement import accepts_writes
from ledger.refusals import Conflict, NotFound

NO_SUCH_PROPOSAL = "No such proposal. Take its id from the list of proposals."


class Approve(Command, frozen=True):
    """`revision` is the revision of the proposal that the lead read."""

    id: str
    revision: int = 1

    def decide(self, context: Context) -> Decision:
        proposal = _undecided(context, self.id, "approved")
        if proposal.state == "approved":
            return decided(proposal.id, [])
        if self.revision != 1:
            raise Conflict(f"The proposal is at revision 1, not {self.revision}. Read it again.")
        proposer = Actor(proposal.source, proposal.proposer, proposal.install)
        _require_standing(Caller(context.directory, proposer, context.now), proposal)

        text = context.state.texts[proposal.id]
        if text and (twin := _twin(context, proposal, text)):
            return decided(proposal.id, [Emit(events.ProposalApproved(proposal.id, proposal.scope, twin.id))])
        head = context.state.memory(proposal.memory)
        if head and (head.revision != proposal.base_revision or not (head.state == "live" if text else head.is_held)):
            raise Conflict("The memory has changed since this was proposed. Reject it, and ask for a new proposal.")
        change = Change(proposal.memory, proposal.scope, head, proposal.type, text)
        approved = Emit(events.ProposalApproved(proposal.id, proposal.scope, proposal.memory))
        return decided(proposal.id, [approved, *change.emits(context, Approval(proposal.id, proposer))])


class _WithReason(Command, frozen=True):
    id: str
    reason: str

    def checked(self) -> Self:
        return replace(self, reason=fields.reason(self.reason))


class Reject(_WithReason, frozen=True):
    def decide(self, context: Context) -> Decision:
        proposal = _undecided(context, self.id, "rejected")
        rejected = Emit(events.ProposalRejected(proposal.id, proposal.scope), Reason(self.reason))
        return decided(proposal.id, [rejected] if proposal.state == "open" else [])


class EraseProposal(_WithReason, frozen=True):
    """Destroy a proposal's text. A memory that came from it is erased on its own."""

    def decide(self, context: Context) -> Decision:
        proposal = _for_lead(context, self.id, "erase")
        erased = Emit(events.ProposalErased(proposal.id, proposal.scope), Reason(self.reason))
        return decided(proposal.id, [] if proposal.state == "erased" else [erased])


def _for_lead(context: Context, id: str, action: Action) -> ProposalHead:
    context.require("in_person")
    proposal = context.state.proposal(fields.identifier(id))
    if proposal is None or not context.sees_work_of(proposal.proposer, proposal.scope):
        raise NotFound(NO_SUCH_PROPOSAL)
    context.require_lead(action, context.directory.scopes[proposal.scope])
    return proposal


def _undecided(context: Context, id: str, verdict: str) -> ProposalHead:
    proposal = _for_lead(context, id, "review")
    if proposal.state not in ("open", verdict):
        raise Conflict(f"The proposal was {proposal.state}, and that is final.")
    return proposal


def _require_standing(proposer: Caller, proposal: ProposalHead) -> None:
    directory = proposer.directory
    scope = directory.scopes[proposal.scope]
    if scope.archived:
        raise Conflict(f"{scope.slug} is archived. Unarchive it first, or reject the proposal.")
    if not (proposal.proposer and directory.people[proposal.proposer].enabled and accepts_writes(proposer, scope)):
        raise Conflict(f"The proposer may no longer write to {scope.slug}. Reject it, or save the fact yourself.")


def _twin(context: Context, proposal: ProposalHead, text: MemoryText) -> MemoryHead | None:
    """A live memory that already says just what this proposal would add, as when two people propose one fact."""
    found = context.state.match(proposal.scope, text) if proposal.change == "remember" else None
    return found if found and (found.type, context.state.texts[found.id]) == (proposal.type, text) else None
