"""The database as a second wall: roles, row-level security, migrations and query plans."""

import secrets
from collections import Counter
from unittest import mock
from uuid import UUID

import asyncpg
import pytest

from ledger.memory.remember import Remember
from ledger.refusals import SetupError
from ledger.store import migrate
from ledger.store.database import open_database
from tests.support.connecting import setup_for
from tests.support.importing import bring
from tests.support.site import Site


def query(site, transaction, sql):
    async def run():
        async with transaction as connection:
            return [tuple(row) for row in await connection.fetch(sql)]

    return site.run(run())


@pytest.fixture
def busy(site, tiny, tmp_path):
    """Something in every table, for two accounts."""
    site = site.another(models=tiny, setup=setup_for(tmp_path / "connector.key", "127.0.0.1:1"))
    for each in (site.team(), team := site.team()):
        each.ben_app.request(
            "POST", "/memories", json={"content": "Own", "scope": "private"}, headers={"Idempotency-Key": "k"}
        )
        each.ben_app.save("Shared", "wiki", tags=["a"])
        each.ben_app.found(scope="wiki")
        bring(each.ana, "wiki", "Shared")
        each.ben_app.save("Proposed", "plan")
        source = {"type": "jira", "url": "http://127.0.0.1:1", "projects": ["OPS"], "deployment": "data_center"}
        id = each.ana.post("/connections", scope="wiki", name="Tracker", source=source, secret="unused")["id"]
        each.ana.rest("PATCH", f"/connections/{id}", enabled=True)
        each.ana.post(f"/connections/{id}/run")
        each.catch_up()
        each.ana.post("/notifications/read")
        site.run(site.sealer.seal(each.account, with_receipts=True))
    site.run(site.ledger.save_sightings())
    return team


@pytest.mark.parametrize(
    ("table", "statement"),
    [
        (table, statement)
        for table in ("events", "receipts", "tree_nodes", "seals")
        for statement in ("update {} set account = account", "delete from {}", "truncate {}", "drop table {}")
        if (table, statement) != ("receipts", "delete from {}")
    ],
)
def test_the_run_time_role_cannot_change_a_log(site, team, table, statement):
    with pytest.raises(asyncpg.InsufficientPrivilegeError):
        query(site, site.database.for_account(team.id), statement.format(table))


def test_a_payload_can_be_neither_changed_nor_deleted_without_an_erasure(site, busy):
    with pytest.raises(asyncpg.InsufficientPrivilegeError):
        query(site, site.database.for_account(busy.id), "update payloads set body = ''")
    assert query(site, site.database.for_account(busy.id), "delete from payloads returning position") == []


def test_receipts_cannot_be_deleted_before_the_log_says_so(site, busy):
    assert query(site, site.database.for_account(busy.id), "delete from receipts returning call") == []


def test_unset_or_empty_settings_show_nothing(site, busy):
    tables = site.tables("account") - {"generations"}
    assert len(tables) >= 10
    for table in tables:
        assert busy.count(table) > 0
        for transaction in (site.database.connection(), site.database.for_scopes(busy.id, [])):
            assert query(site, transaction, f"select 1 from daybook.{table}") == [], table


def test_a_query_sees_its_scopes_and_a_worker_its_account(site, busy):
    wiki = busy.account.mirror.directory.scope_ids[None, "wiki"]
    for table in site.tables("scope") - {"proposal_heads"}:
        assert query(site, site.database.for_scopes(busy.id, [wiki]), f"select distinct scope from {table}") == [
            (wiki,)
        ]
        assert query(site, site.database.for_scopes(site.account().id, [wiki]), f"select from {table}") == []
    assert query(site, site.database.for_scopes(busy.id, [wiki]), "select distinct scopes from call_tallies") == [
        ([wiki],)
    ]
    for table in site.tables("account") - {"generations"}:
        assert query(site, site.database.for_account(busy.id), f"select distinct account from {table}") == [(busy.id,)]


def test_fetches_that_share_a_round_trip_each_see_their_own_scopes(site, team):
    scopes, fetcher = team.account.mirror.directory.scope_ids, team.account.fetcher
    ids = {slug: UUID(team.ana.save(f"In {slug}", slug)["id"]) for slug in ("wiki", "plan")}
    wanted, asks = [id.bytes for id in ids.values()], [["wiki"], [], ["plan"], ["plan", "wiki"], []]
    with mock.patch.object(site.database, "connection", wraps=site.database.connection) as trips:
        found = site.together(fetcher.fetch([scopes[None, slug] for slug in slugs], wanted) for slugs in asks)
    assert trips.call_count == 1
    assert [[head.id for head, _ in each] for each in found] == [
        [id for slug, id in ids.items() if slug in slugs] for slugs in asks
    ]


def test_the_writer_cannot_write_to_another_account(site, team):
    other = site.account().id
    with pytest.raises(asyncpg.InsufficientPrivilegeError, match="row-level security"):
        query(
            site,
            site.database.for_account(team.id),
            f"insert into credentials values ('{other}', '', 'key', '{other}', null, '')",
        )
    assert query(site, site.database.for_account(team.id), "update accounts set epoch = 9 returning id") == [(team.id,)]


def test_only_a_tokens_hash_is_stored(site, team):
    random_part = team.ana.secret[-64:]
    assert not any(form in team.everything_stored() for form in (random_part, random_part.encode().hex()))


@pytest.mark.parametrize("analyzed", [False, True])
def test_calls_read_no_more_rows_as_the_account_grows(postgres, analyzed):
    """Plans are made, as the run-time role, while the tables are nearly empty, and must still be right later."""
    with Site(postgres, postgres.migrated_database()) as site:
        team = site.team()
        if analyzed:
            site.sql("analyze")

        def rows_read():
            async def flush():
                async with site.database.connection() as connection:
                    await connection.execute("select pg_stat_force_next_flush()")
                    await connection.execute("select")

            site.together(flush() for _ in range(10))
            query = """select relname, seq_tup_read from pg_stat_user_tables
                union all select indexrelname, idx_tup_read from pg_stat_user_indexes"""
            return Counter(dict(site.sql(query)))

        def calls():
            team.ana.found()
            before, key = rows_read(), secrets.token_hex(4)
            id = team.ben_app.save(f"Heron {key}", "wiki", key=key)["id"]
            team.ben_app.save(f"Keyless {key}", "wiki")
            proposal = team.ben_app.post("/memories", content=key, scope="plan")["proposal"]["id"]
            team.ana.post(f"/proposals/{proposal}/approve")
            team.ben_app.get("/history", scope="wiki", key=key)
            team.catch_up()
            for path in ("/memories", "/context", f"/memories/{id}", "/proposals", "/scopes/wiki/forgotten"):
                team.ana.get(path)
            for path in ("/audit", "/receipts"):
                team.ana.get(path, limit=5)
            team.ben_app.tool("forget", id=id)
            team.ana.post(f"/memories/{id}/erase", reason="Not needed")
            return rows_read() - before

        assert all(calls() for _ in range(3))
        ben = team.ben_app.actor
        for scope in ("wiki", "private", "plan"):
            site.together(team.account.submit(ben, Remember(f"Note {n}", scope=scope)) for n in range(2_000))
        team.catch_up()
        assert {name: rows for name, rows in calls().items() if rows > 500} == {}


class TestRoles:
    @staticmethod
    def role(postgres, attributes=""):
        name = f"role_{secrets.token_hex(4)}"
        postgres.sql(postgres.cluster.url, f"create role {name} login {attributes}")
        return name

    @staticmethod
    def serves_as(postgres, url):
        async def ask():
            async with open_database(url) as database, database.connection() as connection:
                return await connection.fetchval("select session_user")

        return postgres.run(ask())

    def test_a_superusers_url_serves_under_the_plain_role(self, postgres, shared_database):
        name = self.serves_as(postgres, shared_database)
        query = "select rolsuper or rolbypassrls or rolcreaterole from pg_roles where rolname = $1"
        assert postgres.sql(shared_database, query, name) == [(False,)]

    def test_an_owner_who_is_no_superuser_is_enough(self, postgres):
        owner = self.role(postgres, "createrole")
        url = postgres.url(postgres.empty_database(owner), owner)
        assert (postgres.migrate(url), postgres.migrate(url)) == (["0001_ledger.sql"], [])
        with Site(postgres, url) as site:
            ana = site.account().user("ana")
            ana.post(f"/memories/{ana.save('Gone')['id']}/erase", reason="Not needed")
            assert (ana.save("Kept")["content"], ana.found()) == ("Kept", ["Kept"])
        assert self.serves_as(postgres, url) != owner

    def test_an_owner_who_cannot_create_roles_names_one(self, postgres):
        owner, plain = self.role(postgres), self.role(postgres)
        database = postgres.empty_database(owner)
        with pytest.raises(SetupError, match="--role"):
            postgres.migrate(postgres.url(database, owner))
        postgres.migrate(postgres.url(database, owner), plain)
        assert self.serves_as(postgres, postgres.url(database, plain)) == plain
        with pytest.raises(SetupError, match="bypass row-level security"):
            self.serves_as(postgres, postgres.url(database, owner))
        with pytest.raises(SetupError, match="no rights here"):
            self.serves_as(postgres, postgres.url(database, self.role(postgres)))

    @pytest.mark.parametrize(
        "attributes", ["bypassrls", "superuser", "in role daybook_owner", "in role pg_write_all_data"]
    )
    def test_a_role_that_could_bypass_the_wall_is_refused(self, postgres, attributes):
        database, plain, strong = postgres.empty_database(), self.role(postgres), self.role(postgres, attributes)
        with pytest.raises(SetupError, match="bypass row-level security"):
            postgres.migrate(postgres.url(database), strong)
        postgres.migrate(postgres.url(database), plain)
        with pytest.raises(SetupError, match="bypass row-level security"):
            self.serves_as(postgres, postgres.url(database, strong))

    def test_a_database_that_could_lose_commits_is_refused(self, postgres):
        database = postgres.empty_database()
        postgres.migrate(postgres.url(database))
        postgres.sql(postgres.cluster.url, f"alter database {database} set synchronous_commit = off")
        with pytest.raises(SetupError, match="synchronous_commit"):
            self.serves_as(postgres, postgres.url(database))

    def test_a_schema_that_is_missing_changed_or_newer_is_refused(self, postgres, monkeypatch):
        url, known = postgres.url(postgres.empty_database()), migrate.migrations()
        with pytest.raises(SetupError, match="daybook migrate"):
            self.serves_as(postgres, url)
        postgres.migrate(url)
        for release, cause in (([known[0]._replace(sql="select")], "differs"), ([], "newer Daybook")):
            monkeypatch.setattr(migrate, "migrations", lambda release=release: release)
            for attempt in (postgres.migrate, lambda url: self.serves_as(postgres, url)):
                with pytest.raises(SetupError, match=cause):
                    attempt(url)

    def test_a_migration_that_fails_leaves_nothing(self, postgres, monkeypatch):
        url, known = postgres.url(postgres.empty_database()), migrate.migrations()
        monkeypatch.setattr(migrate, "migrations", lambda: [*known, migrate.Migration("9999.sql", "select 1 / 0")])
        with pytest.raises(asyncpg.DivisionByZeroError):
            postgres.migrate(url)
        assert postgres.sql(url, "select to_regnamespace('daybook')") == [(None,)]
