import pytest

from core_ledger.pipeline import Pipeline

OLD, NEW = "The standup room is Birch.", "The standup room is the old conservatory."


def first(ledger, query, **options):
    return ledger.recall("n", query, 18, **options).items[0].text


@pytest.mark.parametrize("arrival", [1, -1])
def test_the_latest_of_statements_worded_alike_takes_a_tight_budget(ledger, arrival):
    events = [{"text": OLD, "occurred_at": "2025-01-01"}, {"text": NEW, "occurred_at": "2025-06-01"}]
    ledger.remember_many("n", events[::arrival])
    assert first(ledger, "Which is the standup room?") == NEW
    assert OLD in ledger.recall("n", "Which is the standup room?", 100).text


def test_order_of_arrival_settles_a_numbered_list_with_one_time(ledger):
    lines = [f"7. {OLD}", f"8. {NEW}"]
    ledger.remember_many("n", [{"text": line, "occurred_at": "2025-01-01"} for line in lines])
    assert first(ledger, "Which is the standup room?") == lines[1]


@pytest.mark.parametrize(
    ("later", "speaker", "query"),
    [
        (NEW, "Ben", "Which is the standup room?"),
        (NEW, "Ana", "Which was the standup room originally?"),
        (NEW, "Ana", "Which was the standup room in January 2025?"),
    ],
)
def test_another_speaker_another_wording_or_a_past_time_is_no_update(ledger, later, speaker, query):
    ledger.remember("n", OLD, speaker="Ana", occurred_at="2025-01-01")
    ledger.remember("n", later, speaker=speaker, occurred_at="2025-06-01")
    items = ledger.recall("n", query, now="2026-01-01").items
    plain = ledger.recall("n", query, now="2026-01-01", pipeline=Pipeline.default().without("updates")).items
    assert [item.text for item in items] == [item.text for item in plain]
