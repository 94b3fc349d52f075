"""Folders of documents, and what is read from them."""

from connectors.files import finding
from connectors.files.source import Options
from ledger.memory.facts import Fact


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def records(root, part=".", **options):
    return list(finding.read(root, part, Options(**options)))


def facts(root, part=".", **options):
    return [each.item for each in records(root, part, **options) if isinstance(each.item, Fact)]


def nygard(title, status="Accepted", date="2024-03-10", decision="We will bake at night."):
    return (
        f"# {title}\n\nDate: {date}\n\n## Status\n\n{status}\n\n## Context\n\nOvens are busy.\n\n"
        f"## Decision\n\n{decision}\n\n## Consequences\n\nShifts change.\n"
    )
