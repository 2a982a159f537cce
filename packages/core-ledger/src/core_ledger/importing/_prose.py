"""Markdown and plain text: one event for each paragraph, so that an edit leaves the others as they were."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import date

from ._decoding import Text, bounded_lines
from ._model import Entry, Message

MAX_PARAGRAPH_CHARS = 16_000

_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_RULE = re.compile(r"[\s*_=-]*")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = _MONTH_NAMES.split()
_MONTH = "(?<![a-z])(?P<month>" + "|".join(f"{name}|{name[:3]}" for name in _MONTHS) + r"|sept)\.?"
_DAY_OF_MONTH = r"(?<!\d)(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_DAYS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?<!\d)(?P<year>\d{4})([-_/])(?P<month>\d\d)\2(?P<day>\d\d)(?!\d)",
        f"{_DAY_OF_MONTH} (?:of )?{_MONTH},? {_YEAR}",
        f"{_MONTH} {_DAY_OF_MONTH},? {_YEAR}",
    )
]
_FRONT_MATTER_DAY = re.compile(r"^(?:date|created):(.*)", re.MULTILINE | re.IGNORECASE)


def read_prose(text: Text) -> Iterator[Entry]:
    """A date in the file's name, its front matter or a heading dates the paragraphs under it."""
    path = text.source.path
    name = unicodedata.normalize("NFC", path.as_posix()).encode(errors="replace").decode()
    scope = unicodedata.normalize("NFC", path.name).casefold()
    day = _day(path.name)
    outline: list[tuple[int, str, str | None]] = []
    with text.open() as stream:
        for number, lines, headings in _paragraphs(bounded_lines(stream)):
            body = "\n".join(lines).strip("\n")
            if number == 1 and lines[0] == "---" and (stated := _FRONT_MATTER_DAY.search(body)):
                day = _day(stated[1]) or day
            for level, title in headings:
                outline = [*(above for above in outline if above[0] < level), (level, title, _day(title))]
            if _RULE.fullmatch(body):
                continue
            time = next(filter(None, (dated for _, _, dated in reversed(outline))), day)
            metadata = {"heading": outline[-1][1][:200]} if outline else {}
            yield Message(f"line {number}", body, session=name, scope=scope, time=time, metadata=metadata)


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


def _day(text: str) -> str | None:
    """Only a whole date, even inside a file's name: recall's phrases guess years and need word breaks."""
    found = next(filter(None, (pattern.search(text) for pattern in _DAYS)), None)
    if found is None:
        return None
    month = found["month"].lower()
    number = int(month) if month.isdigit() else [name[:3] for name in _MONTHS].index(month[:3]) + 1
    try:
        return date(int(found["year"]), number, int(found["day"])).isoformat()
    except ValueError:
        return None
