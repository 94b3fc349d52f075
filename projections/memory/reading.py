"""Fetching memories' text. It is always read through the heads, under row-level security, and never cached."""

from typing import NamedTuple
from uuid import UUID

from ledger import fields
from ledger.book import Visit
from ledger.events import MemoryText
from ledger.memory.commands import NO_SUCH_MEMORY
from ledger.memory.heads import MemoryHead
from ledger.refusals import NotFound
from ledger.store.heads import WITH_TEXT, text_of
from projections.memory.views import Answer, Memory, memory_view
from projections.paging import Page, Paging, page_of

BY_IDS = f"""select {WITH_TEXT} from unnest($2::bytea[]) with ordinality wanted(id, rank),
lateral (select * from memory_heads where id = encode(wanted.id, 'hex')::uuid and account = $1 limit 1) h
order by rank"""

_FORGOTTEN = f"""select {WITH_TEXT} from memory_heads h
where scope = $2 and account = $1 and state = 'forgotten' and updated_at < $3 order by updated_at desc limit $4"""


class Found(NamedTuple):
    head: MemoryHead
    text: MemoryText


async def fetch(visit: Visit, scopes: list[UUID], query: str, *arguments: object) -> list[Found]:
    """Run a query for heads `WITH_TEXT`, and keep those in these scopes that the caller may see."""
    async with visit.reading(scopes) as connection:
        rows = await connection.fetch(query, visit.account.id, *arguments)
    found = [Found(MemoryHead(*row[:-1]), text) for row in rows if (text := text_of(row))]
    found = [each for each in found if each.head.scope in scopes and is_visible(visit, each.head)]
    await visit.confirm(each.head for each in found)
    return found


def is_visible(visit: Visit, head: MemoryHead) -> bool:
    return head.state == "live" or visit.may("look_back", head.scope)


async def by_ids(visit: Visit, scopes: list[UUID], ids: list[bytes]) -> list[Found]:
    """Those that are live, in the order given."""
    return [each for each in await fetch(visit, scopes, BY_IDS, ids) if each.head.state == "live"] if ids else []


async def one(visit: Visit, id: str) -> Answer[Memory]:
    """A person also gets a forgotten memory."""
    scopes = [scope.id for scope in visit.scopes("read")]
    for head, text in await fetch(visit, scopes, BY_IDS, [fields.identifier(id).bytes]):
        return Answer(memory_view(visit, head, text, "whole"), [head])
    raise NotFound(NO_SUCH_MEMORY)


async def forgotten(visit: Visit, slug: str, paging: Paging) -> Page[Memory]:
    visit.require("in_person")
    scope = visit.scope(slug, "look_back").id
    found = await fetch(visit, [scope], _FORGOTTEN, scope, paging.before(), paging.size + 1)
    return page_of([memory_view(visit, *each, "listed") for each in found], paging, lambda memory: memory.updated_at)
