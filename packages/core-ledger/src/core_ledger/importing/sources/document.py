"""A file as readers see it: text, lines or JSON records, from its start as often as they ask."""

import codecs
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any, TextIO

import chardet

from .._model import MAX_RECORD_CHARS, Bad, ImportOptions, Record, StopReadingError, UnreadableError
from . import json_stream
from .files import Source

UNDECODED = "\ufdd0\ufdef"
"""Two noncharacters that stand for bytes that the encoding lacks, so that these cost only their record."""
codecs.register_error("core_ledger.mark", lambda error: (UNDECODED, error.end))

_CHUNK = 2**16
_HEAD_CHARS = 2**18
_EVIDENCE_BYTES = 4096
_SURE = 0.06
_SAMPLE_RECORDS = 20
# A few Western words are taken for these more often than anybody uses them.
_UNLIKELY = ["mac-cyrillic", "cp720", "cp737", "cp856", "cp862", "kz1048", "ptcp154", "utf-7", "hz"]
_TELLING_LINE = re.compile(rb"(?<![^\r\n])[^\r\n\x1b\x80-\xff]*+[\x1b\x80-\xff][^\r\n]*[\r\n]?")
# Pasted terminal output holds these, for which chardet would call a file binary.
_TERMINAL_CODE = re.compile(rb"[\x01-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]|\x1b(?![$(])")
_LONG_ASCII = re.compile(rb"(?<=[\t -~]{40})[\t -~]{100,}(?=[\t -~]{40})")
_FILLER = re.compile(r"(?:[\s\ufeff]+|(?://|```)[^\n]*)*")
_JSON = re.compile(r'(\[\s*){0,8}\{\s*("[^"\n]*"\s*:|\})|\[\s*\]\s*$')
_JSON_LINE = re.compile(r'\{\s*"[^"\n]*"\s*:.*\}$')


class Document:
    def __init__(self, source: Source, options: ImportOptions, encoding: str | None = None) -> None:
        self.source = source
        self.options = options
        self.suffix = source.path.suffix.lower()
        self.encoding = encoding or _encoding(source, options.encoding)
        self.notes: set[str] = set()
        self.is_damaged = False
        """Whether `UNDECODED` has been met so far."""
        with self._open() as stream:
            self.head = stream.read(_HEAD_CHARS).removeprefix("\ufeff")
        self.notes.clear()  # A reader that takes bytes has no use for the guessed encoding.
        self._start = len(_FILLER.match(self.head)[0])  # type: ignore[index]
        self._json = json_stream.Json(self._json_chunks, self.notes.add)

    def lines(self) -> Iterator[str]:
        with self._open() as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_RECORD_CHARS + 1), ""), 1):
                if len(line) > MAX_RECORD_CHARS:
                    reason = f"is over {MAX_RECORD_CHARS:,} characters long, so the file was read no further"
                    raise StopReadingError(f"{reason}; split it", f"line {number}")
                self.is_damaged = self.is_damaged or UNDECODED in line
                # Files joined with `cat` keep their byte-order marks.
                yield line.removeprefix("\ufeff")

    def records(self) -> Iterator[Record]:
        """The lines of JSON Lines, the items of an array, or else the file's one value, with their places.

        A line that is not JSON comes as a `Bad`, for the reader to pass on. `each` does that.
        """
        if self.one_a_line:
            return self._json.lines(self.lines())
        return self._json.items("item" if self.is_array else "")

    def holders(self, key: str, prefixes: Collection[str] = ("",)) -> Iterator[dict[str, Any]]:
        """The objects at ijson's `prefixes`, with their scalars and, streamed, their list `key`."""
        return self._json.holders(prefixes, key)

    def beside(self, name: str) -> "Document | None":
        """Another file of the same folder or archive, by its path from this one's folder."""
        found = self.source.beside(name)
        return Document(found, self.options) if found else None

    @cached_property
    def sample(self) -> list[dict[str, Any]]:
        """The first few JSON objects, of which the last may be cut short. Empty if it is not JSON."""
        values = []
        if self.is_json and self.one_a_line:
            with suppress(UnreadableError):
                values = [r[1] for r in islice(self.records(), _SAMPLE_RECORDS) if not isinstance(r, Bad)]
        elif self.is_json:
            first = json_stream.opening(self.head[self._start :])
            values = first[:_SAMPLE_RECORDS] if isinstance(first, list) else [first]
        return [value for value in values if isinstance(value, dict)]

    def has(self, *keys: str) -> bool:
        """Whether one of the first records has all of these keys."""
        return any(all(key in record for key in keys) for record in self.sample)

    @cached_property
    def is_json(self) -> bool:
        if self.suffix in (".md", ".markdown"):
            return bool(_JSON.match(self.head.lstrip()))
        lines = self.head.split("\n", 20)[:20]
        mostly = 2 * sum(bool(_JSON_LINE.match(line)) for line in lines) > len(lines)
        return mostly or bool(_JSON.match(self.head, self._start))

    @cached_property
    def one_a_line(self) -> bool:
        filled = filter(str.strip, self.head[self._start :].split("\n", 50))
        first, second, *_ = [*map(str.strip, islice(filled, 2)), "", ""]
        if first == "{" or self.is_array:
            return second.startswith(("[", "{")) and json_stream.is_whole(first)
        if self.suffix in (".jsonl", ".ndjson"):
            return not first.endswith(("[", "{"))
        return json_stream.is_whole(first) or (
            not first.endswith(("[", "{", ",")) and json_stream.is_whole(second)
        )

    @property
    def is_blank(self) -> bool:
        return len(self.head) < _HEAD_CHARS - 1 and not self.head.strip()

    @property
    def is_array(self) -> bool:
        return self.head.startswith("[", self._start)

    def _json_chunks(self) -> Iterator[str]:
        with self._open() as stream:
            yield stream.read(self._start + 1).removeprefix("\ufeff")[self._start :]
            for chunk in iter(partial(stream.read, _CHUNK), ""):
                self.is_damaged = self.is_damaged or UNDECODED[0] in chunk
                yield chunk

    def _open(self) -> TextIO:
        if not self.encoding.startswith(("utf", "ascii")):
            self.notes.add(f"read as {self.encoding}; --encoding names another")
        return io.TextIOWrapper(self.source.open(), self.encoding, "core_ledger.mark")


def _encoding(source: Source, given: str | None) -> str:
    evidence = _evidence(source)
    # A folder's Unicode files are not meant by the name that is given for its others.
    if given and not evidence.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return codecs.lookup(given).name
    found = chardet.detect(evidence, exclude_encodings=_UNLIKELY, prefer_superset=not evidence.isascii())
    if found["encoding"] is None:
        raise UnreadableError(
            f"is not a text file ({found['mime_type']}); export it as text, or give --encoding"
        )
    # An unsure guess would garble every record. As UTF-8, only those with other bytes are refused.
    is_unsure = found["confidence"] < _SURE or _is_mostly_utf8(evidence)
    is_wide = found["encoding"].lower().startswith("utf")
    return "utf-8" if is_unsure and not is_wide else codecs.lookup(found["encoding"]).name


def _is_mostly_utf8(data: bytes) -> bool:
    text = data.decode(errors="replace")
    return 0 < 2 * text.count("\ufffd") <= sum(not each.isascii() for each in text)


def _evidence(source: Source) -> bytes:
    """A short file whole; of a long one, the start and the first lines that are not plain ASCII."""
    with source.open() as stream:
        chunk = stream.read(_CHUNK)
        if b"\0" in chunk:
            return chunk
        if len(chunk) <= _EVIDENCE_BYTES:
            return _TERMINAL_CODE.sub(b"", chunk)
        start = _TERMINAL_CODE.sub(b"", chunk[:16]) + b"\n" if chunk[:16].isascii() else b""
        while chunk and chunk.isascii() and b"\x1b$" not in chunk:
            chunk = stream.read(_CHUNK)
        lines = b"".join(_TELLING_LINE.findall(_TERMINAL_CODE.sub(b"", chunk + stream.read(_CHUNK))))
        return start + _LONG_ASCII.sub(b"", lines)[:_EVIDENCE_BYTES]
