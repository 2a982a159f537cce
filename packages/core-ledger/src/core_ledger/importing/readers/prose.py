"""Markdown and plain text: one event for each paragraph, so that an edit leaves the others as they were."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import date

from .._model import Entry, Message, Note, UnreadableError, excerpt
from ..sources.document import Document
from ._times import AmbiguousDatesError, Times, find_day

name = "text"
edited_in_place = True

MAX_PARAGRAPH_CHARS = 16_000

_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_RULE = re.compile(r"[\s*_=-]*")
_HTML = re.compile(r"\s*(<(!doctype html|html|\?xml)|\{\\rtf)", re.IGNORECASE)
_FRONT_MATTER_DAY = re.compile(r"^(?:date|created):(.*)", re.MULTILINE | re.IGNORECASE)


def recognises(document: Document) -> bool:
    if _HTML.match(document.head) and document.suffix not in (".md", ".markdown"):
        raise UnreadableError("is HTML, XML or RTF; export it as JSON or text, or give --format text")
    return True


def read(document: Document) -> Iterator[Entry]:
    """A date in the file's name, its front matter or a heading dates the paragraphs under it."""
    path = document.source.path
    times = Times(document.options, lambda: map(find_day, [path.stem, *_titles(document)]))
    open_dates: list[str] = []

    def day_in(title: str) -> date | None:
        try:
            return times.read(find_day(title))
        except AmbiguousDatesError:
            open_dates.append(title)
        except UnreadableError:
            pass
        return None

    day = day_in(path.stem)
    outline: list[tuple[int, str, date | None]] = []
    for number, lines, headings in _paragraphs(document.lines()):
        body = "\n".join(lines).strip("\n")
        if number == 1 and lines[0] == "---" and (stated := _FRONT_MATTER_DAY.search(body)):
            day = day_in(stated[1]) or day
        for level, title in headings:
            outline = [*(above for above in outline if above[0] < level), (level, title, day_in(title))]
        if not _RULE.fullmatch(body):
            time = next(filter(None, (dated for _, _, dated in reversed(outline))), day)
            metadata = {"heading": outline[-1][1][:200]} if outline else {}
            yield Message(f"line {number}", body, time=time, metadata=metadata)
    if open_dates:
        yield Note(
            f"day and month are open in {excerpt(open_dates[0])}, so it dates nothing; see --date-order"
        )


def _titles(document: Document) -> Iterator[str]:
    return (heading[2] for line in document.lines() if (heading := _HEADING.match(line)))


def _paragraphs(lines: Iterable[str]) -> Iterator[tuple[int, list[str], list[tuple[int, str]]]]:
    """Yield first line, lines and headings. A heading stays with what follows it, and code stays whole."""
    start = size = 0
    held: list[str] = []
    headings: list[tuple[int, str]] = []
    has_body = False
    fence = ""
    for number, line in _pieces(lines):
        heading = None if fence else _HEADING.match(line)
        if (has_body and not fence and (heading or not line)) or size + len(line) > MAX_PARAGRAPH_CHARS:
            if held:
                yield start, held, headings
            held, headings, has_body, size = [], [], False, 0
        if marks := _FENCE.match(line):
            fence = (
                ("" if marks[1].startswith(fence) and line.strip() == marks[1] else fence)
                if fence
                else marks[1]
            )
        if heading:
            headings.append((len(heading[1]), heading[2]))
        if line or held:
            start = start if held else number
            held.append(line)
            size += len(line) + 1
            has_body = has_body or bool(line and not heading)
    if held:
        yield start, held, headings


def _pieces(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Number the lines, and cut those that are too long for one event at a space."""
    for number, raw in enumerate(lines, 1):
        line, start = raw.rstrip(), 0
        while len(line) - start > MAX_PARAGRAPH_CHARS:
            limit = start + MAX_PARAGRAPH_CHARS
            end = line.rfind(" ", limit - MAX_PARAGRAPH_CHARS // 2, limit) + 1 or limit
            yield number, line[start:end].rstrip()
            start = end
        yield number, line[start:]
