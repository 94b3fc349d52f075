"""All that one run has read, in files with no name. So a source is never kept waiting for the ledger."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from uuid import UUID

from connectors.records import Failed, Record
from connectors.sources.source import Source, SourceFailed
from ledger import limits
from ledger.access.directory import Connection
from ledger.events import MemoryText
from ledger.memory.facts import Fact
from ledger.screening.orders import REASONS, flags_of


class Spool(ExitStack):
    """Closing it stops `fill` at the next record."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection
        self._files = {id: self.enter_context(tempfile.TemporaryFile()) for id in connection.fed}  # noqa: SIM115

    def fill(self, source: Source) -> Source:
        places, home, size = self._connection.text.places, self._connection.scope, 0
        for record in source.records():
            size += self._files[places.get(record.file, home)].write(pickle.dumps(record))
            if size > limits.READING_MAX_BYTES:
                raise SourceFailed(f"The source has over {limits.READING_MAX_BYTES >> 20} MiB. Read less of it.")
        return source

    def records(self, scope: UUID, *, is_reviewed: bool) -> Iterator[Record]:
        file = self._files[scope]
        file.seek(0)
        with suppress(EOFError):
            while True:
                record: Record = pickle.load(file)
                yield record if is_reviewed else _screened(record)


def _screened(record: Record) -> Record:
    """Strangers write to mailboxes and trackers, and no lead stands between a personal one and its assistants."""
    fact = record.item
    if isinstance(fact, Fact) and (
        flags := flags_of(MemoryText(fact.content, fact.key, fact.reference, fact.details, fact.tags))
    ):
        return record._replace(item=Failed(" ".join(REASONS[each] for each in flags)))
    return record
