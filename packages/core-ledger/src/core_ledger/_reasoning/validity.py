"""Keeps what is no longer true from passing as true, whichever channel found it."""

from dataclasses import dataclass

from core_ledger._claims.timeline import IN_FORCE, Fact, Status, Timeline
from core_ledger._reasoning.inquiry import Inquiry
from core_ledger.pipeline._state import Candidate, RecallState

_MARKS: dict[Status, str] = {
    "superseded": "former",
    "expired": "former",
    "retracted": "retracted",
    "disputed": "disputed",
    "future": "planned",
}
_MAX_COMPANIONS = 8


def mark_for(statuses: set[Status]) -> str | None:
    """The mark of a passage whose claims have these statuses."""
    marks = [mark for status, mark in _MARKS.items() if status in statuses]
    if not marks:
        return None
    return marks[0] if all(_MARKS.get(status) == marks[0] for status in statuses) else f"partly {marks[0]}"


@dataclass(frozen=True, slots=True)
class Validity:
    """Marks passages whose claims are former, retracted, disputed or planned.

    A question about the present gets the successor in place of an obsolete passage; any other gets both.
    The other side of a dispute comes along.
    """

    name: str = "validity"

    def __call__(self, state: RecallState) -> None:
        inquiry = Inquiry.of(state)
        if not inquiry.knowledge.predicates:
            return
        state.view.load(candidate.event_id for candidate in state.candidates)
        check = _Check(state, inquiry, self.name)
        for candidate in state.ranked():
            check.bring_companions(candidate)
        state.candidates = [candidate for candidate in state.candidates if check.mark_and_keep(candidate)]


class _Check:
    def __init__(self, state: RecallState, inquiry: Inquiry, name: str) -> None:
        self._state, self._inquiry, self._name = state, inquiry, name
        self._by_row = {candidate.row: candidate for candidate in state.candidates}
        self._statuses: dict[Fact, Status] = {}
        self._holding: dict[Timeline, list[Fact]] = {}
        self._stated: dict[int, list[Fact]] = {}

    def _facts(self, candidate: Candidate) -> list[Fact]:
        event = self._state.view.event(candidate.event_id)
        if not event.claims:
            return []
        if candidate.row not in self._stated:
            facts = self._inquiry.knowledge.facts_of_event(event.id, event.claims, event.occurred_at)
            self._stated[candidate.row] = [f for f in facts if self._inquiry.speaks_of(candidate.row, f)]
        return self._stated[candidate.row]

    def _status(self, fact: Fact) -> Status:
        """Its status now; but a claim that was in dispute at the time asked about is shown as that."""
        if fact not in self._statuses:
            status = self._inquiry.timing.statuses(self._timeline(fact))[fact]
            self._statuses[fact] = "disputed" if self._rivals_then(fact) else status
        return self._statuses[fact]

    def _timeline(self, fact: Fact) -> Timeline:
        return self._inquiry.knowledge.timeline(fact.subject, fact.predicate)

    def _rivals_then(self, fact: Fact) -> list[Fact]:
        timing, timeline = self._inquiry.timing, self._timeline(fact)
        statuses = timing.statuses(timeline)
        rivals = (rival for window in timing.windows for rival in timeline.rivals(fact, window))
        return [rival for rival in rivals if timing.has_come(rival, statuses[rival])]

    def _in_force(self, timeline: Timeline) -> list[Fact]:
        if timeline not in self._holding:
            statuses = self._inquiry.timing.statuses(timeline)
            self._holding[timeline] = [fact for fact, status in statuses.items() if status in IN_FORCE]
        return self._holding[timeline]

    def _companions(self, fact: Fact) -> list[Fact]:
        """What holds in a claim's place, or beside it in a dispute."""
        status, timeline = self._status(fact), self._timeline(fact)
        if status == "retracted":
            wanted = [f for f in timeline.facts if f.retract and f.value == fact.value]
        elif status in ("disputed", "superseded", "expired") and not timeline.many:
            wanted = self._rivals_then(fact) or [f for f in self._in_force(timeline) if f.value != fact.value]
        else:
            return []
        return list({other.value: other for other in wanted}.values())[-_MAX_COMPANIONS:]

    def bring_companions(self, candidate: Candidate) -> None:
        state, inquiry = self._state, self._inquiry
        for fact in self._facts(candidate):
            # A question about a time gone by has its answer already, and the present is beside the point.
            if inquiry.timing.windows and self._status(fact) != "disputed":
                continue
            for other in self._companions(fact):
                for row in inquiry.rows_stating(other):
                    if state.allowed is None or state.allowed[row]:
                        self._raise(row, other.event, candidate.score)

    def _raise(self, row: int, event_id: int, score: float) -> None:
        if row not in self._by_row:
            self._by_row[row] = Candidate(row, event_id, 0.0)
            self._state.candidates.append(self._by_row[row])
        if (shortfall := score - self._by_row[row].score) > 0 or not self._by_row[row].score:
            self._by_row[row].adjust(self._name, shortfall)

    def mark_and_keep(self, candidate: Candidate) -> bool:
        facts, inquiry = self._facts(candidate), self._inquiry
        candidate.status = mark_for({self._status(fact) for fact in facts}) or candidate.status
        if facts and not any(inquiry.timing.has_come(fact, self._status(fact)) for fact in facts):
            return False
        if any(fact in inquiry.shown for fact in facts):
            return True
        return not (inquiry.timing.intent == "current" and candidate.status in ("former", "retracted"))
