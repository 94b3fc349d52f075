"""A .kuma folder."""

import sqlite3
from contextlib import closing

import pytest

from connectors.records import Failed, Skipped
from ledger import limits
from ledger.graph.asked import Relation
from tests.support.documents import facts, records, write
from tests.support.kuma import kuma_folder


@pytest.fixture
def root(tmp_path):
    return kuma_folder(tmp_path)


def test_gotchas_are_the_union_of_the_table_and_the_markdown(root):
    lag, door, flour, steam = (each for each in facts(root) if each.type == "gotcha")
    assert lag.content == "src/heat-loop.py: The sensor lags by a minute or more\nWorkaround: Wait.\nThen read again."
    assert (lag.paths, lag.commands, lag.severity) == (("src/heat-loop.py",), ("make heat",), "high")
    assert (lag.valid_from, lag.ended) == ("2024-03-10", False)
    assert door.content == "Resolved: src/door.py: The door sticks\nWorkaround: Oil it"
    assert (door.paths, door.valid_until) == (("src/door.py",), "2024-04-10T00:00:00+00:00")
    assert (flour.content, flour.paths, flour.severity) == ("flour: It clumps", (), "critical")
    assert steam.content == "bake: Steam first"


def test_decisions_come_whole_from_the_markdown(root):
    kept, rejected = (each for each in facts(root) if each.type == "decision")
    assert (kept.content, kept.paths) == ("Use gas. It is cheap.\n## Not a title", ("src/door.py",))
    assert (rejected.content, rejected.ended) == ("Rejected: Use gas. For the van too.", True)
    assert kept.source != rejected.source


def test_research_and_the_newest_flow_are_kept_and_the_rest_is_accounted_for(root):
    found = records(root)
    assert [each.content for each in facts(root) if each.tags == ("research",)] == [
        "Research on ovens: Two of them share a flue."
    ]
    assert [each.item for each in found if isinstance(each.item, Relation)] == [
        Relation("bake", "owns", "src/door.py"),
        *(Relation("bake", "flows_through", hop, at) for at, hop in enumerate(("prove", "oven", "cool"), 1)),
    ]
    skipped = " ".join(each.item.reason for each in found if isinstance(each.item, Skipped))
    assert all(each in skipped for each in ("later entry", "misread", "from code", "sessions", "policy"))
    assert [type(each.item) for each in found if "checkpoints" in each.file] == [Skipped]


def test_one_file_gives_what_it_gives_in_the_folder(root):
    name = ".kuma/KNOWN_GOTCHAS.md"
    assert records(root, name) == [each for each in records(root) if each.file == name]


def test_a_damaged_database_brings_no_resolved_gotcha_back(root):
    found = records(write(root, {".kuma/kuma.db": "not a database" * 100}))
    assert {type(each.item) for each in found} == {Failed}


def test_a_view_is_not_run(tmp_path):
    with closing(sqlite3.connect(tmp_path / "kuma.db")) as database:
        database.execute("CREATE VIEW known_gotchas AS SELECT 'a.py' AS file_path, 'From a view' AS description")
    before = (tmp_path / "kuma.db").read_bytes()
    assert facts(tmp_path, "kuma.db") == []
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


def test_reading_the_database_has_a_time_limit(root, monkeypatch):
    monkeypatch.setattr(limits, "KUMA_MAX_SECONDS", -1)
    with closing(sqlite3.connect(root / ".kuma/kuma.db")) as database, database:
        database.executemany("INSERT INTO edges VALUES (?, 'b', 'calls')", [(each,) for each in range(500)])
    assert "seconds" in records(root, ".kuma/kuma.db")[0].item.reason


@pytest.mark.parametrize("path", ["..", "../", "src/../.."])
def test_a_gotcha_on_the_folder_above_has_no_path(tmp_path, path):
    [fact] = facts(write(tmp_path, {".kuma/KNOWN_GOTCHAS.md": f"### {path} — It is shared\n"}))
    assert ("It is shared" in fact.content, fact.paths) == (True, ())


def test_no_break_spaces_hide_no_gotcha(tmp_path):
    text = "###\xa0src/a.py\xa0—\xa0It lags\n-\xa0**Issue**: It lags\n-\xa0**Severity**: high\n"
    [fact] = facts(write(tmp_path, {".kuma/KNOWN_GOTCHAS.md": text}))
    assert (fact.content, fact.paths, fact.severity) == ("src/a.py: It lags", ("src/a.py",), "high")


def test_a_file_in_which_nothing_is_found_says_so(tmp_path):
    [record] = records(write(tmp_path, {".kuma/KNOWN_GOTCHAS.md": "- The sensor lags\n"}))
    assert "no entries" in record.item.reason
