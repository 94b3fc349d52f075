"""The ledger as the rest of Daybook uses it: find an account, learn who is calling, and submit a command."""

from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from uuid import UUID, uuid4

from msgspec.structs import replace

from ledger import fields, limits
from ledger.access import secrets
from ledger.access.caller import Caller
from ledger.access.people import CreateAccount
from ledger.access.tokens import IssueToken
from ledger.decision import Command
from ledger.events import OPERATOR, Actor, Channel
from ledger.refusals import Conflict, Unauthenticated, Unavailable
from ledger.store import idempotency, log, receipts
from ledger.store.batcher import Batcher
from ledger.store.database import Connection, Database
from ledger.store.heads import AnyHead
from ledger.store.mirror import Mirror
from ledger.store.writer import Batch, Done, Submission

Clock = Callable[[], datetime]


def wall_clock() -> datetime:
    return datetime.now(UTC)


class Account:
    """One account in this process. Its arrivals, commands and receipts each share round trips with their own kind."""

    def __init__(self, ledger: "Ledger", id: UUID) -> None:
        self.id, self.database, self.clock = id, ledger.database, ledger.clock
        self.mirror = Mirror(id)
        self._ledger = ledger
        self._arrivals = Batcher(self._catch_up)
        self._commands = Batcher(self._append)
        self._receipts = Batcher(self._keep_receipts)

    async def arrive(self, actor: Actor = OPERATOR) -> "Visit":
        """The caller, in a directory that holds everything acknowledged before this call, by any server."""
        await self._arrivals.submit(None)
        return Visit(self.mirror.directory, actor, self.clock(), self, self.mirror.position)

    async def submit(self, actor: Actor, command: Command, idempotency_key: str | None = None) -> Done:
        """Returns once the command's events are committed, or raises its refusal."""
        command = command.checked()
        attempt = None if idempotency_key is None else idempotency.attempt(actor, idempotency_key, command)
        return await self._commands.submit(Submission(actor, command, attempt))

    async def receipt(self, caller: Caller, tool: str, given: Iterable[receipts.Given], refusal: str | None) -> None:
        await self._receipts.submit(receipts.rows(caller, tool, given, refusal))

    async def _catch_up(self, waiting: list[None]) -> list[None]:
        async with self.database.connection() as connection:
            head = await log.head(connection, self.id)
        assert head is not None
        if head.position > self.mirror.position:
            async with self.database.for_account(self.id) as connection:
                await self.mirror.catch_up(connection, head.position)
        self.mirror.epoch = head.epoch
        return waiting

    async def _append(self, submissions: list[Submission]) -> list[Done | Exception]:
        async with self.database.for_account(self.id) as connection:
            batch = await Batch.begin(connection, self.mirror, self.clock)
            results = await batch.run(submissions)
        if batch.tail.records:
            self.mirror.committed(batch.tail.records, batch.state.directory)
            self._ledger.appended()
        return results

    async def _keep_receipts(self, calls: list[list[receipts.Row]]) -> list[None]:
        async with self.database.for_account(self.id) as connection:
            await receipts.write(connection, [row for call in calls for row in call])
        return [None] * len(calls)


class Visit(Caller, frozen=True):
    """One request: its caller, its account, and how far the log had come when it arrived."""

    account: Account
    position: int

    async def submit(self, command: Command, idempotency_key: str | None = None) -> Done:
        return await self.account.submit(self.actor, command, idempotency_key)

    async def issue_token(
        self,
        person: str | None,
        app: str | None,
        days: int = limits.TOKEN_DEFAULT_DAYS,
        idempotency_key: str | None = None,
    ) -> tuple[str, Done]:
        """The secret comes back from here, and goes no further in than its hash."""
        secret = secrets.new_secret(self.account.id)
        return secret, await self.submit(IssueToken(secrets.hash_of(secret), person, app, days), idempotency_key)

    def reading(self, scopes: Iterable[UUID]) -> AbstractAsyncContextManager[Connection]:
        return self.account.database.for_scopes(self.account.id, scopes)

    async def confirm(self, heads: Iterable[AnyHead]) -> None:
        """What was written after the request arrived may have followed the caller's removal. Look again."""
        if newer := {head.scope for head in heads if head.position > self.position}:
            later = await self.account.arrive(self.actor)
            later.require_token()
            scopes = [self.directory.scopes[id] for id in newer]
            if any(self.actions(scope) - later.actions(scope) - {"write", "propose"} for scope in scopes):
                raise Unavailable("Your access changed during the call. Try again.")


class Ledger:
    def __init__(self, database: Database, clock: Clock = wall_clock) -> None:
        self.database, self.clock = database, clock
        self.on_append: list[Callable[[], None]] = []
        self._accounts: dict[UUID, Account] = {}
        self._tokens: dict[bytes, UUID] = {}

    def appended(self) -> None:
        for listener in self.on_append:
            listener()

    def account(self, id: UUID) -> Account:
        if id not in self._accounts:
            self._accounts[id] = Account(self, id)
        return self._accounts[id]

    async def accounts(self) -> dict[str, UUID]:
        async with self.database.connection() as connection:
            rows = await connection.fetch("select slug, id from daybook.accounts order by slug")
        return {row["slug"]: row["id"] for row in rows}

    async def create_account(self, slug: str, command: CreateAccount) -> Account:
        """The head row and the first events commit together, so there is never an account without an owner."""
        submission = Submission(OPERATOR, command.checked(), None)
        id = uuid4()
        async with self.database.for_account(id) as connection:
            created = await connection.fetchval(
                "insert into accounts (id, slug) values ($1, $2) on conflict do nothing returning true",
                id,
                fields.slug(slug),
            )
            if not created:
                raise Conflict(f"The account {slug} exists. Choose another slug.")
            batch = await Batch.begin(connection, Mirror(id), self.clock)
            for result in await batch.run([submission]):
                if isinstance(result, Exception):
                    raise result
        self.appended()
        return self.account(id)

    async def authenticate(self, secret: str, channel: Channel) -> Visit:
        # Which token a secret is never changes, so that is looked up once. Whether it still holds is in the
        # directory, which every request brings up to date anyway.
        account, secret_hash = secrets.account_of(secret), secrets.hash_of(secret)
        if secret_hash not in self._tokens:
            async with self.database.for_account(account) as connection:
                found = await connection.fetchval(
                    "select token from credentials where secret_hash = $2 and account = $1", account, secret_hash
                )
            if found is None:
                raise Unauthenticated
            self._tokens[secret_hash] = found
        arrived = await self.account(account).arrive()
        token = arrived.directory.tokens[self._tokens[secret_hash]]
        visit = replace(arrived, actor=Actor(channel, token.person, token.install, token.id))
        visit.require_token()
        return visit
