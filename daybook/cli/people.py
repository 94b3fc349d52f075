"""Operator commands for accounts, people, tokens and settings."""

import shlex
from pathlib import Path

import click

from daybook import wiring
from daybook.cli.operator import as_operator, change, choice, chosen_accounts, data_option, show
from daybook.cli.output import json_option, say
from ledger import limits
from ledger.access.people import AddPerson, ChangePerson, ChangeSettings, CreateAccount
from ledger.access.tokens import RevokeToken, SetPersonalAccess
from ledger.book import Ledger, Visit
from ledger.events import AccountRole, ScopeCreators, WritePolicy
from projections import directory

_PERSON = ("name", "role", "enabled", "email", "id")
_SETTINGS = ("solo", "writePolicy", "defaultScope", "createScopes")


@click.group()
def account() -> None:
    """Accounts, which share nothing with each other.

    Example: daybook account list
    """


@account.command("add")
@click.argument("slug")
@click.option("--owner", metavar="NAME", required=True, help="Its first admin.")
@click.option(
    "--solo/--team", default=True, help="Solo, the default, has no review until a second person gets a token."
)
@data_option
def add_account(slug: str, owner: str, solo: bool, data: Path) -> None:
    """Add an account.

    Example: daybook account add acme --owner ana
    """
    wiring.run(data, lambda ledger, _: ledger.create_account(slug, CreateAccount(owner, solo)), create=True)
    say(f"Added {slug}. Next: daybook token create --account {slug} --person {shlex.quote(owner)}")


@account.command("list")
@json_option
@data_option
def list_accounts(as_json: bool, data: Path) -> None:
    """List the accounts.

    Example: daybook account list --json
    """

    async def rows(ledger: Ledger, _: object) -> list[dict[str, object]]:
        visits = await chosen_accounts(ledger, None)
        return [
            {"slug": slug, "people": len(each.directory.people), "solo": each.directory.solo, "events": each.position}
            for slug, each in visits.items()
        ]

    show(wiring.run(data, rows), as_json, ("slug", "people", "solo", "events"))


@click.group()
def person() -> None:
    """The people in an account.

    Example: daybook person list
    """


@person.command("add")
@click.argument("name")
@click.option("--email", metavar="ADDRESS")
@click.option("--role", type=choice(AccountRole), default="member", show_default=True)
@json_option
@as_operator
async def add_person(visit: Visit, name: str, email: str | None, role: AccountRole, as_json: bool) -> None:
    """Add a person. They can act once they have a token.

    Example: daybook person add ben --email ben@example.com
    """
    added = directory.person((await visit.submit(AddPerson(name, email, role))).caller, name)
    if as_json:
        show(added, as_json, _PERSON)
    else:
        say(f"Added {added.name}. Next: daybook token create --person {shlex.quote(added.name)}")


@person.command("list")
@json_option
@as_operator
async def list_people(visit: Visit, as_json: bool) -> None:
    """List the people.

    Example: daybook person list
    """
    show(directory.people(visit), as_json, _PERSON)


@person.command()
@click.argument("name")
@as_operator
async def disable(visit: Visit, name: str) -> None:
    """Stop all of a person's tokens at once. Nothing is destroyed.

    Example: daybook person disable ben
    """
    await change(visit, ChangePerson(name, enabled=False), f"Disabled {name}.")


@person.command()
@click.argument("name")
@as_operator
async def enable(visit: Visit, name: str) -> None:
    """Let a disabled person's tokens work again.

    Example: daybook person enable ben
    """
    await change(visit, ChangePerson(name, enabled=True), f"Enabled {name}.")


@person.command("role")
@click.argument("name")
@click.argument("role", type=choice(AccountRole))
@as_operator
async def set_role(visit: Visit, name: str, role: AccountRole) -> None:
    """Change a person's role in the account.

    Example: daybook person role ben auditor
    """
    await change(visit, ChangePerson(name, role), f"{name} now has the role {role}.")


@click.group()
def token() -> None:
    """Tokens for people and their apps.

    Example: daybook token list
    """


@token.command("create")
@click.option("--person", "name", metavar="NAME", required=True)
@click.option("--app", metavar="APP", help="Make it this app's, for memory calls only. MCP needs one of these.")
@click.option("--days", type=int, default=limits.TOKEN_DEFAULT_DAYS, show_default=True, help="Until it expires.")
@click.option("--personal", is_flag=True, help="Let the app use the person's `personal` scope.")
@as_operator
async def create_token(visit: Visit, name: str, app: str | None, days: int, personal: bool) -> None:
    """Create a token, and print it alone. It cannot be shown again.

    Example: daybook token create --person ana --app claude-code
    """
    if personal and not app:
        raise click.UsageError("--personal is for an app's token, so it needs --app")
    secret, done = await visit.issue_token(name, app, days)
    if personal and app:
        await visit.submit(SetPersonalAccess(app, True, name))
    if visit.directory.solo and not done.caller.directory.solo:
        say("A second person now has a token, so solo mode has ended: reviewed scopes need approval.", err=True)
    click.echo(secret)


@token.command("list")
@json_option
@as_operator
async def list_tokens(visit: Visit, as_json: bool) -> None:
    """List the tokens, without their secrets.

    Example: daybook token list
    """
    show(directory.tokens(visit), as_json, ("id", "person", "app", "state", "expiresAt"))


@token.command("revoke")
@click.argument("id")
@as_operator
async def revoke_token(visit: Visit, id: str) -> None:
    """Revoke a token, by its id in `token list`. Its next request is refused.

    Example: daybook token revoke 01b7c3e2-5f40-7c11-9d2e-3a8f6b0c4d17
    """
    await change(visit, RevokeToken(id), "Revoked.")


@click.group()
def settings() -> None:
    """An account's settings.

    Example: daybook settings show
    """


@settings.command("show")
@json_option
@as_operator
async def show_settings(visit: Visit, as_json: bool) -> None:
    """Show the settings.

    Example: daybook settings show
    """
    show(directory.settings(visit), as_json, _SETTINGS)


@settings.command("set")
@click.option("--write-policy", type=choice(WritePolicy), help="Where a memory with no scope goes.")
@click.option("--default-scope", metavar="SLUG", help="The scope for the write policy `project`.")
@click.option("--create-scopes", type=choice(ScopeCreators), help="Who may add shared scopes.")
@json_option
@as_operator
async def set_settings(
    visit: Visit,
    write_policy: WritePolicy | None,
    default_scope: str | None,
    create_scopes: ScopeCreators | None,
    as_json: bool,
) -> None:
    """Change the settings that are given.

    Example: daybook settings set --write-policy project --default-scope billing
    """
    done = await visit.submit(ChangeSettings(write_policy, default_scope, create_scopes))
    show(directory.settings(done.caller), as_json, _SETTINGS)
