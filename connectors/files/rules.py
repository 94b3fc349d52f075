"""Instructions for assistants, such as CLAUDE.md and Cursor's rules. Each rule is a memory."""

import posixpath
import re
from collections.abc import Iterator

from connectors.files import markdown
from connectors.files.rules_names import FOR_ALL
from connectors.files.rules_splitting import DIRECTIVE, Rule, rules_of
from connectors.files.source import File
from connectors.records import Failed, Record, Skipped
from ledger.memory.facts import Fact
from ledger.refusals import Invalid

_TOOL_FOLDER = re.compile(r"(?:^|/)\.(?:cursor|claude|gemini|codex|github|windsurf|clinerules|kuma)/")
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^,])+")
_EVERYTHING = {"*", "**", "**/*", "**/*.*", "*.*", "."}

_CODE = re.compile(r"```.*?```|~~~.*?~~~|`[^`\n]*`", re.DOTALL)
_BINDING = re.compile(
    r"(?i:\b(?:must(?![- ]have|-)|forbidden|prohibited|(?:should|shall|we|you) never)\b"
    r"|(?:^|[.:;,!—\u2013-] )\W{0,4}never\b|(?:\A|: )\W{0,4}(?:do not|don['\u2019]t)\b)"
    r"|\b(?:NEVER|ALWAYS|(?:DO|[Dd]o) NOT)\b",
    re.MULTILINE,
)
_BANS = re.compile(r"\W*(?:never|forbidden|prohibited|do not|don['\u2019]?ts?|must)\b(?! ?(?:and|/|&))", re.IGNORECASE)
_SHELL = re.compile(r"```(?:bash|sh|shell|zsh|console|powershell)\b")
_BY_HEADING = {
    "gotcha": re.compile(r"gotcha|pitfall|known issue|troubleshoot|caveat|quirk", re.IGNORECASE),
    "glossary": re.compile(r"glossary|terminology|vocabulary", re.IGNORECASE),
    "procedure": re.compile(r"\bcommands\b", re.IGNORECASE),
}
_DESCRIBING = re.compile(
    r"overview|architecture|(?:project|repo\w*|directory|code\w*) (?:structure|layout)|stack|about|key (?:files|dir)",
    re.IGNORECASE,
)


def read(file: File) -> Iterator[Record]:
    try:
        document = markdown.load(file)
    except Invalid as error:
        yield Record(file.name, 0, Failed(str(error)))
        return
    globs = _globs(document.front)
    paths = _paths(file.name, [each for each in globs if not each.startswith("!")])
    note = "Its globs that start with ! were left out." if any(each.startswith("!") for each in globs) else None
    topic = " ".join(document.front.get("description", ()))
    rules = list(rules_of(document.blocks, topic, has_topic=not FOR_ALL.search(file.name)))
    for rule in rules:
        if rule.skipped:
            yield Record(file.name, rule.line, Skipped(rule.skipped))
        else:
            gap = "\n" if re.match(r"```|~~~|- |1\. ", rule.text) else " "
            content = f"{' > '.join(rule.headings)}:{gap}{rule.text}" if rule.headings else rule.text
            yield Record(file.name, rule.line, Fact(content, type=_type(rule), reference=file.name, paths=paths), note)
    if not rules:
        yield Record(file.name, 0, Skipped("It has no rules."))


def _globs(front: dict[str, list[str]]) -> list[str]:
    if [each.lower() for each in front.get("alwaysapply", ())] == ["true"]:
        return []
    given = (each for name in ("globs", "applyto", "paths") for each in front.get(name, ()))
    listed = (each[1:-1] if each.startswith("[") and each.endswith("]") else each for each in given)
    globs = (glob.strip().strip("\"'") for each in listed for glob in _GLOB.findall(each))
    return [each for each in globs if each not in ("", "null", "~")]


def _paths(name: str, globs: list[str]) -> tuple[str, ...]:
    """Globs start at the folder that the rules are for, which is the one that holds the tool's own."""
    tool = _TOOL_FOLDER.search(name)
    folder = name[: tool.start()] if tool else posixpath.dirname(name) if FOR_ALL.search(name) else ""
    if not globs or _EVERYTHING & set(globs):
        return (folder,) if folder else ()

    def placed(glob: str) -> str:
        if folder and "/" not in glob and "*" in glob:
            return f"{folder}/**/{glob}"
        glob = glob.removeprefix("./").strip("/")
        return glob if glob.startswith(f"{folder}/") else posixpath.join(folder, glob)

    return tuple(map(placed, globs))


def _type(rule: Rule) -> str:
    prose, heading = _CODE.sub("code", rule.text), rule.headings[-1] if rule.headings else ""
    if rule.is_steps:
        return "procedure"
    if _BINDING.search(prose) or _BANS.match(heading):
        return "constraint"
    if named := next((type for type, words in _BY_HEADING.items() if words.search(heading)), None):
        return named
    if _SHELL.search(rule.text):
        return "procedure"
    return "fact" if _DESCRIBING.search(" ".join(rule.headings)) and not DIRECTIVE.match(prose) else "convention"
