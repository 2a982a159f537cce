"""The capsule's text, and the escaping that keeps stored text from passing for its structure.

# 2026-04-18
[1] Ana: I moved to Porto.
[2 former] Ana: I live in Lisbon.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from core_ledger._base.events import Row
from core_ledger._base.times import DAY, SECOND, UNDATED, WHOLE_DAY, to_datetime
from core_ledger._text.notes import note_names

NO_DAY = -(2**40)
"""Undated excerpts stand first."""

_SPEAKER_CHARACTERS = 32
# Control and direction characters can redraw a terminal or reorder a line, so they are shown as U+FFFD.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069]")
_LONE_RETURN = re.compile(r"\r(?!\n)")
_OPENERS = re.compile("\\[(?![A-Za-z])|[#［＃﹟﹇]")
# Letters and symbols that are drawn as nothing, though their categories do not say so.
_FILLERS = "\u115f\u1160\u3164\uffa0\u2800\ufffc\U0001d159"
_UNSEEN = ("Cf", "Mn", "Me", "Cn", "Co")
# These read a text as it looks, where "\0" stands for a character that cannot be seen.
_BLANK = r"[ \t\0]"
_UNDATED = r"\0*+".join("undated")
_STATUS_WORD = rf"[ \t]{_BLANK}*+[^\W\d_](?:[^\W\d_]|\0)*+"
_LOOKS_STRUCTURAL = re.compile(
    # A header: a line that starts with # and a year.
    rf"^{_BLANK}*+(?=(?:#\0*+){{1,6}}{_BLANK}*+(?:(?:\d\0*+){{4}}|{_UNDATED}))"
    # A mark: [ and a number, unless it indexes something, as in cups[7] or split(',')[0].
    rf"|(?<![\w\])])(?<![^\s\0]['\"}}])(?=\[{_BLANK}*+\d[\d\0]*+(?:{_STATUS_WORD}){{0,3}}{_BLANK}*+\])",
    re.MULTILINE,
)


@lru_cache(maxsize=4096)
def _as_it_looks(character: str) -> str:
    if character in "\n\r\x85\u2028\u2029":
        return "\n"
    if character in _FILLERS or unicodedata.category(character) in _UNSEEN:
        return "\0"
    return " " if character.isspace() else unicodedata.normalize("NFKC", character)[0]


def escape(text: str) -> str:
    """Put a backslash before anything that reads as a header or a mark. Other text is left as it is."""
    shown = text if text.isprintable() else _CONTROLS.sub("\ufffd", _LONE_RETURN.sub("\n", text))
    if not _OPENERS.search(shown):
        return shown
    looks = shown if shown.isascii() else "".join(map(_as_it_looks, shown))
    cuts = [0, *(match.end() for match in _LOOKS_STRUCTURAL.finditer(looks)), len(shown)]
    return "\\".join(shown[start:end] for start, end in pairwise(cuts))


def day_of(event: Row) -> int:
    """Days since 1970, where it was said."""
    if event.offset == UNDATED:
        return NO_DAY
    return (event.occurred_at + (0 if event.offset == WHOLE_DAY else event.offset * SECOND)) // DAY


@lru_cache(maxsize=4096)
def header(day: int) -> str:
    return "# undated" if day == NO_DAY else f"# {to_datetime(day * DAY).date().isoformat()}"


def line(mark: int, status: str | None, said: str) -> str:
    return f"[{mark} {status}] {said}" if status else f"[{mark}] {said}"


def body(event: Row, start: int, end: int) -> str:
    label = event.speaker or next(iter(note_names(event.session, event.metadata)), "")
    name = " ".join(label[: _SPEAKER_CHARACTERS + 1].split())
    if len(name) > _SPEAKER_CHARACTERS:
        name = name[: _SPEAKER_CHARACTERS - 1] + "…"
    return escape(f"{name}: {event.text[start:end]}" if name else event.text[start:end])
