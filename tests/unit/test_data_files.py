"""What the files of other memory servers, and plain JSON, become."""

import gzip
import io
import json
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.files import data
from connectors.records import Failed, Skipped
from ledger import limits
from ledger.graph.asked import EntityAsked, Relation
from ledger.memory.facts import Fact
from tests.support.reading import items, one_a_line, outline, read, written

A, B, C = (f"0000000{each}-0000-4000-8000-000000000000" for each in "abc")
MIRA = {"name": "Mira", "entityType": "person", "observations": ["Leads billing", "Mira likes tea"]}
OWNS = {"from": "Mira", "to": "Billing", "relationType": "owns"}
SERVER_FILE = one_a_line({"type": "entity"} | MIRA, {"type": "relation"} | OWNS)
HEADER = {"daybookExport": 1, "scope": "wiki", "exportedAt": "2030-01-01T00:00:00Z"}
MEMORY = {"id": A, "scope": "wiki", "type": "fact", "key": None, "content": "One", "reference": None, "author": "ana"}
MEMORY |= {"source": "rest", "createdAt": "2024-03-10T00:00:00Z", "updatedAt": "2024-03-11T00:00:00Z"}
EXPORTED = MEMORY | {"revision": 1}


def zipped(name, text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return packed.getvalue()


class TestPlainJson:
    @pytest.mark.parametrize(
        ("text", "at"),
        [
            ('\ufeff{"content":"A"}\r\n\r\n{"Text":"B"}', (1, 3)),
            ('[\n{"content":"A"},\n\n"B"\n]', (2, 4)),
            ('[{"content":"A"},\n{"content":"B"}]', (1, 2)),
            ('{"items":[{"content":"A"},\n{"content":"B"}]}', (1, 2)),
            ('{"notes":[{"content":"A"},{"content":"B"}]}', (1, 1)),
            ('{\n"content":"A"\n}\n{\n"content":"B"\n}', (1, 4)),
        ],
    )
    def test_records_are_found_with_their_lines(self, tmp_path, text, at):
        assert outline(read(tmp_path, text, "json")) == list(zip(at, "AB", strict=True))

    def test_a_bad_line_fails_alone(self, tmp_path):
        bad = ['{"content":"hunter2', "7", '{"other":1}', '{"content":{"a":1}}', '{"content":"A","date":"hunter2"}']
        bad += [
            '{"content":"A","x":' + "[" * depth + "]" * depth + "}" for depth in (limits.DOCUMENT_DEPTH_MAX, 100_000)
        ]
        records = read(tmp_path, "\n".join([bad[0], '{"content":"B"}', *bad[1:]]), "json", "in.jsonl")
        assert outline(records) == [(1, "Failed"), (2, "B"), *((line, "Failed") for line in range(3, 9))]
        assert "hunter2" not in str(records)

    @pytest.mark.parametrize(("text", "fate"), [("", "Failed"), ("\ufeff\r\n", "Failed"), ("[]", "Skipped")])
    def test_what_a_failed_export_leaves_is_not_taken_for_an_empty_list(self, tmp_path, text, fate):
        """With --sync, that would end all that the file had brought in."""
        assert outline(read(tmp_path, text, "json", "in.jsonl")) == [(0, fate)]

    def test_a_whole_file_has_a_limit(self, tmp_path, monkeypatch):
        monkeypatch.setattr(limits, "DOCUMENT_MAX_CHARACTERS", 100)
        [record] = read(tmp_path, ["A fact"] * 20, "json", "in.json")
        assert "Save it as JSON Lines" in record.item.reason

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("format", "row"), [("csv", "Fact {0},k{0}"), ("json", '{{"text":"Fact {0}","key":"k{0}"}}')]
    )
    def test_lines_are_streamed(self, tmp_path, format, row):
        file = written(tmp_path, "content,key\n" * (format == "csv") + "\n".join(map(row.format, range(20_000))))
        tracemalloc.start()
        count = sum(isinstance(each.item, Fact) for each in data.READERS[format](file))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == 20_000 and peak_bytes < 500_000


class TestMcpMemory:
    @pytest.mark.parametrize("given", [SERVER_FILE, one_a_line(OWNS, MIRA), {"entities": [MIRA], "relations": [OWNS]}])
    def test_each_observation_names_its_entity_and_is_linked_to_it(self, tmp_path, given):
        records = read(tmp_path, given, "mcp-memory")
        facts = items(records, Fact)
        assert items(records, EntityAsked) == [EntityAsked("Mira", "person")]
        assert [each.content for each in facts] == ["Mira (person): Leads billing", "Mira likes tea"]
        about = [Relation(each.source, "explains", "Mira", facts=("source",)) for each in facts]
        assert items(records, Relation) == [*about, Relation("Mira", "owns", "Billing")]
        assert "no entity of the file" in records[-1].note

    def test_names_and_words_are_fitted_to_the_graph(self, tmp_path):
        odd = [
            {"name": name, "entityType": kind} for name, kind in [("a\nb", "CI/CD job"), ("A B", "x"), (A, "Memory")]
        ]
        links = [{"from": A, "to": "a b", "relationType": word} for word in ("dependsOn", "->", "is " * 30)]
        first, twin, third, *rest = read(tmp_path, one_a_line(*odd, *links), "mcp-memory")
        assert [first.item, third.item] == [EntityAsked("a b", "ci_cd_job"), EntityAsked(f"id {A}", "memory_item")]
        assert "case" in twin.item.reason
        assert [each.item.checked().relation[:10] for each in rest] == ["depends_on", "related_to", "is_is_is_i"]

    def test_a_heading_stays_with_what_it_leads_into(self, tmp_path):
        entity = {"name": "Deploy", "observations": ["Steps:", "1. Build", "2. Push", "Takes an hour", "- Ask first"]}
        facts = [each.content for each in items(read(tmp_path, [entity], "mcp-memory"), Fact)]
        assert facts == ["Deploy: Steps:\n1. Build\n2. Push", "Deploy: Takes an hour", "Deploy: - Ask first"]

    def test_a_date_and_other_fields_are_kept(self, tmp_path):
        entity, fact, *_ = items(read(tmp_path, [MIRA | {"createdAt": 1709510400, "by": "Jo"}], "mcp-memory"))
        assert (entity.properties, fact.valid_from) == ({"by": "Jo"}, "2024-03-04")

    @pytest.mark.parametrize(
        ("name", "given", "format"),
        [
            ("graph.jsonl", SERVER_FILE, "mcp-memory"),
            ("memory.json", {"entities": [MIRA]}, "mcp-memory"),
            ("sightings.json", [MIRA], None),
            ("memory.json", [{"content": "A"}], None),
            ("memory.csv", "content,type\nA,fact", None),
        ],
    )
    def test_only_a_servers_file_is_taken_from_a_repository(self, tmp_path, name, given, format):
        assert data.is_memory_file(written(tmp_path, given, name)) == format


class TestMem0:
    TEA = (("id", A), ("memory", "Likes tea"), ("hash", "f"), ("created_at", "2024-03-10"), ("user_id", "mira"))

    def test_a_memory_says_whose_it_is(self, tmp_path):
        other = dict(self.TEA, id=B, user_id="jo", categories=["food"], metadata={"type": "preference", "by": "chat"})
        assert items(read(tmp_path, {"results": [dict(self.TEA), other]}, "mem0")) == [
            Fact("mira: Likes tea", A, tags=("user:mira",), valid_from="2024-03-10"),
            Fact(
                "jo: Likes tea",
                B,
                "",
                "preference",
                None,
                "metadata.by: chat",
                None,
                ("food", "user:jo"),
                valid_from="2024-03-10",
            ),
        ]

    def test_a_list_that_was_cut_short_says_so(self, tmp_path):
        page = {"count": 2, "next": "https://example.com/?page=2", "results": [dict(self.TEA)]}
        assert "1 of 2" in items(read(tmp_path, page, "mem0"), Failed)[0].reason
        assert not items(read(tmp_path, [page, page | {"next": None}], "mem0"), Failed)
        assert "get_all" in items(read(tmp_path, {"results": [dict(self.TEA)] * 20}, "mem0"), Skipped)[0].reason

    def test_the_plugins_file(self, tmp_path):
        block = "---\nid: {}\ncreated_at: 2024-03-10\ntype: decision\nbranch:\nfiles: a.py, b.py\n---\n{}\r\n\r\n"
        text = block.format(A, "Above\r\n---\r\nbelow") + block.format(B, "Note: two")
        records = read(tmp_path, text, "mem0", "mem0-export-x-2024-03-10.md")
        assert outline(records) == [(1, "Above\n---\nbelow"), (12, "Note: two")]
        assert records[1].item == Fact("Note: two", B, type="decision", paths=("a.py", "b.py"), valid_from="2024-03-10")
        assert data.is_memory_file(written(tmp_path, text, "mem0-export-x.md")) == "mem0"

    def test_open_memory_keeps_only_the_active_current(self, tmp_path):
        states = {A: "active", B: "archived", C: "deleted"}
        rows = [{"id": id, "content": "Tea", "state": state} for id, state in states.items()]
        whole = {"user": {"user_id": "mira"}, "categories": [{"id": "1", "name": "food"}], "export_meta": {}}
        whole["memories"] = [each | {"user_id": C, "category_ids": ["1"]} for each in rows]
        flat = one_a_line(*(each | {"app": None, "categories": ["food"]} for each in rows))
        for packed, words in (
            (zipped("memories.json", json.dumps(whole)), "mira: Tea"),
            (gzip.compress(flat.encode()), "Tea"),
        ):
            records = read(tmp_path, packed, "mem0")
            found = [(each.source, each.content, each.tags[0], each.ended) for each in items(records, Fact)]
            assert found == [(A, words, "food", False), (B, words, "food", True)]
            assert outline(records)[2:] == [(records[-1].line, "Skipped")]

    @pytest.mark.parametrize(
        "pack", [lambda text: gzip.compress(text.encode()), lambda text: zipped("memories.json", text)]
    )
    def test_what_is_packed_has_a_bound_and_may_be_damaged(self, tmp_path, monkeypatch, pack):
        monkeypatch.setattr(limits, "DOCUMENT_MAX_CHARACTERS", 1_000)
        for packed, reason in (
            (pack((" " * 999 + "\n") * 1_000), "times its size"),
            (pack(SERVER_FILE)[:-30], "damaged"),
        ):
            assert reason in list(data.READERS["mem0"](written(tmp_path, packed)))[-1].item.reason


def test_kumbukas_private_entries_stay_out_of_a_shared_import(tmp_path):
    shared, private = MEMORY | {"key": "db", "type": "decision"}, MEMORY | {"id": B, "scope": "private"}
    fact, skipped = items(
        read(tmp_path, {"byType": {"decision": [shared], "status": [private]}, "total": 2}, "kumbuka")
    )
    assert fact == Fact("One", A, "", "decision", "db", "scope: wiki\nauthor: ana", valid_from="2024-03-10")
    assert "private" in skipped.reason
    assert outline(read(tmp_path, {"memories": [private], "count": 1}, "kumbuka")) == [(3, "One")]


def test_graphiti_keeps_validity_and_links_only_what_holds(tmp_path):
    edge = {"name": "WORKS_FOR", "source_node_uuid": A, "target_node_uuid": B, "created_at": "2024-06-01"}
    times = [
        {"valid_at": "2024-01-01"},
        {"valid_at": "2020-01-01", "invalid_at": "2021-01-01", "expired_at": "2024-07-01"},
        {"valid_at": None, "invalid_at": "2021-01-01"},
        {"expired_at": "2024-07-01"},
    ]
    given = {
        "facts": [edge | each | {"uuid": str(at), "fact": f"Fact {at}"} for at, each in enumerate(times)],
        "nodes": [
            {"uuid": A, "name": "Mira", "labels": ["Entity", "Person"], "summary": "A lead", "group_id": "g"},
            {"uuid": B, "name": "Acme", "labels": ["Entity"], "summary": "Long. " * 300, "group_id": "g"},
        ],
        "episodes": [{"uuid": C, "name": "Call", "content": "We met", "source": "text", "created_at": "2024-05-01"}],
    }
    records = read(tmp_path, given, "graphiti")
    *facts, summary, episode = items(records, Fact)
    assert [(each.valid_from, each.valid_until) for each in facts] == [
        *(("2024-01-01", None), ("2020-01-01", "2021-01-01"), (None, "2021-01-01"), ("2024-06-01", "2024-07-01"))
    ]
    assert summary.content.startswith("Acme: Long.")
    assert episode == Fact("Call: We met", C, type="event", valid_from="2024-05-01")
    assert items(records, EntityAsked) == [EntityAsked("Mira", "person", "A lead"), EntityAsked("Acme", "entity")]
    assert [each for each in items(records, Relation) if not each.facts] == [Relation("Mira", "works_for", "Acme")]


def test_kuzumem_resolves_forward_references(tmp_path):
    web, db = {"id": "comp-web", "name": "Web", "depends_on": ["comp-db", "comp-x"]}, {"id": "comp-db", "name": "Db"}
    decision = {"id": "dec-1", "name": "Use NATS", "date": "2024-03-10", "context": "It is small", "status": "rejected"}
    rule = {"id": "rule-1", "name": "Tests", "created": "2024-03-11", "content": "Write them first"}
    parts = [("components", "main", [web, db]), ("decisions", "main", [decision]), ("rules", "next", [rule])]
    calls = [{"type": type, "repository": "r", "branch": branch, type: rows} for type, branch, rows in parts]
    records = read(tmp_path, calls, "kuzumem")
    assert [each.target for each in items(records, Relation)] == ["Db", "comp-x"]
    assert [(each.content, each.type, each.valid_from, each.ended, each.branch) for each in items(records, Fact)] == [
        ("Use NATS: It is small", "decision", "2024-03-10", True, None),
        ("Tests: Write them first", "constraint", "2024-03-11", False, "next"),
    ]


class TestOwnExport:
    def test_the_later_of_two_lines_counts(self, tmp_path):
        text = one_a_line(HEADER, EXPORTED, EXPORTED | {"content": "Two"}, {"daybookLines": 2})
        assert outline(read(tmp_path, text, "daybook")) == [(2, "Skipped"), (3, "Two")]

    @pytest.mark.parametrize("end", [[], [{"daybookLines": 2}]])
    def test_one_that_was_cut_short_says_so(self, tmp_path, end):
        failed, fact = items(read(tmp_path, one_a_line(HEADER, EXPORTED, *end), "daybook"))
        assert "cut short" in failed.reason and fact.content == "One"

    def test_a_newer_one_is_refused(self, tmp_path):
        [failed] = items(read(tmp_path, one_a_line(HEADER | {"daybookExport": 2}, EXPORTED), "daybook"))
        assert "Upgrade" in failed.reason


NAMES = [*MIRA, *OWNS, *EXPORTED, "uuid", "fact", "labels", "attributes", "source_node_uuid", "valid_at", "invalid_at"]
NAMES += ["memory", "metadata", "user", "user_id", "category_ids", "categories", "state", "results", "count", "paths"]
NAMES += ["components", "rules", "depends_on", "branch", "relations", "link", "entity", "supersedes", "daybookExport"]
WORDS = st.sampled_from(
    [A, "", " ", "relation", "rule-1", "01/02/2024", "0001-01-01T00:00+05:00", "\ud800", '["a', "\0"]
)
VALUES = st.recursive(
    WORDS | st.none() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=6),
    max_leaves=12,
)
ROWS = st.builds(
    dict.__or__,
    st.sampled_from([{}, MIRA, OWNS, EXPORTED]),
    st.dictionaries(st.sampled_from(NAMES) | WORDS, VALUES, max_size=4),
)
PIECES = [*'{}[]",;:\n\r\t ', "content", "date", "sep=", "---\n", "id:", "created_at:", "1/2/24", "\ufeff", SERVER_FILE]
FILES = st.one_of(
    st.lists(ROWS, max_size=4).map(lambda rows: one_a_line(*rows)),
    VALUES.map(lambda value: json.dumps(value, indent=1)),
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
    st.builds(bytes.__add__, st.sampled_from([b"", b"\x1f\x8b\x08", b"PK\x03\x04"]), st.binary()),
)


@given(text=FILES)
def test_no_file_makes_a_reader_raise(session_folder, text):
    file = written(session_folder, text, "memory.json")
    assert data.recognise(file) in data.READERS and data.is_memory_file(file) in (None, "mcp-memory")
    assert all(list(reader(file)) for reader in data.READERS.values())


def test_a_time_in_an_export_that_has_lost_its_zone_is_in_utc(tmp_path):
    later = EXPORTED | {"branch": "fix", "supersedes": [B], "validFrom": "2024-03-11T00:00:01"}
    [record] = read(tmp_path, one_a_line(HEADER, later, {"daybookLines": 1}), "daybook")
    assert "starts later" in record.note
