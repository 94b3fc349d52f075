"""Turning heads into items for a shelf, with their rows in the recall and digest projections."""

import asyncio
from uuid import UUID

import asyncpg

from ledger.events import MemoryText
from ledger.memory.heads import MemoryHead
from ledger.store.database import Connection
from ledger.store.heads import IS_HELD
from projections.digest import projection as digest
from projections.memory.reading import texts_at
from projections.memory.shelf import Item
from projections.recall import projection as recall
from projections.times import micros, sql_micros

PROJECTIONS = (recall.RECALL, digest.DIGEST)
INLINE_MAX_BYTES = 16_384
_NOTHING = tuple(Item._field_defaults.values())


def with_rows(heads: str, *more: str) -> str:
    """SQL for an `Item`'s fields and then the rest, given SQL for some heads, where `$1` is the account."""
    held = f"h.state {IS_HELD}"
    return f"""select uuid_send(h.id), {sql_micros("h.created_at")} as created, {sql_micros("h.updated_at")},
        h.text_position, h.type, h.branch is not null, h.state, {sql_micros("h.superseded_at")},
        r.length, r.terms, r.weights, d.tokens, d.valid_from, d.valid_until,
        h.position, h.created_at < h.updated_at as changed,
        case when {held} and (r.length is null or d.tokens is null) then
            (select octet_length(body) from payloads where account = $1 and position = h.text_position)
        end as unprojected_bytes{"".join(f", {column}" for column in more)}
    from ({heads}) h
    left join lateral (select length, terms, weights from recall_rows where {held} and account = $1
        and position = h.text_position and generation = {recall.RECALL.live_generation} limit 1) r on true
    left join lateral (select * from digest_rows where {held} and account = $1
        and position = h.text_position and generation = {digest.DIGEST.live_generation} limit 1) d on true
    order by h.position"""


class Loader:
    """For a head that no worker has reached, the projections' own functions run here, on so many bytes at most."""

    def __init__(self, connection: Connection, account: UUID, tail_max_bytes: int) -> None:
        self._connection, self._account, self._spare_bytes = connection, account, tail_max_bytes

    async def items(self, rows: list[asyncpg.Record]) -> list[Item]:
        """For the first rows of `with_rows`, as far as the bound allows."""
        taken, unprojected, spare_bytes = [], [], self._spare_bytes
        for row in rows:
            if size := row["unprojected_bytes"]:
                if size > self._spare_bytes:
                    break
                self._spare_bytes -= size
                unprojected.append(row["text_position"])
            taken.append(row)
        texts = await texts_at(self._connection, self._account, unprojected) if unprojected else {}
        if spare_bytes - self._spare_bytes <= INLINE_MAX_BYTES:
            return _items(taken, texts)
        return await asyncio.to_thread(_items, taken, texts)


def item_of(head: MemoryHead, text: MemoryText) -> Item:
    """Of a head whose last event is the revision that has this text."""
    times = micros(head.created_at), micros(head.updated_at)
    return Item._make(
        (head.id.bytes, *times, head.position, head.type, head.branch is not None, head.state, None, *_columns(text))
    )


def _columns(text: MemoryText) -> tuple[object, ...]:
    return *recall.term_columns(text), *digest.columns(text)


def _items(rows: list[asyncpg.Record], texts: dict[int, MemoryText]) -> list[Item]:
    items = []
    for row in rows:
        if text := texts.get(row["text_position"]):
            items.append(Item._make((*row[:8], *_columns(text))))
        elif row["length"] is None or row["tokens"] is None:
            # It is forgotten, or its text is gone.
            items.append(Item._make((*row[:6], "forgotten", None, *_NOTHING)))
        else:
            items.append(Item(*row[:14]))
    return items
