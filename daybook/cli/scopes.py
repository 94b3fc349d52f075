"""Operator commands for shared scopes, their members and their grants."""

import click

from daybook.cli.operator import as_operator, change, choice, show
from daybook.cli.output import json_option
from ledger import limits
from ledger.access.scopes import ChangeScope, CreateScope, GiveGrant, RevokeGrant, SetMember
from ledger.book import Visit
from ledger.events import ScopeRole, SharedKind, WriteRule
from projections import directory

_GRANT = ("id", "scope", "person", "app", "expiresAt")
_WRITES = "open: members write. reviewed: a lead approves. curated: only leads write."


@click.group()
def scope() -> None:
    """Shared scopes and their members.

    Example: daybook scope list
    """


@scope.command("add")
@click.argument("slug")
@click.option("--lead", metavar="NAME", required=True)
@click.option("--member", "members", metavar="NAME", multiple=True, help="May be repeated.")
@click.option("--kind", type=choice(SharedKind), default="project", show_default=True)
@click.option("--writes", type=choice(WriteRule), default="reviewed", show_default=True, help=_WRITES)
@click.option("--name", help="A name to show. Default: the slug.")
@click.option("--description", default="")
@as_operator
async def add_scope(
    visit: Visit,
    slug: str,
    lead: str,
    members: tuple[str, ...],
    kind: SharedKind,
    writes: WriteRule,
    name: str | None,
    description: str,
) -> None:
    """Add a shared scope.

    Example: daybook scope add billing --lead ana --member ben --writes open
    """
    await change(visit, CreateScope(slug, name, description, kind, writes, lead, members), f"Added {slug}.")


@scope.command("list")
@json_option
@as_operator
async def list_scopes(visit: Visit, as_json: bool) -> None:
    """List the shared scopes.

    Example: daybook scope list
    """
    show(directory.scope_views(visit, visit.scopes()), as_json, ("slug", "kind", "writes", "archived", "name"))


@scope.command("set")
@click.argument("slug")
@click.option("--writes", type=choice(WriteRule), help=_WRITES)
@click.option("--name")
@click.option("--description")
@as_operator
async def set_scope(
    visit: Visit, slug: str, writes: WriteRule | None, name: str | None, description: str | None
) -> None:
    """Change a scope's write rule, name or description.

    Example: daybook scope set global --writes open
    """
    await change(visit, ChangeScope(slug, name, description, writes), f"Changed {slug}.")


@scope.command()
@click.argument("slug")
@as_operator
async def archive(visit: Visit, slug: str) -> None:
    """Make a scope read-only.

    Example: daybook scope archive billing
    """
    await change(visit, ChangeScope(slug, archived=True), f"Archived {slug}.")


@scope.command()
@click.argument("slug")
@as_operator
async def unarchive(visit: Visit, slug: str) -> None:
    """Let an archived scope take writes again.

    Example: daybook scope unarchive billing
    """
    await change(visit, ChangeScope(slug, archived=False), f"Unarchived {slug}.")


@scope.command()
@click.argument("slug")
@json_option
@as_operator
async def members(visit: Visit, slug: str, as_json: bool) -> None:
    """List a scope's members.

    Example: daybook scope members billing
    """
    show(directory.members(visit, slug), as_json, ("name", "role"))


@scope.command("add-member")
@click.argument("slug")
@click.argument("person")
@click.option("--role", type=choice(ScopeRole), default="member", show_default=True)
@as_operator
async def add_member(visit: Visit, slug: str, person: str, role: ScopeRole) -> None:
    """Add a member to a scope, or change their role in it.

    Example: daybook scope add-member billing ben --role lead
    """
    await change(visit, SetMember(slug, person, role), f"{person} is now a {role} of {slug}.")


@scope.command("remove-member")
@click.argument("slug")
@click.argument("person")
@as_operator
async def remove_member(visit: Visit, slug: str, person: str) -> None:
    """Remove a member from a scope.

    Example: daybook scope remove-member billing ben
    """
    await change(visit, SetMember(slug, person, None), f"Removed {person} from {slug}.")


@click.group()
def grant() -> None:
    """Grants, which let one app write to a reviewed scope directly.

    Example: daybook grant list
    """


@grant.command("add")
@click.argument("slug")
@click.option("--person", metavar="NAME", required=True)
@click.option("--app", metavar="APP", required=True)
@click.option("--minutes", type=int, default=limits.GRANT_MAX_MINUTES, show_default=True, help="Until it expires.")
@json_option
@as_operator
async def add_grant(visit: Visit, slug: str, person: str, app: str, minutes: int, as_json: bool) -> None:
    """Give a grant.

    Example: daybook grant add billing --person ben --app claude-code --minutes 60
    """
    done = await visit.submit(GiveGrant(slug, person, app, minutes))
    show(directory.grant(done.caller, done.outcome.subject), as_json, _GRANT)


@grant.command("list")
@json_option
@as_operator
async def list_grants(visit: Visit, as_json: bool) -> None:
    """List the grants in force.

    Example: daybook grant list
    """
    show(directory.grants(visit), as_json, _GRANT)


@grant.command("revoke")
@click.argument("id")
@as_operator
async def revoke_grant(visit: Visit, id: str) -> None:
    """End a grant, by its id in `grant list`.

    Example: daybook grant revoke 01b7c3e2-5f40-7c11-9d2e-3a8f6b0c4d17
    """
    await change(visit, RevokeGrant(id), "Revoked.")
