"""Which files of a folder to read, and as what.

The readers of Markdown take longer to load than a small import takes to run, so each is loaded when its format is met.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from connectors.files import data, kuma_names, rules_names
from connectors.files.adr_names import MARKDOWN, OTHER_MARKUP, is_aside
from connectors.files.source import File, Options
from connectors.files.walking import KUMA, Entry, Tree
from connectors.records import Failed, Record, Skipped
from ledger.refusals import Invalid

FORMATS = ("adr", "rules", "kuma", *data.READERS)

_CHOICES = f"--format, one of: {', '.join(FORMATS)}."
_ADR_FOLDER = re.compile(
    r"\.?(?:m?adrs?|(?:(?:architecture|architectural|design|technical)[-_ ])?decision(?:s|[-_ ]?(?:records?|logs?)))",
    re.IGNORECASE,
)


def read(root: Path, part: str, options: Options) -> Iterator[Record]:
    """`part` is a file or a folder, from `root`. Raises `Invalid` if the format is unknown, or nothing is found."""
    if options.format not in (None, *FORMATS):
        raise Invalid(f"That is not a format. Give {_CHOICES}")
    finder = _Finder(root, part, options)
    return finder.records(finder.in_folder() if (root / part).is_dir() else finder.named())


class _Finder:
    def __init__(self, root: Path, part: str, options: Options) -> None:
        self._root, self._part, self._options, self._tree = root, part, options, Tree(root, part)
        self._asked = self._tree.entry(part)
        if self._asked.trouble:
            raise Invalid(f"{self._asked.trouble} Name the file or folder itself.")

    def named(self) -> dict[Entry, str]:
        file, format = self._file(self._part), self._options.format
        if not format and rules_names.is_named(self._in_full(file.name)):
            format = "rules"
        if not format and (self._kuma_of(file.name) or file.path.name in kuma_names.NAMES):
            format = "kuma"
        is_markup = MARKDOWN.search(file.name) or OTHER_MARKUP.search(file.name)
        if not format and is_markup and (self._adr_folder_of(file.name) or _is_adr(file)):
            format = "adr"
        if not (format := format or data.recognise(file)):
            raise Invalid(f"That file is in no format that Daybook recognises. Give {_CHOICES}")
        return {self._asked: format}

    def in_folder(self) -> dict[Entry, str]:
        entries, wanted = self._tree.under(self._part), self._options.format
        adr_folders = self._adr_folders(entries)
        is_kuma = any(each.name == posixpath.normpath(f"{self._part}/{kuma_names.DATABASE}") for each in entries)
        found = {
            each: format
            for each in entries
            if (format := "kuma" if is_kuma and self._is_kumas(each) else self._format(each, adr_folders))
        }
        if wanted:
            found = {each: format for each, format in found.items() if format == wanted} or {
                each: wanted for each in entries if not each.is_ignored and self._could_be(each, wanted)
            }
        if not found:
            raise Invalid(
                "That folder has no decision records, rules for assistants, .kuma folder or memory file. "
                f"Name a file, or give {_CHOICES}"
            )
        return found | {each: "" for each in entries if each.is_closed_folder}

    def records(self, found: dict[Entry, str]) -> Iterator[Record]:
        together = defaultdict[tuple[str, str], list[str]](list)
        # Of a file and a link to it, it is the file that is read.
        first = {
            each.real: each
            for each in sorted(found, key=lambda each: (each.name != each.real, each.name), reverse=True)
        }
        for entry, format in found.items():
            if entry.trouble:
                yield Record(entry.name, 0, Failed(entry.trouble) if entry.is_closed_folder else Skipped(entry.trouble))
            elif first[entry.real] != entry:
                yield Record(entry.name, 0, Skipped(f"It is the same file as {first[entry.real].name}."))
            elif format == "adr":
                together[format, ""].append(entry.name)
            elif format == "kuma":
                home = self._part if self._part != entry.name else posixpath.dirname(entry.name) or "."
                together[format, self._kuma_of(entry.name) or home].append(entry.name)
            else:
                yield from (_read_rules if format == "rules" else data.READERS[format])(self._file(entry.name))
        for (format, folder), names in together.items():
            from connectors.files import adr, kuma

            beside = set(self._beside(format)) - set(names)
            files = [self._file(each) for each in sorted({*names, *beside})]
            records = adr.read(files) if format == "adr" else kuma.read(self._file(folder), files)
            yield from (each for each in records if each.file not in beside)

    def _beside(self, format: str) -> Iterator[str]:
        """What is read as well, so that a part of a folder gives the same facts as it does within the whole."""
        is_file = not (self._root / self._part).is_dir()
        whole = self._kuma_of(self._part) if format == "kuma" else self._adr_folder_of(self._part)
        if whole or is_file:
            for each in self._tree.under(whole or posixpath.dirname(self._part) or ".", is_deep=bool(whole)):
                is_alike = self._is_kumas(each) if format == "kuma" else MARKDOWN.search(each.name)
                is_own = each.name == each.real != self._asked.real and not (each.trouble or each.is_ignored)
                if is_alike and is_own and not rules_names.is_named(each.name):
                    yield each.name

    def _format(self, entry: Entry, adr_folders: set[str]) -> str | None:
        if entry.is_closed_folder:
            return None
        if home := self._kuma_of(entry.name):
            # Its checkpoints hold old copies of the project's files.
            is_rule = posixpath.relpath(entry.name, home).startswith("rules/") and entry.name.endswith(".md")
            return "rules" if is_rule else "kuma"
        if not entry.is_ignored and rules_names.is_found(self._in_full(entry.name)):
            return "rules"
        if not entry.is_ignored and self._could_be(entry, "adr"):
            is_filed = self._adr_folder_of(entry.name) or adr_folders & set(map(str, PurePosixPath(entry.name).parents))
            if is_filed or f"{posixpath.dirname(entry.name) or '.'}/*" in adr_folders:
                return "adr"
        return None if entry.trouble else data.is_memory_file(self._file(entry.name))

    def _could_be(self, entry: Entry, format: str) -> bool:
        name = posixpath.basename(entry.name)
        if format == "adr":
            return bool(MARKDOWN.search(name) or OTHER_MARKUP.search(name)) and not rules_names.is_named(name)
        if format == "rules":
            return bool(MARKDOWN.search(name) or rules_names.is_named(name)) and not rules_names.is_left_alone(name)
        if format == "kuma":
            return self._is_kumas(entry)
        return not entry.trouble and data.recognise(self._file(entry.name)) == format

    def _is_kumas(self, entry: Entry) -> bool:
        return posixpath.basename(entry.name) in (*kuma_names.NAMES, kuma_names.DECISIONS) or bool(
            self._kuma_of(entry.name)
        )

    def _adr_folders(self, entries: list[Entry]) -> set[str]:
        """The folders of records that have no usual name. One that ends in /* does not take in those below it."""
        adr_folders, by_folder = set[str](), defaultdict[str, list[File]](list)
        for entry in (each for each in entries if not (each.trouble or each.is_ignored)):
            folder, file = posixpath.dirname(entry.name) or ".", self._file(entry.name)
            for each in _configured(file):
                # A tool that keeps records at the top of a repository does not make records of all that is in it.
                adr_folder = posixpath.normpath(posixpath.join(folder, each))
                adr_folders.add(f"{adr_folder}/*" if adr_folder == folder else adr_folder)
            if MARKDOWN.search(file.name) and not (is_aside(file.name) or rules_names.is_named(file.name)):
                by_folder[folder].append(file)

        def is_adr_folder(files: list[File]) -> bool:
            return bool(files) and sum(map(_is_adr, files)) * 2 >= len(files)

        if not self._adr_folder_of(f"{self._part}/*") and is_adr_folder(by_folder[self._part]):
            adr_folders |= {
                f"{folder}/*" for folder, files in by_folder.items() if folder == self._part or is_adr_folder(files)
            }
        return adr_folders

    def _adr_folder_of(self, name: str) -> str | None:
        """The outermost folder above it with a name that is usual for records."""
        above = reversed(PurePosixPath(name).parents)
        return next((str(each) for each in above if _ADR_FOLDER.fullmatch(each.name or self._own_name())), None)

    def _kuma_of(self, name: str) -> str | None:
        above = reversed(PurePosixPath(name).parents)
        return next((str(each) for each in above if (each.name or self._root.name) == KUMA), None)

    def _own_name(self) -> str:
        """A repository that is named adr may well be a tool for them."""
        return "" if (self._root / ".git").exists() else self._root.name

    def _in_full(self, name: str) -> str:
        """The root may itself be a tool's folder, such as .cursor/rules."""
        near = self._root.parts[-2:] if self._root.name == "rules" else self._root.parts[-1:]
        return "/".join((*near, name)) if self._own_name() else name

    def _file(self, name: str) -> File:
        return File(self._root, name, self._options)


def _read_rules(file: File) -> Iterator[Record]:
    from connectors.files import rules

    return rules.read(file)


def _is_adr(file: File) -> bool:
    from connectors.files import adr

    return adr.is_record(file)


def _configured(file: File) -> list[str]:
    """The folders that adr-tools' or log4brains' settings name."""
    if (name := posixpath.basename(file.name)) not in (".adr-dir", ".log4brains.yml"):
        return []
    from connectors.files import markdown

    try:
        if name == ".adr-dir":
            return markdown.text_of(file).strip().splitlines()[:1]
        project = markdown.settings(markdown.text_of(file)).get("project")
    except Invalid:
        return []
    packages = project.get("packages") if isinstance(project, dict) else None
    parts = [project, *(packages if isinstance(packages, list) else ())]
    return [each["adrFolder"] for each in parts if isinstance(each, dict) and isinstance(each.get("adrFolder"), str)]
