"""The capsule's text, and the escaping that keeps stored text from passing for its structure.

# 2026-04-18
[1] Ana: I moved to Porto.
[2 former] Ana: I live in Lisbon.
# 2026-05-02 (also 2026-03-09, 2026-04-20 to 2026-04-22)
[3] Ana: Had a migraine today.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, pairwise

from core_ledger._base.events import EventRow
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


def day_of(event: EventRow) -> int:
    """Days since 1970, where it was said."""
    if event.offset == UNDATED:
        return NO_DAY
    return (event.occurred_at + (0 if event.offset == WHOLE_DAY else event.offset * SECOND)) // DAY


@lru_cache(maxsize=4096)
def header(day: int) -> str:
    return "# undated" if day == NO_DAY else f"# {_date(day)}"


def headers(day: int, other_days: Iterable[int]) -> Iterator[str]:
    """For what was said on other days too: with every date, and then with fewer and fewer, down to none."""
    days = sorted(set(other_days) - {day, NO_DAY})
    runs = [[each for _, each in run] for _, run in groupby(enumerate(days), lambda pair: pair[1] - pair[0])]
    listed = [" to ".join(dict.fromkeys(map(_date, (run[0], run[-1])))) for run in runs]
    shown = len(runs)
    if runs:
        yield f"{header(day)} (also {', '.join(listed)})"
    while shown:
        shown = shown * 3 // 4
        count = sum(map(len, runs[: len(runs) - shown]))
        rest = f"{count} day{'s' * (count > 1)} from {_date(days[0])} on"
        yield f"{header(day)} (also {', '.join([rest, *listed[len(runs) - shown :]])})"
    yield header(day)


def _date(day: int) -> str:
    return to_datetime(day * DAY).date().isoformat()


def line(mark: int, status: str | None, said: str) -> str:
    return f"[{mark} {status}] {said}" if status else f"[{mark}] {said}"


def body(event: EventRow, start: int, end: int) -> str:
    label = event.speaker or next(iter(note_names(event.session, event.metadata)), "")
    name = " ".join(label[: _SPEAKER_CHARACTERS + 1].split())
    if len(name) > _SPEAKER_CHARACTERS:
        name = name[: _SPEAKER_CHARACTERS - 1] + "…"
    return escape(f"{name}: {event.text[start:end]}" if name else event.text[start:end])
