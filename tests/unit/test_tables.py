"""CSV gives the same facts however it was saved, and accounts for each row."""

import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger import limits
from ledger.memory.facts import Fact
from tests.support.reading import items, outline, read

CLEAN = 'content,type,date,tags\n"Use tabs,\nalways",decision,2024-03-04,"a, b"\nShip on Friday,,2024-03-25,\n'
FACTS = [
    Fact("Use tabs,\nalways", type="decision", tags=("a", "b"), valid_from="2024-03-04"),
    Fact("Ship on Friday", valid_from="2024-03-25"),
]


def saved(rows=None, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows or csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


def table(folder, text, **options):
    return read(folder, text, "csv", "in.csv", **options)


WAYS = {
    "clean": CLEAN,
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "stated": "sep=~\n" + saved(delimiter="~"),
    "marked": "\ufeff" + saved(quoting=csv.QUOTE_ALL),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "synonyms": CLEAN.replace("content,type,date,tags", " TEXT , Kind,Valid From,labels"),
    "titles": "Notes,,,\nName,Ours\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\nShip", "\n\n,,,\n  \nShip"),
    "header again": CLEAN.replace("\nShip", "\nContent,Type,Date,Tags\nShip"),
    "trailing": saved([*row, "", ""] for row in csv.reader(io.StringIO(CLEAN))),
    "day first": CLEAN.replace("2024-03-04", "04/03/2024").replace("2024-03-25", "25/03/2024"),
    "month first": CLEAN.replace("2024-03-04", "3/4/24").replace("2024-03-25", "3/25/24"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", WAYS)
def test_it_is_the_same_however_it_was_saved(tmp_path, way):
    assert items(read(tmp_path, WAYS[way], "csv")) == FACTS


@pytest.mark.parametrize("others", ["", "B,25/03/2024\nC,03/25/2024\n"])
def test_a_date_that_its_column_does_not_settle_fails(tmp_path, others):
    text = f"content,date\nA,04/03/2024\n{others}"
    assert "--day-first" in table(tmp_path, text)[0].item.reason
    assert table(tmp_path, text, day_first=False)[0].item.valid_from == "2024-04-03"


def test_what_has_no_field_is_kept_in_details(tmp_path):
    text = "id,title,description,owner,,type,paths,status,owner\n7,Queue,Use NATS,Mira,x,idea,/etc/a/b,Rejected,Jo\n"
    details = "owner: Mira\nColumn 5: x\ntype: idea\npaths: /etc/a/b\nstatus: Rejected\nowner (column 9): Jo"
    assert items(table(tmp_path, text)) == [Fact("Queue: Use NATS", "in.csv#7", details=details, ended=True)]


def test_a_repeated_key_does_not_overwrite_the_first(tmp_path):
    first, second = table(tmp_path, "key,content\ndb,One\ndb,Two\n")
    assert (first.item.key, second.item) == ("db", Fact("Two", details="key: db")) and "key" in second.note


def test_a_broken_row_fails_alone_on_its_own_line(tmp_path):
    text = 'Ours\ncontent,type\n"A\nB",fact\nC,fact,more\n"D,fact\nE,fact\nadrift\n"F",fact\n"G,fact\nH,fact\n'
    failed = [(line, "Failed") for line in (5, 6, 8, 10)]
    assert outline(table(tmp_path, text)) == sorted([(3, "A\nB"), (7, "E"), (9, "F"), (11, "H"), *failed])


def test_one_column_keeps_its_commas(tmp_path):
    assert outline(table(tmp_path, "Notes\nTabs, not spaces; ever\n")) == [(2, "Tabs, not spaces; ever")]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("Use tabs,decision\nShip it,fact\n", "Add a header"),
        ("content\nCafé\n".encode("cp1252"), "--encoding"),
        ("content\nTea\n".encode("utf-16"), "--encoding"),
        ("content\n" + "x" * (limits.LINE_MAX_CHARACTERS + 1), "over the limit"),
        ("content,type\n" + 'x","y\n' * 20_000, "the rest was not read"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, text, advice):
    assert advice in table(tmp_path, text)[-1].item.reason


def test_another_encoding_is_read_once_it_is_named(tmp_path):
    assert outline(table(tmp_path, "content\nCafé\n".encode("utf-16"), encoding="utf-16")) == [(2, "Café")]


@given(texts=st.lists(st.text('ab ,;"\n|\té', min_size=1).map(lambda each: f"x{each}x")), mark=st.sampled_from(",;\t"))
def test_any_cell_comes_back(session_folder, texts, mark):
    text = saved([["type", "content"], *(["fact", each] for each in texts)], delimiter=mark)
    assert [each.content for each in items(table(session_folder, text), Fact)] == texts
