"""A client command loads only what its work needs, since loading is most of its time."""

import re

import pytest

from tests.support.documents import write
from tests.support.process import DAYBOOK
from tests.support.web import Tab, consenting

pytestmark = pytest.mark.slow

SLOW = {"authlib.oauth2", "dateutil", "ledger.access.policy", "markdown_it", "regex", "rich", "yaml"}


def loaded(printed):
    return set(re.findall(r"(?m)^import time:.*\| +(\S+)$", printed))


def test_an_import_loads_the_libraries_of_its_format_alone(running, tmp_path):
    daybook, _ = running
    files = {
        "iso.jsonl": ('{"content": "Rye is slow", "valid_from": "2024-03-01"}', set()),
        "spelled.csv": ("content,valid_from\nOats are quick,1 March 2024", {"dateutil"}),
        "AGENTS.md": ("Sift the flour", {"markdown_it"}),
        "dough.mdc": ("---\nglobs: dough/*\n---\nRest the dough", {"markdown_it", "yaml"}),
    }
    root = write(tmp_path, {name: text for name, (text, _) in files.items()})
    variables = {"DAYBOOK_TOKEN": daybook.token("ana"), "PYTHONPROFILEIMPORTTIME": "1"}
    for name, (_, needed) in files.items():
        done = daybook.attempt("import", str(root / name), "--scope", "private", **variables)
        assert "1 imported" in done.stdout and loaded(done.stderr) & SLOW == needed, name


def test_signing_in_loads_nothing_slow(running):
    daybook, server = running
    tab, environment = Tab(server.url).redeem(daybook("person", "link", "ana")), daybook.environment
    found = loaded(consenting(tab, [*DAYBOOK, "login"], environment | {"PYTHONPROFILEIMPORTTIME": "1"}))
    assert "http.server" in found and not found & SLOW
