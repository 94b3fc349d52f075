"""One fact for each row of a view. Every run reads them all."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from connectors.records import Failed, Item, Record, Skipped
from connectors.sources.source import Reach, SourceFailed
from connectors.sources.view.session import Session
from ledger import limits
from ledger.events.sources import View
from ledger.memory.facts import Fact

_ALWAYS = {"valid_from": "-infinity", "valid_until": "infinity"}
# Any other id might be a secret, so it is not told.
_PLAIN_ID = re.compile(r"\d{1,10}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

# A team may well give the same name to a schema of views for Daybook to read.
_DAYBOOK = """(
select relnamespace from pg_catalog.pg_class
where relname = 'payloads' and relnamespace = pg_catalog.to_regnamespace('daybook'))"""
_IS_TOO_STRONG = f"""
select exists (
    select from pg_catalog.pg_roles role
    where pg_catalog.pg_has_role(session_user, role.oid, 'member') and (
        role.rolsuper
        or role.rolname in ('pg_read_server_files', 'pg_execute_server_program')
        or pg_catalog.has_schema_privilege(role.oid, {_DAYBOOK}, 'usage')
    )
)"""
# A view reads with its owner's rights, so the user's own say nothing of what it shows.
_SHOWS_DAYBOOK = f"""
with recursive used (id) as (
    select pg_catalog.to_regclass($1)::oid
    union
    select link.refobjid from used
    join pg_catalog.pg_rewrite rule on rule.ev_class = used.id
    join pg_catalog.pg_depend link on link.objid = rule.oid
    where link.classid = 'pg_catalog.pg_rewrite'::regclass and link.refclassid = 'pg_catalog.pg_class'::regclass
)
select exists (
    select from used join pg_catalog.pg_class class on class.oid = used.id
    where class.relnamespace = {_DAYBOOK}
)"""
_COLUMNS = """
select array(select attname::text from pg_catalog.pg_attribute where attrelid = class.oid and attnum > 0)
from pg_catalog.pg_class class where class.oid = pg_catalog.to_regclass($1) and relkind in ('v', 'm')"""


class ViewSource:
    cursor: str | None = None
    is_whole = True

    def __init__(self, settings: View, secret: str, reach: Reach) -> None:
        self._settings, self._secret, self._reach = settings, secret, reach
        self._view = ".".join(map(_quoted, settings.view.split(".")))

    def test(self) -> str:
        with ExitStack() as closing:
            self._checked_session(closing).value(f"{self._query()} limit 0")
        return f"Signed in, and found the view {self._settings.view} with its {len(self._settings.columns)} columns."

    def records(self) -> Iterator[Record]:
        with ExitStack() as closing:
            for line, (id, namesakes, values) in enumerate(self._checked_session(closing).rows(self._query()), 1):
                item = self._item(id, namesakes, values)
                if isinstance(item, Failed) and _PLAIN_ID.fullmatch(id or ""):
                    item = Failed(f"{item.reason} Its id is {id}.")
                yield Record(self._settings.view, line, item)

    def _checked_session(self, closing: ExitStack) -> Session:
        session, name = Session(self._settings, self._secret, self._reach, closing), self._settings.view
        if session.value(_IS_TOO_STRONG):
            raise SourceFailed(
                "The user is a superuser, or can reach the server's files or Daybook's own schema. "
                "Use a role that may only read the view."
            )
        if (found := session.value(_COLUMNS, self._view)) is None:
            raise SourceFailed(f"There is no view {name}, and a table will not do. Check its schema and its capitals.")
        if session.value(_SHOWS_DAYBOOK, self._view):
            raise SourceFailed(f"The view {name} reads Daybook's own tables. Choose another.")
        for field, column in self._settings.columns.items():
            if column not in found:
                raise SourceFailed(f"The view has no column {column}. Check `columns.{field}`, and its capitals.")
        return session

    def _query(self) -> str:
        """As JSON, every type has one spelling, and Postgres can cut a row that is too long before it is sent."""
        columns = {field: f"source.{_quoted(column)}" for field, column in self._settings.columns.items()}
        id = f"pg_catalog.left(pg_catalog.to_jsonb({columns['id']}) #>> '{{}}', {limits.VIEW_ROW_MAX_CHARACTERS})"
        values = f"pg_catalog.jsonb_build_array({', '.join(columns.values())})::text"
        return (
            f"select {id}, pg_catalog.count(*) over (partition by {id}), "
            f"pg_catalog.left({values}, {limits.VIEW_ROW_MAX_CHARACTERS + 1}) from {self._view} source order by 1"
        )

    def _item(self, id: str | None, namesakes: int, values: str) -> Item:
        if not (id and id.strip()):
            return Failed("It has no id. Give it one, or leave it out of the view.")
        # To take the first would be to take either, from one run to the next.
        if namesakes > 1:
            return Failed(f"{namesakes:,} rows have the same id. Map `id` to a column that is unique.")
        if len(values) > limits.VIEW_ROW_MAX_CHARACTERS:
            return Failed(
                f"It is over the limit of {limits.VIEW_ROW_MAX_CHARACTERS:,} characters. Shorten it in the view."
            )
        try:
            row = dict(zip(self._settings.columns, json.loads(values, parse_int=str, parse_float=str), strict=True))
        except RecursionError:
            return Failed("It holds JSON that is nested too deeply. Cast that column to text in the view.")
        return _fact(row | {"id": f"{self._settings.view}/{id}"})


def _fact(row: dict[str, Any]) -> Item:
    tags = row.pop("tags", None) or []
    tags = tags.split(",") if isinstance(tags, str) else tags
    if not (isinstance(tags, list) and all(isinstance(each, str | None) for each in tags)):
        return Failed("Its `tags` is not a list of words. Give an array, or text with commas.")
    for field, value in row.items():
        if not isinstance(value, str | None):
            return Failed(f"Its `{field}` is not text, a number or a date. Cast that column to text in the view.")
    given = {field: value for field, value in row.items() if value and value.strip() and value != _ALWAYS.get(field)}
    if "content" not in given:
        return Skipped("It has no text.")
    return Fact(source=given.pop("id"), tags=tuple(each.strip() for each in tags if each and each.strip()), **given)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
