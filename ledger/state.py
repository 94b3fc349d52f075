"""What commands are decided against: the directory, and the few heads that they asked to have loaded."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple
from uuid import UUID

from ledger.access import directory as directories
from ledger.access.directory import Directory
from ledger.approvals import heads as proposal_heads
from ledger.approvals.heads import ProposalHead
from ledger.events import MemoryEvent, MemoryText, ProposalEvent
from ledger.memory import heads as memory_heads
from ledger.memory.heads import MemoryHead
from ledger.records import Entry

Lookup = Literal["memory", "key", "text", "proposal", "request", "proposals_on"]


class Need(NamedTuple):
    """Heads to load, by an id or a digest."""

    lookup: Lookup
    value: UUID | bytes


class State:
    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        self.memories: dict[UUID, MemoryHead] = {}
        self.proposals: dict[UUID, ProposalHead] = {}
        self.texts: dict[UUID, MemoryText | None] = {}
        self._original = directory
        self._memory_ids: dict[UUID | bytes | None, list[UUID]] = defaultdict(list)

    def load(self, head: MemoryHead | ProposalHead, text: MemoryText | None) -> None:
        """Take in a stored head, unless an earlier command of the batch has already moved past it."""
        if head.id not in self.texts:
            self._put(head, text)

    def evolve(self, entry: Entry) -> None:
        event, payload = entry.record.event, entry.payload
        head: MemoryHead | ProposalHead
        if isinstance(event, MemoryEvent):
            head = memory_heads.evolve(self.memories.get(event.subject), entry)
        elif isinstance(event, ProposalEvent):
            head = proposal_heads.evolve(self.proposals.get(event.subject), entry)
        else:
            if self.directory is self._original:
                self.directory = self.directory.copy()
            directories.evolve(self.directory, entry)
            return
        text = payload if isinstance(payload, MemoryText) else self.texts.get(head.id)
        self._put(head, None if head.state == "erased" else text)

    def live(self, digest: UUID | bytes) -> MemoryHead | None:
        """The oldest live memory with this key digest or text digest."""
        heads = (self.memories[id] for id in self._memory_ids.get(digest, ()))
        found = [head for head in heads if head.state == "live" and digest in (head.key_digest, head.text_digest)]
        return min(found, key=lambda head: head.created_at) if found else None

    def open_request(self, digest: UUID | bytes) -> ProposalHead | None:
        return next((head for head in self.proposals.values() if head.request_digest == digest), None)

    def proposals_on(self, memory: UUID) -> Iterable[ProposalHead]:
        return sorted((head for head in self.proposals.values() if head.memory == memory), key=lambda h: h.created_at)

    def _put(self, head: MemoryHead | ProposalHead, text: MemoryText | None) -> None:
        self.texts[head.id] = text
        if isinstance(head, ProposalHead):
            self.proposals[head.id] = head
        else:
            self.memories[head.id] = head
            self._memory_ids[head.key_digest].append(head.id)
            self._memory_ids[head.text_digest].append(head.id)
