"""JSON, streamed: ijson reads a document, and the standard library a line of JSON Lines."""

import json
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from itertools import accumulate, islice
from typing import Any

import ijson

from .._model import MAX_RECORD_CHARS, Bad, Record, StopReadingError

MAX_DEPTH = 500

_SAMPLE_EVENTS = 4000
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_OPTIONS = {"multiple_values": True, "allow_comments": True}
_HALF_EMOJI = re.compile(
    r"\\u[dD](?:[89abAB]\w\w(?!\\u[dD][c-fC-F])|(?<!\\u[dD][89abAB]\w\w\\u[dD])[c-fC-F]\w\w)"
)
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 4000
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}\1'))
_STEPS = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_TOO_LONG = "holds a number too long to be read; put it in quotes"
_TOO_DEEP = "is nested too deeply to be read; flatten it"


class Json:
    """`chunks` gives the text from its start each time; `note` hears of what was mended."""

    def __init__(self, chunks: Callable[[], Iterable[str]], note: Callable[[str], None]) -> None:
        self._chunks = chunks
        self._note = note

    def items(self, prefix: str) -> Iterator[Record]:
        number = 1
        try:
            for value in self._values(prefix, limited=True):
                yield f"item {number}", value
                number += 1
        except StopReadingError as error:
            raise StopReadingError(str(error), f"item {number}") from None

    def _values(self, prefix: str, *, limited: bool) -> Iterator[Any]:
        with self._feed(limited=limited) as feed:
            for value in ijson.items(feed, prefix, **_OPTIONS):
                feed.unbroken = 0
                yield value

    def holders(self, prefixes: Collection[str], key: str) -> Iterator[dict[str, Any]]:
        """The objects at `prefixes`, with their scalars and, as an iterator, their long list `key`."""
        lists = {prefix: f"{prefix}.{key}.item".lstrip(".") for prefix in prefixes}
        items = {prefix: self._values(path, limited=False) for prefix, path in lists.items()}
        unread: Iterator[Any] = iter(())
        for prefix, scalars, length in self._outlines({path: prefix for prefix, path in lists.items()}):
            deque(unread, 0)
            unread = islice(items[prefix], length)
            yield scalars | {key: unread}

    def _outlines(self, owners: dict[str, str]) -> Iterator[tuple[str, dict[str, Any], int]]:
        """A pass ahead of the lists, because an object's name or id may follow its list."""
        scalars: dict[str, dict[str, Any]] = {prefix: {} for prefix in owners.values()}
        lengths = dict.fromkeys(scalars, 0)
        watched = {*owners, *scalars}
        with self._feed(limited=True) as feed:
            events = ijson.parse(feed, **_OPTIONS)
            for prefix, event, value in events:
                if prefix not in watched:
                    continue
                feed.unbroken = 0
                if prefix in owners:
                    lengths[owners[prefix]] += event not in ("map_key", "end_map", "end_array")
                elif event == "map_key" and (member := next(events)[2]) is not None:
                    scalars[prefix][value] = member
                elif event == "end_map":
                    yield prefix, scalars[prefix], lengths[prefix]
                    scalars[prefix], lengths[prefix] = {}, 0

    def lines(self, lines: Iterable[str]) -> Iterator[Record]:
        for number, line in enumerate(lines, 1):
            record = line.strip().removesuffix(",")
            if not record or record.startswith(("//", "```")):
                continue
            place = f"line {number}"
            try:
                value = _DECODER.decode(self._mended(record))
            except json.JSONDecodeError as error:
                fault = f"{error.msg.removesuffix(' at')} at column {error.colno}"
                yield Bad(place, f"is not valid JSON ({fault}); correct the line")
            except ValueError:
                yield Bad(place, _TOO_LONG)
            except RecursionError:
                yield Bad(place, _TOO_DEEP)
            else:
                yield place, value

    def _mended(self, text: str) -> str:
        """Chat apps cut text in the middle of an emoji, which ijson would garble or stop at."""

        def mend(found: re.Match[str]) -> str:
            before = text[max(0, found.start() - 100) : found.start()]
            if (len(before) - len(before.rstrip("\\"))) % 2:
                return found[0]
            self._note("half an emoji (a lone surrogate) was stored as U+FFFD")
            return "\ufffd"

        return _HALF_EMOJI.sub(mend, text)

    @contextmanager
    def _feed(self, *, limited: bool) -> Iterator["_Feed"]:
        try:
            yield _Feed(self._chunks(), self._mended, limited)
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            fault = " ".join(str(error).partition("(right here)")[0].split())[:160]
            raise StopReadingError(
                f"is not valid JSON ({fault}), so the file was read no further; correct it and import again"
            ) from None


class _Feed:
    """What ijson reads from. It holds the limits, for ijson has none.

    Its memory grows with the square of the depth, and an integer of over 4,300 digits crashes it.
    """

    def __init__(self, chunks: Iterable[str], mend: Callable[[str], str], limited: bool) -> None:
        self.unbroken = 0
        self._chunks = iter(chunks)
        self._mend = mend
        self._limited = limited
        self._rest = ""
        self._depth = self._quotes = 0

    def read(self, size: int) -> bytes:
        if not size:
            return b""
        parts, self._rest = [self._rest], ""
        for chunk in self._chunks:
            self.unbroken += len(chunk)
            if self._limited and self.unbroken > MAX_RECORD_CHARS:
                raise StopReadingError(
                    f"a record is over {MAX_RECORD_CHARS:,} characters long, so the file was read no "
                    "further; split it"
                )
            # A piece that ends with a quote cuts no escape in two.
            end = chunk.rfind('"') + 1
            parts.append(chunk[:end] if end else chunk)
            if end:
                self._rest = chunk[end:]
                break
        else:
            parts = ["".join(parts).rstrip().removesuffix("```")]
        piece = self._mend("".join(parts)).encode()
        self._check_limits(piece)
        return piece

    def _check_limits(self, piece: bytes) -> None:
        unescaped = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        marks = unescaped.translate(_ZEROS).replace(_LONG_NUMBER, b"\1").translate(None, _NOT_STRUCTURE)
        runs = marks.replace(b'""', b"").split(b'"')
        brackets = b"".join(runs[self._quotes % 2 :: 2])
        if 1 in brackets:
            raise StopReadingError(_TOO_LONG)
        depths = list(accumulate(map(_STEPS.__getitem__, brackets), initial=self._depth))
        self._depth, self._quotes = depths[-1], self._quotes + len(runs) - 1
        if max(depths) > MAX_DEPTH:
            raise StopReadingError(_TOO_DEEP)


def opening(text: str) -> Any:
    """As much of the first value as the start of a file shows."""
    builder = ijson.ObjectBuilder()
    start = _HALF_EMOJI.sub("\ufffd", text).encode()
    with suppress(ijson.JSONError, ValueError, ArithmeticError):
        for event, value in islice(ijson.basic_parse(start, use_float=True), _SAMPLE_EVENTS):
            builder.event(event, value)
    return getattr(builder, "value", None)


def is_whole(line: str) -> bool:
    try:
        return isinstance(_DECODER.decode(line.removesuffix(",")), dict | list)
    except (ValueError, RecursionError):
        return False


def with_floats(value: Any) -> Any:
    """ijson gives fractions as `Decimal`; told to give floats, it stops at any integer beyond 64 bits."""
    if isinstance(value, dict):
        return dict(zip(value, map(with_floats, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(with_floats, value))
    return float(value) if isinstance(value, Decimal) else value
