"""Keeps what is no longer true from passing as true, whichever stage found it."""

from dataclasses import dataclass

from core_ledger._claims.keys import value_key
from core_ledger._claims.timeline import IN_FORCE, Fact, Status
from core_ledger._recall.state import Candidate, Product, RecallState

_MARKS: dict[Status, str] = {
    "superseded": "former",
    "expired": "former",
    "retracted": "retracted",
    "disputed": "disputed",
    "future": "planned",
}
_MAX_COMPANIONS = 8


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
                        state.admit(row, candidate.score, self.name)
        state.candidates = [
            candidate
            for candidate in state.candidates
            if _mark_and_keep(state, candidate, stated.get(candidate.row) or _statuses(state, candidate))
        ]


def _statuses(state: RecallState, candidate: Candidate) -> dict[Fact, Status]:
    """The claims that a passage states or repeats. One in dispute at the time asked about counts so."""
    claims, event, found = state.claims, state.view.event(candidate.event_id), {}
    for fact in (
        claims.knowledge.facts_of_event(event.id, event.claims, event.occurred_at) if event.claims else ()
    ):
        if candidate.row in claims.rows_stating(fact) or fact.value in value_key(
            state.view.text(candidate.row)
        ):
            timeline = claims.knowledge.timeline(fact.subject, fact.predicate)
            found[fact] = (
                "disputed" if claims.timing.rivals(timeline, fact) else claims.timing.statuses(timeline)[fact]
            )
    return found


def _companions(state: RecallState, fact: Fact, status: Status) -> list[Fact]:
    """What holds in a claim's place, or beside it in a dispute."""
    timing, timeline = state.claims.timing, state.claims.knowledge.timeline(fact.subject, fact.predicate)
    if status == "retracted":
        wanted = [other for other in timeline.facts if other.retract and other.value == fact.value]
    elif status in ("disputed", "superseded", "expired") and not timeline.many:
        in_force = (other for other, its in timing.statuses(timeline).items() if its in IN_FORCE)
        wanted = timing.rivals(timeline, fact) or [other for other in in_force if other.value != fact.value]
    else:
        return []
    return list({other.value: other for other in wanted}.values())[-_MAX_COMPANIONS:]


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
