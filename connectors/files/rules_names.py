"""What the name of a file says of the rules for assistants in it."""

import posixpath
import re

_COPY = r"(?:\.(?:sample|example|txt))?"
_GENERAL = r"(?:CLAUDE|AGENTS?|GEMINI)\.md|\.(?:cursor|windsurf|cline)rules|copilot-instructions\.md"
_TOPICAL = r"\.(?:cursor|claude|windsurf|kuma)/rules/.+\.mdc?|\.clinerules/.+\.md|\.github/.+\.instructions\.md"
_FOUND = re.compile(rf"(?:^|/)(?:{_GENERAL}|{_TOPICAL}){_COPY}$")
FOR_ALL = re.compile(rf"(?:^|/)(?:{_GENERAL}|CLAUDE\.local\.md){_COPY}$", re.IGNORECASE)
_NAMED = re.compile(rf"\.(?:mdc|instructions\.md){_COPY}$", re.IGNORECASE)
_PRIVATE_OR_README = re.compile(r"\.local\.|^readme\.", re.IGNORECASE)


def is_found(name: str) -> bool:
    """Whether a file that is met in a folder holds the team's rules."""
    return bool(_FOUND.search(name)) and not is_left_alone(name)


def is_left_alone(name: str) -> bool:
    """A personal file, or a README, is only read when it is named."""
    return bool(_PRIVATE_OR_README.search(posixpath.basename(name)))


def is_named(name: str) -> bool:
    return any(each.search(name) for each in (_FOUND, FOR_ALL, _NAMED))
