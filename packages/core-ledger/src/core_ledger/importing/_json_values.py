"""Stream the records of a JSON or JSON Lines file, each with its line.

Parsing is left to the standard library, a record at a time. ijson gives no line numbers, and its C
parser turns half an emoji into "?" without a word.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

from ._decoding import Text, bounded_lines
from ._model import MAX_RECORD_CHARS, Bad, UnreadableError

LIST_KEYS = ("messages", "conversations", "conversation", "events", "history", "turns", "items", "data")

_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_FILLER = re.compile(r"(?:[\s\ufeff]+|(?://|```)[^\n]*)*")
_CHUNK = 2**20
_LONGEST_TOKEN = 32
_TOO_DEEP = "is nested too deeply to be read; flatten it"


def without_filler(head: str) -> str:
    """Drop the blank lines, comments and code fence that may stand before JSON."""
    return head[_skip_filler(head, 0) :]


def read_values(text: Text, head: str) -> Iterator[tuple[str, Any] | Bad]:
    """Yield each record with its place. The items of a top-level array are records."""
    with text.open() as stream:
        if _one_a_line(head, text.source.path.suffix.lower()):
            yield from _read_lines(stream)
            return
        scanner = _Scanner(stream)
        if scanner.peek() == "{":
            yield scanner.place, _first_object(scanner, text)
        while start := scanner.peek():
            if start == "[":
                yield from scanner.items()
            else:
                yield scanner.place, scanner.value()


def _skip_filler(text: str, start: int) -> int:
    filler = _FILLER.match(text, start)
    return filler.end() if filler else start


def _one_a_line(head: str, suffix: str) -> bool:
    lines = [line.strip() for line in islice(filter(str.strip, without_filler(head).split("\n", 50)), 2)]
    if not lines or lines[0] == "{" or lines[0].startswith("["):
        return len(lines) > 1 and _is_complete(lines[0]) and lines[1].startswith(("[", "{"))
    if suffix in (".jsonl", ".ndjson"):
        return _is_complete(lines[0]) or not lines[0].endswith(("[", "{"))
    return _is_complete(lines[0]) or (not lines[0].endswith(("[", "{", ",")) and _is_complete(lines[-1]))


def _is_complete(line: str) -> bool:
    try:
        return isinstance(_DECODER.decode(line.removesuffix(",")), dict | list)
    except (ValueError, RecursionError):
        return False


def _read_lines(stream: TextIO) -> Iterator[tuple[str, Any] | Bad]:
    for number, line in enumerate(bounded_lines(stream), 1):
        record = line.strip().removesuffix(",")
        if not record or record.startswith(("//", "```")):
            continue
        place = f"line {number}"
        try:
            value = _DECODER.decode(record)
        except json.JSONDecodeError as error:
            yield Bad(place, f"is not valid JSON ({_fault(error)} at column {error.colno}); correct the line")
        except ValueError:
            yield Bad(place, "holds a number too long to be read; put it in quotes")
        except RecursionError:
            yield Bad(place, _TOO_DEEP)
        else:
            yield place, value


def _fault(error: json.JSONDecodeError) -> str:
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at")


def _first_object(scanner: _Scanner, text: Text) -> dict[str, Any]:
    """Read an object that may wrap the whole file. A long list in it is left on disk, as an iterator."""
    members: dict[str, Any] = {}
    for key in scanner.keys():  # noqa: SIM118 - not a dict
        if key in LIST_KEYS and scanner.peek() == "[" and text.source.size > 4 * _CHUNK:
            for _ in scanner.items():
                pass
            members[key] = _list_member(text, key)
        else:
            members[key] = scanner.value()
    return members


def _list_member(text: Text, wanted: str) -> Iterator[Any]:
    with text.open() as stream:
        scanner = _Scanner(stream)
        for key in scanner.keys():  # noqa: SIM118 - not a dict
            if scanner.peek() != "[":
                scanner.value()
            elif key == wanted:
                yield from (value for _, value in scanner.items())
                return
            else:
                for _ in scanner.items():
                    pass


class _Scanner:
    """A window that slides over JSON text."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._window = ""
        self._at = 0
        self._line = 1

    @property
    def place(self) -> str:
        return f"line {self._line}"

    def peek(self) -> str:
        """Move to the next character that counts, and return it; nothing at the end."""
        while (end := _skip_filler(self._window, self._at)) + _LONGEST_TOKEN > len(self._window):
            if not self._extend():
                break
        self._advance(end)
        return self._window[end : end + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos + _LONGEST_TOKEN > len(self._window)
                if not (cut and self._extend()):
                    self._advance(error.pos)
                    raise self._invalid(_fault(error)) from None
            except ValueError:
                raise self._invalid("a number is too long") from None
            except RecursionError:
                raise UnreadableError(_TOO_DEEP, self.place) from None
            else:
                if end + _LONGEST_TOKEN <= len(self._window) or not self._extend():
                    self._advance(end)
                    return value

    def items(self) -> Iterator[tuple[str, Any]]:
        for number, _ in enumerate(self._members("]"), 1):
            yield f"item {number} ({self.place})", self.value()

    def keys(self) -> Iterator[str]:
        """Yield an object's keys; the caller reads the value after each."""
        for _ in self._members("}"):
            key = self.value()
            if not isinstance(key, str) or self.peek() != ":":
                raise self._invalid("expecting a quoted name and ':'")
            self._at += 1
            yield key

    def _members(self, closer: str) -> Iterator[None]:
        self.peek()
        self._at += 1
        while self.peek() != closer:
            yield
            following = self.peek()
            if following == ",":
                self._at += 1
            elif following != closer:
                raise self._invalid(f"expecting ',' or '{closer}'" if following else "the file is cut short")
        self._at += 1

    def _advance(self, end: int) -> None:
        self._line += self._window.count("\n", self._at, end)
        self._at = end

    def _extend(self) -> bool:
        held = len(self._window) - self._at
        if held > MAX_RECORD_CHARS:
            raise UnreadableError(
                f"a record is over {MAX_RECORD_CHARS:,} characters long, so the file was read no further; "
                "split it",
                self.place,
            )
        more = self._stream.read(max(_CHUNK, min(held, MAX_RECORD_CHARS + 1 - held)))
        if more:
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)

    def _invalid(self, fault: str) -> UnreadableError:
        return UnreadableError(
            f"is not valid JSON ({fault}), so the file was read no further; correct it and import again",
            self.place,
        )
