"""The catalogue of events and payloads.

An event holds ids, enums, numbers and times. All free text is in its payload, which can be erased. A released shape
never changes: add one with the next version in its tag.
"""

from datetime import datetime
from typing import Literal
from uuid import UUID

from msgspec import Struct

MemoryType = Literal[
    "constraint",
    "decision",
    "convention",
    "gotcha",
    "procedure",
    "preference",
    "glossary",
    "fact",
    "contact",
    "event",
    "open_question",
    "status",
]
Channel = Literal["mcp", "rest", "operator"]
AccountRole = Literal["member", "admin", "auditor"]
ScopeRole = Literal["member", "lead"]
SharedKind = Literal["project", "team", "organization"]
WriteRule = Literal["open", "reviewed", "curated"]
WritePolicy = Literal["ask", "project", "global"]
ScopeCreators = Literal["admins", "members"]
ChangeKind = Literal["remember", "revise", "forget"]


class Actor(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Who acts: a person, one of their apps (`install` is set), or the operator (no person)."""

    channel: Channel
    person: UUID | None = None
    install: UUID | None = None
    token: UUID | None = None


OPERATOR = Actor("operator")


class _Payload(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="payload"):
    pass


class MemoryText(_Payload, frozen=True, tag="memory.1"):
    content: str
    key: str | None = None
    reference: str | None = None
    details: str | None = None
    tags: tuple[str, ...] = ()
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    supersedes: tuple[UUID, ...] = ()


class PersonText(_Payload, frozen=True, tag="person.1"):
    name: str
    email: str | None = None


class AppText(_Payload, frozen=True, tag="app.1"):
    name: str


class ScopeText(_Payload, frozen=True, tag="scope.1"):
    slug: str
    name: str
    description: str = ""


class Reason(_Payload, frozen=True, tag="reason.1"):
    reason: str


Payload = MemoryText | PersonText | AppText | ScopeText | Reason


class Event(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="event"):
    """`subject` is the id of the thing that the first word of the tag names."""

    subject: UUID


class DirectoryEvent(Event, frozen=True):
    pass


class AccountCreated(DirectoryEvent, frozen=True, tag="account.created.1"):
    solo: bool


class SoloEnded(DirectoryEvent, frozen=True, tag="account.solo_ended.1"):
    pass


class SettingsChanged(DirectoryEvent, frozen=True, tag="account.settings_changed.1"):
    write_policy: WritePolicy
    default_scope: UUID | None
    create_scopes: ScopeCreators


class PersonAdded(DirectoryEvent, frozen=True, tag="person.added.1"):
    role: AccountRole


class RoleChanged(DirectoryEvent, frozen=True, tag="person.role_changed.1"):
    role: AccountRole


class PersonDisabled(DirectoryEvent, frozen=True, tag="person.disabled.1"):
    pass


class PersonEnabled(DirectoryEvent, frozen=True, tag="person.enabled.1"):
    pass


class AppInstalled(DirectoryEvent, frozen=True, tag="app.installed.1"):
    person: UUID


class PersonalAccessChanged(DirectoryEvent, frozen=True, tag="app.personal_access_changed.1"):
    allowed: bool


class TokenIssued(DirectoryEvent, frozen=True, tag="token.issued.1"):
    person: UUID
    install: UUID | None
    expires_at: datetime


class TokenRevoked(DirectoryEvent, frozen=True, tag="token.revoked.1"):
    pass


class ScopeCreated(DirectoryEvent, frozen=True, tag="scope.created.1"):
    kind: SharedKind
    writes: WriteRule


class ScopeDescribed(DirectoryEvent, frozen=True, tag="scope.described.1"):
    pass


class WriteRuleChanged(DirectoryEvent, frozen=True, tag="scope.write_rule_changed.1"):
    writes: WriteRule


class ScopeArchived(DirectoryEvent, frozen=True, tag="scope.archived.1"):
    pass


class ScopeUnarchived(DirectoryEvent, frozen=True, tag="scope.unarchived.1"):
    pass


class MemberSet(DirectoryEvent, frozen=True, tag="scope.member_set.1"):
    person: UUID
    role: ScopeRole


class MemberRemoved(DirectoryEvent, frozen=True, tag="scope.member_removed.1"):
    person: UUID


class GrantGiven(DirectoryEvent, frozen=True, tag="grant.given.1"):
    scope: UUID
    install: UUID
    expires_at: datetime


class GrantRevoked(DirectoryEvent, frozen=True, tag="grant.revoked.1"):
    scope: UUID
    install: UUID


class MemoryEvent(Event, frozen=True):
    scope: UUID


class Approval(Struct, frozen=True, forbid_unknown_fields=True):
    """On a change that came from a proposal. The record's actor is the lead, and this is who wrote it."""

    proposal: UUID
    proposer: Actor


class Revision(MemoryEvent, frozen=True):
    """A memory's whole state, with a `MemoryText` payload."""

    revision: int
    type: MemoryType
    approval: Approval | None = None


class MemoryRemembered(Revision, frozen=True, tag="memory.remembered.1"):
    pass


class MemoryRevised(Revision, frozen=True, tag="memory.revised.1"):
    pass


class MemoryRestored(Revision, frozen=True, tag="memory.restored.1"):
    pass


class MemoryForgotten(MemoryEvent, frozen=True, tag="memory.forgotten.1"):
    revision: int
    approval: Approval | None = None


class MemorySuperseded(MemoryEvent, frozen=True, tag="memory.superseded.1"):
    """It stops being true at `until`, which is when its successor starts, or else at once."""

    revision: int
    by: UUID
    until: datetime | None
    approval: Approval | None = None


class MemoryErased(MemoryEvent, frozen=True, tag="memory.erased.1"):
    revision: int


class ProposalEvent(Event, frozen=True):
    scope: UUID


class ProposalMade(ProposalEvent, frozen=True, tag="proposal.made.1"):
    change: ChangeKind
    memory: UUID
    base_revision: int
    type: MemoryType


class ProposalApproved(ProposalEvent, frozen=True, tag="proposal.approved.1"):
    memory: UUID


class ProposalRejected(ProposalEvent, frozen=True, tag="proposal.rejected.1"):
    pass


class ProposalErased(ProposalEvent, frozen=True, tag="proposal.erased.1"):
    pass


AnyEvent = (
    AccountCreated
    | SoloEnded
    | SettingsChanged
    | PersonAdded
    | RoleChanged
    | PersonDisabled
    | PersonEnabled
    | AppInstalled
    | PersonalAccessChanged
    | TokenIssued
    | TokenRevoked
    | ScopeCreated
    | ScopeDescribed
    | WriteRuleChanged
    | ScopeArchived
    | ScopeUnarchived
    | MemberSet
    | MemberRemoved
    | GrantGiven
    | GrantRevoked
    | MemoryRemembered
    | MemoryRevised
    | MemoryRestored
    | MemoryForgotten
    | MemorySuperseded
    | MemoryErased
    | ProposalMade
    | ProposalApproved
    | ProposalRejected
    | ProposalErased
)

# Appending one of these deletes the payload of every earlier event with the same subject.
ERASURES = (MemoryErased, ProposalErased)


def action_of(kind: type[Event]) -> str:
    """The tag without its version, such as `memory.revised`."""
    return str(kind.__struct_config__.tag).rpartition(".")[0]
