"""Fetching memories by id, under row-level security. Short fetches that wait together share a round trip."""

from uuid import UUID

from ledger.memory.heads import MemoryHead
from ledger.store.batcher import Batcher
from ledger.store.database import Database

Stored = tuple[MemoryHead, bytes | None]
_Ask = tuple[list[UUID], list[bytes]]

# Details can be long, and a batch holds all of its texts at once.
_SHORT_IDS_MAX = 16
_BATCH_MAX = 8


class Fetcher:
    def __init__(self, database: Database, account: UUID) -> None:
        self._database, self._account = database, account
        self._short = Batcher(self._read, _BATCH_MAX)

    async def fetch(self, scopes: list[UUID], ids: list[bytes]) -> list[Stored]:
        """Each head that is in these scopes, with its payload, in the order given."""
        if len(ids) <= _SHORT_IDS_MAX:
            return await self._short.submit((scopes, ids))
        [found] = await self._read([(scopes, ids)])
        return found

    async def _read(self, asks: list[_Ask]) -> list[list[Stored]]:
        async with self._database.connection(self._account) as connection:
            rows = await connection.fetch("select * from daybook.read_memories($1, $2)", self._account, asks)
        found: list[list[Stored]] = [[] for _ in asks]
        for number, head, body in rows:
            found[number - 1].append((MemoryHead(*head), body))
        return found
