"""The second log: what each assistant was given. Never the query, and never the text."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID, uuid4

from ledger.access.caller import Caller
from ledger.store.database import Connection

Row = tuple[object, ...]


class Given(NamedTuple):
    scope: UUID
    memory: UUID
    revision: int


def rows(caller: Caller, tool: str, given: Iterable[Given], refusal: str | None) -> list[Row]:
    """A row for each scope, so that a scope's auditor sees that scope's part of a call and no more."""
    actor = caller.actor
    by_scope: dict[UUID | None, list[Given]] = {}
    for each in given:
        by_scope.setdefault(each.scope, []).append(each)
    call = (caller.now, uuid4(), actor.person, actor.install, tool)
    return [
        (
            caller.directory.account,
            scope,
            *call,
            [each.memory for each in part],
            [each.revision for each in part],
            refusal,
        )
        # A call that gave nothing is filed under the app's own scope.
        for scope, part in (by_scope or {actor.install: []}).items()
    ]


async def write(connection: Connection, rows: list[Row]) -> None:
    await connection.execute("insert into receipts select * from unnest($1::receipts[])", rows)
