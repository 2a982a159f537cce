"""Reads a context as its reader would: which source sentences stand in it, and what is said of them.

Nothing here rests on a system's own account of what it returned.
"""

import bisect
import re
import string
from collections.abc import Container, Iterator
from dataclasses import dataclass

from core_lanes.dates import dates_in

MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip

_WORD_START = re.compile(r"\b[a-z]")
_LONGEST_SENTENCE = 400
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def folded(text: str) -> str:
    """In lower case, and of the same length."""
    return text.lower() if text.isascii() else text.translate(_LOWER)


@dataclass(frozen=True, slots=True)
class Standing:
    """A source sentence, whole and folded, at one place in a context."""

    text: str
    start: int
    end: int


class Reading:
    def __init__(self, context: str, known: Container[str]) -> None:
        """`known` holds the source sentences, `folded`."""
        self.standing = list(_find(folded(context), known))
        self._first = {found.text: found for found in reversed(self.standing)}
        pieces, place = [], 0
        for found in self.standing:
            pieces += [context[place : found.start], " " * (found.end - found.start)]
            place = found.end
        self._frame = "".join(pieces) + context[place:]
        """The context with its source sentences blanked: headers, citations and marks."""

    def holds(self, sentence: str, speaker: str | None = None) -> bool:
        """Whether the sentence stands whole, and its speaker, if it needs one, is named by its line's end."""
        found = self._first.get(folded(sentence))
        if found is None or speaker is None:
            return found is not None
        return folded(speaker) in folded(self._frame[: self._line(found)[1]])

    def position(self, sentence: str) -> int:
        """How many lines with source text there are, up to and with the sentence's own."""
        limit = self._first[folded(sentence)].start
        return len({self._line(found)[0] for found in self.standing if found.start <= limit})

    def marks(self, sentence: str, mark: re.Pattern[str]) -> list[bool]:
        """For each time that the sentence stands, whether its line bears the mark."""
        lines = (self._line(found) for found in self.standing if found.text == folded(sentence))
        return [mark.search(self._frame[start:end]) is not None for start, end in lines]

    def dated(self, sentence: str, day: str) -> bool:
        """Whether `day` is on the sentence's line, or on the nearest line above that is a dated header."""
        start, end = self._line(self._first[folded(sentence)])
        if day in _dates(self._frame[start:end]):
            return True
        starts = [found.start for found in self.standing]
        while start:
            end = start - 1
            start = self._frame.rfind("\n", 0, end) + 1
            days = _dates(self._frame[start:end])
            is_header = bisect.bisect_left(starts, start) == bisect.bisect_left(starts, end)
            # A date before a line's source text heads what follows too; one in a mark does not.
            if days and (is_header or day in days):
                return day in days
        return False

    def _line(self, found: Standing) -> tuple[int, int]:
        end = self._frame.find("\n", found.end)
        return self._frame.rfind("\n", 0, found.start) + 1, len(self._frame) if end < 0 else end


def _find(context: str, known: Container[str]) -> Iterator[Standing]:
    """At each sentence end, the longest known sentence that stops there."""
    start = 0
    for stop in re.finditer(r"[.?!]", context):
        end = stop.end()
        for word in _WORD_START.finditer(context, max(start, end - _LONGEST_SENTENCE), end):
            text = " ".join(context[word.start() : end].split())
            if text in known:
                yield Standing(text, word.start(), end)
                break
        start = end


def _dates(text: str) -> list[str]:
    return [day for written in dates_in(text) for day in written.days]
