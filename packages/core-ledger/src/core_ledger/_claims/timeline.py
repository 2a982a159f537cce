"""What was true when: resolves the claims of one subject and predicate.

Nothing here is stored. A status is worked out from the claims that are known, so the order in which they
arrived cannot matter, and forgetting one restores whatever it had superseded.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from core_ledger._base.claim import LASTING
from core_ledger._text.calendar import DAWN_OF_TIME, END_OF_TIME, Period

Status = Literal["current", "disputed", "superseded", "expired", "future", "retracted", "retraction"]
IN_FORCE = ("current", "disputed")

_MOST_RIVALS = 64


@dataclass(slots=True, eq=False)
class Fact:
    """A stored claim, with its names as keys and its times as instants."""

    event: int
    position: int
    """Its place among the event's claims."""
    subject: str
    predicate: str
    value: str
    name: str
    """The value as the name of an entity."""
    said_at: int
    start: int
    """DAWN_OF_TIME when the claim says only that the value has ended."""
    end: int
    many: bool | None = None
    retract: bool = False
    replaces: bool = False
    importance: int = LASTING
    project: str | None = None
    """Claims of different projects neither end nor dispute one another."""
    stands_alone: bool = False
    """A model or a correction wrote it. Its `many` holds for it alone, and only `replaces` ends others."""
    first_version: int | None = None
    """The id of the version that first said it, if the event has been stored again since, as to pin it."""

    @property
    def arrival(self) -> int:
        """Orders the events that have one time."""
        return self.first_version or self.event

    @property
    def held(self) -> tuple[str, str | None]:
        """The same for two claims that say the same."""
        return self.value, self.project

    @property
    def is_an_ending(self) -> bool:
        """It says only that the value is over, as of the moment at which it is said."""
        return self.start == DAWN_OF_TIME and self.end == self.said_at

    @property
    def has_explicit_interval(self) -> bool:
        return self.start != DAWN_OF_TIME and self.end != END_OF_TIME


def _can_end(ending: Fact, fact: Fact) -> bool:
    """A plan can be called off before its dates. Of two events with one time, the later stored is later."""
    if ending.is_an_ending:
        return (ending.said_at, ending.arrival) > (fact.said_at, fact.arrival) and ending.end < fact.end
    return fact.end == END_OF_TIME and ending.said_at >= fact.said_at and ending.end > fact.start


class _TwoEarliest:
    """The earliest start among the facts added, and the earliest with a different value."""

    def __init__(self) -> None:
        self._first: Fact | None = None
        self._other = END_OF_TIME

    def add(self, fact: Fact) -> None:
        """Facts must come latest first."""
        if self._first and self._first.value != fact.value:
            self._other = self._first.start
        self._first = fact

    def differing_from(self, fact: Fact) -> int:
        return self._first.start if self._first and self._first.value != fact.value else self._other


class Timeline:
    """The period in which each claim was in force."""

    def __init__(
        self, facts: Iterable[Fact], reports_change: Callable[[Fact], bool] = lambda fact: True
    ) -> None:
        """`reports_change` is asked where no claim says whether the predicate has one value or many."""
        self.facts = sorted(facts, key=lambda fact: (fact.start, fact.said_at, fact.arrival, fact.position))
        self.many = any(fact.many for fact in self.facts)
        self._may_supersede = not any(fact.many and not fact.stands_alone for fact in self.facts)
        self._single = any(fact.many is False for fact in self.facts)
        self.periods: dict[Fact, Period] = {}
        self.ended_by: dict[Fact, Fact] = {}
        """For a claim that a later one declared over, that later one."""
        self._replaced: set[Fact] = set()
        self._statuses: dict[int, dict[Fact, Status]] = {}
        self.last_said = max((fact.said_at for fact in self.facts), default=DAWN_OF_TIME)
        by_project: dict[str | None, list[Fact]] = {}
        for fact in self.facts:
            by_project.setdefault(fact.project, []).append(fact)
        for together in by_project.values():
            self._resolve(together, reports_change)

    def _resolve(self, facts: list[Fact], reports_change: Callable[[Fact], bool]) -> None:
        retractions = sorted((fact for fact in facts if fact.retract), key=lambda fact: fact.said_at)
        retracted_at = {fact.value: fact.said_at for fact in retractions}
        live = [
            fact
            for fact in facts
            if not fact.retract and fact.said_at > retracted_at.get(fact.value, DAWN_OF_TIME)
        ]
        self._end_by_statement(live)
        if self._may_supersede and len({fact.value for fact in live}) > 1:
            given = (fact for fact in live if not (fact.replaces or fact.stands_alone))
            replacing = {fact for fact in given if self._single or reports_change(fact)}
            self._supersede([fact for fact in live if self._single or not fact.many], replacing)
        if any(fact.replaces for fact in live):
            self._replace_outright(live)
        if not self.many and len(live) > 1:
            self._place_undated(live)

    def _end_by_statement(self, live: list[Fact]) -> None:
        """A value ends with its own `valid_to`, or with one that a later claim gives the same value."""
        endings: dict[str, list[Fact]] = {}
        for fact in live:
            if fact.end != END_OF_TIME:
                endings.setdefault(fact.value, []).append(fact)
        for fact in live:
            end = fact.end
            if fact.value in endings and fact.said_at < end:
                later = (e for e in endings[fact.value] if _can_end(e, fact))
                if ending := min(later, key=lambda e: e.end, default=None):
                    end, self.ended_by[fact] = max(ending.end, fact.start), ending
            self.periods[fact] = Period(fact.start, end)

    def _replace_outright(self, live: list[Fact]) -> None:
        """A claim with `replaces` ends the other values before it; if it is an ending itself, all of them.

        What is said later counts as later, though it reach back: "I have lived in Porto since 2020".
        """
        later = _TwoEarliest()
        closing: Fact | None = None
        for fact in sorted(
            live, key=lambda f: (max(f.start, f.said_at), f.arrival, f.position), reverse=True
        ):
            start, end = self.periods[fact]
            is_called_off = fact in self.ended_by and self.ended_by[fact].end < start
            if closing and closing.end < end:
                end, self.ended_by[fact] = max(start, closing.end), closing
            if (successor := later.differing_from(fact)) < end and start != DAWN_OF_TIME:
                end = max(start, successor)
                self._replaced.add(fact)
                self.ended_by.pop(fact, None)
            self.periods[fact] = Period(start, end)
            if fact.replaces and fact.start == DAWN_OF_TIME:
                closing = fact
            elif fact.replaces and fact.end > fact.said_at and not is_called_off:
                later.add(fact)

    def _supersede(self, live: list[Fact], replacing: set[Fact]) -> None:
        """A later, different value ends an earlier one, unless both give their whole interval."""
        any_later, open_later = _TwoEarliest(), _TwoEarliest()
        dated = (fact for fact in reversed(live) if fact.start != DAWN_OF_TIME)
        for _, group in groupby(dated, key=lambda fact: fact.start):
            together = list(group)
            for fact in together:
                successor = (open_later if fact.has_explicit_interval else any_later).differing_from(fact)
                if successor < self.periods[fact].end:
                    self.periods[fact] = Period(fact.start, successor)
                    self._replaced.add(fact)
            for fact in filter(replacing.__contains__, together):
                any_later.add(fact)
                if not fact.has_explicit_interval:
                    open_later.add(fact)

    def _place_undated(self, live: list[Fact]) -> None:
        """A value known only by its end fills the time before that end which no other claim accounts for."""
        undated = [fact for fact in live if fact.start == DAWN_OF_TIME]
        for fact in undated:
            periods = map(self.periods.__getitem__, live)
            taken = (p.end for p in periods if p.start < fact.end and p.start != DAWN_OF_TIME)
            start = max((min(end, fact.end) for end in taken), default=DAWN_OF_TIME)
            earlier = max((other.end for other in undated if other.end < fact.end), default=DAWN_OF_TIME)
            self.periods[fact] = Period(max(start, earlier), fact.end)

    def during(self, window: Period) -> list[Fact]:
        """The claims in force at any time in the window, oldest first."""
        first, last = window
        periods = self.periods.items() if first < last else ()
        return [fact for fact, (start, end) in periods if first < end and start < last and start < end]

    def rivals(self, fact: Fact, window: Period) -> list[Fact]:
        """The claims of other values that were in force beside one, at some time in the window."""
        if self.many or fact not in self.periods:
            return []
        start, end = self.periods[fact]
        shared = Period(max(start, window.start), min(end, window.end))
        return [other for other in self.during(shared) if self._disputes(fact, other)]

    def _disputes(self, fact: Fact, other: Fact) -> bool:
        """Unless the predicate is said to have one value, only two events that speak of one time disagree."""
        same_time = fact.start == other.start or (fact.has_explicit_interval and other.has_explicit_interval)
        differ = fact.value != other.value and fact.project == other.project
        return differ and (self._single or (same_time and fact.event != other.event))

    def last_instant(self, window: Period) -> int:
        """The latest instant of the window at which a claim was in force; failing that, its end."""
        ends = (min(self.periods[fact].end, window.end) for fact in self.during(window))
        return max(ends, default=window.end) - 1

    def statuses(self, instant: int) -> dict[Fact, Status]:
        if instant not in self._statuses:
            in_force = self.during(Period(instant, instant + 1))
            values = (
                [] if self.many else list({(f.held, f.start): f for f in in_force}.values())[-_MOST_RIVALS:]
            )
            disputed = {fact for fact in in_force if any(self._disputes(fact, other) for other in values)}
            self._statuses[instant] = {f: self._status(f, instant, f in disputed) for f in self.facts}
        return self._statuses[instant]

    def _status(self, fact: Fact, instant: int, disputed: bool) -> Status:
        period = self.periods.get(fact)
        if period is None:
            return "retraction" if fact.retract else "retracted"
        if instant >= period.end:
            return "superseded" if fact in self._replaced else "expired"
        if instant < period.start:
            return "future"
        return "disputed" if disputed else "current"
