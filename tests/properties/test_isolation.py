"""The properties on generated histories, and planted faults that they must catch."""

import itertools
from collections import Counter
from contextlib import suppress
from functools import partial

import asyncpg
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from msgspec.structs import replace
from structlog.testing import capture_logs

from api import probes, problems
from api.console.catalogue import PAGES
from api.metrics import Metrics
from api.rest.catalogue import ROUTES
from api.rest.route import PREFIX
from ledger import events, records
from ledger.access import policy, whereabouts
from ledger.refusals import Unauthenticated
from ledger.store import erasure_list, log
from ledger.store.database import Database
from mcp_gateway.tools import TOOLS
from projections.audit import undoing
from projections.digest import preview
from projections.memory import reading, shelf
from projections.memory.pool import Pool
from projections.recall import bm25
from projections.recall.terms import Query
from projections.schedule import purges
from projections.seals import export
from tests.properties import promises
from tests.properties.auditing import Reads
from tests.properties.browsing import Browsing
from tests.properties.driver import play
from tests.properties.histories import histories
from tests.properties.purging import a_purge_takes_its_own_and_nothing_else
from tests.properties.restoring import GIVING, WITHDRAWING, restored_agrees_with_the_model
from tests.support.backups import Backups
from tests.support.site import Site
from tests.support.watching import METRICS_TOKEN

STEPS = 110
# Chance alone would leave these out of many a history.
TURNS = {"solo": "for a while", "ending": ("move", "revert")}
# `make test` tries a few histories, and `make test-all` three times as many.
scaled = pytest.mark.parametrize("scale", [1, pytest.param(3, marks=pytest.mark.slow)])


def holds(promise, site, examples, steps=STEPS, **shape):
    tally, failures = Counter(), []

    # Shrinking a failed history would take minutes, and it is not played again. The failure names its step or read.
    @settings(max_examples=examples, phases=[Phase.generate], report_multiple_bugs=False)
    @given(histories(steps, **shape))
    def check(history):
        try:
            if not failures:
                promise(site, history, tally=tally)
        except AssertionError as failure:
            failures.append(failure)
        if failures:
            raise failures[0]

    check()
    return tally


def holds_through_turns(promise, site, examples, **shape):
    tally = holds(promise, site, examples, **TURNS | shape)
    assert all(tally[each] for each in (("solo", "waived"), ("move", "done"), ("revert", "done")))
    return tally


def is_caught(promise, site, *favouring, **shape):
    """The search ends at the first history that shows the fault. One that takes rare steps has many of them."""
    with pytest.raises(AssertionError):
        holds(promise, site, 20, favouring=favouring, **shape)


@pytest.fixture
def model_site(site, tiny):
    """A server that also searches by meaning."""
    return site.another(models=tiny)


@pytest.fixture
def late_site(site, tiny):
    """A server that cannot make up for its workers."""
    return site.another(models=tiny, tail_max_bytes=0, embed_tail_max=0)


@pytest.fixture
def watched_site(site):
    """A server that has metrics."""
    return site.another(metrics=Metrics(METRICS_TOKEN))


@pytest.fixture
def backups(postgres, tmp_path):
    with Site(postgres, postgres.migrated_database()) as site:
        yield Backups(site, tmp_path)


@pytest.fixture
def erasure(postgres):
    with capture_logs() as lines:
        yield partial(
            promises.erasure_leaves_no_text, read_log=lambda: repr(lines) + postgres.cluster.home.log.read_text()
        )


@scaled
def test_every_tool_and_route_agrees_with_the_model(watched_site, scale):
    tally = holds_through_turns(promises.reads_agree_with_the_model, watched_site, scale, toured=True, steps=40)
    doors = [f"{route.method} {route.path.removeprefix(PREFIX)}" for route in ROUTES]
    doors += [*(name.removeprefix("memory_") for name in TOOLS), "resources/list", "resources/read", *probes._PATHS]
    assert [pair for pair in itertools.product(doors, ("allowed", "refused")) if not tally[pair]] == []
    assert tally["memories", "shown"] > 334 * scale
    assert min(tally["memories", "anchored"], tally["tasks", "hidden"]) > 34 * scale
    assert tally["connections", "hidden"] > 17 * scale
    assert tally["metrics", "series"] > 1000


def test_every_page_agrees_with_the_model(site):
    tally = holds(partial(promises.reads_agree_with_the_model, reads=Browsing), site, 1, toured=True, steps=50)
    # Setting up a second step is a part of signing in, and shows nothing of the account.
    doors = {route.path for route in PAGES if route.method == "GET"} - {"/account/totp"}
    assert {door for door in doors if not tally[door, "allowed"]} == set()
    assert min(tally["marks", "shown"], sum(tally[door, "refused"] for door in doors)) > 100


@pytest.mark.slow
def test_what_a_person_cannot_read_has_no_effect_on_their_pages(site):
    tally = holds(partial(promises.hidden_things_have_no_effect, reads=Browsing), site, 2, steps=240)
    assert min(tally["steps", "hidden"], tally["marks", "shown"]) > 200


@scaled
def test_what_a_caller_cannot_read_has_no_effect_on_its_answers(model_site, scale):
    tally = holds_through_turns(promises.hidden_things_have_no_effect, model_site, scale, steps=220)
    assert tally["steps", "hidden"] > 134 * scale
    assert tally["memories", "shown"] > 167 * scale
    assert tally["memories", "similar"] > scale


@scaled
def test_with_workers_stopped_anywhere_nothing_comes_back(late_site, scale):
    tally = holds_through_turns(promises.late_workers_reveal_nothing, late_site, scale)
    assert min(tally["lists", "stale"], tally["lists", "whole"], tally["memories", "shown"]) > 67 * scale


@pytest.mark.slow
def test_a_read_makes_up_a_short_lag_for_itself(site):
    tally = holds(promises.late_workers_reveal_nothing, site, 2)
    assert tally["lists", "whole"] > 200
    assert tally["lists", "stale"] == 0


@scaled
def test_live_read_models_equal_a_rebuild(model_site, scale):
    tally = holds_through_turns(promises.live_models_equal_a_rebuild, model_site, 4 * scale, steps=90)
    assert tally["POST /memories/{id}/erase", "allowed"] > 10 * scale / 3


def test_after_an_erase_no_table_or_log_holds_the_text(model_site, erasure):
    tally = holds_through_turns(erasure, model_site, 6)
    assert min(tally["marks", "erased"], tally["marks", "kept"], tally["vectors", "cached"]) > 20


REVERTING = ("revert", "revert", "remember", "remember", "edit", "edit", "forget", "request", "approve", "move")


@pytest.mark.slow
def test_reverts_and_moves_have_the_models_effect(site):
    tally = holds(promises.reads_agree_with_the_model, site, 2, accounts=1, steps=200, favouring=REVERTING)
    assert min(tally["revert", each] for each in ("done", "refused", "forget", "restore", "reject", "skip")) > 2
    assert min(tally["move", each] for each in ("done", "refused", "opened", "closed")) > 0


@pytest.mark.slow
@pytest.mark.parametrize("reads", [Reads, Browsing])
def test_an_account_in_solo_mode_agrees_with_the_model(site, reads):
    promise = partial(promises.reads_agree_with_the_model, reads=reads)
    tally = holds(promise, site, 2, accounts=1, steps=60, solo="for good")
    assert min(tally["solo", "waived"], tally["solo", "refused"]) > 1
    assert tally["memories" if reads is Reads else "marks", "shown"] > 100


FILLING = ("remember", "remember", "remember", "touch", "request", "approve")
RESTORING = {"accounts": 1, "steps": 60, "ending": WITHDRAWING}


@scaled
def test_a_restored_account_agrees_with_the_model_and_nothing_withdrawn_comes_back(backups, scale):
    tally = holds(restored_agrees_with_the_model, backups, scale, favouring=GIVING, **RESTORING)
    assert tally["marks", "erased"] >= scale
    assert sum(count for (name, _), count in tally.items() if name == "redone") > 8 * scale
    assert tally["memories", "shown"] > 200 * scale


@pytest.mark.slow
def test_a_restore_purges_again(backups):
    tally = holds(partial(restored_agrees_with_the_model, purging=True), backups, 2, favouring=FILLING, **RESTORING)
    assert min(tally["marks", "erased"], tally["marks", "kept"]) > 5


@pytest.mark.slow
def test_a_purge_takes_what_was_the_clients_or_the_persons_and_nothing_else(site):
    tally = holds(a_purge_takes_its_own_and_nothing_else, site, 2, favouring=FILLING)
    assert min(tally["marks", "purged"], tally["marks", "kept"]) > 5


class TestPlantedFaults:
    @pytest.fixture
    def no_account_filter(self, postgres):
        """The URL of a database that has the fault. Another account's text comes first, whatever its random id."""
        url = postgres.migrated_database()
        [(sound,)] = postgres.sql(url, "select pg_get_functiondef('daybook.read_memories'::regproc)")
        faulty = sound.replace(
            "p.account = whose and p.position = (h).text_position",
            """p.position = (h).text_position and p.body like '{_payload_:_memory.1%'
            and (p.account = whose or (h).type <> 'task') order by account = whose limit 1""",
        )
        assert faulty != sound
        postgres.sql(url, faulty)
        return url

    def test_no_account_filter(self, postgres, no_account_filter):
        url = no_account_filter

        async def pool():
            return await asyncpg.create_pool(url, min_size=1)

        superuser = postgres.run(pool())
        with Site(
            postgres, url, database=Database(superuser, *postgres.sql(url, "select * from daybook.stamp")[0])
        ) as site:
            is_caught(promises.reads_agree_with_the_model, site, "remember")
        postgres.run(superuser.close())

    @pytest.mark.slow
    def test_row_level_security_alone_stops_that_fault(self, postgres, no_account_filter):
        with Site(postgres, no_account_filter) as site:
            tally = holds(promises.reads_agree_with_the_model, site, 1, favouring=["remember"])
        assert tally["memories", "shown"] > 100

    @pytest.mark.slow
    def test_a_page_that_mixes_clients(self, site, monkeypatch):
        monkeypatch.setattr(whereabouts, "searchable", lambda caller, place: caller.scopes("read"))
        is_caught(partial(promises.reads_agree_with_the_model, reads=Browsing), site)

    @pytest.mark.slow
    def test_a_preview_with_more_than_the_app_has(self, site, monkeypatch):
        monkeypatch.setattr(preview, "_as_app", lambda visit, app, request: visit.install(visit.me, app) and visit)
        is_caught(partial(promises.reads_agree_with_the_model, reads=Browsing), site, "remember")

    def test_no_client_wall(self, site, monkeypatch):
        monkeypatch.setattr(policy, "is_walled_off", lambda directory, actor, scope: False)
        is_caught(promises.reads_agree_with_the_model, site)

    @pytest.mark.slow
    def test_a_recall_with_no_scope_that_mixes_clients(self, site, monkeypatch):
        monkeypatch.setattr(whereabouts, "searchable", lambda caller, place: caller.scopes("read"))
        is_caught(promises.reads_agree_with_the_model, site)

    @pytest.mark.slow
    def test_an_export_that_shows_own_scopes(self, site, monkeypatch):
        monkeypatch.setattr(
            export, "_PAGE", export._PAGE.replace("e.scope = any ($4)", "e.scope <> all ($4) is not null")
        )
        monkeypatch.setattr(export, "_shown", lambda *arguments: "payload")
        is_caught(promises.reads_agree_with_the_model, site)

    @pytest.mark.slow
    def test_no_expiry_check_on_grants(self, site, monkeypatch):
        monkeypatch.setattr(policy, "grant_holds", lambda grant, now: grant.accepted)
        is_caught(promises.reads_agree_with_the_model, site, "give_grant", "accept_grant", "wait")

    @pytest.mark.slow
    def test_a_rollback_that_takes_teammates_changes(self, site, monkeypatch):
        monkeypatch.setattr(undoing.Culprit, "made", lambda self, entry: entry.record.at >= self.since)
        is_caught(promises.reads_agree_with_the_model, site)

    @pytest.mark.slow
    def test_a_revert_that_passes_over_what_a_lead_approved(self, site, monkeypatch):
        real = undoing.Culprit.made
        monkeypatch.setattr(
            undoing.Culprit,
            "made",
            lambda self, entry: real(self, entry) and not getattr(entry.record.event, "approval", None),
        )
        is_caught(play, site, "revert", "request", "approve", accounts=1)

    @pytest.mark.slow
    def test_personal_connections_in_the_accounts_history(self, site, monkeypatch):
        monkeypatch.setattr(records, "_SCOPED", records._SCOPED[:-1])
        is_caught(promises.reads_agree_with_the_model, site)

    @pytest.mark.slow
    def test_a_lead_who_approves_their_own_connection(self, site, monkeypatch):
        monkeypatch.setattr(policy, "is_second_lead", lambda directory, person, connection: True)
        is_caught(promises.reads_agree_with_the_model, site)

    def test_no_expiry_check_on_tokens(self, site, monkeypatch):
        real = policy.token_holds
        monkeypatch.setattr(
            policy, "token_holds", lambda directory, token, now: real(directory, token, token.created_at)
        )
        is_caught(promises.reads_agree_with_the_model, site, "wait")

    def test_a_disabled_client_that_is_not_cut_off(self, site, monkeypatch):
        real = policy.token_holds
        monkeypatch.setattr(
            policy, "token_holds", lambda d, token, now: real(d, replace(token, oauth_client=None), now)
        )
        is_caught(
            promises.reads_agree_with_the_model, site, "connect", accounts=1, steps=20, ending=["change_client"] * 3
        )

    def test_an_admin_who_can_send_anyone_a_link(self, site, monkeypatch):
        real = policy.controls_login
        monkeypatch.setattr(
            policy,
            "controls_login",
            lambda d, actor, whose: real(d, actor, whose) or "administer" in policy.powers(d, actor),
        )
        is_caught(play, site, "invite")

    def test_an_admin_who_reads_own_scopes(self, site, monkeypatch):
        real = policy._on_own_scope

        def faulty(directory, actor, scope, now):
            return real(directory, actor, scope, now) or (
                {"read"} if "administer" in policy.powers(directory, actor) else set()
            )

        monkeypatch.setattr(policy, "_on_own_scope", faulty)
        monkeypatch.setattr(policy, "near", lambda directory, person: set(directory.scopes))
        is_caught(promises.reads_agree_with_the_model, site)

    @pytest.mark.slow
    def test_statistics_over_hidden_rows(self, site, monkeypatch):
        real = bm25.scores

        def faulty(pool, mask, hits):
            """Takes a term's rarity from all of the account that the server has cached."""
            kept = site.search.shelves._kept
            account = kept[pool.scopes[0]].account if pool.scopes and pool.scopes[0] in kept else None
            everything = Pool([each.shelf for each in kept.values() if each.account is account])
            others = np.bincount(everything.find(asked[-1].terms, everything.slots["held"]).terms, minlength=20)
            return real(pool, mask, hits._replace(weights=hits.weights / (1 + others[hits.terms])))

        asked, of = [], Query.of
        monkeypatch.setattr(Query, "of", lambda text: asked.append(of(text)) or asked[-1])
        monkeypatch.setattr(bm25, "scores", faulty)
        is_caught(promises.hidden_things_have_no_effect, site)

    def test_lists_that_trust_the_projection_over_the_heads(self, late_site, monkeypatch):
        monkeypatch.setattr(reading, "is_visible", lambda visit, head: True)
        monkeypatch.setattr(
            reading,
            "by_ids",
            lambda visit, scopes, ids, earlier=None: reading.fetch_ids(visit, scopes, ids),
        )
        monkeypatch.setattr(shelf.Shelf, "remove", lambda *arguments, **options: None)
        is_caught(promises.late_workers_reveal_nothing, late_site)

    def test_a_projection_that_is_not_a_function_of_the_log(self, site):
        ticks, real = itertools.count(), site.runner.projections["audit"]
        site.runner.projections["audit"] = real._replace(
            derive=lambda e: (e.record.at, str(next(ticks)), *real.derive(e)[2:])
        )
        is_caught(promises.live_models_equal_a_rebuild, site)

    def test_an_erase_that_only_hides(self, model_site, erasure, monkeypatch):
        monkeypatch.setattr(log.Tail, "erasures", [])
        is_caught(erasure, model_site)

    def test_a_cache_that_outlasts_an_erasure(self, model_site, erasure, monkeypatch):
        real = shelf.Shelf.remove
        monkeypatch.setattr(shelf.Shelf, "remove", lambda self, created, purge: real(self, created, purge=False))
        is_caught(erasure, model_site)

    @pytest.mark.slow
    def test_a_purge_that_misses_proposals(self, site, monkeypatch):
        monkeypatch.setattr(
            purges, "_PROPOSALS", purges._PROPOSALS.replace("account = $1\n", "account = $1 and false\n")
        )
        is_caught(a_purge_takes_its_own_and_nothing_else, site, *FILLING)

    @pytest.mark.slow
    @pytest.mark.parametrize("unlisted", [events.MemoryErased, events.TokenRevoked, events.MemberRemoved])
    def test_a_restore_that_brings_back(self, backups, monkeypatch, unlisted):
        real = erasure_list.is_listed
        monkeypatch.setattr(erasure_list, "is_listed", lambda event: real(event) and not isinstance(event, unlisted))
        is_caught(restored_agrees_with_the_model, backups, *GIVING, **RESTORING)

    def test_a_path_as_a_label(self, watched_site, monkeypatch):
        real = problems.describe

        def faulty(request, error):
            request.scope["state"].setdefault("route", request.scope["path"])
            return real(request, error)

        monkeypatch.setattr(problems, "describe", faulty)
        is_caught(promises.machines_are_told_nothing, watched_site, accounts=1, steps=5)

    @pytest.mark.slow
    def test_metrics_that_take_an_admins_token(self, watched_site, monkeypatch):
        real = probes.Probes._scrape

        async def faulty(self, authorization):
            with suppress(Unauthenticated):
                visit = await watched_site.ledger.authenticate(authorization.removeprefix("Bearer "), "rest")
                authorization = f"Bearer {METRICS_TOKEN}" if visit.has("administer") else authorization
            return await real(self, authorization)

        monkeypatch.setattr(probes.Probes, "_scrape", faulty)
        is_caught(promises.machines_are_told_nothing, watched_site, accounts=1, steps=5)
