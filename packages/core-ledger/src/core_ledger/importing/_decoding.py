"""Find a file's encoding, and read it as text."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from ._model import MAX_RECORD_CHARS, UnreadableError
from ._sources import Source

_UNDECODED = re.compile("[\udc80-\udcff]")
ENCODING_REMEDY = "save it as UTF-8, or name its encoding with --encoding (such as cp1251 or shift_jis)"

_BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_BINARY = {
    b"SQLite format 3\0": "is a database; to copy a ledger, export it and import the export",
    b"%PDF-": "is a PDF; save it as text",
    b"{\\rtf": "is an RTF document; save it as plain text",
    b"\xd0\xcf\x11\xe0": "is an office document; save it as CSV or text",
}
_CONTROL_BYTES = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]")
# Other code pages, read as Windows-1252, give rare signs or long runs of accented letters.
_NOT_WESTERN = re.compile(
    r"[\ufffdþÞÿðÐ¤¦¨¬¯³¸¹¼¾ƒˆ˜†‡‰]|[À-ÿ]{4}|(?<![A-Za-z])[À-ÿ]{3}(?![A-Za-z])|[^\0-\x7f]{6}"
)
_FEW_BYTES = 8
_CHUNK = 2**20


@dataclass(frozen=True)
class Text:
    source: Source
    encoding: str
    damaged: bool = False
    """Some bytes are not UTF-8. They are read as the characters in `_UNDECODED`."""
    guessed: bool = False

    def open(self) -> TextIO:
        errors = "surrogateescape" if self.damaged else "strict"
        return io.TextIOWrapper(self.source.open(), self.encoding, errors)


def decode(source: Source, encoding: str | None) -> Text:
    """Settle the encoding from the whole file, so that a late surprise cannot spoil what was stored."""
    with source.open() as stream:
        head = stream.read(8192)
    for magic, reason in _BINARY.items():
        if head.startswith(magic):
            raise UnreadableError(reason)
    marked = next((name for mark, name in _BYTE_ORDER_MARKS if head.startswith(mark)), None)
    known = marked or encoding or _unmarked_utf16(head)
    if known is None and (head.count(0) > 8 + len(head) // 4 or _mostly_controls(head)):
        raise UnreadableError(
            "is not a text file; give JSON, JSON Lines, CSV, Markdown, text or a zip of them"
        )
    if known is None or known == "utf-8-sig" or codecs.lookup(known).name == "utf-8":
        return _utf8_or_western(source, may_guess=known is None)
    try:
        for _ in _chunks(source, known, "strict"):
            pass
    except UnicodeError as error:
        raise UnreadableError(f"is not valid {known}; {ENCODING_REMEDY}") from error
    return Text(source, known)


def bounded_lines(stream: TextIO) -> Iterator[str]:
    number = 0
    while line := stream.readline(MAX_RECORD_CHARS + 1):
        number += 1
        if len(line) > MAX_RECORD_CHARS:
            raise UnreadableError(
                f"is over {MAX_RECORD_CHARS:,} characters long, so the file was read no further; split it",
                f"line {number}",
            )
        # Files joined with `cat` keep their byte-order marks.
        yield line.removeprefix("\ufeff")


def _mostly_controls(head: bytes) -> bool:
    return len(_CONTROL_BYTES.findall(head)) > 2 + len(head) // 50


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(2, len(head) // 16, 10 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _utf8_or_western(source: Source, *, may_guess: bool) -> Text:
    valid = invalid = 0
    for chunk in _chunks(source, "utf-8", "surrogateescape"):
        if not chunk.isascii():
            decoded = len(chunk.encode("ascii", "ignore"))
            undecoded = len(_UNDECODED.findall(chunk))
            invalid += undecoded
            valid += len(chunk) - decoded - undecoded
    if not invalid:
        return Text(source, "utf-8-sig")
    if may_guess and not valid and not any(map(_NOT_WESTERN.search, _chunks(source, "cp1252", "replace"))):
        return Text(source, "cp1252", guessed=True)
    if not may_guess or invalid <= _FEW_BYTES or valid > 2 * invalid:
        return Text(source, "utf-8-sig", damaged=True)
    raise UnreadableError(f"is not UTF-8; {ENCODING_REMEDY}")


def _chunks(source: Source, encoding: str, errors: str) -> Iterator[str]:
    with io.TextIOWrapper(source.open(), encoding, errors) as stream:
        while chunk := stream.read(_CHUNK):
            yield chunk
