from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger.pipeline import mentioned_periods, read_query

NOW = int(datetime(2026, 5, 13, 15, tzinfo=UTC).timestamp()) * 10**6  # a Wednesday


def first_and_last_day(period):
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    return " ".join(str((epoch + timedelta(microseconds=us)).date()) for us in (period.start, period.end - 1))


@pytest.mark.parametrize(
    ("phrase", "days"),
    [
        ("in February", "2026-02-01 2026-02-28"),
        ("in september", "2025-09-01 2025-09-30"),
        ("in May", "2026-05-01 2026-05-31"),
        ("last May", "2025-05-01 2025-05-31"),
        ("in March of last year", "2025-03-01 2025-03-31"),
        ("on 3 June, 2024", "2024-06-03 2024-06-03"),
        ("on the 29th of February", "2024-02-29 2024-02-29"),
        ("on Sept. 5th", "2025-09-05 2025-09-05"),
        ("as of 2025-11-02", "2025-11-02 2025-11-02"),
        ("on 15.10.2025", "2025-10-15 2025-10-15"),
        ("on 10/15/2025", "2025-10-15 2025-10-15"),
        ("in 2025-11", "2025-11-01 2025-11-30"),
        ("during 2019", "2019-01-01 2019-12-31"),
        ("in Q3 2024", "2024-07-01 2024-09-30"),
        ("last summer", "2025-06-01 2025-08-31"),
        ("in late April", "2026-04-21 2026-04-30"),
        ("in mid-April 2024", "2024-04-11 2024-04-20"),
        ("in the first week of March", "2026-03-01 2026-03-07"),
        ("in the last week of March", "2026-03-25 2026-03-31"),
        ("from March to May 2021", "2021-03-01 2021-05-31"),
        ("yesterday", "2026-05-12 2026-05-12"),
        ("last week", "2026-05-04 2026-05-10"),
        ("last weekend", "2026-05-09 2026-05-10"),
        ("last Friday", "2026-05-08 2026-05-08"),
        ("last Wednesday", "2026-05-06 2026-05-06"),
        ("next month", "2026-06-01 2026-06-30"),
        ("five months ago", "2025-12-01 2025-12-31"),
        ("fourteen months ago", "2025-03-01 2025-03-31"),
        ("the month before last", "2026-03-01 2026-03-31"),
        ("two weeks ago", "2026-04-26 2026-05-02"),
        ("a couple of days ago", "2026-05-10 2026-05-11"),
        ("in the past 10 days", "2026-05-03 2026-05-13"),
    ],
)
def test_a_named_time_is_read(phrase, days):
    reading = read_query(f"Where was Ana {phrase}?", NOW)
    assert (first_and_last_day(reading.period), reading.intent) == (days, "historical")


@pytest.mark.parametrize(
    "query",
    [
        "May I see it?",
        "Who is the boss of April Diaz?",
        "On 03/04/2025?",
        "What did June say?",
        "Is port 2019 open?",
        "Who went to May's party?",
        "On 2026-02-31?",
    ],
)
def test_words_that_only_look_like_times_are_left_alone(query):
    assert read_query(query, NOW).period is None


@pytest.mark.parametrize(
    ("query", "intent"),
    [
        ("Where does Ana live?", "current"),
        ("Where is Ana today?", "current"),
        ("Where does Ana live after the move?", "current"),
        ("Where did Ana use to live?", "historical"),
        ("Who is Ana's former boss?", "historical"),
        ("Where did Ana live before her current flat?", "historical"),
        ("When did Ana move?", "open"),
        ("Ana address", "open"),
    ],
)
def test_intent(query, intent):
    assert read_query(query, NOW).intent == intent


def test_another_event_can_give_the_time():
    query = "Where did Ana work before the move to Porto?"
    relation, (start, end) = read_query(query, NOW).anchor
    assert (relation, query[start:end]) == ("before", "the move to Porto")


def test_before_a_date_is_all_earlier_time():
    reading = read_query("Where did Ana work before March?", NOW)
    assert reading.anchor is None
    assert reading.window.start < 0 < reading.window.end == reading.period.start


def test_a_turn_is_read_against_its_own_day():
    periods = mentioned_periods("I ran a race last Friday, and tomorrow I rest.", NOW)
    assert list(map(first_and_last_day, periods)) == ["2026-05-08 2026-05-08", "2026-05-14 2026-05-14"]


PIECES = [
    "in",
    "last",
    "next",
    "999",
    "31",
    "0",
    "years",
    "ago",
    "May",
    "feb",
    "2020",
    "of",
    "the",
    "end",
    "week",
    "to",
    "2020-13-40",
    "ſept",
    "before",
    "İ",
    "q4",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=6), st.sampled_from([-62135596800, 0, 253402300799]))
def test_any_words_at_any_date_give_a_real_period_or_none(pieces, seconds):
    period = read_query(" ".join(pieces), seconds * 10**6).period
    assert period is None or period.start < period.end
