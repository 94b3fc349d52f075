"""A cache of shelves, each brought up to date from the heads before it is read."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple
from uuid import UUID

import asyncpg

from ledger import records
from ledger.book import Account
from ledger.events import UNSEARCHED
from ledger.store.database import Connection
from ledger.store.writer import Saved
from projections.memory.loading import INLINE_MAX_BYTES, PROJECTIONS, Loader, item_of, with_rows
from projections.memory.shelf import Shelf
from projections.runner.worker import wait_for
from projections.times import sql_micros

CACHE_BYTES = 96 * 1024 * 1024
TAIL_MAX_BYTES = 128 * 1024
WAIT_MAX_SECONDS = 1.0
_PAGE = 2_000
_AT_ONCE = 3

# The heads say what is current, and they change in the append transaction. So a late worker can leave a memory
# out, and can never keep one in.
_AFTER = f"from memory_heads where scope = $2 and account = $1 and position > $3 and type not in {UNSEARCHED}"
_CHANGES = with_rows(f"select * {_AFTER} order by position limit {_PAGE}")
_LATER_CHANGES = (
    f"select {sql_micros('created_at')} as created, state, true as changed {_AFTER} and created_at < updated_at"
)


class _Kept(NamedTuple):
    account: Account
    shelf: Shelf
    size_bytes: int


class Shelves:
    """`tail_max_bytes` is how much text a read will project for itself, rather than wait for a worker.

    The cache grows past `cache_bytes` only to fit the widest search so far. That call held all its shelves at once, so
    dropping them would not lower the peak. It would raise it, since each such call would load a copy of its own.
    """

    def __init__(
        self,
        cache_bytes: int = CACHE_BYTES,
        tail_max_bytes: int = TAIL_MAX_BYTES,
        wait_max_seconds: float = WAIT_MAX_SECONDS,
    ) -> None:
        self._room_bytes, self.tail_max_bytes, self.wait_max_seconds = cache_bytes, tail_max_bytes, wait_max_seconds
        self._kept: OrderedDict[UUID, _Kept] = OrderedDict()
        self._size_bytes = 0

    async def open(self, account: Account, scopes: list[UUID], *, wait: bool = True) -> list[Shelf]:
        """The shelves of those scopes that have ever held a memory. One that is still behind is marked `stale`."""
        positions = account.mirror.scope_positions
        targets = {self._shelf(account, scope): positions[scope] for scope in scopes if scope in positions}
        opened = list(targets)

        async def sync(behind: list[Shelf]) -> None:
            await self.grow(opened, behind, lambda shelf: self._sync(account, shelf, targets[shelf]))

        if behind := [shelf for shelf in opened if shelf.lacks(targets[shelf])]:
            await sync(behind)
        if wait and (behind := [shelf for shelf in opened if shelf.stale]):
            needed = max(targets[shelf] for shelf in behind)
            await wait_for(account.database, account.id, PROJECTIONS, needed, self.wait_max_seconds)
            await sync(behind)
        return opened

    async def sweep(self) -> None:
        """Bring every shelf up to date, so that what was erased through another server does not stay in this one."""
        for account in {kept.account for kept in self._kept.values()}:
            await account.arrive()
        for account, shelf, _ in list(self._kept.values()):
            if self._holds(shelf) and shelf.epoch != account.mirror.epoch:
                self._size_bytes -= self._kept.pop(shelf.scope).size_bytes
            elif self._holds(shelf) and shelf.lacks(target := account.mirror.scope_positions[shelf.scope]):
                await self.grow([shelf], [shelf], partial(self._sync, account, target=target))

    def clear(self) -> None:
        self._kept.clear()
        self._size_bytes = 0

    async def grow(self, opened: list[Shelf], lacking: list[Shelf], fill: Callable[[Shelf], Awaitable[None]]) -> None:
        """Fills some of the shelves that a call has opened. A few at once, so that Postgres works while Python does."""
        sizes, waiting = {shelf: shelf.size_bytes for shelf in opened}, iter(lacking)
        opened_bytes = sum(sizes.values())

        async def work() -> None:
            nonlocal opened_bytes
            for shelf in waiting:
                await fill(shelf)
                opened_bytes += shelf.size_bytes - sizes[shelf]
                self._make_room(shelf, opened_bytes)

        await (work() if len(lacking) == 1 else asyncio.gather(*(work() for _ in range(_AT_ONCE))))

    def _take_in(self, account: Account, saved: Saved) -> None:
        """A shelf that lacks only what this process has just saved need not read that back, if it is short."""
        if (kept := self._kept.get(saved.scope)) is None:
            return
        shelf, (first, _), (last, _) = kept.shelf, saved.revisions[0], saved.revisions[-1]
        is_next = shelf.epoch == saved.epoch and not shelf.lacks(saved.after) and shelf.position < first.position
        searched = [(head, text) for head, text in saved.revisions if head.type not in UNSEARCHED]
        size_bytes = sum(len(records.encode(text)) for _, text in searched)
        if is_next and not shelf.lock.locked() and size_bytes <= min(self.tail_max_bytes, INLINE_MAX_BYTES):
            try:
                items = [item_of(head, text) for head, text in searched]
            except Exception:
                # The write is committed, and must not fail. The next read meets the same fault, and reports it.
                return
            shelf.remove([item.created for item in items if item.created < item.updated], purge=False)
            shelf.add(items)
            shelf.position = last.position
            self._make_room(shelf, shelf.size_bytes)

    def _make_room(self, grown: Shelf, opened_bytes: int) -> None:
        """With an eighth to spare for other callers. The least recently opened go first."""
        if self._holds(grown):
            kept = self._kept[grown.scope]
            self._kept[grown.scope] = kept._replace(size_bytes=grown.size_bytes)
            self._size_bytes += grown.size_bytes - kept.size_bytes
        self._room_bytes = max(self._room_bytes, opened_bytes + opened_bytes // 8)
        while self._size_bytes > self._room_bytes:
            self._size_bytes -= self._kept.popitem(last=False)[1].size_bytes

    def _holds(self, shelf: Shelf) -> bool:
        return shelf.scope in self._kept and self._kept[shelf.scope].shelf is shelf

    def _shelf(self, account: Account, scope: UUID) -> Shelf:
        kept = self._kept.get(scope)
        if kept is None or kept.shelf.epoch != account.mirror.epoch:
            account.on_saved.add(self._take_in)
            kept = self._kept[scope] = _Kept(
                account, Shelf(scope, account.mirror.epoch), kept.size_bytes if kept else 0
            )
        self._kept.move_to_end(scope)
        return kept.shelf

    async def _sync(self, account: Account, shelf: Shelf, target: int) -> None:
        async with shelf.lock:
            if not shelf.lacks(target):
                return
            # Going as far as the latest known change lets the calls that queue behind this one skip their turn.
            target = account.mirror.scope_positions[shelf.scope]
            async with account.database.for_scopes(account.id, [shelf.scope]) as connection:
                await self._read_changes(connection, account.id, shelf)
            if not shelf.stale:
                shelf.position = max(shelf.position, target)

    async def _read_changes(self, connection: Connection, account: UUID, shelf: Shelf) -> None:
        loader = Loader(connection, account, self.tail_max_bytes)
        while True:
            page = await connection.fetch(_CHANGES, account, shelf.scope, shelf.position)
            items = await loader.items(page)
            stale = len(items) < len(page)
            position = page[len(items) - 1]["position"] if items else shelf.position
            # What cannot be added yet must still be taken away.
            later = await connection.fetch(_LATER_CHANGES, account, shelf.scope, position) if stale else []

            # No `await` from here on, so that other calls see the page applied whole or not at all.
            _remove(shelf, page[: len(items)])
            shelf.add(items)
            _remove(shelf, later)
            shelf.position = position
            if stale or len(page) < _PAGE:
                shelf.stale = stale
                return


def _remove(shelf: Shelf, heads: list[asyncpg.Record]) -> None:
    changed = [head["created"] for head in heads if head["changed"]]
    shelf.remove(changed, purge=any(head["state"] == "erased" for head in heads))
