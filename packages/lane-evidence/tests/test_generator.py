import calendar
import re
from collections import Counter
from dataclasses import asdict
from datetime import date
from typing import get_args

import pytest

from core_lanes import digest
from core_lanes.coverage import sentences
from lane_evidence._generator import generate
from lane_evidence._stream import ABSTENTION_KINDS, NAMESPACE, WORKLOADS
from lane_evidence._wording import Split

SHAPES = [(200, 4, seed) for seed in range(4)] + [(1000, 20, seed) for seed in range(4)]
SHAPES += [(2000, 40, 0), (10_000, 20, 0)]
MONTHS = list(calendar.month_name)


@pytest.fixture(
    scope="module", params=[(split, *shape) for split in get_args(Split) for shape in SHAPES], ids=str
)
def made(request):
    split, events, questions, seed = request.param
    return generate(split, seed=seed, number=seed, events=events, questions=questions), events, questions


def asked(stream, *workloads):
    """Each question, with its round and the events that had arrived by then."""
    arrived = {}
    for batch in stream.rounds:
        arrived.update((event.source_id, event) for event in batch.events)
        for question in batch.questions:
            if not workloads or question.workload in workloads:
                yield question, batch, arrived


def timeline(span, arrived):
    """Every event so far about the fact that `span` states, in order of time."""
    (claim,) = arrived[span.source_id].claims
    about = [
        event
        for event in arrived.values()
        if any((each.subject, each.predicate) == (claim.subject, claim.predicate) for each in event.claims)
    ]
    return sorted(about, key=lambda event: event.occurred_at)


def true_on(day, events):
    """Worked out from the claims alone, with no help from the generator."""
    dated = [e for e in events if e.claims[0].valid_from]
    if covering := [e.source_id for e in dated if e.claims[0].valid_from <= day <= e.claims[0].valid_to]:
        return set(covering)
    return {[e for e in events if e not in dated and e.occurred_at[:10] <= day][-1].source_id}


def month_asked(question, now):
    back = {"last month": 1, "two months ago": 2, "three months ago": 3, "four months ago": 4}
    for phrase, months in back.items():
        if phrase in question.text:
            year, month = divmod(now.year * 12 + now.month - 1 - months, 12)
            return year, month + 1
    if iso := re.search(r"(\d{4})-(\d\d)", question.text):
        return int(iso[1]), int(iso[2])
    month = MONTHS.index(re.search(rf"\b({'|'.join(MONTHS[1:])})\b", question.text)[1])
    year = re.search(r"\b20\d\d\b", question.text)
    return int(year[0]) if year else now.year - (month > now.month), month


def test_a_stream_has_the_size_asked_for(made):
    stream, events, questions = made
    assert len({event.source_id for _, event in stream.events()}) == events
    assert Counter(question.workload for question, *_ in asked(stream)) == dict.fromkeys(WORKLOADS, questions)
    assert all(batch.events and batch.questions for batch in stream.rounds)


def test_gold_has_arrived_and_stands_once_in_the_stream(made):
    stream, *_ = made
    counts = Counter(sentence for _, event in stream.events() for sentence in sentences(event.text))
    for question, batch, arrived in asked(stream):
        assert bool(question.gold) == (question.workload != "abstention")
        for span in (*question.gold, *question.obsolete, *question.rivals):
            event = arrived[span.source_id]
            assert event.text[span.start :].startswith(span.text)
            assert event.occurred_at.startswith(span.day)
            assert event.occurred_at <= batch.now
            assert counts[span.text] == 1


def test_the_gold_of_a_current_question_is_the_newest_statement(made):
    for question, _, arrived in asked(made[0], "knowledge_update", "multi_hop"):
        *older, newest = timeline(question.gold[0], arrived)
        assert newest.source_id == question.gold[0].source_id
        assert [event.source_id for event in older] == [span.source_id for span in question.obsolete]
        assert all(event.occurred_at[:10] < newest.occurred_at[:10] for event in older)


def test_the_gold_of_a_past_question_held_for_the_whole_month(made):
    for question, batch, arrived in asked(made[0], "historical", "contradiction"):
        if question.kind != "same_moment":
            year, month = month_asked(question, date.fromisoformat(batch.now[:10]))
            for day in (1, calendar.monthrange(year, month)[1]):
                held = true_on(str(date(year, month, day)), timeline(question.gold[0], arrived))
                assert held == {span.source_id for span in question.gold}


def test_temporal_gold_is_in_the_order_that_the_question_implies(made):
    for question, _, arrived in asked(made[0], "temporal"):
        first, second = question.gold
        assert first.day < second.day
        events = timeline(first, arrived)
        if question.kind == "before":
            order = [event.source_id for event in events]
            assert order.index(second.source_id) == order.index(first.source_id) + 1
        if question.kind == "overlap":
            ended = timeline(second, arrived)[1].occurred_at[:10]
            assert true_on(second.day, events) == true_on(ended, events) == {first.source_id}


def test_hops_form_a_chain_across_sessions(made):
    for question, _, arrived in asked(made[0], "multi_hop"):
        claims = [arrived[span.source_id].claims[0] for span in question.gold]
        assert claims[0].subject in question.text
        assert [claim.value for claim in claims[:-1]] == [claim.subject for claim in claims[1:]]
        assert not any(claim.subject in question.text for claim in claims[1:])
        assert len({arrived[span.source_id].session for span in question.gold}) == len(claims)


def test_a_dispute_has_two_values_from_one_moment(made):
    for question, _, arrived in asked(made[0], "contradiction"):
        one, other = (arrived[span.source_id] for span in question.gold)
        assert one.claims[0].value != other.claims[0].value
        assert question.kind != "same_moment" or one.occurred_at == other.occurred_at


def test_only_a_known_entity_is_in_the_stream_and_never_the_forbidden_answer(made):
    stream, *_ = made
    own = "\n".join(f"{e.speaker}: {e.text}" for namespace, e in stream.events() if namespace == NAMESPACE)
    for question, *_ in asked(stream, "abstention"):
        (name,) = re.findall(r" ([A-Z]\w+ [A-Z]\w+)", question.text)
        assert (name in own) == (question.kind == "unseen_predicate")
    assert {question.kind for question, *_ in asked(stream, "abstention")} == set(ABSTENTION_KINDS)
    for question, *_ in asked(stream, "namespace_isolation"):
        assert not re.search(rf"\b{question.forbidden}\b", own, re.IGNORECASE)


def test_some_updates_arrive_after_their_successors():
    stream = generate("development", seed=0, number=0, events=2000, questions=40)
    assert any(
        int(old.source_id[1:]) > int(question.gold[0].source_id[1:])
        for question, *_ in asked(stream, "knowledge_update")
        for old in question.obsolete
    )


def test_a_stream_is_fixed_by_its_seed_and_number():
    def fingerprint(seed, number):
        return digest(asdict(generate("development", seed=seed, number=number, events=200, questions=4)))

    assert fingerprint(0, 0) == fingerprint(0, 0)
    assert len({fingerprint(0, 0), fingerprint(0, 1), fingerprint(1, 0)}) == 3
