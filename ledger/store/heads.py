"""Storing and loading the heads of memories and proposals."""

from collections.abc import Collection, Iterable
from typing import NamedTuple
from uuid import UUID

import asyncpg
from msgspec.structs import astuple

from ledger import records
from ledger.approvals.heads import ProposalHead
from ledger.events import MemoryText
from ledger.memory.heads import MemoryHead
from ledger.state import Lookup, Need, State
from ledger.store.database import Connection

AnyHead = MemoryHead | ProposalHead
TABLES: dict[type[AnyHead], str] = {MemoryHead: "memory_heads", ProposalHead: "proposal_heads"}

# The columns of a head `h`, then its text.
WITH_TEXT = "h.*, (select body from payloads where account = h.account and position = h.text_position)"


class _Query(NamedTuple):
    kind: type[AnyHead]
    value_type: str
    where: str


_QUERIES: dict[Lookup, _Query] = {
    "memory": _Query(MemoryHead, "uuid", "id = wanted limit 1"),
    "key": _Query(MemoryHead, "bytea", "key_digest = wanted and state = 'live' limit 1"),
    "text": _Query(MemoryHead, "bytea", "text_digest = wanted order by created_at limit 1"),
    "proposal": _Query(ProposalHead, "uuid", "id = wanted limit 1"),
    "request": _Query(ProposalHead, "bytea", "request_digest = wanted limit 1"),
    "proposals_on": _Query(ProposalHead, "uuid", "memory = wanted offset 0"),
}


def text_of(row: asyncpg.Record) -> MemoryText | None:
    """The text in a row of `WITH_TEXT`."""
    return None if row[-1] is None else records.decode_text(row[-1])


async def load(connection: Connection, state: State, needs: Iterable[Need]) -> None:
    wanted: dict[Lookup, list[UUID | bytes]] = {}
    for lookup, value in needs:
        wanted.setdefault(lookup, []).append(value)
    for lookup, values in wanted.items():
        kind, value_type, where = _QUERIES[lookup]
        rows = await connection.fetch(
            f"""select {WITH_TEXT} from unnest($2::{value_type}[]) wanted,
            lateral (select * from {TABLES[kind]} where account = $1 and {where}) h""",
            state.directory.account,
            values,
        )
        for row in rows:
            state.load(kind(*row[:-1]), text_of(row))


def upsert(kind: type[AnyHead], parameter: str) -> str:
    table, columns = TABLES[kind], kind.__struct_fields__[2:]
    return f"""insert into {table} select * from unnest({parameter}::{table}[]) on conflict (id, account)
    do update set {", ".join(f"{column} = excluded.{column}" for column in columns)}"""


async def save(connection: Connection, heads: Collection[AnyHead]) -> None:
    for kind in TABLES:
        if rows := [astuple(head) for head in heads if isinstance(head, kind)]:
            await connection.execute(upsert(kind, "$1"), rows)
