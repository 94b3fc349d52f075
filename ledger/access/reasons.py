"""Commands that change rights or settings. Each takes a reason, which is kept with its events."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from ledger import events, fields
from ledger.decision import Command, Context, Decision, Emit
from ledger.refusals import Invalid
from ledger.statuses import Status

BY_THE_OPERATOR = "The operator ran a command on the host."


class Justified(Command, frozen=True, kw_only=True):
    reason: Annotated[str, Meta(description="Why, in 3 to 500 characters. It is kept in audit history.")] = ""

    def change(self, context: Context) -> Decision:
        raise NotImplementedError

    def needs_reason(self, context: Context) -> bool:
        return True

    def foresee(self, context: Context) -> Status | None:
        return Command.foresee(replace(self, reason="Any"), context)

    def decide(self, context: Context) -> Decision:
        context.require("in_person")
        decision = self.change(context)
        if self.reason.strip():
            reason = fields.reason(self.reason)
        elif context.actor.person is None:
            reason = BY_THE_OPERATOR
        elif self.needs_reason(context):
            raise Invalid("A change of rights or settings takes a `reason`. Say why, in a few words.")
        else:
            return decision
        return decision._replace(emits=[_because(emit, reason) for emit in decision.emits])


def _because(emit: Emit, reason: str) -> Emit:
    if emit.payload is None:
        return Emit(emit.event, events.Reason(reason=reason))
    return (
        Emit(emit.event, replace(emit.payload, reason=reason)) if isinstance(emit.payload, events.Explained) else emit
    )
