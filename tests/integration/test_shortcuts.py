"""What spares a large account a pass over everything must not change an answer."""

import random
from collections import Counter
from datetime import timedelta
from unittest import mock

import pytest

from ledger.memory.commands import Forget
from ledger.memory.remember import Remember
from projections.memory import census, shelves
from projections.memory.loading import Loader
from projections.memory.pool import Pool
from projections.memory.shelves import Shelves
from projections.recall import substrings
from projections.recall.terms import terms


def test_the_newest_of_many_scopes_come_in_order_and_from_few_of_them(team, monkeypatch):
    dice, scopes, opened, open = random.Random(1), ["wiki", "plan", "private", "personal"], set(), Shelves.open
    saved = [team.ana.save(f"Note {number}", dice.choice(scopes)) for number in range(12)]
    saved += [team.ana.save(f"Late note {number}", "wiki") for number in range(3)]
    team.ana.rest("DELETE", f"/memories/{saved.pop(0)['id']}")
    for number in range(3):
        saved.append(team.ana.save(f"Last note {number}", "private"))

    def opening(self, account, scopes, **options):
        opened.update(scopes)
        return open(self, account, scopes, **options)

    monkeypatch.setattr(Shelves, "open", opening)
    pages = [team.ana.get("/memories", limit=2)]
    assert len(opened) == 1
    while cursor := pages[-1]["cursor"]:
        pages.append(team.ana.get("/memories", limit=2, cursor=cursor))
    assert [each["id"] for page in pages for each in page["memories"]] == [each["id"] for each in reversed(saved)]


def test_counts_follow_writes_and_the_clock(site, team):
    def counts():
        gotchas = team.ana.get("/gotchas", scope="wiki")
        return team.ana.get("/overview")["entriesByScope"]["wiki"], len(gotchas["items"]), list(gotchas["byFile"])

    def day(number):
        return (site.clock() + timedelta(days=number)).isoformat()

    team.ana.save("Mind the old cache", "wiki", type="gotcha", paths=["old.py"], valid_until=day(3))
    new = team.ana.save("Mind the new one", "wiki", type="gotcha", paths=["new.py"], valid_from=day(1))
    assert counts() == counts() == (1, 1, ["old.py"])
    site.clock.advance(days=2)
    assert counts() == (2, 2, ["new.py", "old.py"])
    site.clock.advance(days=2)
    assert counts() == (1, 1, ["new.py"])
    team.ana.save("The cache is gone", "wiki", id=new["id"], type="fact")
    assert counts() == (1, 0, [])
    team.ana.rest("DELETE", f"/memories/{new['id']}")
    assert counts() == (0, 0, [])


def counted(user):
    reply = user.get("/overview")
    return +Counter(reply["entriesByType"]), reply["stale"]


def test_counts_equal_a_listing_and_what_is_alike_or_superseded_is_not_fetched(site, team):
    def day(number):
        return (site.clock() + timedelta(days=number)).isoformat()

    last = team.ana.save("Release 0 is out", "wiki")
    for number in range(1, 4):
        last = team.ana.save(f"Release {number} is out", "wiki", supersedes=last["id"])
        team.ana.save(f"Choice {number}", "wiki", type="decision")
    team.ana.save("Release 4 is out", "wiki", type="gotcha", supersedes=last["id"], valid_from=day(1))
    team.ana.save("The office is shut", "wiki", valid_until=day(3))
    team.catch_up()
    for expected in ({"fact": 2}, {"fact": 1, "gotcha": 1}, {"gotcha": 1}):
        listed = Counter(each["type"] for each in team.ana.get("/memories", limit=50)["memories"])
        with mock.patch.object(Loader, "items", autospec=True, side_effect=Loader.items) as items:
            assert counted(team.ana) == (listed, False) and listed == {"decision": 3, **expected}
        assert len(items.call_args.args[1]) == 4
        site.clock.advance(days=2)


def test_counting_behind_late_workers_is_bounded_and_keeps_what_they_have_reached(site, team, monkeypatch):
    monkeypatch.setattr(census, "LATE_MAX", 2)
    old = [team.ana.save(f"Old note {number}", "wiki") for number in range(3)]
    team.catch_up()
    for number in range(5):
        team.ana.save(f"Late choice {number}", "wiki", type="decision")
    tomorrow = (site.clock() + timedelta(days=1)).isoformat()
    team.ana.save("A newer note", "wiki", supersedes=old[0]["id"], valid_from=tomorrow)
    assert counted(team.ana.at(site.another(tail_max_bytes=0))) == ({"fact": 3}, True)
    assert counted(team.ana) == ({"fact": 3, "decision": 3}, True)
    team.catch_up()
    assert counted(team.ana) == ({"fact": 3, "decision": 5}, False)


@pytest.mark.parametrize("unused", ["_IN_SCOPES", "_AT_POSITIONS"])
def test_part_of_a_word_finds_the_same_by_either_query(team, monkeypatch, unused):
    monkeypatch.setattr(substrings, "_LOOKUP_ROWS", 0 if unused == "_IN_SCOPES" else 1_000)
    monkeypatch.delattr(substrings, unused)
    revised = team.ana.save("The kookaburra host is old", "wiki")
    team.ana.save("The kookaburra host is new", "plan")
    team.ana.save("The kookaburra port", "wiki")
    team.ben.save("The kookaburra host is mine", "private")
    team.catch_up()
    team.ana.save("The heron host is old", "wiki", id=revised["id"])
    team.ana.save("The kookaburra host is late", "private")
    assert sorted(team.ana.found("okabu ost")) == ["The kookaburra host is late", "The kookaburra host is new"]


class TestOwnSaves:
    """A shelf takes in what its own process has saved, where it would otherwise read that back."""

    @staticmethod
    def held(site, team, slug):
        account = site.run(site.ledger.account(team.id).arrive()).account
        [shelf] = site.run(site.search.shelves.open(account, [account.mirror.directory.scope_ids[None, slug]]))
        pool, hashes = Pool([shelf]), [term.hash for term in terms("note heron egret")]
        hits = pool.find(hashes, pool.slots["held"])
        found = zip(pool.ids(hits.slots), hits.terms.tolist(), hits.weights.tolist(), strict=True)
        return pool.slots[pool.slots["latest"]].tolist(), sorted(found)

    def test_saves_and_edits_are_found_without_being_read_back(self, team):
        team.ana.save("First note", "wiki")
        with mock.patch.object(Shelves, "_read_changes") as read:
            for content in ("Heron note", "Egret note"):
                team.ana.save(content, "wiki", key="bird")
            assert sorted(team.ana.found("note", scope="wiki")) == ["Egret note", "First note"]
        read.assert_not_called()

    def test_it_equals_one_that_is_loaded_whatever_else_is_written(self, site, team):
        dice, other, ana = random.Random(1), site.another(), team.ana.actor

        def command():
            slug, key, words = dice.choice(["wiki", "plan"]), f"k{dice.randrange(6)}", dice.choice(["heron", "egret"])
            fields = dice.choice([{}, {"branch": "next"}, {"valid_until": "2100-01-01"}, {"details": "egret " * 9_000}])
            if dice.random() < 0.15:
                return Forget(scope=slug, key=key)
            return Remember(f"Note {words} {dice.randrange(99)}", scope=slug, key=key, **fields)

        for slug in ("wiki", "plan"):
            team.ana.save("First note", slug)
        for _ in range(40):
            account = dice.choice([site, site, site, other]).ledger.account(team.id)
            outcomes = site.together(account.submit(ana, command()) for _ in range(dice.randint(1, 4)))
            assert not [each for each in outcomes if isinstance(each, Exception)]
            if dice.random() < 0.6:
                other.search.shelves.clear()
                for slug in ("wiki", "plan"):
                    team.catch_up()
                    assert self.held(site, team, slug) == self.held(other, team, slug)

    def test_a_fault_in_taking_one_in_does_not_fail_the_save(self, team):
        team.ana.save("First note", "wiki")
        with mock.patch.object(shelves, "item_of", side_effect=ValueError) as broken:
            team.ana.save("Second note", "wiki")
        assert (broken.call_count, team.ana.found("second")) == (1, ["Second note"])
