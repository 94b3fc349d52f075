"""The digest projection: how much of a budget each revision of each memory takes."""

from ledger import records
from ledger.events import MemoryText, Revision
from ledger.records import Entry
from projections.projection import Projection

BYTES_PER_TOKEN = 4
# The id, scope, author, times and field names that go with each memory.
FRAME_TOKENS = 70


def columns(text: MemoryText) -> tuple[int]:
    return (FRAME_TOKENS + len(records.encode((text.content, text.key, text.tags))) // BYTES_PER_TOKEN,)


def _derive(entry: Entry) -> tuple[int] | None:
    record, text = entry
    return columns(text) if isinstance(record.event, Revision) and isinstance(text, MemoryText) else None


DIGEST = Projection("digest", 1, _derive)
