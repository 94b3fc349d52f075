"""The audit projection: every event, by who did what and where."""

from ledger import events
from ledger.records import Entry
from projections.projection import Projection


def _derive(entry: Entry) -> tuple[object, ...]:
    record, event = entry.record, entry.record.event
    action = events.action_of(type(event))
    # Directory events are filed under the account. `place` is the scope that an event is about, if there is one.
    place = event.subject if action.startswith("scope.") else getattr(event, "scope", None)
    return record.at, action, event.subject, place, record.actor.person, record.actor.install


AUDIT = Projection("audit", 1, _derive)
