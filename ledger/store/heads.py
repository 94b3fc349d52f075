"""Storing and loading the heads of memories, proposals and imports."""

from collections.abc import Collection, Iterable
from uuid import UUID

from msgspec.structs import astuple

from ledger import limits, records
from ledger.approvals.heads import UNDECIDED, ProposalHead
from ledger.events import NOT_FACTS, MemoryText, Revision
from ledger.memory.heads import HELD, MemoryHead
from ledger.memory.import_heads import ImportHead
from ledger.state import Lookup, Need, State, revision_key
from ledger.store.database import Connection

AnyHead = MemoryHead | ProposalHead
StoredHead = AnyHead | ImportHead
TABLES: dict[type[StoredHead], str] = {
    MemoryHead: "memory_heads",
    ProposalHead: "proposal_heads",
    ImportHead: "import_heads",
}

# Follows a head's `state`.
IS_HELD = f"in {HELD}"

# Of a head: it is a memory of the trunk, and no entity, link, task or checkpoint.
IS_FACT = f"branch is null and type not in {NOT_FACTS}"

# The columns of a head `h`, then its text.
WITH_TEXT = "h.*, (select body from payloads where account = h.account and position = h.text_position)"


def _query(kind: type[StoredHead], value_type: str, *conditions: str) -> tuple[type[StoredHead], str]:
    # With a limit or an offset, each branch is looked up for each value, and never planned as a join.
    branches = " union all ".join(
        f"(select * from {TABLES[kind]} where account = $1 and {each})" for each in conditions
    )
    columns = "h.*, null" if kind is ImportHead else WITH_TEXT
    return kind, f"select {columns} from unnest($2::{value_type}[]) wanted, lateral ({branches}) h"


_OLDEST = "= wanted order by created_at limit 1"
_QUERIES: dict[Lookup, tuple[type[StoredHead], str]] = {
    "memory": _query(MemoryHead, "uuid", "id = wanted limit 1"),
    "key": _query(MemoryHead, "bytea", "key_digest = wanted and state = 'live' limit 1"),
    "forgotten_key": _query(MemoryHead, "bytea", "key_digest = wanted and state = 'forgotten' limit 1"),
    "text": _query(MemoryHead, "bytea", f"text_digest {_OLDEST}", f"content_digest {_OLDEST}"),
    "branch": _query(MemoryHead, "uuid", f"branch = wanted and state = 'live' limit {limits.MERGE_MAX + 1}"),
    "overlays": _query(MemoryHead, "uuid", "base = wanted offset 0"),
    "naming": _query(MemoryHead, "bytea", "source_digest = wanted offset 0", "target_digest = wanted offset 0"),
    "proposal": _query(ProposalHead, "uuid", "id = wanted limit 1"),
    "request": _query(ProposalHead, "bytea", "request_digest = wanted limit 1"),
    "proposals_on": _query(ProposalHead, "uuid", "memory = wanted offset 0"),
    "proposals_saying": _query(ProposalHead, "bytea", "content_digest = wanted offset 0"),
    "proposals_from": (
        ProposalHead,
        f"""select {WITH_TEXT} from proposal_heads h where account = $1 and sources <> '{{}}'
        and (select bool_or(source in (select unnest($2::uuid[]))) from unnest(sources) source)""",
    ),
    "batches": _query(
        ProposalHead, "uuid", "scope = wanted and change = 'batch' and state not in ('approved', 'erased') offset 0"
    ),
    "requests_of": _query(ProposalHead, "uuid", f"proposer = wanted and requested and state in {UNDECIDED} offset 0"),
    "import": _query(ImportHead, "uuid", "id = wanted limit 1"),
    "any_memory": _query(MemoryHead, "uuid", "scope = wanted limit 1"),
    "any_proposal": _query(ProposalHead, "uuid", "scope = wanted and kind <> 'access' limit 1"),
}

# Only erasure asks, and it deletes these same rows. Details stay in the database.
_WORDINGS = """select distinct wanted, convert_from(p.body, 'utf8')::json ->> 'content' from unnest($2::uuid[]) wanted,
lateral (select position from events where subject = wanted and account = $1 and stream = 'memory' offset 0) e,
lateral (select body from payloads where account = $1 and position = e.position limit 1) p"""

_MERGES = """select wanted, (convert_from(body, 'utf8')::json #>> '{event,into}')::uuid from unnest($2::uuid[]) wanted,
lateral (select body from events where subject = wanted and account = $1 and stream = 'memory' offset 0) e"""


async def read_revisions(connection: Connection, account: UUID, wanted: list[tuple[UUID, int]]) -> list[records.Entry]:
    """Each is a memory and one of its revisions. Only their payloads are read."""
    rows = await connection.fetch(
        """select e.body, (select body from payloads where account = $1 and position = e.position)
        from unnest($2::uuid[], $3::integer[]) with ordinality wanted(id, revision, rank), lateral (
            select position, body from events where subject = wanted.id and account = $1
                and (convert_from(body, 'utf8')::json #>> '{event,revision}')::integer = wanted.revision
            order by position limit 1) e
        order by rank""",
        account,
        [id for id, _ in wanted],
        [revision for _, revision in wanted],
    )
    return [records.decode(*row) for row in rows]


async def load(connection: Connection, state: State, needs: Iterable[Need]) -> None:
    wanted: dict[Lookup, list[UUID | bytes]] = {}
    for lookup, value in needs:
        wanted.setdefault(lookup, []).append(value)
    if memories := wanted.pop("wordings", None):
        for id, content in await connection.fetch(_WORDINGS, state.directory.account, memories):
            state.wordings[id].add(content)
    if memories := wanted.pop("merges", None):
        for id, into in await connection.fetch(_MERGES, state.directory.account, memories):
            state.merges[id].update(filter(None, [into]))
    if keys := [key for key in wanted.pop("revision", ()) if isinstance(key, bytes)]:
        asked = [(UUID(bytes=key[:16]), int.from_bytes(key[16:])) for key in keys]
        for record, text in await read_revisions(connection, state.directory.account, asked):
            if isinstance(event := record.event, Revision) and isinstance(text, MemoryText):
                state.revisions[revision_key(event.subject, event.revision)] = event.type, text
    for lookup, values in wanted.items():
        kind, query = _QUERIES[lookup]
        for row in await connection.fetch(query, state.directory.account, values):
            state.load(kind(*row[:-1]), row[-1] and records.decode_payload(row[-1]))


def upsert(kind: type[StoredHead], parameter: str) -> str:
    table, columns = TABLES[kind], kind.__struct_fields__[2:]
    return f"""insert into {table} select * from unnest({parameter}::{table}[]) on conflict (id, account)
    do update set {", ".join(f"{column} = excluded.{column}" for column in columns)}"""


async def save(connection: Connection, heads: Collection[StoredHead]) -> None:
    for kind in TABLES:
        if rows := [astuple(head) for head in heads if isinstance(head, kind)]:
            await connection.execute(upsert(kind, "$1"), rows)
