"""Claim resolution against a model that is too simple to be wrong in the same way."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger import Claim, Ledger

DAYS = 7


class Said(NamedTuple):
    value: str
    occurred: int
    recorded: int
    start: int
    end: int | None
    retract: bool


def noon(day):
    return datetime(2026, 1, 1, 12, tzinfo=UTC) + timedelta(days=day)


@st.composite
def statements(draw):
    day = st.integers(0, DAYS - 1)
    start, length = draw(day), draw(st.none() | st.integers(1, 4))
    end = None if length is None else start + length
    return Said(draw(st.sampled_from("abc")), draw(day), draw(day), start, end, draw(day) == DAYS - 1)


def event(number, said, many):
    times = () if said.retract else (noon(said.start), None if said.end is None else noon(said.end))
    return {
        "source_id": str(number),
        "text": f"It is {said.value}.",
        "occurred_at": noon(said.occurred),
        "recorded_at": noon(said.recorded),
        "claims": [Claim("Ana", "owns", said.value, *times, many=many, retract=said.retract)],
    }


def expected(everything, day, known, many):
    heard = [said for said in everything if said.recorded <= known]
    live = [
        said
        for said in heard
        if not any(r.retract and r.value == said.value and r.occurred >= said.occurred for r in heard)
    ]

    def ended(said):
        if said.end is not None:
            return said.end <= day
        closing = [o for o in live if o.value == said.value and o.end and o.occurred >= said.occurred]
        return any(said.start < other.end <= day for other in closing)

    def superseded(said):
        later = [o for o in live if o.value != said.value and said.start < o.start <= day]
        return not many and any(said.end is None or other.end is None for other in later)

    values = {said.value for said in live if said.start <= day and not ended(said) and not superseded(said)}
    return sorted((value, "disputed" if len(values) > 1 and not many else "current") for value in values)


def agrees(ledger, everything, known, many):
    for day in range(-1, DAYS + 4):
        found = ledger.claims("n", "Ana", "owns", as_of=noon(day), known_at=noon(known))
        assert sorted((c.value, c.status) for c in found) == expected(everything, day, known, many), day


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.lists(statements(), max_size=7), st.integers(0, DAYS), st.booleans(), st.data())
def test_any_arrival_order_and_any_forgetting_agree_with_the_model(everything, known, many, data):
    with Ledger.open(":memory:") as ledger:
        arriving = data.draw(st.permutations(list(enumerate(everything))))
        ledger.remember_many("n", [event(number, said, many) for number, said in arriving])
        agrees(ledger, everything, known, many)
        assert len(ledger.claims("n", "Ana", "owns", history=True)) == len(everything)
        if everything:
            ledger.forget("n", source_id="0")
            agrees(ledger, everything[1:], DAYS, many)
            ledger.verify()
