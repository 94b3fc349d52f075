"""Connections' secrets: where they go, and how they end."""

import pytest

from ledger.access.members import SetMember
from ledger.store import scrub
from ledger.store.database import connect
from projections.schedule.jobs import Schedule
from tests.support import auditing
from tests.support.connecting import MAIL, VIEW, Worker, run_now, setup_for, waiting
from tests.support.jira import TOKEN
from tests.support.site import refusal


class TestSecrets:
    def test_it_is_in_no_table_reply_or_export(self, it):
        body = {"scope": "plan", "name": "Tracker", "source": it.source, "secret": TOKEN}
        first, again, other = (
            it.ana.request("POST", "/connections", json=body | more, headers={"Idempotency-Key": "1"})
            for more in ({}, {}, {"secret": "another"})
        )
        assert (first.status_code, again.json()["id"], other.status_code) == (201, first.json()["id"], 409)
        export = auditing.download(auditing.auditor(it.team))
        assert b"Tracker" in export
        everything = it.team.everything_stored() + first.text + export.decode()
        assert TOKEN not in everything and TOKEN.encode().hex() not in everything
        assert it.key.stat().st_mode & 0o777 == 0o600
        # With another key the same request has another fingerprint, so no guess can be checked against one.
        it.key.unlink()
        assert it.ana.request("POST", "/connections", json=body, headers={"Idempotency-Key": "1"}).status_code == 409

    def test_it_is_sent_nowhere_else_unless_it_is_given_again(self, it):
        it.ana.change("PUT", "/switches/mail_connections", value=True)
        it.team.operate(SetMember("plan", "ben", "lead"))
        jira, mail = it.add(it.ana, "plan"), it.add(it.ana, "plan", source=MAIL)
        for path, source in (
            (jira, it.source | {"url": "http://127.0.0.1:1"}),
            (jira, it.source | {"url": f"{it.source['url']}/other"}),
            (jira, it.source | {"user": "ben@example.com"}),
            (mail, MAIL | {"port": int(it.jira.host.rpartition(":")[2])}),
            (mail, MAIL | {"security": "starttls"}),
            (mail, MAIL | {"sender_domains": ["bank.example"]}),
        ):
            assert "the `secret` again" in refusal(it.ben.rest, "PATCH", path, source=source)
        it.ben.rest("PATCH", jira, source=it.source | {"user": "ben@example.com"}, secret="his own")
        it.ana.rest("PATCH", mail, source=MAIL | {"sender_domains": ["bank.example"]})

    @pytest.mark.slow
    def test_a_colleagues_secret_reads_no_more_than_they_chose_and_for_no_other_place(self, it):
        it.ana.change("PUT", "/switches/view_connections", value=True)
        it.team.operate(SetMember("plan", "ben", "lead"))
        both = it.source | {"projects": ["OPS", "WEB"]}
        jira, view = it.add(it.ana, "plan", source=both, places={"WEB": "site"}), it.add(it.ana, "plan", source=VIEW)
        for path, change in (
            (jira, {"source": it.source | {"projects": ["OPS", "HR"]}}),
            (jira, {"places": {}}),
            (view, {"source": VIEW | {"view": "salaries"}}),
            (view, {"source": VIEW | {"database": "payroll"}}),
            (view, {"source": VIEW | {"columns": {"id": "id", "content": "salary"}}}),
        ):
            assert "400 Someone else gave its secret" in refusal(it.ben.rest, "PATCH", path, **change)
        it.ben.rest("PATCH", jira, source=it.source)
        it.ben.rest("PATCH", view, source=VIEW | {"seconds_max": 60})
        it.ben.rest("PATCH", view, source=VIEW | {"view": "salaries"}, secret="his own")
        it.ana.rest("PATCH", jira, source=both)

    @pytest.mark.slow
    def test_a_missing_wrong_or_broken_key_is_named(self, it):
        path, kept = it.on(it.ana, "plan"), it.key.read_bytes()
        it.key.unlink()
        assert "lacks the key" in run_now(it, it.ana, path)["error"]
        it.add(it.ana, "site")
        assert "does not open" in it.ana.post(f"{path}/test")["detail"]
        it.key.write_text("short")
        assert "connector.key is unreadable" in it.ana.post(f"{path}/test")["detail"]
        assert it.jira.requests == []
        it.key.write_bytes(kept)
        assert run_now(it, it.ana, path)["proposed"] == 1

    @pytest.mark.slow
    def test_one_connections_secret_does_not_open_for_another(self, it):
        paths = [it.add(it.ana, scope) for scope in ("plan", "site")]
        first, second = (path.rpartition("/")[2] for path in paths)
        copying = "update daybook.credentials set detail = (select detail from daybook.credentials where subject = $1)"
        it.site.sql(f"{copying} where subject = $2", first, second)
        assert [it.ana.post(f"{path}/test")["works"] for path in paths] == [True, False]

    @pytest.mark.slow
    def test_the_allow_list_is_checked_on_each_run(self, it):
        path = it.on(it.ana, "plan")
        assert Worker(it.site, setup_for(it.key).gate)() == 1
        assert ("is not allowed" in it.ana.get(path)["runs"][0]["error"], it.jira.requests) == (True, [])


class TestErasing:
    def is_gone(self, it):
        stored = it.team.everything_stored()
        found = [each for each in (b"Tracker", it.jira.host.encode()) if each.hex() in stored]
        return (found, it.team.count("connection_states"), ",source," in stored) == ([], 0, False)

    def purge(self, it):
        assert not self.is_gone(it)
        it.site.clock.advance(days=31)
        it.site.run(Schedule(it.site.ledger).step())

    def test_removing_one_keeps_its_facts_and_the_log_verifies(self, it):
        path, dee = it.on(it.ana, "plan"), auditing.auditor(it.team)
        it.work()
        it.ana.rest("PATCH", path, minutes=30)
        assert not self.is_gone(it)
        it.ana.rest("DELETE", path)
        [proposal] = waiting(it.ana, "plan")
        assert proposal["connection"]["name"] is None
        for scope in ({}, {"scope": "plan"}):
            auditing.verify(auditing.download(dee, **scope))
        # A fact's reference names the host.
        it.ana.post(f"/proposals/{proposal['id']}/erase", reason="Not needed")
        assert self.is_gone(it)

    @pytest.mark.slow
    def test_a_clients_purge(self, it):
        it.add(it.ben, "shop")
        it.cy.post(f"{(path := it.add(it.ben, 'acme'))}/approve")
        it.ben.rest("PATCH", path, enabled=True)
        it.work()
        it.ben.change("POST", "/scopes/acme/erase", name="acme")
        assert it.ben.get("/connections")["items"] == []
        self.purge(it)
        assert self.is_gone(it)

    @pytest.mark.slow
    def test_a_persons_purge_takes_each_secret_that_they_gave(self, it):
        it.on(it.cy, "private")
        it.add(it.cy, "acme")
        it.work()
        it.ana.change("POST", "/people/cy/erase")
        self.purge(it)
        assert self.is_gone(it)

    @pytest.mark.slow
    def test_a_keepers_purge_leaves_what_a_connection_that_goes_on_has_found(self, it):
        it.team.operate(SetMember("plan", "cy", "lead"))
        it.cy.rest("PATCH", path := it.add(it.ana, "plan"), enabled=True)
        it.on(it.cy, "plan", name="With their own secret")
        assert (it.work(), len(waiting(it.ana, "plan"))) == (2, 2)
        it.ana.change("POST", "/people/cy/erase")
        self.purge(it)
        assert [each["connection"]["name"] for each in waiting(it.ana, "plan")] == ["Tracker"]
        it.ana.rest("PATCH", path, enabled=True)
        it.jira.put("OPS-1", "The staging host is egret")
        run_now(it, it.ana, path)
        assert ["egret" in each["proposed"]["content"] for each in waiting(it.ana, "plan")] == [True]

    @pytest.mark.slow
    def test_the_accounts_erasure(self, it):
        async def erase():
            async with connect(it.site.url) as owner:
                await scrub.erase_account(owner, it.team.id, lambda *_: None)

        it.on(it.ana, "plan")
        it.work()
        it.site.run(erase())
        it.site.clock.advance(hours=1)
        assert (it.team.everything_stored(), it.work()) == ("", 0)
