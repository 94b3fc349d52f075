"""What only the database's owner can do: erase a whole account, and rewrite the files that held erased text."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from uuid import UUID

import asyncpg

from ledger.refusals import SetupError
from ledger.store.erasure_list import Unwritable

WAIT_MAX_SECONDS = 90
_POLL_SECONDS = 0.1
# These hold ids, numbers, times and hashes alone, and are the largest.
_WITHOUT_TEXT = ("events", "receipts", "audit_rows", "tree_nodes", "seals", "migrations")

_TABLES = (
    """select relname from pg_class where relnamespace = 'daybook'::regnamespace and relkind = 'r' order by relname"""
)
_OF_ACCOUNTS = """select table_name from information_schema.columns
where table_schema = 'daybook' and column_name = 'account' order by table_name <> 'generations', table_name"""


async def erase_account(connection: asyncpg.Connection, account: UUID, note: Callable[[UUID, bool], None]) -> None:
    """`note` is told before it commits and after, with whether it has."""
    await require_owner(connection)
    async with connection.transaction():
        await connection.execute(f"set local daybook.account = '{account.hex}'; set local daybook.whole_account = on")
        # Workers and writers that are under way finish first, and any that come later find no account.
        await connection.execute("select from daybook.generations where account = $1 for update", account)
        await connection.execute("select from daybook.receipt_logs where account = $1 for update", account)
        await connection.execute("select from daybook.accounts where id = $1 for update", account)
        for (table,) in await connection.fetch(_OF_ACCOUNTS):
            await connection.execute(f"delete from daybook.{table} where account = $1", account)
        await connection.execute("delete from daybook.accounts where id = $1", account)
        await connection.execute("insert into daybook.erased_accounts values ($1) on conflict do nothing", account)
        note(account, False)
    # The first note counts meanwhile, and the next copy from the log makes this one.
    with suppress(Unwritable):
        note(account, True)


async def scrub(connection: asyncpg.Connection, progress: Callable[[int, int], None]) -> bool:
    """Says whether the write-ahead log was overwritten too, which takes a superuser."""
    await require_owner(connection)
    await _outlast_transactions(connection)
    tables = [name for (name,) in await connection.fetch(_TABLES) if name not in _WITHOUT_TEXT]
    for done, table in enumerate(tables):
        progress(done, len(tables) + 1)
        await connection.execute(f"vacuum (full, analyze) daybook.{table}")
    if not await connection.fetchval("select rolsuper from pg_roles where rolname = current_user"):
        return False
    # A checkpoint renames old segments for reuse, with their contents. Switching away from a segment fills the rest of
    # it with zeros, so going once round them all overwrites every one.
    await connection.execute("select pg_switch_wal()")
    await connection.execute("checkpoint")
    for _ in range(await connection.fetchval("select count(*) + 1 from pg_ls_waldir()")):
        await connection.execute("select pg_logical_emit_message(false, 'daybook', 'scrub')")
        await connection.execute("select pg_switch_wal()")
    await connection.execute("checkpoint")
    return True


async def _outlast_transactions(connection: asyncpg.Connection) -> None:
    """A rewrite keeps a deleted row for as long as any transaction could still see it."""
    now = await connection.fetchval("select pg_current_xact_id()::xid::text")
    older = """select exists (select from pg_stat_activity where datname = current_database()
        and pid <> pg_backend_pid() and backend_type <> 'autovacuum worker'
        and greatest(age(backend_xmin), age(backend_xid)) >= age($1::text::xid))"""
    for _ in range(int(WAIT_MAX_SECONDS / _POLL_SECONDS)):
        if not await connection.fetchval(older, now):
            return
        await asyncio.sleep(_POLL_SECONDS)
    raise SetupError("An old transaction could still see erased text. Wait for any backup to end, and scrub again.")


async def require_owner(connection: asyncpg.Connection) -> None:
    if not await connection.fetchval("select has_table_privilege('daybook.events', 'delete')"):
        raise SetupError("This takes the database's owner. Set DAYBOOK_DATABASE_URL as for `daybook migrate`.")
