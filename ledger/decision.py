"""The shape of a command, and of what deciding it gives."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self
from uuid import UUID

from msgspec import Struct

from ledger.access import fold
from ledger.access.caller import Caller
from ledger.access.directory import Directory
from ledger.access.secrets import Credential, Discard
from ledger.events import AnyEvent, Payload
from ledger.records import Entry, Record
from ledger.refusals import Refusal
from ledger.state import State
from ledger.statuses import Status


class Context(Caller, frozen=True):
    state: State
    new_id: Callable[[], UUID]

    def directory_after(self, emits: "list[Emit]") -> Directory:
        after = self.directory.copy()
        for event, payload in emits:
            fold.evolve(after, Entry(Record(after.account, 0, self.now, self.actor, event), payload))
        return after


class Emit(NamedTuple):
    event: AnyEvent
    payload: Payload | None = None


class Outcome(Struct, frozen=True):
    """Kept for a retry to find, so it holds ids only."""

    status: Status
    subject: UUID | None = None
    proposal: UUID | None = None
    existed: bool = False


class Decision(NamedTuple):
    """`report` is for the reply. It is not kept, so a retry has none."""

    outcome: Outcome
    emits: list[Emit]
    secrets: Sequence[Credential | Discard] = ()
    report: object = None


def decided(subject: UUID, emits: list[Emit], *secrets: Credential | Discard) -> Decision:
    return Decision(Outcome("stored" if emits else "unchanged", subject), emits, secrets)


class Command(Struct, frozen=True, forbid_unknown_fields=True):
    """Both methods are pure, and say no by raising a `Refusal`."""

    def checked(self) -> Self:
        """The command with its fields as they are stored. It runs before the command is queued."""
        return self

    def decide(self, context: Context) -> Decision:
        raise NotImplementedError

    def foresee(self, context: Context) -> Status | None:
        """None if it would be refused. By this the console offers what would go through, with no rules of its own."""
        try:
            return self.decide(context).outcome.status
        except Refusal:
            return None
