"""The capsule's text, and the escaping that keeps stored text from passing for its structure.

# 2026-04-18
[1] Ana: I moved to Porto.
[2 former] Ana: I live in Lisbon.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from core_ledger._base.events import Row
from core_ledger._base.times import DAY, to_datetime

_SPEAKER_CHARACTERS = 32
_BREAKS = "\n\r\x85\u2028\u2029"
# Control and direction characters can redraw a terminal or reorder a line, so they are shown as U+FFFD.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069]")
_LONE_RETURN = re.compile(r"\r(?!\n)")
_INVISIBLE = "\u00ad\u200b-\u200f\u2060-\u2064\ufeff"
_BLANK = f"(?:[^\\S{_BREAKS}]|[{_INVISIBLE}])"
_LOOKS_STRUCTURAL = re.compile(
    # A header: a line that starts with # and a digit. A mark: [ and a number, unless it indexes a name.
    f"(?<![^{_BREAKS}]){_BLANK}{{0,200}}+(?=[#＃]{{1,6}}{_BLANK}*+\\d{{4}})"
    f"|(?<![\\w\\]])(?=[\\[［]{_BLANK}*+\\d++(?:{_BLANK}++[^\\W\\d_]++){{0,3}}{_BLANK}*+[\\]］])"
)


class Excerpt(NamedTuple):
    event: Row
    start: int
    end: int
    status: str | None

    @property
    def day(self) -> int:
        return self.event.occurred_at // DAY

    @property
    def position(self) -> tuple[int, int, int]:
        return self.event.occurred_at, self.event.id, self.start

    @property
    def text(self) -> str:
        return self.event.text[self.start : self.end]


def escape(text: str) -> str:
    """Put a backslash before anything that reads as a header or a mark. Other text is left as it is."""
    shown = _CONTROLS.sub("\ufffd", _LONE_RETURN.sub("\n", text) if "\r" in text else text)
    if "[" in shown or "#" in shown or not shown.isascii():
        return _LOOKS_STRUCTURAL.sub(r"\g<0>\\", shown)
    return shown


def header(day: int) -> str:
    return f"# {to_datetime(day * DAY).date().isoformat()}"


def line(mark: int, excerpt: Excerpt) -> str:
    status = f" {excerpt.status}" if excerpt.status else ""
    return f"[{mark}{status}] {body(excerpt)}"


def body(excerpt: Excerpt) -> str:
    return escape(_speaker_label(excerpt.event.speaker) + excerpt.text)


def _speaker_label(speaker: str | None) -> str:
    name = " ".join((speaker or "")[: _SPEAKER_CHARACTERS + 1].split())
    if len(name) > _SPEAKER_CHARACTERS:
        name = name[: _SPEAKER_CHARACTERS - 1] + "…"
    return f"{name}: " if name else ""


def render(excerpts: Iterable[Excerpt]) -> str:
    """The excerpts, which must be in order of time, under one header for each day."""
    lines, day = [], None
    for mark, excerpt in enumerate(excerpts, 1):
        if excerpt.day != day:
            day = excerpt.day
            lines.append(header(day))
        lines.append(line(mark, excerpt))
    return "\n".join(lines)
