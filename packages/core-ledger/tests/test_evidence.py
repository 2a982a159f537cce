from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger import Claim, ConflictError, InvalidInputError, Ledger, NotFoundError, StorageError


@settings(derandomize=True, max_examples=60, deadline=None)
@given(text=st.text(), speaker=st.none() | st.text(), source_id=st.text(min_size=1))
def test_any_text_comes_back_exactly(text, speaker, source_id):
    with Ledger.open(":memory:") as ledger:
        ledger.remember("n", text, speaker=speaker, source_id=source_id)
        event = ledger.expand("n", source_id)
        assert (event.text, event.speaker) == (text, speaker)
        assert ledger.verify() == 1


def test_the_same_event_twice_is_stored_once(ledger):
    event = {"text": "Hello", "source_id": "a", "metadata": {"x": 1, "y": 2}}
    receipt = ledger.remember_many("n", [event, event | {"metadata": {"y": 2, "x": 1}}])
    assert (receipt.source_ids, receipt.stored, receipt.skipped) == (["a", "a"], 1, 1)
    assert ledger.remember_many("n", [event]).stored == 0


@pytest.mark.parametrize(
    "change",
    [
        {"text": "Goodbye"},
        {"speaker": "Ben"},
        {"session": "other"},
        {"occurred_at": "2020-01-02"},
        {"metadata": {"x": 2}},
        {"claims": [Claim("Ana", "says", "hello")]},
    ],
)
def test_other_content_under_a_used_id_refuses_the_whole_call(ledger, change):
    event = {"text": "Hello", "source_id": "a", "speaker": "Ana", "occurred_at": "2020-01-01"}
    ledger.remember_many("n", [event])
    with pytest.raises(ConflictError, match=next(iter(change))):
        ledger.remember_many("n", [{"text": "new"}, event | change])
    assert [event.text for event in ledger.events("n")] == ["Hello"]


def test_assigned_ids_differ_and_avoid_those_in_use(ledger):
    ledger.remember("n", "first", source_id="event-2")
    assigned = [ledger.remember("n", "yes"), ledger.remember("n", "yes")]
    assert len({*assigned, "event-2"}) == 3


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({}, "needs a 'text'"),
        ({"text": 7}, "text must be a string"),
        ({"text": "cut \ud83d"}, "surrogate"),
        ({"text": "x", "role": "user"}, "unknown key 'role'"),
        ({"text": "x", "source_id": ""}, "must not be empty"),
        ({"text": "x", "occurred_at": "last week"}, "ISO 8601"),
        ({"text": "x", "occurred_at": 1_700_000_000}, "datetime or ISO"),
        ({"text": "x", "occurred_at": "0001-01-01T00:00:00+05:00"}, "years 1 to 9999"),
        ({"text": "x", "metadata": {"x": float("nan")}}, "JSON"),
        ({"text": "x", "metadata": {1: "x"}}, "keys must be strings"),
        ("text", "must be a mapping"),
    ],
)
def test_a_bad_event_is_named_and_nothing_is_stored(ledger, event, cause):
    with pytest.raises(InvalidInputError, match=rf"events\[2500\]: .*{cause}"):
        ledger.remember_many("n", [*({"text": "fine"} for _ in range(2500)), event])
    assert ledger.namespaces() == []


def test_metadata_that_contains_itself_is_refused(ledger):
    metadata = {}
    metadata["self"] = metadata
    with pytest.raises(InvalidInputError, match="nested"):
        ledger.remember("n", "x", metadata=metadata)


@pytest.mark.parametrize(
    "time",
    ["2026-04-18T00:00:00Z", "2026-04-18T02:00+02:00", "2026-04-18 00:00", "2026-04-18", date(2026, 4, 18)],
)
def test_times_are_instants_in_utc(ledger, time):
    source_id = ledger.remember("n", "x", occurred_at=time)
    assert ledger.expand("n", source_id).occurred_at == datetime(2026, 4, 18, tzinfo=UTC)


def test_events_stream_into_another_namespace_with_nothing_lost(ledger):
    ledger.remember_many("a", ({"text": f"note {n}", "metadata": {"n": n}} for n in range(2100)))
    ledger.remember("a", "I moved.", speaker="Ana", claims=[Claim("Ana", "lives_in", "Porto")])
    ledger.remember_many("b", (event.to_mapping() for event in ledger.events("a")))
    assert list(ledger.events("b")) == list(ledger.events("a"))
    assert [event.text for event in ledger.events("a", start="event-2100")] == ["note 2099", "I moved."]


def test_stats_count_one_namespace_or_all(ledger):
    ledger.remember_many("a", [{"text": "é", "session": "s"}, {"text": "abc", "session": "s"}])
    ledger.remember("b", "x", session="s")
    one, every = ledger.stats("a"), ledger.stats()
    assert (one.namespaces, one.events, one.sessions, one.text_bytes) == (1, 2, 1, 5)
    assert (every.namespaces, every.events, every.sessions, every.text_bytes) == (2, 3, 2, 6)


def test_expand_does_not_reach_into_another_namespace(ledger):
    ledger.remember("a", "secret", source_id="x")
    with pytest.raises(NotFoundError):
        ledger.expand("b", "x")


@pytest.mark.parametrize("choice", [{}, {"source_id": "a", "everything": True}, {"everything": "no"}])
def test_forget_must_be_told_exactly_what(ledger, choice):
    ledger.remember("n", "x", source_id="a")
    with pytest.raises(InvalidInputError):
        ledger.forget("n", **choice)
    assert ledger.stats().events == 1


def test_a_closed_ledger_says_so(ledger):
    ledger.close()
    ledger.close()
    with pytest.raises(StorageError, match="closed"):
        ledger.remember("n", "x")


def test_undated_events_of_one_call_follow_each_other_in_time(ledger):
    plans = ["free", "pro", "team"]
    ledger.remember_many(
        "n", [{"text": f"Now {plan}.", "claims": [Claim("Ana", "plan", plan)]} for plan in plans]
    )
    assert [(claim.value, claim.status) for claim in ledger.claims("n", "Ana", "plan")] == [
        ("team", "current")
    ]
