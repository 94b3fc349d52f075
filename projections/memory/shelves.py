"""A bounded cache of shelves, each brought up to date from the heads before it is read."""

from collections import OrderedDict
from uuid import UUID

import asyncpg

from ledger import records
from ledger.access.directory import Scope
from ledger.book import Account, Visit
from ledger.store.database import Connection
from projections.digest import projection as digest
from projections.memory.shelf import Item, Shelf
from projections.recall import projection as recall
from projections.runner.worker import wait_for

CACHE_MAX_BYTES = 128 * 1024 * 1024
TAIL_MAX_BYTES = 128 * 1024
WAIT_MAX_SECONDS = 1.0
_PAGE = 2_000
_PROJECTIONS = (recall.RECALL, digest.DIGEST)


def _micros(column: str) -> str:
    return f"(extract(epoch from {column}) * 1000000)::bigint"


# The heads say what is live, and they change in the append transaction. So a late worker can leave a memory
# out, and can never keep one in.
_CHANGES = f"""
select uuid_send(h.id), {_micros("h.created_at")} as created, {_micros("h.updated_at")}, h.type,
    r.length, r.terms, r.weights, d.tokens, h.position, h.state, h.revision,
    case when h.state = 'live' and (r.length is null or d.tokens is null) then coalesce(
        (select octet_length(body) from payloads where account = $1 and position = h.position), 2147483647)
    end as unprojected_bytes
from (select * from memory_heads where scope = $2 and account = $1 and position > $3 order by position limit {_PAGE}) h
left join lateral (select * from recall_rows
    where account = $1 and position = h.position and generation = {recall.RECALL.live_generation} limit 1) r on true
left join lateral (select * from digest_rows
    where account = $1 and position = h.position and generation = {digest.DIGEST.live_generation} limit 1) d on true
order by h.position"""

_LATER_CHANGES = f"""
select {_micros("created_at")} as created, state, revision from memory_heads
where scope = $2 and account = $1 and position > $3 and (revision > 1 or state <> 'live')"""


class Shelves:
    """`tail_max_bytes` is how much text a read will project for itself, rather than wait for a worker."""

    def __init__(
        self,
        cache_max_bytes: int = CACHE_MAX_BYTES,
        tail_max_bytes: int = TAIL_MAX_BYTES,
        wait_max_seconds: float = WAIT_MAX_SECONDS,
    ) -> None:
        self._cache_max_bytes, self._tail_max_bytes = cache_max_bytes, tail_max_bytes
        self.wait_max_seconds = wait_max_seconds
        self._shelves: OrderedDict[tuple[UUID, UUID], tuple[Shelf, int]] = OrderedDict()
        self._size_bytes = 0

    async def open(self, visit: Visit, scopes: list[Scope]) -> list[Shelf]:
        """The shelves of those scopes that have ever held a memory. One that is still behind is marked `stale`."""
        account, positions = visit.account, visit.account.mirror.scope_positions
        targets = {self._shelf(account, scope.id): positions[scope.id] for scope in scopes if scope.id in positions}
        for shelf, target in targets.items():
            await self._sync(account, shelf, target)
        if behind := {shelf: target for shelf, target in targets.items() if shelf.stale}:
            await wait_for(account.database, account.id, _PROJECTIONS, max(behind.values()), self.wait_max_seconds)
            for shelf, target in behind.items():
                await self._sync(account, shelf, target)
        return list(targets)

    def _shelf(self, account: Account, scope: UUID) -> Shelf:
        shelf, _ = self._shelves.get((account.id, scope), (None, 0))
        if shelf is None or shelf.epoch != account.mirror.epoch:
            shelf = Shelf(scope, account.mirror.epoch)
            self._keep(account, shelf)
        self._shelves.move_to_end((account.id, scope))
        return shelf

    def _keep(self, account: Account, shelf: Shelf) -> None:
        _, old_bytes = self._shelves.pop((account.id, shelf.scope), (None, 0))
        self._shelves[account.id, shelf.scope] = shelf, shelf.size_bytes
        self._size_bytes += shelf.size_bytes - old_bytes
        while self._size_bytes > self._cache_max_bytes and len(self._shelves) > 1:
            self._size_bytes -= self._shelves.popitem(last=False)[1][1]

    async def _sync(self, account: Account, shelf: Shelf, target: int) -> None:
        if shelf.position >= target and not shelf.stale:
            return
        async with shelf.lock:
            if shelf.position >= target and not shelf.stale:
                return
            # Going as far as the latest known change lets the calls that queue behind this one skip their turn.
            target = account.mirror.scope_positions[shelf.scope]
            async with account.database.for_scopes(account.id, [shelf.scope]) as connection:
                await self._read_changes(connection, account.id, shelf)
            if not shelf.stale:
                shelf.position = max(shelf.position, target)
            self._keep(account, shelf)

    async def _read_changes(self, connection: Connection, account: UUID, shelf: Shelf) -> None:
        spare_bytes = self._tail_max_bytes
        while True:
            page = await connection.fetch(_CHANGES, account, shelf.scope, shelf.position)
            taken = []
            for row in page:
                spare_bytes -= row["unprojected_bytes"] or 0
                if spare_bytes < 0:
                    break
                taken.append(row)
            items = await _items(connection, account, taken)
            stale = len(taken) < len(page)
            position = taken[-1]["position"] if taken else shelf.position
            # What cannot be added yet must still be taken away.
            later = await connection.fetch(_LATER_CHANGES, account, shelf.scope, position) if stale else []

            # No `await` from here on, so that other calls see the page applied whole or not at all.
            if len(shelf.slots):
                _remove(shelf, taken)
            shelf.add(items)
            _remove(shelf, later)
            shelf.position = position
            if stale or len(page) < _PAGE:
                shelf.stale = stale
                return


def _remove(shelf: Shelf, heads: list[asyncpg.Record]) -> None:
    changed = [head["created"] for head in heads if head["revision"] > 1 or head["state"] != "live"]
    shelf.remove(changed, purge=any(head["state"] == "erased" for head in heads))


async def _items(connection: Connection, account: UUID, rows: list[asyncpg.Record]) -> list[Item]:
    """The live rows as items. For those that no worker has reached, the projections' own functions run here."""
    texts = {}
    if unprojected := [row["position"] for row in rows if row["unprojected_bytes"]]:
        found = await connection.fetch(
            "select position, body from payloads where account = $1 and position = any ($2)", account, unprojected
        )
        texts = {position: records.decode_text(body) for position, body in found}
    items = []
    for row in rows:
        if text := texts.get(row["position"]):
            items.append(Item(row[0], row[1], row[2], row[3], *recall.columns(text), *digest.columns(text)))
        elif row["state"] == "live" and not row["unprojected_bytes"]:
            items.append(Item(*row[:8]))
    return items
