"""What a reader makes of its source. Each thing in the source is one record, whatever becomes of it."""

from typing import NamedTuple

from ledger.graph.asked import EntityAsked, Relation
from ledger.memory.facts import Fact


class Skipped(NamedTuple):
    """It holds no fact, as a template does."""

    reason: str


class Failed(NamedTuple):
    """It could not be read. The reason names the cause and the fix, and does not quote the text."""

    reason: str


Item = Fact | EntityAsked | Relation | Skipped | Failed


class Record(NamedTuple):
    """`line` is 0 for a file as a whole. `note` tells the user what was left out or changed on the way.

    A fact with no `source` is known by its words. Once those change, it revises the one of its file that it is most
    like. `branch` is that of an entity or a link.
    """

    file: str
    line: int
    item: Item
    note: str | None = None
    branch: str | None = None
