"""Commands on tokens, and on the apps that hold them."""

from datetime import timedelta
from typing import Self

from msgspec.structs import replace

from ledger import events, fields, limits
from ledger.access.directory import Person
from ledger.decision import Command, Context, Decision, Emit, Outcome, decided
from ledger.refusals import Conflict, Forbidden, Invalid, NotFound


class IssueToken(Command, frozen=True):
    secret_hash: bytes
    person: str | None = None
    app: str | None = None
    days: int = limits.TOKEN_DEFAULT_DAYS

    def checked(self) -> Self:
        fields.within("days", self.days, 1, limits.TOKEN_MAX_DAYS)
        return replace(self, app=None if self.app is None else fields.name("app", self.app))

    def decide(self, context: Context) -> Decision:
        directory, holder = context.directory, _holder(context, self.person)
        if not holder.enabled:
            raise Conflict(f"{holder.name} is disabled. Enable them first.")
        emits = []
        if directory.solo and holder != directory.owner:
            emits.append(Emit(events.SoloEnded(directory.account)))
        install = None
        if self.app and (known := directory.install_named(holder.id, self.app)):
            install = known.id
        elif self.app:
            install = context.new_id()
            emits.append(Emit(events.AppInstalled(install, holder.id), events.AppText(self.app)))
        id = context.new_id()
        emits.append(Emit(events.TokenIssued(id, holder.id, install, context.now + timedelta(days=self.days))))
        return Decision(Outcome("stored", id), emits, self.secret_hash)


class RevokeToken(Command, frozen=True):
    id: str

    def decide(self, context: Context) -> Decision:
        context.require("in_person")
        token = context.directory.tokens.get(fields.identifier(self.id))
        if token is None or not context.sees_token(token):
            raise NotFound("No such token. Take its id from the list of tokens.")
        if token.person != context.actor.person:
            context.require("administer")
        return decided(token.id, [] if token.revoked else [Emit(events.TokenRevoked(token.id))])


class SetPersonalAccess(Command, frozen=True):
    """Whether an app may use its person's `personal` scope."""

    app: str
    allowed: bool
    person: str | None = None

    def decide(self, context: Context) -> Decision:
        install = context.install(_holder(context, self.person), self.app)
        changed = events.PersonalAccessChanged(install.id, self.allowed)
        return decided(install.id, [] if install.personal == self.allowed else [Emit(changed)])


def _holder(context: Context, name: str | None) -> Person:
    """Someone else's token would open their private memory, so only the operator may name another person."""
    context.require("in_person")
    if name is None and context.actor.person is None:
        raise Invalid("Say which person this is for.")
    holder = context.person(str(context.actor.person) if name is None else name)
    if holder.id != context.actor.person and not context.has("operate"):
        raise Forbidden("Tokens and apps are each person's own. For a first token, ask the operator.")
    return holder
