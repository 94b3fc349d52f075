"""A Markdown file as front matter and a tree of blocks, and blocks as plain words."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.token import Token

from connectors.files.source import File
from ledger import limits
from ledger.refusals import Invalid

DEPTH_MAX = 30
_COMPONENT_MAX_LINES = 100

_FRONT = re.compile(r"\s*---[ \t]*\n(?=[\w#\"'-])(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_SETTING = re.compile(r"^([\w-]+):(.*(?:\n[ \t]*- .*)*)", re.MULTILINE)
_EMBEDDED = re.compile(r"(data:image/[\w.+-]{1,20};base64,)[A-Za-z0-9+/=]{100,}")
# A no-break space, as a Mac types after Option-3, would keep a heading or an item from being one.
_UNBROKEN_MARK = re.compile(r"^(#{1,6}|[-*])\xa0", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_TAG = re.compile(r"</?([A-Za-z][\w-]*)(?:\s[^<>]*)?/?>")
_STYLING = re.compile(r"<!--|</?(a|b|i|u|p|em|strong|span|sub|sup|kbd|img|summary|details|div|font)\b[^<>]*>")
_WRAPPED = re.compile(
    r"([.,;:!?]|\b(?:a|an|the|and|or|of|to|in|on|by|for|with|via|from|is))\n|\n(?![A-Z])|\n(?<=.{70}\n)"
)


@dataclass
class Block:
    """`kind` is markdown-it's, but any code is `code`. `linked` is `text` with its links as [words](target)."""

    kind: str
    line: int
    level: int = 0
    text: str = ""
    linked: str = ""
    is_bold: bool = False
    children: list["Block"] = field(default_factory=list)

    @property
    def is_list(self) -> bool:
        return self.kind.endswith("_list")

    @property
    def rows(self) -> list["Block"]:
        return [row for part in self.children for row in part.children]


class Document(NamedTuple):
    """The keys of `front` are in lower case. `is_whole` is false once embedded pictures are left out of `text`."""

    text: str
    is_whole: bool
    front: dict[str, list[str]]
    blocks: list[Block]


def text_of(file: File) -> str:
    try:
        if file.path.stat().st_size > limits.MARKDOWN_MAX_BYTES:
            raise Invalid(f"It is over the limit of {limits.MARKDOWN_MAX_BYTES // 2**20} MiB. Split it.")
        text = file.path.read_text(file.options.encoding).removeprefix("\ufeff")
    except OSError as error:
        raise Invalid(f"It cannot be read: {error.strerror}. Check that it is there, and its permissions.") from None
    except (UnicodeError, LookupError):
        text = "\0"
    if "\0" in text:
        raise Invalid("It is not text in the encoding that was used. Give its --encoding, such as cp1252 or utf-16.")
    return text


def load(file: File) -> Document:
    """Raises `Invalid`, with a reason that is fit for a record."""
    text, pictures = _EMBEDDED.subn(r"\1", text_of(file))
    if len(text) > limits.MARKDOWN_MAX_CHARACTERS:
        raise Invalid(f"It is over the limit of {limits.MARKDOWN_MAX_CHARACTERS:,} characters. Split it.")
    found = _FRONT.match(text)
    if not (found and _SETTING.search(found[1])):
        return Document(text, not pictures, {}, _blocks(text))
    body = "\n" * found[0].count("\n") + text[found.end() :]
    return Document(text, not pictures, _front(found[1]), _blocks(body))


def settings(text: str) -> dict[str, object]:
    """Every scalar stays text, so that a date or `no` is read as it was written. Empty if it is no YAML mapping."""
    # Most files have no front matter.
    import yaml

    if len(text) > limits.FRONT_MATTER_MAX_CHARACTERS:
        raise Invalid(f"Its YAML is over the limit of {limits.FRONT_MATTER_MAX_CHARACTERS:,} characters. Shorten it.")
    try:
        loaded = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError):
        return {}
    return loaded if isinstance(loaded, dict) else {}


def _front(text: str) -> dict[str, list[str]]:
    # Cursor writes `globs: *.ts`, which YAML takes for an alias, and people write `status: superseded by [a](b)`.
    given = settings(text) or {
        name: settings(f"it:{value}").get("it", [each.strip() for each in re.split(r"\n[ \t]*- ", value)])
        for name, value in _SETTING.findall(text)
    }
    return {
        name.lower(): [each for each in (value if isinstance(value, list) else [value]) if each and type(each) is str]
        for name, value in given.items()
    }


def _html(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Rules are often wrapped in tags of the author's own, and CommonMark would make raw HTML of all inside them."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()

    if line(start).startswith("<!--"):
        return html_block(state, start, end, silent)
    if not (tag := _TAG.fullmatch(line(start))):
        return False
    if not silent:
        # A component, such as MDX's <Note>, is a sample to be kept whole.
        within = range(start + 1, min(end, start + _COMPONENT_MAX_LINES)) if tag[1][0].isupper() else ()
        is_component = not tag[1].isupper() and not tag[0].startswith("</")
        last = next((each for each in within if is_component and line(each) == f"</{tag[1]}>"), start)
        state.line = last + 1
        if last > start:
            token = state.push("code_block", "code", 0)
            token.map, token.content = [start, state.line], state.getLines(start, state.line, state.blkIndent, True)
    return True


_PARSER = MarkdownIt("commonmark", {"maxNesting": DEPTH_MAX + 10}).enable(["table", "strikethrough"])
_PARSER.block.ruler.at("html_block", _html, {"alt": ["paragraph", "reference", "blockquote"]})


def _blocks(text: str) -> list[Block]:
    if any(len(each) > limits.MARKDOWN_BLOCK_MAX_CHARACTERS for each in text.split("\n\n")):
        raise Invalid(f"It has over {limits.MARKDOWN_BLOCK_MAX_CHARACTERS:,} characters with no empty line. Split it.")
    opened = [Block("root", 0)]
    for token in _PARSER.parse(_UNBROKEN_MARK.sub(r"\1 ", text)):
        parent = opened[-1]
        line = token.map[0] + 1 if token.map else parent.line
        # Past its own limit, the parser would drop text and say nothing.
        if token.level > DEPTH_MAX:
            raise Invalid(f"Line {line} has lists or quotations nested too deep. Flatten them.")
        if token.nesting == 1:
            level = int(token.tag[1]) if token.type == "heading_open" else 0
            opened.append(Block(token.type.removesuffix("_open"), line, level))
            parent.children.append(opened[-1])
        elif token.nesting == -1:
            opened.pop()
        elif token.type == "inline":
            inline = [each for each in token.children or () if each.content or each.type != "text"]
            parent.text, parent.linked = _words(inline, False), _words(inline, True)
            marks = [at for at, each in enumerate(inline) if each.tag == "strong"]
            parent.is_bold = marks == [0, len(inline) - 1]
        elif token.type in ("fence", "code_block"):
            fence = token.markup or ("~~~" if "```" in token.content else "```")
            code = f"{fence}{token.info.strip()}\n{token.content.rstrip()}\n{fence}"
            parent.children.append(Block("code", line, text=token.content.strip(), linked=code))
        elif token.type == "html_block":
            parent.children.append(Block("comment", line, linked=token.content.strip()))
            if rest := _COMMENT.sub("", token.content).strip():
                parent.children.append(Block("paragraph", line, text=rest, linked=rest))
    return opened[0].children


def _words(tokens: list[Token], with_targets: bool) -> str:
    words, closings, struck = [""], list[str](), 0
    closed = {each.content.lower().strip("</> ") for each in tokens if each.content.startswith("</")}
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        struck += token.nesting if token.tag == "s" else 0
        if struck or token.tag == "s" or token.type == "image":
            continue
        if token.nesting == -1:
            words.append(closings.pop() if closings else "")
        elif token.type == "link_open":
            is_shown = with_targets and token.markup != "autolink"
            words.append("[" * is_shown)
            closings.append(f"]({unquote(str(token.attrs['href']))})" * is_shown)
        elif token.nesting == 1:
            # Neither src/**/a/**/b nor __init__.py is emphasis.
            inner = following.content if following else ""
            is_literal = words[-1].endswith("/") or inner.startswith(("/", "."))
            closings.append(token.markup * (is_literal or (token.markup == "__" and inner.islower())))
            words.append(closings[-1])
        elif token.type == "code_inline":
            words.append(f"{token.markup}{token.content}{token.markup}")
        elif token.tag == "br" or token.content.lower() in ("<br>", "<br/>", "<br />"):
            words.append("\n")
        elif not (token.type == "html_inline" and _is_styling(token.content, following, closed)):
            words.append(token.content)
    return "\n".join(filter(None, (" ".join(each.split()) for each in "".join(words).split("\n"))))


def _is_styling(html: str, following: Token | None, closed: set[str]) -> bool:
    """A tag that stands apart and is never closed is being spoken of, as in "use the <div> tag"."""
    if not (found := _STYLING.match(html)):
        return False
    if not found[1] or html.startswith("</") or found[1] in closed or (found[1] in ("a", "img") and "=" in html):
        return True
    return following is not None and not re.match(r"[\s.,;:!?)]", following.content)


def flowed(text: str) -> str:
    """Without the line breaks that only wrap it."""
    return _WRAPPED.sub(r"\1 ", text)


def unquoted(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from unquoted(block.children) if block.kind == "blockquote" else [block]


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        yield from walk(block.children)


def table_rows(table: Block, *, linked: bool) -> Iterator[tuple[int, str]]:
    """Each with its line, and each cell after its column's header."""
    header, *rows = table.rows
    for row in rows:
        cells = (
            (name.text, written(cell, linked=linked)) for name, cell in zip(header.children, row.children, strict=False)
        )
        yield row.line, "; ".join(f"{name.rstrip(':')}: {cell}" if name else cell for name, cell in cells if cell)


def written(block: Block, *, linked: bool) -> str:
    """Lists keep their marks and code its fence."""
    if block.kind == "table":
        return "\n".join(f"- {row}" for _, row in table_rows(block, linked=linked) if row)
    if block.kind in ("code", "comment"):
        return block.linked if block.kind == "code" else ""
    parts = list(filter(None, (written(each, linked=linked) for each in block.children)))
    if block.is_list:
        marks = (f"{at}. " if block.kind == "ordered_list" else "- " for at in range(1, len(parts) + 1))
        parts = [mark + part.replace("\n", "\n" + " " * len(mark)) for mark, part in zip(marks, parts, strict=True)]
    return "\n".join(parts) or flowed(block.linked if linked else block.text)
