"""Events about people, places and rights."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from ledger.events.words import (
    AccountRole,
    ClientOrigin,
    Event,
    GrantAccess,
    LinkKind,
    ResourceKind,
    ScopeCreators,
    ScopeRole,
    SharedKind,
    SwitchName,
    TokenKind,
    Verifier,
    WritePolicy,
    WriteRule,
)


class DirectoryEvent(Event, frozen=True):
    pass


class AccountCreated(DirectoryEvent, frozen=True, tag="account.created.1"):
    solo: bool


class SoloStarted(DirectoryEvent, frozen=True, tag="account.solo_started.1"):
    person: UUID


class SoloEnded(DirectoryEvent, frozen=True, tag="account.solo_ended.1"):
    pass


class SealKeyAdded(DirectoryEvent, frozen=True, tag="account.seal_key_added.1"):
    """It signs every seal from this event on. `endorsement` is a signature by the key before it."""

    public_key: bytes
    endorsement: bytes | None


class AccountRestored(DirectoryEvent, frozen=True, tag="account.restored.1"):
    """The log forks here: what followed the event before this one, after the backup was taken, is not in it.

    `reached` is how many events the lost branch is known to have had. `erasures_through` is the time up to which
    erasures were known and reapplied, and is None if there was no list of them.
    """

    backup_at: datetime
    reached: int | None
    erasures_through: datetime | None


class SettingsChanged(DirectoryEvent, frozen=True, tag="account.settings_changed.1"):
    write_policy: WritePolicy
    default_scope: UUID | None
    create_scopes: ScopeCreators


class SwitchSet(DirectoryEvent, frozen=True, tag="account.switch_set.1"):
    """With no `scope` it is the account's own level. With no `value`, that level inherits again."""

    scope: UUID | None
    switch: SwitchName
    value: int | None
    locked: bool
    may_loosen: bool


class PersonAdded(DirectoryEvent, frozen=True, tag="person.added.1"):
    role: AccountRole
    verified_by: Verifier | None = None


class BotAdded(DirectoryEvent, frozen=True, tag="bot.added.1"):
    sponsor: UUID
    hourly_limit: int | None


class BotChanged(DirectoryEvent, frozen=True, tag="bot.changed.1"):
    hourly_limit: int | None


class HomeTeamSet(DirectoryEvent, frozen=True, tag="person.home_team_set.1"):
    team: UUID | None


class RoleChanged(DirectoryEvent, frozen=True, tag="person.role_changed.1"):
    role: AccountRole


class PersonDisabled(DirectoryEvent, frozen=True, tag="person.disabled.1"):
    pass


class PersonEnabled(DirectoryEvent, frozen=True, tag="person.enabled.1"):
    pass


class PersonErased(DirectoryEvent, frozen=True, tag="person.erased.1"):
    pass


class AddressChanged(DirectoryEvent, frozen=True, tag="person.address_changed.1"):
    verified_by: Verifier | None


class LoginEvent(DirectoryEvent, frozen=True):
    """A change to how a person signs in."""


class LinkIssued(LoginEvent, frozen=True, tag="person.link_issued.1"):
    """It has an `AddressText` if only that address was given the link."""

    link: UUID
    kind: LinkKind
    expires_at: datetime


class LinkRedeemed(LoginEvent, frozen=True, tag="person.link_redeemed.1"):
    kind: LinkKind


class PasswordSet(LoginEvent, frozen=True, tag="person.password_set.1"):
    pass


class TotpEnabled(LoginEvent, frozen=True, tag="person.totp_enabled.1"):
    pass


class TotpDisabled(LoginEvent, frozen=True, tag="person.totp_disabled.1"):
    pass


class RecoveryCodesReplaced(LoginEvent, frozen=True, tag="person.recovery_codes_replaced.1"):
    pass


class RecoveryCodeUsed(LoginEvent, frozen=True, tag="person.recovery_code_used.1"):
    pass


class IdentityLinked(LoginEvent, frozen=True, tag="person.identity_linked.1"):
    """From here on the person signs in through their company, and has no password."""


class OAuthClientAdded(DirectoryEvent, frozen=True, tag="oauth_client.added.1"):
    origin: ClientOrigin


class OAuthClientDescribed(DirectoryEvent, frozen=True, tag="oauth_client.described.1"):
    pass


class OAuthClientDisabled(DirectoryEvent, frozen=True, tag="oauth_client.disabled.1"):
    pass


class OAuthClientEnabled(DirectoryEvent, frozen=True, tag="oauth_client.enabled.1"):
    pass


class AppInstalled(DirectoryEvent, frozen=True, tag="app.installed.1"):
    person: UUID


class PersonalAccessChanged(DirectoryEvent, frozen=True, tag="app.personal_access_changed.1"):
    allowed: bool


class AppClientSet(DirectoryEvent, frozen=True, tag="app.client_set.1"):
    client: UUID | None


class AppErased(DirectoryEvent, frozen=True, tag="app.erased.1"):
    pass


class PreferencesSet(DirectoryEvent, frozen=True, tag="app.preferences_set.1"):
    """The subject is one app, or a person for all their apps."""

    place: UUID | None
    budget_tokens: int | None


class TokenIssued(DirectoryEvent, frozen=True, tag="token.issued.1"):
    person: UUID
    install: UUID | None
    expires_at: datetime
    kind: TokenKind = "key"
    oauth_client: UUID | None = None


class TokenRevoked(DirectoryEvent, frozen=True, tag="token.revoked.1"):
    pass


class AccessTokenRevoked(DirectoryEvent, frozen=True, tag="token.access_revoked.1"):
    """One access token of the bot's secret that is the subject."""

    access: UUID


class TokenErased(DirectoryEvent, frozen=True, tag="token.erased.1"):
    pass


class ScopeCreated(DirectoryEvent, frozen=True, tag="scope.created.1"):
    kind: SharedKind
    writes: WriteRule
    parent: UUID | None = None
    client: UUID | None = None


class ScopeMoved(DirectoryEvent, frozen=True, tag="scope.moved.1"):
    parent: UUID | None


class ScopeLinked(DirectoryEvent, frozen=True, tag="scope.linked.1"):
    client: UUID | None


class OrganizationAdminSet(DirectoryEvent, frozen=True, tag="scope.admin_set.1"):
    person: UUID
    is_admin: bool


class ScopeDescribed(DirectoryEvent, frozen=True, tag="scope.described.1"):
    pass


class WriteRuleChanged(DirectoryEvent, frozen=True, tag="scope.write_rule_changed.1"):
    writes: WriteRule


class ScopeArchived(DirectoryEvent, frozen=True, tag="scope.archived.1"):
    pass


class ScopeUnarchived(DirectoryEvent, frozen=True, tag="scope.unarchived.1"):
    pass


class ScopeErased(DirectoryEvent, frozen=True, tag="scope.erased.1"):
    pass


class WritesReverted(DirectoryEvent, frozen=True, tag="scope.writes_reverted.1"):
    """The events that compensate for those writes follow it. It shows that there were any, so is filed with them."""

    person: UUID
    install: UUID | None
    since: datetime
    until: datetime

    @property
    def scope(self) -> UUID:
        return self.subject


class MemberSet(DirectoryEvent, frozen=True, tag="scope.member_set.1"):
    person: UUID
    role: ScopeRole
    admin_joins: bool = False


class MemberRemoved(DirectoryEvent, frozen=True, tag="scope.member_removed.1"):
    person: UUID


class GrantEvent(DirectoryEvent, frozen=True):
    """`person` is the holder, or the one whose app holds it."""

    scope: UUID
    person: UUID


class GrantGiven(GrantEvent, frozen=True, tag="grant.given.1"):
    install: UUID | None
    access: GrantAccess
    expires_at: datetime


class GrantAccepted(GrantEvent, frozen=True, tag="grant.accepted.1"):
    pass


class GrantShortened(GrantEvent, frozen=True, tag="grant.shortened.1"):
    expires_at: datetime


class GrantRevoked(GrantEvent, frozen=True, tag="grant.revoked.1"):
    pass


class GrantErased(GrantEvent, frozen=True, tag="grant.erased.1"):
    pass


class ResourceSaved(DirectoryEvent, frozen=True, tag="resource.saved.1"):
    scope: UUID
    kind: ResourceKind
    restricted: bool


class ResourceRemoved(DirectoryEvent, frozen=True, tag="resource.removed.1"):
    scope: UUID


class ConnectionEvent(DirectoryEvent, frozen=True):
    """It is filed under its `scope` and not under the account, so that a personal one is its owner's alone."""

    scope: UUID


class ConnectionSaved(ConnectionEvent, frozen=True, tag="connection.saved.1"):
    """It is `aimed` if this sets where it reads from or what it feeds."""

    revision: int
    minutes: int
    aimed: bool
    secret_given: bool


class ConnectionApproved(ConnectionEvent, frozen=True, tag="connection.approved.1"):
    revision: int


class ConnectionSwitched(ConnectionEvent, frozen=True, tag="connection.switched.1"):
    enabled: bool


class ConnectionRemoved(ConnectionEvent, frozen=True, tag="connection.removed.1"):
    pass


class ErasureEvent(DirectoryEvent, frozen=True):
    pass


class ErasureScheduled(ErasureEvent, frozen=True, tag="erasure.scheduled.1"):
    of: Literal["person", "client"]
    target: UUID
    purge_at: datetime


class ErasureCancelled(ErasureEvent, frozen=True, tag="erasure.cancelled.1"):
    pass


class ErasureFinished(ErasureEvent, frozen=True, tag="erasure.finished.1"):
    pass


AnyDirectoryEvent = (
    AccountCreated
    | SoloStarted
    | SoloEnded
    | SettingsChanged
    | SwitchSet
    | PersonAdded
    | BotAdded
    | BotChanged
    | HomeTeamSet
    | RoleChanged
    | PersonDisabled
    | PersonEnabled
    | AddressChanged
    | LinkIssued
    | LinkRedeemed
    | PasswordSet
    | TotpEnabled
    | TotpDisabled
    | RecoveryCodesReplaced
    | RecoveryCodeUsed
    | IdentityLinked
    | OAuthClientAdded
    | OAuthClientDescribed
    | OAuthClientDisabled
    | OAuthClientEnabled
    | AppInstalled
    | PersonalAccessChanged
    | AppClientSet
    | PreferencesSet
    | TokenIssued
    | TokenRevoked
    | AccessTokenRevoked
    | ScopeCreated
    | ScopeMoved
    | ScopeLinked
    | OrganizationAdminSet
    | ScopeDescribed
    | WriteRuleChanged
    | ScopeArchived
    | ScopeUnarchived
    | MemberSet
    | MemberRemoved
    | GrantGiven
    | GrantAccepted
    | GrantShortened
    | GrantRevoked
    | ResourceSaved
    | ResourceRemoved
    | ConnectionSaved
    | ConnectionApproved
    | ConnectionSwitched
    | ConnectionRemoved
    | SealKeyAdded
    | AccountRestored
    | WritesReverted
    | ErasureScheduled
    | ErasureCancelled
    | ErasureFinished
    | PersonErased
    | AppErased
    | TokenErased
    | ScopeErased
    | GrantErased
)
