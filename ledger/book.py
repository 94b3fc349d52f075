"""The ledger as the rest of Daybook uses it: find an account, learn who is calling, and submit a command."""

import asyncio
import itertools
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from datetime import UTC, datetime
from typing import Protocol, TypeVar, cast
from uuid import UUID, uuid4

from msgspec.structs import replace

from ledger import fields, limits
from ledger.access import policy, secrets
from ledger.access.caller import Caller
from ledger.access.directory import Token, fold_name
from ledger.access.people import CreateAccount
from ledger.access.policy import CHANGING
from ledger.access.secrets import Credential, Purpose
from ledger.access.tokens import IssueToken
from ledger.decision import Command, Context
from ledger.events import OPERATOR, Actor, Channel
from ledger.refusals import Conflict, Refusal, Unauthenticated, Unavailable
from ledger.state import Need, State, Unloaded
from ledger.store import credentials, device_codes, heads, idempotency, log, receipts, registrations, throttles
from ledger.store.batcher import Batcher
from ledger.store.credentials import Credentials
from ledger.store.database import Connection, Database
from ledger.store.erasure_list import ErasureList
from ledger.store.fetcher import Fetcher
from ledger.store.marks import Marks
from ledger.store.mirror import Mirror
from ledger.store.sightings import Sightings
from ledger.store.writer import Batch, Done, Saved, Submission

Clock = Callable[[], datetime]
Result = TypeVar("Result")

ADMITTED_MAX = 20_000


class Read(Protocol):
    """Something of a scope, as it was at a position of the log."""

    @property
    def scope(self) -> UUID: ...

    @property
    def position(self) -> int: ...


def wall_clock() -> datetime:
    return datetime.now(UTC)


class Account:
    """One account in this process. Arrivals, commands, fetches and receipts each share round trips with their kind."""

    def __init__(self, ledger: "Ledger", id: UUID) -> None:
        self.id, self.database, self.clock = id, ledger.database, ledger.clock
        self.mirror = Mirror(id)
        self.credentials = Credentials(self.database, id, self.clock)
        self.sightings = Sightings(self.database, id)
        self.marks = Marks(self.database, id)
        self.fetcher = Fetcher(self.database, id)
        self.on_saved: set[Callable[[Account, Saved], None]] = set()
        self._ledger = ledger
        self._arrivals = Batcher(self._catch_up)
        self._commands = Batcher(self._append)
        self._receipts = Batcher(self._keep_receipts)

    async def arrive(self, actor: Actor = OPERATOR) -> "Visit":
        """The caller, in a directory that holds everything acknowledged before this call, by any server."""
        await self._arrivals.submit(None)
        return Visit(self.mirror.directory, actor, self.clock(), self, self.mirror.position)

    async def arrive_with(self, token_id: UUID, channel: Channel) -> "Visit":
        arrived = await self.arrive()
        if (token := arrived.directory.tokens.get(token_id)) is None:
            raise Unauthenticated
        visit = arrived.holding(token, channel)
        visit.require_token()
        return visit

    async def submit(self, actor: Actor, command: Command, idempotency_key: str | None = None) -> Done:
        """Returns once the command's events are committed, or raises its refusal."""
        command = command.checked()
        attempt = None if idempotency_key is None else idempotency.attempt(actor, idempotency_key, command)
        return await self._commands.submit(Submission(actor, command, attempt))

    async def rehearse(self, actor: Actor, commands: Iterable[Command]) -> list[Done | Exception]:
        """What they would come to, one after another. It takes no lock, and writes nothing."""
        checked: list[Submission | Exception] = []
        for command in commands:
            try:
                checked.append(Submission(actor, command.checked(), None))
            except Refusal as refusal:
                checked.append(refusal)
        async with self.database.for_account(self.id, snapshot=True) as connection:
            batch = Batch(connection, self.mirror, log.Head(self.mirror.position, self.clock(), 0), self.clock())
            decided = iter(await batch.decide([each for each in checked if isinstance(each, Submission)]))
        return [next(decided) if isinstance(each, Submission) else each for each in checked]

    async def receipt(self, caller: Caller, tool: str, given: Iterable[receipts.Given]) -> None:
        await self.keep(receipts.rows(caller, tool, given, None, [caller.actor.install or self.id]))

    async def keep(self, rows: list[receipts.Row]) -> None:
        await self._receipts.submit(rows)

    async def refused(
        self, caller: Caller, tool: str, refusal: Refusal, named: object, own: UUID | None = None
    ) -> None:
        """It is filed under the place that the call `named`, for its leads to see, and under the scope `own`.

        With neither, it is filed under the account.
        """
        if not refusal.is_recorded:
            refusal.is_recorded = True
            place = caller.directory.scope_ids.get((None, fold_name(named))) if isinstance(named, str) else None
            scopes = [each for each in (place, own) if each] or [self.id]
            await self.keep(receipts.rows(caller, tool, [], refusal.code, scopes))

    async def _catch_up(self, waiting: list[None]) -> list[None]:
        known = self.mirror.position
        async with self.database.connection() as connection:
            head = await log.head(connection, self.id)
        if head is None:
            self._ledger.drop(self.id)
            raise Unauthenticated
        self.database.require_stamp(head.stamp)
        if head.position < known or self.mirror.lacks(head):
            async with self.database.for_account(self.id) as connection:
                await self.mirror.catch_up(connection, head)
        return waiting

    async def _append(self, submissions: list[Submission]) -> list[Done | Exception]:
        erasures = self._ledger.erasures
        async with self.database.for_account(self.id) as connection:
            batch = await Batch.begin(connection, self.mirror, self.clock, self.database.require_stamp)
            # Those that came meanwhile join it. Nothing else commits under the lock, and the clock was read just now.
            results = await batch.run(submissions + self._commands.more())
            saved = batch.saved(self.mirror) if self.on_saved else []
            if erasures and batch.found_done:
                await erasures.catch_up(connection, self.id, batch.head, batch.found_done)
            pending = await erasures.note(self.id, batch.tail.records) if erasures else None
        if batch.tail.records:
            self.mirror.committed(batch.head, batch.tail.records, batch.state.directory)
            self._ledger.appended()
        for listener, each in itertools.product(self.on_saved, saved):
            listener(self, each)
        if erasures and pending:
            await erasures.confirm(pending)
        return results

    async def _keep_receipts(self, calls: list[list[receipts.Row]]) -> list[None]:
        await receipts.write(self.database, self.id, [row for call in calls for row in call])
        return [None] * len(calls)


class Visit(Caller, frozen=True):
    """One request: its caller, its account, and how far the log had come when it arrived."""

    account: Account
    position: int

    def holding(self, token: Token, channel: Channel) -> "Visit":
        return replace(self, actor=Actor(channel, token.person, token.install, token.id))

    async def submit(self, command: Command, idempotency_key: str | None = None) -> Done:
        return await self.account.submit(self.actor, command, idempotency_key)

    async def attempt(self, commands: Sequence[Command], *, dry_run: bool) -> list[Done | Refusal]:
        """Each has its own outcome or refusal. Any other error is raised."""
        if dry_run:
            results: Sequence[Done | BaseException] = await self.account.rehearse(self.actor, commands)
        else:
            results = await asyncio.gather(*map(self.submit, commands), return_exceptions=True)
        for each in results:
            if not isinstance(each, Done | Refusal):
                raise each
        return cast(list[Done | Refusal], results)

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

    async def consult(self, look: Callable[[Context], Result]) -> Result:
        """Runs a part of a command's deciding, with the heads that it asks for, and writes nothing."""
        loaded: set[Need] = set()
        context = Context(self.directory, self.actor, self.now, State(self.directory, loaded), uuid4)
        async with self.account.database.for_account(self.account.id, snapshot=True) as connection:
            while True:
                try:
                    return look(context)
                except Unloaded as stop:
                    await heads.load(connection, context.state, stop.needs)
                    loaded.update(stop.needs)

    def could(self, command: Command) -> bool:
        """Whether a command on the directory would go through. For one that needs heads, `consult`."""
        return bool(command.foresee(Context(self.directory, self.actor, self.now, State(self.directory, set()), uuid4)))

    def reading(self, scopes: Iterable[UUID]) -> AbstractAsyncContextManager[Connection]:
        return self.account.database.for_scopes(self.account.id, scopes)

    async def confirm(self, found: Iterable[Read]) -> None:
        """What was written after the request arrived may have followed the caller's removal. Look again."""
        if newer := {head.scope for head in found if head.position > self.position}:
            later = await self.account.arrive(self.actor)
            later.require_token()
            scopes = [self.directory.scopes[id] for id in newer]
            if any(self.actions(scope) - later.actions(scope) - CHANGING for scope in scopes):
                raise Unavailable("Your access changed during the call. Try again.")


class Ledger:
    def __init__(self, database: Database, clock: Clock = wall_clock, erasures: ErasureList | None = None) -> None:
        self.database, self.clock, self.erasures = database, clock, erasures
        self.meter = throttles.Meter(database)
        self.on_append: list[Callable[[], None]] = []
        self._accounts: dict[UUID, Account] = {}
        self._admitted: dict[bytes, Credential] = {}

    def appended(self) -> None:
        for listener in self.on_append:
            listener()

    def account(self, id: UUID) -> Account:
        if id not in self._accounts:
            self._accounts[id] = Account(self, id)
        return self._accounts[id]

    def drop(self, id: UUID) -> None:
        """For an account that was erased."""
        self._accounts.pop(id, None)

    def queued(self) -> dict[str, int]:
        accounts = self._accounts.values()
        return {
            "commands": sum(each._commands.unanswered for each in accounts),
            "receipts": sum(each._receipts.unanswered for each in accounts),
        }

    async def refresh(self) -> None:
        """So that no directory in this process keeps a name that was erased through another."""
        for account in list(self._accounts.values()):
            with suppress(Unauthenticated):
                await account.arrive()

    async def list_erasures(self) -> None:
        if self.erasures:
            await self.erasures.follow(self.database, self.clock)

    async def positions(self) -> dict[UUID, int]:
        async with self.database.connection() as connection:
            return dict(map(tuple, await connection.fetch("select id, position from daybook.accounts")))

    async def accounts(self) -> dict[str, UUID]:
        """By slug, the oldest first."""
        async with self.database.connection() as connection:
            rows = await connection.fetch("select slug, id from daybook.accounts order by number")
        return {row["slug"]: row["id"] for row in rows}

    async def slug_of(self, account: UUID) -> str:
        async with self.database.connection() as connection:
            slug: str = await connection.fetchval("select slug from daybook.accounts where id = $1", account)
        return slug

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
            await connection.execute("insert into receipt_logs (account) values ($1)", id)
            batch = await Batch.begin(connection, Mirror(id), self.clock, self.database.require_stamp)
            for result in await batch.run([submission]):
                if isinstance(result, Exception):
                    raise result
        self.appended()
        return self.account(id)

    async def find(self, secret: str, *purposes: Purpose) -> tuple[Account, Credential]:
        """The account that a secret names, and what is kept of the secret there, unless that has expired."""
        id = secrets.account_of(secret)
        found = await Credentials(self.database, id, self.clock).find(secrets.hash_of(secret), *purposes)
        if found is None:
            raise Unauthenticated
        return self.account(id), found

    def admit(self, credential: Credential) -> None:
        """Which token a secret is never changes, so a server that has made or looked one up need not ask again."""
        if len(self._admitted) >= ADMITTED_MAX:
            self._admitted = dict(itertools.islice(self._admitted.items(), ADMITTED_MAX // 2, None))
        self._admitted[credential.secret_hash] = credential

    async def authenticate(self, secret: str, channel: Channel, audience: str = "") -> Visit:
        """Whether the token still holds is in the directory, which every request brings up to date anyway."""
        purposes: tuple[Purpose, ...] = ("session",) if channel == "console" else ("key", "access")
        if (credential := self._admitted.get(secrets.hash_of(secret))) is None:
            _, credential = await self.find(secret, *purposes)
            self.admit(credential)
        if credential.purpose not in purposes:
            raise Unauthenticated
        visit = await self.account(secrets.account_of(secret)).arrive_with(credential.subject, channel)
        if credential.purpose == "access" and not policy.access_holds(visit.directory, credential, audience, visit.now):
            raise Unauthenticated
        visit.account.sightings.note(credential.subject, visit.now)
        return visit

    async def throttle(self, rate: limits.Rate, *about: object) -> throttles.Attempt:
        """Counts an attempt, on every server, or refuses it."""
        return await throttles.count(self.database, rate, about, self.clock())

    async def save_sightings(self) -> None:
        for account in list(self._accounts.values()):
            await account.sightings.save()

    async def prune(self) -> None:
        """Drops what is past its time."""
        now = self.clock()
        for account in (await self.accounts()).values():
            async with self.database.for_account(account) as connection:
                await idempotency.prune(connection, account, now)
                await credentials.prune(connection, account, now)
        await throttles.prune(self.database, now)
        await registrations.prune(self.database, now)
        await device_codes.prune(self.database, now)
