"""Whether a turn stands in a context under its own speaker and date, as a reader would take them."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime

from core_lanes.coverage import Place, Sources
from core_lanes.dates import dates_in
from core_lanes.protocols.memory import Event

# A name or date with this much of a source on either side is part of what was said.
_SURROUNDINGS = 8
# A date further into its line than this is a remark on that line, and heads no other.
_HEADING_WITHIN = 40

_Label = tuple[int, int, Collection[str]]
"""Where a name or a date starts and ends in its line, and what it may mean."""


class Attribution:
    def __init__(self, events: Sequence[Event], sources: Sources) -> None:
        self._sources = sources
        speakers = sorted(
            {_folded(event.speaker) for event in events if event.speaker}, key=len, reverse=True
        )
        self._names = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, speakers))})(?![a-z0-9])")
        self.has_speakers = len(speakers) > 1
        self.has_dates = any(event.occurred_at for event in events)

    def under_speaker(self, event: Event, place: Place) -> bool:
        """The name before it on its line; or else the one after it; or else the nearest above."""
        if not event.speaker:
            return True
        own = list(self._labels(place.lines[-1], self._names_in))
        before = [names for start, _, names in own if start < place.column]
        above = (
            names for line in place.lines[-2::-1] for *_, names in [*self._labels(line, self._names_in)][::-1]
        )
        nearest = before[-1] if before else own[0][2] if own else next(above, ())
        return _folded(event.speaker) in nearest

    def under_date(self, event: Event, place: Place) -> bool:
        """Its day is on its line, or in the nearest heading above that has a date."""
        if not event.occurred_at:
            return True
        days = {event.occurred_at[:10], str(datetime.fromisoformat(event.occurred_at).astimezone(UTC).date())}
        for line in reversed(place.lines):
            labels = list(self._labels(line, dates_in))
            if any(days.intersection(meant) for *_, meant in labels):
                return True
            if labels and labels[0][0] < _HEADING_WITHIN:
                return False
        return False

    def _names_in(self, line: str) -> list[_Label]:
        return [(*match.span(), (match[0],)) for match in self._names.finditer(line)]

    def _labels(self, line: str, find: Callable[[str], Sequence[_Label]]) -> Iterator[_Label]:
        """Those that the system wrote, and not the speakers."""
        for start, end, meant in find(line):
            before = start >= _SURROUNDINGS and self._sources.holds(line[start - _SURROUNDINGS : end])
            after = len(line) - end >= _SURROUNDINGS and self._sources.holds(
                line[start : end + _SURROUNDINGS]
            )
            if not (before or after):
                yield start, end, meant


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
