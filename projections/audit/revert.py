"""The remedy for a writer that went wrong: undo all that it changed in shared scopes over a stretch of time."""

from datetime import timedelta

from msgspec import Struct

from ledger import fields
from ledger.access.directory import Scope
from ledger.access.members import place_named
from ledger.access.policy import is_closed
from ledger.approvals.commands import Reject
from ledger.book import Visit
from ledger.memory.reverting import NoteRevert, require_revertible
from ledger.refusals import Forbidden, Invalid
from projections.audit.filters import writer_named
from projections.audit.undoing import Culprit, Remedy, Reverted, carry_out

_WHY = "Its writer's work of that time was reverted."


class Revert(Struct, frozen=True, forbid_unknown_fields=True):
    """Of a `bot`, of a `person` and all their apps, or of one `app` of theirs, in scopes that the caller leads."""

    since: str
    until: str | None = None
    person: str | None = None
    bot: str | None = None
    app: str | None = None
    scope: str | None = None
    dry_run: bool = False
    reason: str = ""


async def revert(visit: Visit, asked: Revert) -> Reverted:
    visit.require("in_person")
    culprit, scopes = _culprit(visit, asked), _scopes(visit, asked.scope)
    if not asked.dry_run and visit.actor.person:
        fields.reason(asked.reason)
    remedy = Remedy(
        culprit,
        culprit.install,
        None,
        lambda command: command,
        lambda id, revision: ("reject", Reject(str(id), _WHY, revision)),
        lambda scope: visit.submit(NoteRevert(scope.id, *culprit[:4], reason=asked.reason)),
    )
    return await carry_out(visit, scopes, remedy, asked.dry_run)


def _culprit(visit: Visit, asked: Revert) -> Culprit:
    # An unset shell variable must not widen a revert.
    if empty := [name for name in ("app", "scope", "until") if getattr(asked, name) == ""]:
        raise Invalid(f"`{empty[0]}` is empty. Give it a value, or leave it out.")
    person = writer_named(visit, asked.person, asked.bot)
    if person is None or (asked.person and asked.bot):
        raise Invalid("Say whose writes to revert, as `person` or `bot`. For one of a person's apps, add `app`.")
    since = fields.moment("since", asked.since)
    # Events of one instant are a microsecond apart, so "now" has to reach a little past the clock.
    until = fields.moment("until", asked.until) if asked.until else visit.now + timedelta(seconds=1)
    if until <= since:
        raise Invalid("`until` must be later than `since`.")
    return Culprit(person.id, visit.install(person, asked.app).id if asked.app else None, since, until)


def _scopes(visit: Visit, slug: str | None) -> list[Scope]:
    if slug:
        require_revertible(visit, scope := place_named(visit, slug))
        return [scope]
    if led := [each for each in visit.scopes("review") if not is_closed(visit.directory, each)]:
        return led
    raise Forbidden("Only a lead reverts writes, in the scopes that they lead.")
