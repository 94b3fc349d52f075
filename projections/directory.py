"""The directory as callers see it: people, scopes, tokens, apps, grants and settings."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from msgspec import Struct

from ledger.access import policy
from ledger.access.caller import Caller
from ledger.access.directory import Grant, Install, Person, Scope, ScopeKind, Token
from ledger.access.policy import Action
from ledger.events import AccountRole, ScopeCreators, ScopeRole, WritePolicy, WriteRule
from projections.memory.views import app_of, name_of


class PersonView(Struct, rename="camel", omit_defaults=True):
    id: UUID
    name: str
    role: AccountRole
    enabled: bool
    created_at: datetime
    email: str | None = None


class GrantView(Struct, rename="camel"):
    id: UUID
    scope: str
    person: str
    app: str
    given_by: str
    expires_at: datetime


class ScopeView(Struct):
    slug: str
    name: str
    kind: ScopeKind
    description: str
    fixed: bool
    archived: bool
    writes: WriteRule
    may: list[Action]
    grants: list[GrantView]


class MemberView(Struct):
    id: UUID
    name: str
    role: ScopeRole


class TokenView(Struct, rename="camel"):
    id: UUID
    person: str
    app: str | None
    state: Literal["active", "expired", "revoked", "disabled"]
    created_at: datetime
    expires_at: datetime


class AppView(Struct):
    name: str
    scope: str
    personal: bool


class SettingsView(Struct, rename="camel"):
    solo: bool
    write_policy: WritePolicy
    default_scope: str | None
    create_scopes: ScopeCreators


def person_view(caller: Caller, person: Person) -> PersonView:
    email = person.email if caller.has("inspect") or person.id == caller.actor.person else None
    return PersonView(person.id, person.name, person.role, person.enabled, person.created_at, email)


def person(caller: Caller, name_or_id: str) -> PersonView:
    caller.require("in_person")
    return person_view(caller, caller.person(name_or_id))


def people(caller: Caller) -> list[PersonView]:
    caller.require("in_person")
    return [person_view(caller, person) for person in caller.directory.people.values()]


def grant_view(caller: Caller, grant: Grant) -> GrantView:
    install, slug = caller.directory.installs[grant.install], caller.directory.scopes[grant.scope].slug
    holder, giver = name_of(caller, install.person), name_of(caller, grant.given_by)
    return GrantView(grant.id, slug, holder, install.name, giver, grant.expires_at)


def grant(caller: Caller, id: UUID | None) -> GrantView:
    return grant_view(caller, caller.grant(id))


def grants(caller: Caller) -> list[GrantView]:
    caller.require("in_person")
    return [grant_view(caller, grant) for grant in caller.grants()]


def scope_views(caller: Caller, scopes: list[Scope]) -> list[ScopeView]:
    held: dict[UUID, list[GrantView]] = {}
    for grant in caller.grants():
        held.setdefault(grant.scope, []).append(grant_view(caller, grant))
    return [
        ScopeView(
            slug=caller.slug(scope),
            name=scope.name,
            kind=scope.kind,
            description=scope.description,
            fixed=scope.owner is not None or scope.kind == "global",
            archived=scope.archived,
            writes=scope.writes,
            may=sorted(caller.actions(scope)),
            grants=held.get(scope.id, []),
        )
        for scope in scopes
    ]


def scope(caller: Caller, slug: str) -> ScopeView:
    return scope_views(caller, [caller.scope(slug)])[0]


def members(caller: Caller, slug: str) -> list[MemberView]:
    caller.require("in_person")
    scope, directory = caller.scope(slug), caller.directory
    people = directory.people.values() if scope.kind == "global" else map(directory.people.__getitem__, scope.members)
    return [MemberView(each.id, each.name, role) for each in people if (role := policy.role_in(scope, each))]


def token_view(caller: Caller, token: Token) -> TokenView:
    view = TokenView(
        token.id,
        name_of(caller, token.person),
        app_of(caller, token.install),
        "active",
        token.created_at,
        token.expires_at,
    )
    if not policy.token_holds(caller.directory, token, caller.now):
        enabled = caller.directory.people[token.person].enabled
        view.state = "revoked" if token.revoked else "expired" if enabled else "disabled"
    return view


def tokens(caller: Caller) -> list[TokenView]:
    caller.require("in_person")
    return [token_view(caller, token) for token in caller.directory.tokens.values() if caller.sees_token(token)]


def app_view(caller: Caller, install: Install) -> AppView:
    return AppView(install.name, caller.directory.scopes[install.id].slug, install.personal)


def apps(caller: Caller) -> list[AppView]:
    caller.require("in_person")
    return [app_view(caller, each) for each in caller.directory.installs.values() if each.person == caller.actor.person]


def settings(caller: Caller) -> SettingsView:
    caller.require("inspect")
    directory, settings = caller.directory, caller.directory.settings
    default = directory.scopes[settings.default_scope].slug if settings.default_scope else None
    return SettingsView(directory.solo, settings.write_policy, default, settings.create_scopes)
