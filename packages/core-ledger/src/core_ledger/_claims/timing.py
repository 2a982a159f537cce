"""Chooses from a timeline the claims that hold at the time a question asks about."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from core_ledger._claims.timeline import IN_FORCE, Fact, Status, Timeline
from core_ledger._text.calendar import DAWN_OF_TIME, END_OF_TIME, Period
from core_ledger._text.when import Intent, Relation

_STATEMENTS_PER_VALUE = 3
_MAX_ANSWERS = 64
_MAX_BACKGROUND = 12
_MAX_SPELLS = 8


class Selection(NamedTuple):
    answers: list[Fact]
    background: list[Fact]
    """Other revisions, worth showing after the answers, with their marks."""


def _few(facts: Iterable[Fact], limit: int) -> list[Fact]:
    """Of facts given oldest first: for each value its last statements and its first, latest value first."""
    by_value: dict[tuple[str, str | None], list[Fact]] = {}
    for fact in reversed(list(facts)):
        by_value.setdefault(fact.held, []).append(fact)
    kept = (
        fact
        for same in by_value.values()
        for fact in dict.fromkeys([*same[: _STATEMENTS_PER_VALUE - 1], same[-1]])
    )
    return list(islice(kept, limit))


@dataclass(frozen=True, slots=True)
class Timing:
    intent: Intent
    now: int
    as_of: int | None = None
    windows: tuple[Period, ...] = ()
    """The times asked about, if the question gives any."""
    nearest_end: bool = False
    """The question asks what came before something, so what held last in a window answers it."""

    def statuses(self, timeline: Timeline) -> dict[Fact, Status]:
        """Each claim's standing at `as_of`, or else in the present.

        `now` only anchors words such as "last week": what was said after it is not in the future.
        """
        if self.as_of is not None:
            return timeline.statuses(self.as_of)
        return timeline.statuses(max(self.now, timeline.last_said))

    def has_come(self, fact: Fact, status: Status) -> bool:
        """False for a claim that, at `as_of`, had neither been made nor come true."""
        return self.as_of is None or status != "future" or fact.said_at <= self.as_of

    def rivals(self, timeline: Timeline, fact: Fact) -> list[Fact]:
        """The claims that disputed one at the time asked about."""
        rivals = (rival for window in self.windows for rival in timeline.rivals(fact, window))
        return [rival for rival in rivals if self.has_come(rival, self.statuses(timeline)[rival])]

    def select(self, timeline: Timeline) -> Selection:
        statuses = self.statuses(timeline)
        facts = timeline.facts
        if self.as_of is not None:
            facts = [fact for fact in facts if self.has_come(fact, statuses[fact])]
        answers = self._answers(timeline, [f for f in facts if f in timeline.periods], statuses)
        rest = [fact for fact in facts if fact not in answers]
        if answers and (self.intent == "current" or (self.windows and not self.nearest_end)):
            rest = [fact for fact in rest if statuses[fact] == "future" and not self.windows]
        elif answers and self.windows:
            rest = [
                f
                for f in rest
                if f in timeline.periods and any(map(timeline.periods[f].overlaps, self.windows))
            ]
        return Selection(_few(answers, _MAX_ANSWERS), _few(rest, _MAX_BACKGROUND))

    def _answers(
        self, timeline: Timeline, facts: list[Fact], statuses: dict[Fact, Status]
    ) -> dict[Fact, None]:
        windows = self.windows
        if self.nearest_end and not timeline.many:
            windows = tuple(Period(last, last + 1) for last in map(timeline.last_instant, windows))
            windows = tuple(w for w, whole in zip(windows, self.windows, strict=True) if w.overlaps(whole))
        if self.windows:
            return dict.fromkeys(f for f in facts if any(map(timeline.periods[f].overlaps, windows)))
        if self.intent == "historical":
            return dict.fromkeys(facts)
        in_force = dict.fromkeys(fact for fact in facts if statuses[fact] in IN_FORCE)
        return in_force or dict.fromkeys(facts if self.intent == "open" else ())


def anchored_windows(periods: Iterable[Period], relation: Relation, of_ending: bool) -> tuple[Period, ...]:
    """The times before, after or during those in which some claims held, or else around their end."""
    spells: list[Period] = []
    for period in sorted(periods):
        if spells and period.start < spells[-1].end:  # A value that was stated again did not begin again.
            spells[-1] = Period(spells[-1].start, max(spells[-1].end, period.end))
        else:
            spells.append(period)
    windows = []
    for start, end in spells[-_MAX_SPELLS:]:
        turning = end if of_ending and end != END_OF_TIME else start
        during = Period(turning - 1, turning + 1) if of_ending else Period(start, end)
        sides = {"before": Period(DAWN_OF_TIME, turning), "after": Period(turning, END_OF_TIME)}
        windows.append(sides.get(relation, during))
    return tuple(dict.fromkeys(windows))
