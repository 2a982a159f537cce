"""Markdown as paragraphs. A heading stays with what follows it, and code stays whole."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_PARAGRAPH_CHARS = 16_000
MAX_FRONT_MATTER_LINES = 1000

_PARSED_AT_ONCE = 2**20
_COLUMN_NAME_CHARS = 60
_YAML_KEY = re.compile(r"[^\s#][^:]*:(\s|$)")
# Documents hold a picture's bytes in a link, in a reference to one, or in a tag.
_DATA = r"data:[\w.+-]+/[\w.+-]+(?:;[\w.=-]+)*,"
_PICTURE = re.compile(
    rf"""\(<?{_DATA}[^\s()]*+(?: "[^"]*")?\)|^ {{0,3}}\[[^\]]*\]: *<?{_DATA}.*"""
    rf"""|<img\b[^<>]{{0,500}}?{_DATA}[^>]*+>?|{_DATA}(?<=base64,)[\w+/=%-]{{64,}}+"""
)


@dataclass(slots=True)
class Paragraph:
    line: int = 0
    lines: list[str] = field(default_factory=list)
    """With no pictures, and with the names of its columns in each row of a table."""
    written: list[str] = field(default_factory=list)
    headings: list[tuple[int, str]] = field(default_factory=list)
    """The level and the title of each."""


@dataclass(slots=True)
class _Line:
    written: str
    shown: str | None
    heading: tuple[int, str] | None = None
    is_code: bool = False
    is_title: bool = False
    """It stays with the paragraph under it."""


def front_matter(lines: list[str]) -> list[str]:
    """The lines of YAML that a note opens with, and the rules around them."""
    if not lines or lines[0].rstrip() != "---":
        return []
    ends = (n for n, line in enumerate(lines[1:MAX_FRONT_MATTER_LINES], 2) if line.rstrip() in ("---", "..."))
    found = lines[: next(ends, 0)]
    return found if any(map(_YAML_KEY.match, found[1:4])) else []


def row_text(columns: Iterable[str], cells: Iterable[str]) -> str:
    """Each row names its columns, since it may be recalled without the rows above it."""
    named = zip_longest((column[:_COLUMN_NAME_CHARS] for column in columns), cells, fillvalue="")
    return "; ".join(f"{column}: {cell}" if column else cell for column, cell in named if cell)


def paragraphs(lines: Iterable[str]) -> Iterator[Paragraph]:
    held, size, has_body = Paragraph(), 0, False
    for number, line in enumerate(_parsed(iter(lines)), 1):
        # The text is cut as the file has it, so that a paragraph is known by the same words as ever.
        pieces = _pieces(line.written)
        for shown in [None] if line.shown is None else _pieces(line.shown):
            written = next(pieces, shown or "")
            is_break = has_body and not line.is_code and (line.is_title or not written)
            if held.written and (is_break or size + len(written) > MAX_PARAGRAPH_CHARS):
                yield held
                held, size, has_body = Paragraph(), 0, False
            if written or held.written:
                held.line = held.line or number
                held.written.append(written)
                held.lines += [] if shown is None else [shown]
                held.headings += [line.heading] if line.heading else []
                size += len(written) + 1
                has_body = has_body or bool(written and not line.is_title)
    if held.written:
        yield held


def _parsed(source: Iterator[str]) -> Iterator[_Line]:
    """A long file is parsed in parts. The last block of a part may go on, so it opens the next."""
    opening = list(islice(source, MAX_FRONT_MATTER_LINES))
    matter = [line.rstrip() for line in front_matter(opening)]
    yield from (_Line(line, _without_pictures(line)) for line in matter)
    part: list[str] = []
    size = 0
    for text in chain(opening[len(matter) :], source):
        part.append(text.rstrip())
        size += min(len(text), MAX_PARAGRAPH_CHARS)
        if size > _PARSED_AT_ONCE:
            lines, last_block = _parse(part)
            done = last_block or len(part)
            yield from lines[:done]
            part, size = part[done:], 0
    yield from _parse(part)[0]


def _parse(part: list[str]) -> tuple[list[_Line], int]:
    """The lines, and the place where the last block begins."""
    lines = [_Line(text, _without_pictures(text)) for text in part]
    tokens = _parser().parse("\n".join(re.sub(r"[\r\n]", " ", str(line.shown)) for line in lines))
    last_block, columns = 0, None
    for position, token in enumerate(tokens):
        if not token.map:
            continue
        start, end = token.map
        last_block = last_block if token.level else start
        # Where paragraphs end is part of what they are known by, so only the outermost code is kept whole.
        if token.type == "fence" and re.match(" {0,3}[`~]", part[start]):
            for line in lines[start + 1 : end]:
                line.is_code = True
        # Under a line of a note, dashes are more often a rule than the mark of a heading.
        elif token.type == "heading_open" and not token.level and token.markup != "-":
            lines[start].heading = int(token.tag[1]), tokens[position + 1].content
            lines[start].is_title = token.markup != "="
        elif token.type == "table_open":
            columns = None
        elif token.type == "tr_open" and columns is None:
            columns = _cells(tokens, position)
            has_rows = tokens[position + 3 * len(columns) + 3].type == "tbody_open"
            lines[start].shown, lines[start + 1].shown = None if has_rows else " | ".join(columns), None
        elif token.type == "tr_open" and columns is not None:
            # The parser drops the cells that have no column.
            cells = _cells(tokens, position)
            if len(re.findall(r"(?<!\\)\|", str(lines[start].shown).strip("> |"))) < len(cells):
                lines[start].shown = row_text(columns, cells)
    return lines, last_block


def _cells(tokens: list[Token], row: int) -> list[str]:
    cells = []
    while tokens[row + 1].type != "tr_close":
        cells.append(tokens[row + 2].content)
        row += 3
    return cells


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # Most imports have no notes.

    return (
        MarkdownIt("commonmark", {"html": False})
        .enable("table")
        .disable(["inline", "reference", "text_join"])
    )


def _without_pictures(line: str) -> str:
    return _PICTURE.sub("", line).replace("![]", "").rstrip() if "data:" in line else line


def _pieces(line: str) -> Iterator[str]:
    """A line that is too long for one event is cut at a space."""
    start = 0
    while len(line) - start > MAX_PARAGRAPH_CHARS:
        limit = start + MAX_PARAGRAPH_CHARS
        end = line.rfind(" ", limit - MAX_PARAGRAPH_CHARS // 2, limit) + 1 or limit
        yield line[start:end].rstrip()
        start = end
    yield line[start:]
