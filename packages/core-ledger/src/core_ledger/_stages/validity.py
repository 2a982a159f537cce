"""Keeps what is no longer true from passing as true, whichever stage found it."""

from dataclasses import dataclass

from core_ledger._claims.keys import value_key
from core_ledger._claims.timeline import IN_FORCE, Fact, Status, Timeline
from core_ledger._claims.timing import Timing
from core_ledger._recall.state import Candidate, Product, RecallState

_MARKS: dict[Status, str] = {
    "superseded": "former",
    "expired": "former",
    "retracted": "retracted",
    "disputed": "disputed",
    "future": "planned",
}
_MAX_COMPANIONS = 8
_STEP = 0.01


@dataclass(frozen=True, slots=True)
class Validity:
    """Marks passages whose claims are former, retracted, disputed or planned.

    A question about the present gets the successor in place of an obsolete passage; any other gets both.
    The other side of a dispute comes along.
    """

    name: str = "validity"
    needs = frozenset({Product.CANDIDATES})
    uses = frozenset({Product.SELECTION, Product.SUPPORT})
    gives = frozenset({Product.STATUS})

    def __call__(self, state: RecallState) -> None:
        claims = state.claims
        if state.support == "none" or not claims.knowledge.predicates:
            return
        state.view.load(candidate.event_id for candidate in state.candidates)
        stated = {candidate.row: _statuses(state, candidate) for candidate in state.candidates}
        for candidate in state.ranked():
            for fact, status in stated[candidate.row].items():
                # What held at a time that the question names needs no successor.
                if status == "disputed" or not (fact in claims.shown and claims.timing.windows):
                    for row in (
                        r for other in _companions(state, fact, status) for r in claims.rows_stating(other)
                    ):
                        if status == "disputed":
                            state.admit(row, candidate.score, self.name)
                        else:  # Whatever the budget, it goes in before what it has replaced.
                            state.admit(row, candidate.score + _STEP, self.name, weighed_as=candidate.row)
        state.candidates = [
            candidate
            for candidate in state.candidates
            if _mark_and_keep(state, candidate, stated.get(candidate.row) or _statuses(state, candidate))
        ]


def _statuses(state: RecallState, candidate: Candidate) -> dict[Fact, Status]:
    """The claims that a passage states or repeats. One in dispute at the time asked about counts so."""
    claims, event, found = state.claims, state.view.event(candidate.event_id), {}
    for fact in claims.knowledge.facts_of_event(event.id, event.claims, event.occurred_at):
        if _states(state, candidate, fact):
            timeline = claims.knowledge.timeline(fact.subject, fact.predicate)
            found[fact] = _status(claims.timing, timeline, fact)
    return found


def _status(timing: Timing, timeline: Timeline, fact: Fact) -> Status:
    statuses = timing.statuses(timeline)
    if timing.rivals(timeline, fact):
        return "disputed"
    if fact.is_an_ending and statuses[fact] == "expired":
        # "The trip is off" stays true until the trip is on again.
        is_back = any(other.held == fact.held and its in IN_FORCE for other, its in statuses.items())
        return "expired" if is_back else "current"
    return statuses[fact]


def _states(state: RecallState, candidate: Candidate, fact: Fact) -> bool:
    if candidate.span is None:
        text, is_quoted = state.view.text(candidate.row), candidate.row in state.claims.rows_stating(fact)
    else:
        (start, end), quote = candidate.span, state.claims.knowledge.claim(fact).span
        text, is_quoted = (
            state.view.event(fact.event).text[start:end],
            not quote or (quote[0] < end and start < quote[1]),
        )
    return is_quoted or fact.value in value_key(text)


def _companions(state: RecallState, fact: Fact, status: Status) -> list[Fact]:
    """What holds in a claim's place, or beside it in a dispute."""
    timing, timeline = state.claims.timing, state.claims.knowledge.timeline(fact.subject, fact.predicate)
    if status == "retracted":
        wanted = [other for other in timeline.facts if other.retract and other.held == fact.held]
    elif status in ("disputed", "superseded", "expired"):
        wanted = timing.rivals(timeline, fact) or _successors(timing, timeline, fact, status)
    else:
        return []
    return list({other.value: other for other in wanted}.values())[-_MAX_COMPANIONS:]


def _successors(timing: Timing, timeline: Timeline, fact: Fact, status: Status) -> list[Fact]:
    """The values now in force; failing those, or where it was one of many, the word that it has ended."""
    statuses = timing.statuses(timeline)
    others = [other for other in timeline.facts if other.project == fact.project and other is not fact]
    in_force = [other for other in others if statuses[other] in IN_FORCE and other.value != fact.value]
    if timeline.many and status == "expired":
        return [timeline.ended_by[fact]] if fact in timeline.ended_by else []
    ended = [timeline.ended_by[each] for each in (fact, *others) if each in timeline.ended_by]
    return in_force or sorted(ended, key=lambda ending: ending.said_at)[-1:]


def _mark_and_keep(state: RecallState, candidate: Candidate, statuses: dict[Fact, Status]) -> bool:
    timing = state.claims.timing
    if marks := [mark for status, mark in _MARKS.items() if status in statuses.values()]:
        wholly = all(_MARKS.get(status) == marks[0] for status in statuses.values())
        candidate.status = marks[0] if wholly else f"partly {marks[0]}"
    if statuses and not any(timing.has_come(fact, status) for fact, status in statuses.items()):
        return False
    if not state.claims.shown.isdisjoint(statuses):
        return True
    return not (timing.intent == "current" and candidate.status in ("former", "retracted"))
