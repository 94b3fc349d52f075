"""Views, in a real Postgres on loopback, with passwords and TLS."""

import os
import secrets
import shutil
import ssl
from unittest import mock

import pytest
import trustme
from msgspec.structs import replace

from connectors.records import Failed, Skipped
from connectors.sources.catalogue import open_source
from connectors.sources.source import Reach, SourceFailed
from daybook.postgres import cluster
from ledger.connections.sources import COLUMNS
from ledger.events.sources import View
from ledger.memory.facts import Fact
from ledger.store.database import connect
from tests.support.dovecot import free_ports
from tests.support.importing import Importer

pytestmark = pytest.mark.slow
PASSWORD = "heron-by-the-weir"


@pytest.fixture(scope="module")
def server(module_folder):
    [port], authority, trusting = free_ports(1), trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    pem, rules = module_folder / "server.pem", module_folder / "hba.conf"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(trusting)
    rules.write_text("local all all trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
    pem.chmod(0o600)
    user = cluster.open_home(module_folder).user
    for each in (pem, rules) if user else ():
        shutil.chown(each, user.pw_uid)
    settings = {"listen_addresses": "127.0.0.1", "port": port, "hba_file": rules, "fsync": "off"}
    settings |= {"ssl": "on", "ssl_cert_file": pem, "ssl_key_file": pem, "timezone": "Asia/Tokyo", "datestyle": "SQL"}
    with mock.patch.dict(cluster._SETTINGS, settings):
        running = cluster.local_cluster(module_folder)
        url = running.__enter__().url.replace("port=5432", f"port={port}")
    yield url, port, Reach((f"127.0.0.1:{port}",), trusting)
    running.__exit__(None, None, None)


class Database:
    """Its `user` may read every table and view that is made in it."""

    def __init__(self, postgres, url, port, reach):
        self.postgres, self.reach, self.user = postgres, reach, f"reader_{secrets.token_hex(4)}"
        postgres.sql(url, f"create database {self.user}")
        self.url = url.replace("@/postgres", f"@/{self.user}")
        self.sql(f"create role {self.user} login password '{PASSWORD}'")
        self.sql(f"alter default privileges in schema public grant select on tables to {self.user}")
        self.settings = View("127.0.0.1", self.user, self.user, "facts", {"id": "id", "content": "content"}, port)

    def sql(self, script):
        async def execute():
            async with connect(self.url) as connection:
                await connection.execute(script)

        self.postgres.run(execute())

    def source(self, secret=PASSWORD, **changes):
        return open_source(replace(self.settings, **changes), secret, self.reach, None)

    def items(self, **changes):
        return [each.item for each in self.source(**changes).records()]

    def refuses(self, cause, **changes):
        for act in (self.source(**changes).test, lambda: self.items(**changes)):
            with pytest.raises(SourceFailed, match=cause):
                act()


@pytest.fixture
def database(postgres, server):
    return Database(postgres, *server)


ONE = "create view facts as select 1 id, 'We ship on Friday.' as content"


def test_rows_become_facts_and_a_scope_follows_them(database, team):
    database.sql("""
        create table notes (id int, content text, type text, key text, details text, reference text, tags text[],
            valid_from date, valid_until timestamptz);
        insert into notes values
            (1, 'Queue is NATS', 'decision', 'queue', 'It is small.', 'https://example.com/1', '{ops,NULL," a b"}',
                '2024-03-10', '2031-01-01 09:00+09'),
            (2, 'CI runs on Debian', null, '', null, null, null, '-infinity', 'infinity'),
            (3, null, null, null, null, null, null, null, null);
        create view facts as select * from notes""")
    columns, bring = {each: each for each in COLUMNS}, Importer(team.ana)
    source = database.source(columns=columns)
    assert (source.test(), source.is_whole) == ("Signed in, and found the view facts with its 9 columns.", True)
    first = Fact("Queue is NATS", "facts/1", "", "decision", "queue", "It is small.", "https://example.com/1")
    first = replace(first, tags=("ops", "a b"), valid_from="2024-03-10", valid_until="2031-01-01T00:00:00+00:00")
    assert database.items(columns=columns) == [first, Fact("CI runs on Debian", "facts/2"), Skipped("It has no text.")]
    assert bring(source.records()) == {"imported": 2, "skipped": 1}
    database.sql("delete from notes where id > 1")
    assert bring(source.records(), sync=True) == {"unchanged": 1, "removed": 1}


def test_an_odd_row_fails_alone(database):
    database.sql("""
        create materialized view facts (id, content, tags) as values
            ('1', '"a"'::jsonb, 'x, y'), ('2', '"b"', null), ('2', '"c"', null), ('3', '{"a": 1}', null),
            ('4', to_jsonb(repeat('x', 300000)), null), ('5', '1.50', null), (null, '"d"', null)""")
    items = database.items(columns={"id": "id", "content": "content", "tags": "tags"})
    assert [each for each in items if not isinstance(each, Failed)] == [
        Fact("a", "facts/1", tags=("x", "y")),
        Fact("1.50", "facts/5"),
    ]
    reasons = [each.reason for each in items if isinstance(each, Failed)]
    for reason, cause in zip(reasons, ("same id", "Its id is 2.", "`content`", "over the limit", "no id"), strict=True):
        assert cause in reason


def test_names_are_never_sql(database):
    database.sql('''create view "A""; drop view x; --" as select 1 "select", 'Safe' "a"", version() --"''' + " ")
    columns = {"id": "select", "content": 'a", version() --'}
    assert [each.content for each in database.items(view='public.A"; drop view x; --', columns=columns)] == ["Safe"]


def test_rows_are_fetched_as_they_are_needed(database, postgres):
    database.sql("create view facts as select id, 'x' as content from generate_series(1, 1000) id")
    assert len(database.items()) == 1000
    records = database.source().records()
    next(records)
    ended = f"select pg_terminate_backend(pid, 9000) from pg_stat_activity where usename = '{database.user}'"
    assert (True,) in postgres.sql(database.url, ended)
    with pytest.raises(SourceFailed, match="broke off"):
        list(records)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("pg_sleep(60)::text", "took over 1 s"),
        ("nextval('counter')", "tries to write"),
        ("('private words' || random())::int", "InvalidTextRepresentation"),
    ],
)
def test_a_view_that_is_slow_writes_or_breaks_fails_the_run(database, content, cause):
    database.sql("create sequence counter; grant all on counter to public")
    database.sql(f"create view facts as select 1 id, {content} as content")
    assert database.source().test()
    with pytest.raises(SourceFailed, match=cause) as failure:
        database.items(seconds_max=1 if "took" in cause else 30)
    assert "private" not in str(failure.value)


def test_a_failure_names_its_cause(database):
    database.sql(f"{ONE}; create table plain as table facts; create view shut as table facts")
    database.sql(f"revoke all on shut from {database.user}")
    database.refuses("refused the sign-in", secret="wrong")
    database.refuses("no such database", database="absent")
    database.refuses("no view plain", view="plain")
    database.refuses("no view Facts", view="Facts")
    database.refuses("may not read", view="shut")
    database.refuses("`columns.content`", columns={"id": "id", "content": "text"})
    database.reach = database.reach._replace(tls=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    database.refuses("not trusted")
    assert database.items(tls="off")
    database.reach = database.reach._replace(hosts=())
    database.refuses("not allowed", tls="off")


@pytest.mark.parametrize(
    "grant",
    [
        "alter role {0} superuser",
        "alter role {0} noinherit; grant daybook_owner to {0}",
        "grant usage on schema daybook to {0}",
        "grant pg_read_all_data to {0}",
        "grant pg_read_server_files to {0}",
        "drop view facts; create view inside as select 1 id, 'x' as content from daybook.payloads;"
        "create view facts as table inside",
    ],
)
def test_nothing_that_reaches_past_daybooks_walls_is_read(database, postgres, grant):
    postgres.migrate(database.url)
    database.sql(ONE)
    assert database.items()
    database.sql(grant.format(database.user))
    database.refuses("Daybook's own")


def test_a_schema_that_only_shares_daybooks_name_is_read(database):
    database.sql(f"{ONE}; create schema daybook; alter view facts set schema daybook")
    database.sql(f"grant usage on schema daybook to {database.user}")
    assert database.items(view="daybook.facts") == [Fact("We ship on Friday.", "daybook.facts/1")]


def test_the_environment_lends_no_password_and_changes_no_setting(database, tmp_path):
    database.sql(ONE)
    (tmp_path / "pgpass").write_text(f"*:*:*:*:{PASSWORD}\n")
    (tmp_path / "pgpass").chmod(0o600)
    ambient = {"PGPASSWORD": PASSWORD, "PGPASSFILE": str(tmp_path / "pgpass"), "PGTARGETSESSIONATTRS": "standby"}
    with mock.patch.dict(os.environ, ambient | {"PGSSLNEGOTIATION": "direct", "PGSSLMODE": "x", "PGGSSLIB": "x"}):
        assert database.items() == database.items(tls="off") != []
        database.refuses("refused the sign-in", secret="")
