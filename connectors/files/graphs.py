"""Another system's nodes and edges, in the names and words that Daybook's graph takes."""

import re
import unicodedata

from connectors.files.columns import text_of
from connectors.files.entries import Row
from connectors.files.seen import Seen
from connectors.files.source import File
from connectors.records import Failed, Record, Skipped
from ledger import fields, limits
from ledger.access.directory import fold_name
from ledger.events import Property
from ledger.graph.asked import EntityAsked, Relation

_HUMP = re.compile("(?<=[a-z]{2})(?=[A-Z][a-z])")


def name_of(value: object) -> str:
    """An id alone would be taken for a memory's."""
    name = " ".join(text_of(value).split())
    return name if fields.identifier(name) == fields.NO_ID else f"id {name}"


class Graph:
    """Of one file. Give it the entities before the links."""

    def __init__(self, file: File) -> None:
        self._file, self._names = file.name, Seen()

    def entity(
        self, line: int, name: str, kind: object, others: Row, description: str = "", status: str = ""
    ) -> Record:
        if not name:
            return Record(self._file, line, Failed("An entity has no name. Give it one."))
        if (earlier := self._names.first(fold_name(name), name)) is not None:
            how = "the same name" if earlier == name else "this name but for its case"
            return Record(self._file, line, Skipped(f"An earlier entity has {how}, so the two are one."))
        word, note = _word("kind", kind)
        given = [(key, value if isinstance(value, Property) else text_of(value)) for key, value in others.items()]
        fitting = [(key, value) for key, value in given if value != "" and _is_property(key, value)]
        properties = dict(fitting[: limits.PROPERTIES_MAX])
        if left := sum(value != "" for _, value in given) - len(properties):
            note = f"{note or ''} {left:,} of its fields do not fit in its properties, and were left out.".strip()
        word = "memory_item" if word == "memory" else word
        asked = EntityAsked(name, word or None, description or None, status or None, properties or None)
        return Record(self._file, line, asked, note)

    def link(self, line: int, source: str, relation: object, target: str) -> Record:
        if not (source and target):
            return Record(self._file, line, Failed("A relation lacks one of its ends. Name both."))
        word, note = _word("relation", relation)
        if any(self._names.get(fold_name(each)) is None for each in (source, target)):
            note = f"{note or ''} One of its ends is no entity of the file, so one is made if need be.".strip()
        return Record(self._file, line, Relation(source, word or "related_to", target), note)

    def about(self, line: int, fact: str, name: str) -> Record:
        return Record(self._file, line, Relation(fact, "explains", name, facts=("source",)))


def _word(field: str, value: object) -> tuple[str, str | None]:
    text = _HUMP.sub(" ", text_of(value)).lower().replace("c++", "cpp").replace("c#", "csharp")
    letters = (each if each.isalnum() or unicodedata.category(each) in ("Mn", "Mc") else " " for each in text)
    word = unicodedata.normalize("NFC", "_".join("".join(letters).split())[: 4 * limits.WORD_MAX_CHARACTERS])
    if text and not word:
        return "", f"Its {field} has no letters, and was left out."
    if len(word) > limits.WORD_MAX_CHARACTERS:
        cut = word[: limits.WORD_MAX_CHARACTERS].rstrip("_")
        return cut, f"Its {field} was cut to {limits.WORD_MAX_CHARACTERS} characters."
    return word, None


def _is_property(name: str, value: Property) -> bool:
    is_name = bool(name.strip()) and name.isprintable() and len(name) <= limits.NAME_MAX_CHARACTERS
    is_number = isinstance(value, str) or abs(value) < 2**63
    return is_name and is_number and len(str(value)) <= limits.DESCRIPTION_MAX_CHARACTERS
