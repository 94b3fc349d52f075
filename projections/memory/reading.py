"""Fetching memories' text. It is always read through the heads, under row-level security, and never cached."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from uuid import UUID

from ledger import fields, records
from ledger.book import Account, Visit
from ledger.events import MemoryText
from ledger.memory.commands import NO_SUCH_MEMORY
from ledger.memory.heads import MemoryHead
from ledger.refusals import NotFound
from ledger.store.database import Connection
from ledger.store.fetcher import Stored
from ledger.store.heads import WITH_TEXT
from projections.memory.views import Answer, Found, Memory, app_of, memory_view
from projections.paging import Page, Paging, page_of

# Details can be long, so a list fetches this many at a time and keeps only their length.
_PAGE = 100

_FORGOTTEN = f"""select {WITH_TEXT} from memory_heads h
where scope = $2 and account = $1 and state = 'forgotten' and updated_at < $3 order by updated_at desc limit $4"""

# A restore repeats a text, and is not the writing of it.
_WRITERS = """select id, coalesce(e #>> '{event,approval,proposer,install}', e #>> '{actor,install}')::uuid
from unnest($2::uuid[], $3::timestamptz[]) wanted(id, at), lateral (
    select e from (
        select convert_from(body, 'utf8')::json e from events where subject = wanted.id and account = $1
        order by position desc offset 0) e
    where e #>> '{event,event}' ~ '^memory.(remembered|revised)'
        and (e ->> 'at')::timestamptz <= wanted.at limit 1) e"""


async def heads_with_text(
    account: Account, scopes: list[UUID], query: str, *arguments: object, whole: bool = False
) -> list[Found]:
    """Run a query for heads `WITH_TEXT`, and keep those in these scopes."""
    async with account.database.for_scopes(account.id, scopes) as connection:
        rows = await connection.fetch(query, account.id, *arguments)
    return _found([(MemoryHead(*row[:-1]), row[-1]) for row in rows], scopes, whole)


async def heads_of(account: Account, scopes: list[UUID], ids: list[bytes], *, whole: bool = False) -> list[Found]:
    """Those that are in these scopes, in the order given."""
    return _found(await account.fetcher.fetch(scopes, ids), scopes, whole)


def _found(stored: list[Stored], scopes: list[UUID], whole: bool) -> list[Found]:
    allowed = set(scopes)
    return [Found.of(head, records.decode_text(body), whole) for head, body in stored if body and head.scope in allowed]


async def fetch(visit: Visit, scopes: list[UUID], query: str, *arguments: object, whole: bool = False) -> list[Found]:
    return await _visible(visit, await heads_with_text(visit.account, scopes, query, *arguments, whole=whole))


async def fetch_ids(visit: Visit, scopes: list[UUID], ids: list[bytes], *, whole: bool = False) -> list[Found]:
    return await _visible(visit, await heads_of(visit.account, scopes, ids, whole=whole))


async def _visible(visit: Visit, found: list[Found]) -> list[Found]:
    found = [each for each in found if is_visible(visit, each.head)]
    await visit.confirm(each.head for each in found)
    return found


async def texts_at(connection: Connection, account: UUID, positions: list[int]) -> dict[int, MemoryText]:
    rows = await connection.fetch(
        """select wanted, body from unnest($2::bigint[]) wanted,
        lateral (select body from payloads where account = $1 and position = wanted limit 1) p""",
        account,
        positions,
    )
    return {position: records.decode_text(body) for position, body in rows}


def paged(ids: list[bytes]) -> list[list[bytes]]:
    return [ids[start : start + _PAGE] for start in range(0, len(ids), _PAGE)]


def is_visible(visit: Visit, head: MemoryHead) -> bool:
    return head.is_held or visit.may("look_back", head.scope)


async def by_ids(
    visit: Visit, scopes: list[UUID], ids: list[bytes], earlier: Mapping[bytes, MemoryHead] = MappingProxyType({})
) -> list[Found]:
    """Those that are held, in the order given. One that has a head in `earlier` is given as it was then."""
    pages = [await fetch_ids(visit, scopes, page) for page in paged(ids)]
    found = {each.head.id.bytes: each for page in pages for each in page}
    if then := [earlier[id] for id in found if id in earlier]:
        async with visit.reading(scopes) as connection:
            texts = await texts_at(connection, visit.account.id, [head.text_position for head in then])
        found |= {
            head.id.bytes: Found.of(head, texts[head.text_position]) for head in then if head.text_position in texts
        }
    return [each for each in found.values() if each.head.is_held]


async def by_id(visit: Visit, scopes: list[UUID], id: str) -> list[Found]:
    """With its details. A person also gets a forgotten memory."""
    return await fetch_ids(visit, scopes, [fields.identifier(id).bytes], whole=True)


async def one(visit: Visit, id: str) -> Answer[Memory]:
    for found in await by_id(visit, [scope.id for scope in visit.scopes("read")], id):
        return Answer(memory_view(visit, found), [found.head])
    raise NotFound(NO_SUCH_MEMORY)


async def writers(visit: Visit, memories: Sequence[Memory]) -> dict[UUID, str]:
    """For each whose text was last written by an assistant, that app's name."""
    async with visit.reading(scope.id for scope in visit.scopes("read")) as connection:
        rows = await connection.fetch(
            _WRITERS, visit.account.id, [each.id for each in memories], [each.updated_at for each in memories]
        )
    return {id: app for id, install in rows if (app := app_of(visit, install))}


async def forgotten(visit: Visit, slug: str, paging: Paging) -> Page[Memory]:
    visit.require("in_person")
    scope = visit.scope(slug, "look_back").id
    found = await fetch(visit, [scope], _FORGOTTEN, scope, paging.before(), paging.size + 1)
    return page_of([memory_view(visit, each) for each in found], paging, lambda memory: memory.updated_at)
