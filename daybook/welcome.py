"""The first run's account, and what `daybook serve` tells its operator to do next."""

import os
import pwd
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from daybook import settings
from ledger import fields
from ledger.access.people import CreateAccount
from ledger.book import Ledger
from ledger.refusals import Conflict, Invalid

FIRST_ACCOUNT = "default"


async def ensure_account(ledger: Ledger, owner: str | None) -> None:
    if not await ledger.accounts():
        with suppress(Conflict):
            await ledger.create_account(FIRST_ACCOUNT, CreateAccount(owner or _login_name()))


async def next_steps(ledger: Ledger, data: Path, port: int) -> str:
    """A token is printed at a terminal only, since anything else may be a log. Elsewhere the commands create one."""
    accounts = await ledger.accounts()
    slug = FIRST_ACCOUNT if FIRST_ACCOUNT in accounts else next(iter(accounts))
    visit = await ledger.account(accounts[slug]).arrive()
    admin = next(person for person in visit.directory.people.values() if person.role == "admin" and person.enabled)
    url, daybook, person = f"http://{settings.HOST}:{port}", _command(), shlex.quote(admin.name)
    where = "" if settings.database_url() or _is_default(data) else f" --data {shlex.quote(str(data))}"
    where += f" --account {slug}" if len(accounts) > 1 else ""

    token = f"$({daybook} token create --person {person} --app claude-code{where})"
    if sys.stdout.isatty() and admin == visit.directory.owner:
        token, _ = await visit.issue_token(admin.name, "claude-code")
    needs_url = "\nThese commands need DAYBOOK_DATABASE_URL set as it is here.\n" if settings.database_url() else ""
    return f"""
Daybook is serving at {url}
{needs_url}
Connect Claude Code as {admin.name}:

  claude mcp add --transport http --scope user daybook {url}/mcp --header "Authorization: Bearer {token}"

Or try it from another terminal:

  export DAYBOOK_URL={url}
  export DAYBOOK_TOKEN="$({daybook} token create --person {person}{where})"
  {daybook} remember "We deploy on Tuesdays" --scope private
  {daybook} recall "when do we deploy?"

Add people and projects:

  {daybook} person add --help
  {daybook} scope add --help

Press Ctrl-C to stop.
"""


def _login_name() -> str:
    with suppress(KeyError, Invalid):
        return fields.person_name("owner", pwd.getpwuid(os.geteuid()).pw_name)
    return "owner"


def _is_default(data: Path) -> bool:
    """Another terminal may lack the variables that moved the default."""
    return data == settings.default_data() and not os.environ.get("XDG_DATA_HOME")


def _command() -> str:
    script = Path(sys.executable).with_name("daybook")
    on_path = shutil.which("daybook")
    # An activated environment is on this terminal's PATH only.
    if on_path and Path(on_path).resolve() == script.resolve() and Path(on_path).parent != script.parent:
        return "daybook"
    return shlex.quote(str(script)) if script.exists() else shlex.join([sys.executable, "-m", "daybook"])
