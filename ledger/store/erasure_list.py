"""The list of erasures, kept outside the database so that a restore can reapply them. It also has withdrawn access.

It is a folder with a file for each account: a header, then copies of events, which hold no text. The process that
appends such an event writes it to a pending file before it commits, and adds it to the account's file afterwards. Every
process also copies it from the log a few seconds later, so each host has the whole list. An event can be in it twice.

A pending file that stays is of a commit whose outcome was never learnt. It counts until the log has been asked.
One that did commit, when the account's file could not be written, is renamed and counts for good.
A retry that finds its work done copies from the log before it is acknowledged, since it may be on another host.
"""

import asyncio
import fcntl
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple
from uuid import UUID, uuid4

import msgspec
from msgspec import Struct

from ledger import records
from ledger.erasure.reapplying import is_erasing, is_listed
from ledger.records import Record
from ledger.refusals import SetupError, Unauthenticated, Unavailable
from ledger.store import log
from ledger.store.database import Connection, Database
from ledger.store.folders import sync_folder

_HEADER_BYTES = 200
_LINE_MAX_BYTES = 4_096
_PAGE_EVENTS = 20_000
_COMMIT_MAX_SECONDS = 600
_ANY_ID = "-".join("[0-9a-f]" * count for count in (8, 4, 4, 4, 12))
_CANDIDATES = """select body from events
where account = $1 and position > $2 and position <= $3 and (erases or stream = 'directory') order by position"""


class Header(Struct, tag_field="format", tag="daybook-erasures/1"):
    """The list lacks none of the first `position` events, the last of them `at`. It was last followed at `through`."""

    position: int = 0
    at: datetime | None = None
    through: datetime | None = None


class Pending(NamedTuple):
    account: UUID
    listed: list[Record]
    path: Path


class Unwritable(Unavailable):
    def __init__(self, error: OSError) -> None:
        super().__init__(
            f"Nothing can be erased, because the list of erasures cannot be written: {error.strerror}. "
            "The operator must mend the folder `erasures` in the data folder, or set DAYBOOK_ERASURES."
        )


class ErasureList:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    async def note(self, account: UUID, appended: Iterable[Record]) -> Pending | None:
        """Before they commit, under the account's lock.

        A full disk refuses an erasure, but must not keep a token from being revoked.
        """
        if not (listed := [each for each in appended if is_listed(each.event)]):
            return None
        pending = Pending(account, listed, self._path(account, f"{uuid4().hex}.pending"))
        try:
            await asyncio.to_thread(self._add, pending.path, listed, None)
        except OSError as error:
            if any(is_erasing(each.event) for each in listed):
                raise Unwritable(error) from None
        return pending

    async def confirm(self, pending: Pending) -> None:
        """After the commit, and before it is acknowledged: from now on they count even if the log loses them."""
        with suppress(OSError):
            await asyncio.to_thread(self._confirm, pending)

    async def catch_up(self, connection: Connection, account: UUID, head: log.Head, found_done: list[UUID]) -> None:
        """Under the account's lock, for commands that found their work on these subjects done.

        Whatever did that work may never have been confirmed, and this answer is then its only acknowledgement.
        """
        try:
            if not _reaches(last := self.header(account) or Header(), head):
                await self._copy(connection, account, last, head.position)
                header = Header(head.position, head.at, last.through)
                await asyncio.to_thread(self._add, self._path(account), [], header)
        except (TimeoutError, ConnectionError):
            raise
        except OSError as error:
            if any(is_erasing(each.record.event) for each in await log.read_subjects(connection, account, found_done)):
                raise Unwritable(error) from None

    def note_account(self, account: UUID, has_committed: bool) -> None:
        """Before its erasure commits, and again after. What was erased in it stays listed in case it does not."""
        try:
            if not (mark := self._path(account, "erased" if has_committed else "erasing")).exists():
                self._create(mark)
                for path in self._apart(account) if has_committed else ():
                    path.unlink(missing_ok=True)
            if has_committed:
                self._path(account, "erasing").unlink(missing_ok=True)
                self._path(account).unlink(missing_ok=True)
        except OSError as error:
            raise Unwritable(error) from None

    async def follow(self, database: Database, clock: Callable[[], datetime]) -> None:
        """Copies what was appended through other processes."""
        now, ended = clock(), await self._outlast_pending(database)
        async with database.connection() as connection:
            heads = await connection.fetch("select id, position, at from daybook.accounts")
            erased = await connection.fetch("select id from daybook.erased_accounts")
        for (account,) in erased:
            self.note_account(account, has_committed=True)
        try:
            for account, position, at in heads:
                self._take_back(account)
                await self._follow(database, account, Header(position, at, now))
            # Whatever in these did commit has just been copied, or went with its account.
            for account, *_ in (*heads, *erased):
                for path in ended.get(account, ()):
                    path.unlink(missing_ok=True)
        except OSError as error:
            raise Unwritable(error) from None

    def is_erased(self, account: UUID) -> bool:
        return any(self._path(account, suffix).exists() for suffix in ("erasing", "erased"))

    def header(self, account: UUID) -> Header | None:
        with suppress(FileNotFoundError, msgspec.DecodeError), self._path(account).open("rb") as file:
            return msgspec.json.decode(file.read(_HEADER_BYTES), type=Header)
        return None

    def read(self, account: UUID) -> Iterator[Record]:
        # In the order in which an event moves, so that one which moves meanwhile is not missed.
        for path in chain(self._apart(account), [self._path(account)]):
            yield from _records_in(path)

    def _apart(self, account: UUID) -> Iterator[Path]:
        for suffix in ("pending", "committed"):
            yield from list(self.folder.glob(f"{account}.*.{suffix}"))

    def _confirm(self, pending: Pending) -> None:
        try:
            self._add(self._path(pending.account), pending.listed, None)
        except OSError:
            pending.path.rename(pending.path.with_suffix(".committed"))
            sync_folder(self.folder)
        else:
            pending.path.unlink()

    async def _outlast_pending(self, database: Database) -> dict[UUID, list[Path]]:
        """Their writers held the account's lock. Once that has been taken, each has committed or never will."""
        found: dict[UUID, list[Path]] = {}
        for path in self.folder.glob(f"{_ANY_ID}.*.pending"):
            found.setdefault(UUID(path.name.partition(".")[0]), []).append(path)
        for account in found:
            with suppress(Unauthenticated):
                async with database.for_account(account) as connection:
                    await log.lock(connection, account)
        return found

    def _take_back(self, account: UUID) -> None:
        """It is there, so an erasure that was noted long ago never committed. Every restore would drop it."""
        with suppress(FileNotFoundError):
            if (path := self._path(account, "erasing")).stat().st_mtime < time.time() - _COMMIT_MAX_SECONDS:
                path.unlink()

    async def _follow(self, database: Database, account: UUID, head: Header) -> None:
        if not _reaches(last := self.header(account) or Header(), head):
            async with database.for_account(account) as connection:
                await self._copy(connection, account, last, head.position)
        await asyncio.to_thread(self._add, self._path(account), [], head)

    async def _copy(self, connection: Connection, account: UUID, last: Header, until: int) -> None:
        # After a restore, that position is another event's.
        start = last.position if await log.time_of(connection, account, last.position) == last.at else 0
        for after in range(start, until, _PAGE_EVENTS):
            rows = await connection.fetch(_CANDIDATES, account, after, min(after + _PAGE_EVENTS, until))
            if found := [each for (body,) in rows if is_listed((each := records.decode_record(body)).event)]:
                await asyncio.to_thread(self._add, self._path(account), found, None)

    def _add(self, path: Path, listed: list[Record], header: Header | None) -> None:
        with self._locked(path) as file:
            if listed:
                start = file.seek(max(0, file.seek(0, os.SEEK_END) - _LINE_MAX_BYTES))
                file.truncate(file.seek(start + file.read().rfind(b"\n") + 1))
                file.writelines(records.encode(each) + b"\n" for each in listed)
                file.flush()
                os.fsync(file.fileno())
            if header:
                file.seek(0)
                file.write(_padded(header))

    @contextmanager
    def _locked(self, path: Path) -> Iterator[BinaryIO]:
        if not path.exists():
            self._create(path)
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_size < _HEADER_BYTES:
                file.write(_padded(Header()))
            yield file

    def _create(self, path: Path) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(0o700, exist_ok=True)
        path.touch(0o600)
        for made in (self.folder, path):
            # Root's command must not leave a file that the server's own user cannot add to.
            if os.geteuid() == 0 and made.stat().st_uid == 0 and (owner := made.parent.stat()).st_uid:
                os.chown(made, owner.st_uid, owner.st_gid, follow_symlinks=False)
            sync_folder(made.parent)

    def _path(self, account: UUID, suffix: str = "jsonl") -> Path:
        return self.folder / f"{account}.{suffix}"


def _reaches(last: Header, head: Header | log.Head) -> bool:
    return (last.position, last.at) == (head.position, head.at)


def _records_in(path: Path) -> Iterator[Record]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(_HEADER_BYTES)
        # A last line with no end was being written when its process died, and so was never acknowledged.
        for number, line in enumerate((each for each in file if each.endswith(b"\n")), 2):
            try:
                yield records.decode_record(line)
            except msgspec.DecodeError:
                raise SetupError(
                    f"Line {number:,} of {path} is damaged, or from a newer Daybook. Use another copy of the list."
                ) from None


def _padded(header: Header) -> bytes:
    return records.encode(header).ljust(_HEADER_BYTES - 1) + b"\n"
