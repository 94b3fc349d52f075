"""The directory: an account's people, apps, tokens, scopes and grants, as a pure fold of its events."""

import unicodedata
from datetime import datetime
from typing import Literal
from uuid import UUID, uuid5

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from ledger import events, limits
from ledger.events import AccountRole, ScopeCreators, ScopeRole, SharedKind, WritePolicy, WriteRule
from ledger.records import Entry

ScopeKind = SharedKind | Literal["global", "private", "personal", "agent"]
RESERVED_SLUGS = ("global", "private", "personal", "agent")


class Person(Struct, frozen=True):
    id: UUID
    name: str
    email: str | None
    role: AccountRole
    created_at: datetime
    enabled: bool = True


class Install(Struct, frozen=True):
    """One app of one person. Its id is also the id of its `agent` scope."""

    id: UUID
    person: UUID
    name: str
    personal: bool = False


class Token(Struct, frozen=True):
    id: UUID
    person: UUID
    install: UUID | None
    created_at: datetime
    expires_at: datetime
    revoked: bool = False


class Scope(Struct, frozen=True):
    id: UUID
    kind: ScopeKind
    slug: str
    name: str
    created_at: datetime
    description: str = ""
    writes: WriteRule = "open"
    archived: bool = False
    owner: UUID | None = None
    members: dict[UUID, ScopeRole] = field(default_factory=dict)


class Grant(Struct, frozen=True):
    id: UUID
    scope: UUID
    install: UUID
    given_by: UUID | None
    expires_at: datetime


class Settings(Struct, frozen=True):
    write_policy: WritePolicy = "ask"
    default_scope: UUID | None = None
    create_scopes: ScopeCreators = "admins"


class Directory(Struct):
    """Requests share one instance, so only a fresh `copy` is ever evolved. Its values are replaced, never changed."""

    account: UUID
    solo: bool = False
    settings: Settings = Settings()
    people: dict[UUID, Person] = {}
    installs: dict[UUID, Install] = {}
    tokens: dict[UUID, Token] = {}
    scopes: dict[UUID, Scope] = {}
    grants: dict[tuple[UUID, UUID], Grant] = {}  # by install and scope
    person_ids: dict[str, UUID] = {}  # by folded name
    scope_ids: dict[tuple[UUID | None, str], UUID] = {}  # by owner and folded slug
    scopes_of: dict[UUID, frozenset[UUID]] = {}  # those that a person owns or has joined

    def copy(self) -> "Directory":
        values = [dict(value) if isinstance(value, dict) else value for value in astuple(self)]
        return Directory(*values)  # type: ignore[arg-type]

    @property
    def global_scope(self) -> Scope:
        return self.scopes[self.scope_ids[None, "global"]]

    @property
    def owner(self) -> Person:
        return next(iter(self.people.values()))

    def install_named(self, person: UUID, name: str) -> Install | None:
        found = self.scope_ids.get((person, agent_slug(name)))
        return self.installs[found] if found else None


def fold_name(name: str) -> str:
    # What is far longer than any name matches none, and could be slow to normalize.
    return unicodedata.normalize("NFC", name.strip()[: 8 * limits.NAME_MAX_CHARACTERS]).casefold()


def agent_slug(app: str) -> str:
    return f"agent:{fold_name(app)}"


def evolve(directory: Directory, entry: Entry) -> None:
    """Apply one directory event. A payload that is gone leaves the id in place of the name."""
    record, text = entry
    event, at = record.event, record.at
    subject = event.subject
    people, scopes = directory.people, directory.scopes
    match event:
        case events.AccountCreated():
            directory.solo = event.solo
            _add_scope(directory, Scope(uuid5(subject, "global"), "global", "global", "Global", at, writes="reviewed"))
        case events.SoloEnded():
            directory.solo = False
        case events.SettingsChanged():
            directory.settings = Settings(event.write_policy, event.default_scope, event.create_scopes)
        case events.PersonAdded():
            person = text if isinstance(text, events.PersonText) else events.PersonText(str(subject))
            people[subject] = Person(subject, person.name, person.email, event.role, at)
            directory.person_ids[fold_name(person.name)] = subject
            directory.scopes_of[subject] = frozenset()
            for kind in ("private", "personal"):
                _add_scope(directory, Scope(uuid5(subject, kind), kind, kind, kind.title(), at, owner=subject))
        case events.RoleChanged():
            people[subject] = replace(people[subject], role=event.role)
        case events.PersonDisabled() | events.PersonEnabled():
            people[subject] = replace(people[subject], enabled=isinstance(event, events.PersonEnabled))
        case events.AppInstalled():
            name = text.name if isinstance(text, events.AppText) else str(subject)
            directory.installs[subject] = Install(subject, event.person, name)
            _add_scope(directory, Scope(subject, "agent", agent_slug(name), name, at, owner=event.person))
        case events.PersonalAccessChanged():
            directory.installs[subject] = replace(directory.installs[subject], personal=event.allowed)
        case events.TokenIssued():
            directory.tokens[subject] = Token(subject, event.person, event.install, at, event.expires_at)
        case events.TokenRevoked():
            directory.tokens[subject] = replace(directory.tokens[subject], revoked=True)
        case events.ScopeCreated():
            named = text if isinstance(text, events.ScopeText) else events.ScopeText(str(subject), str(subject))
            _add_scope(
                directory, Scope(subject, event.kind, named.slug, named.name, at, named.description, event.writes)
            )
        case events.ScopeDescribed():
            if isinstance(text, events.ScopeText):
                scopes[subject] = replace(scopes[subject], name=text.name, description=text.description)
        case events.WriteRuleChanged():
            scopes[subject] = replace(scopes[subject], writes=event.writes)
        case events.ScopeArchived() | events.ScopeUnarchived():
            scopes[subject] = replace(scopes[subject], archived=isinstance(event, events.ScopeArchived))
        case events.MemberSet():
            scopes[subject] = replace(scopes[subject], members=scopes[subject].members | {event.person: event.role})
            directory.scopes_of[event.person] |= {subject}
        case events.MemberRemoved():
            others = {member: role for member, role in scopes[subject].members.items() if member != event.person}
            scopes[subject] = replace(scopes[subject], members=others)
            directory.scopes_of[event.person] -= {subject}
        case events.GrantGiven():
            grant = Grant(subject, event.scope, event.install, record.actor.person, event.expires_at)
            directory.grants[event.install, event.scope] = grant
        case events.GrantRevoked():
            del directory.grants[event.install, event.scope]
        case _:
            raise TypeError(f"{type(event).__name__} is not a directory event")


def _add_scope(directory: Directory, scope: Scope) -> None:
    directory.scopes[scope.id] = scope
    directory.scope_ids[scope.owner, scope.slug] = scope.id
    if scope.owner:
        directory.scopes_of[scope.owner] |= {scope.id}
