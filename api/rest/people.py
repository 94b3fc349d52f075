"""Routes for people, their tokens and apps, and the account's settings."""

from msgspec import Struct

from api.rest.route import Call, Changed, Routes
from ledger import limits
from ledger.access.people import AddPerson, ChangePerson, ChangeSettings
from ledger.access.tokens import RevokeToken, SetPersonalAccess
from mcp_gateway.tools import Nothing
from projections import directory
from projections.directory import AppView, PersonView, SettingsView, TokenView
from projections.paging import Page, Paging, page_by_name

routes = Routes()


class NewToken(Struct, frozen=True, forbid_unknown_fields=True):
    """With `app`, an assistant's token. Without, one with all the person's rights. `person` can only be oneself."""

    app: str | None = None
    days: int = limits.TOKEN_DEFAULT_DAYS
    person: str | None = None


class Issued(TokenView):
    """`token` is the secret, and is shown this once."""

    token: str


@routes.add("GET", "/me")
async def me(call: Call, request: Nothing) -> PersonView:
    """The person whose token this is."""
    return directory.person(call.visit, str(call.visit.actor.person))


@routes.add("GET", "/people")
async def list_people(call: Call, request: Paging) -> Page[PersonView]:
    """Everyone in the account."""
    return page_by_name(directory.people(call.visit), request, lambda person: person.name)


@routes.add("POST", "/people", 201)
async def add_person(call: Call, request: AddPerson) -> PersonView:
    """Add a person. Their first token comes from the operator."""
    return directory.person((await call.submit(request)).caller, request.name)


@routes.add("PATCH", "/people/{person}")
async def change_person(call: Call, request: ChangePerson) -> PersonView:
    """Change a person's role, or disable or enable them."""
    return directory.person((await call.submit(request)).caller, request.person)


@routes.add("GET", "/tokens")
async def list_tokens(call: Call, request: Paging) -> Page[TokenView]:
    """The caller's tokens, or everyone's for an admin or auditor. Never their secrets."""
    return page_by_name(directory.tokens(call.visit), request, lambda token: str(token.id))


@routes.add("POST", "/tokens", 201)
async def create_token(call: Call, request: NewToken) -> Issued:
    """Create a token for oneself or for one of one's own apps."""
    secret, done = await call.visit.issue_token(request.person, request.app, request.days, call.idempotency_key)
    view = next(token for token in directory.tokens(done.caller) if token.id == done.outcome.subject)
    return Issued(view.id, view.person, view.app, view.state, view.created_at, view.expires_at, secret)


@routes.add("DELETE", "/tokens/{id}")
async def revoke_token(call: Call, request: RevokeToken) -> Changed:
    """Revoke one's own token or, as an admin, anyone's."""
    return await call.change(request)


@routes.add("GET", "/apps")
async def list_apps(call: Call, request: Paging) -> Page[AppView]:
    """The caller's own apps."""
    return page_by_name(directory.apps(call.visit), request, lambda app: app.name)


@routes.add("PUT", "/apps/{app}/personal")
async def set_personal_access(call: Call, request: SetPersonalAccess) -> Changed:
    """Let one of the caller's apps use their `personal` scope, or stop it."""
    return await call.change(request)


@routes.add("GET", "/settings")
async def get_settings(call: Call, request: Nothing) -> SettingsView:
    """The account's settings."""
    return directory.settings(call.visit)


@routes.add("PATCH", "/settings")
async def change_settings(call: Call, request: ChangeSettings) -> SettingsView:
    """Change where a write with no scope goes, or who may create scopes."""
    return directory.settings((await call.submit(request)).caller)
