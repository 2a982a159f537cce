"""CSV and its relatives, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from .._model import Bad, Entry, Message, Note, UnreadableError, excerpt
from ..sources.document import Document
from ._fields import Fields

name = "csv"

MAX_LINES_ABOVE_HEADER = 30
MAX_CELL_CHARS = 10_000_000

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_WHOLE_NUMBER = re.compile(r"\d+\.0")


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    names: tuple[str, ...]
    recognised: int


def recognises(document: Document) -> bool:
    if document.is_json or document.suffix in (".md", ".markdown"):
        return False
    if document.suffix in (".csv", ".tsv"):
        return True
    header = _find_header(document.head, Fields(document.options.fields))
    if not header or header.recognised < 2 or header.recognised * 3 < len(header.names) or header.line > 5:
        return False
    return _has_rows(document, header)


def _has_rows(document: Document, header: Header) -> bool:
    """A line of prose can read as a header, but the lines under it do not read as its rows."""
    lines = islice(enumerate(document.head.splitlines(keepends=True), 1), header.line, None)
    fields = Fields(document.options.fields)
    fitting = total = 0
    for row in islice(_rows(lines, header.delimiter), 20):
        for entry in [row] if isinstance(row, Bad) else _read_row(row[1], row[0], header, fields):
            total += isinstance(entry, Bad | Message)
            if isinstance(entry, Message) and not isinstance(row, Bad):
                fitting += len(row[1]) >= len(header.names) and (
                    entry.time is None or bool(re.search(r"\d\d", str(entry.time)))
                )
    return 2 * fitting > total or (not total and header.line == 1)


def _find_header(head: str, fields: Fields) -> Header | None:
    """The first row that names a text column, split in the way that makes most sense of it."""
    weak: Header | None = None
    above: list[str] = []
    for number, line in enumerate(head.split("\n")[: MAX_LINES_ABOVE_HEADER + 1], 1):
        splits = [_header(line[:20_000], number, mark, fields) for mark in _NO_DELIMITER + _DELIMITERS]
        found = max(filter(None, splits), key=lambda header: header.recognised, default=None)
        # A lone "Comment" may be a title above the header, and "message" may be a value in a row below it.
        if found and found.recognised > 1:
            return weak if weak and len(weak.names) >= len(found.names) else found
        if (
            found
            and not weak
            and not any(_filled(row, found.delimiter) >= max(2, len(found.names)) for row in above)
        ):
            weak = found
        above.append(line[:20_000])
    return weak


def _filled(line: str, delimiter: str) -> int:
    return sum(bool(cell.strip()) for cell in line.split(delimiter))


def read(document: Document) -> Iterator[Entry]:
    head, fields = document.head, Fields(document.options.fields)
    header = _find_header(head, fields)
    if header is None:
        start = excerpt(head.strip().partition("\n")[0])
        raise UnreadableError(
            f"no text column was found (the file starts {start}); add a header row that calls it text, "
            "content or message, or name it with --field text=COLUMN"
        )
    if missing := fields.missing(header.names):
        raise UnreadableError(
            f"the column given for {missing[0]} is not in the header", f"line {header.line}"
        )
    if header.line > 1:
        yield Note(f"the header is on line {header.line}; what stands above it was left out")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
    lines = islice(enumerate(document.lines(), 1), header.line, None)
    for row in _rows(lines, header.delimiter):
        yield from [row] if isinstance(row, Bad) else _read_row(row[1], row[0], header, fields)


def _header(line: str, number: int, delimiter: str, fields: Fields) -> Header | None:
    cells = [cell.strip() for cell in next(_reader(iter([line]), delimiter, strict=False), [])]
    if len(cells) == 1 and (delimiter != _NO_DELIMITER or set(cells[0]) & set(_DELIMITERS)):
        return None
    names = tuple(
        cell if cell and cell not in cells[:index] else f"{cell} (column {index + 1})".strip()
        for index, cell in enumerate(cells)
    )
    parts = fields.layout(names).parts
    if "text" not in parts:
        return None
    while not cells[-1]:
        cells.pop()
    return Header(number, delimiter, names[: len(cells)], len(parts))


def _reader(lines: Iterator[str], delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _rows(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[tuple[str, list[str]] | Bad]:
    """Yield rows with their places. A stray quote costs its own line, not those it would swallow."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, None):
            taken.append(line)
            yield line[1]

    while True:
        try:
            for cells in _reader(feed(), delimiter, strict=True):
                yield f"line {taken[0][0]}", cells
                taken.clear()
        except csv.Error as error:
            number, line = taken[0]
            if "field limit" in str(error):
                reason = (
                    f"has a stray quote, or a cell of over {MAX_CELL_CHARS:,} characters; correct or split it"
                )
                yield Bad(f"line {number}", reason)
            elif delimiter in ("\t", _NO_DELIMITER) and line.count('"') % 2 == 0:
                # Tab-separated files are often written with no quoting at all.
                yield f"line {number}", line.split(delimiter)
            else:
                yield Bad(
                    f"line {number}", 'has a stray quote; quote the whole cell, and write " in it as ""'
                )
            again.extendleft(reversed(taken[1:]))
            taken.clear()
        else:
            return


def _read_row(raw: list[str], place: str, header: Header, fields: Fields) -> Iterator[Entry]:
    cells = [cell.strip() for cell in raw]
    width = len(header.names)
    if not any(cells) or cells == ["```"] or (width > 1 and tuple(cells[:width]) == header.names):
        return
    text_column = header.names.index(fields.layout(header.names).parts["text"])
    if any(cells[width:]):
        yield Bad(
            place, f"has {len(cells)} cells for {width} columns; quote text that holds {header.delimiter!r}"
        )
    elif len(cells) < width and len(cells) <= max(text_column, 1):
        yield Bad(
            place, f"has {len(cells)} of {width} cells; complete it, or quote text that holds a line break"
        )
    else:
        cells += [""] * (width - len(cells))
        for entry in fields.read(dict(zip(header.names, cells, strict=False)), place):
            if isinstance(entry, Message):
                entry.local_id, entry.session = _whole(entry.local_id), _whole(entry.session)
            yield entry


def _whole(value: str | None) -> str | None:
    """Undo a spreadsheet's writing of 12 as 12.0."""
    return value[:-2] if value and _WHOLE_NUMBER.fullmatch(value) else value
