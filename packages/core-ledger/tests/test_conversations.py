import pytest

from core_ledger import InvalidInputError


@pytest.fixture
def talks(ledger, chat):
    trip = chat("trip", "2026-03-01T09:00+02:00", "Ana: Plan a trip.", "Bot: Where to?")
    ledger.remember_many("u", [event | {"metadata": {"title": "Trip", "project": "home"}} for event in trip])
    ledger.remember("u", "Buy boots.", source_id="note", occurred_at="2026-03-02")
    ledger.remember("u", "Fix it.", session="bug", occurred_at="2026-02-01", metadata={"project": "api"})
    ledger.remember("u", "Odd.", occurred_at="2026-01-01", metadata={"project": 3, "x": {"project": "no"}})
    ledger.remember("other", "Not ours.", session="trip", metadata={"project": "theirs"})
    return ledger


def test_sessions_and_single_events_are_listed_latest_first(talks):
    listed = talks.conversations("u")
    assert [(each.session, each.opening, each.events) for each in listed] == [
        (None, "Buy boots.", 1),
        ("trip", "Plan a trip.", 2),
        ("bug", "Fix it.", 1),
        (None, "Odd.", 1),
    ]
    assert (listed[1].title, listed[1].end.isoformat()) == ("Trip", "2026-03-01T09:00:00+02:00")
    assert talks.conversations("u", limit=2, offset=1) == listed[1:3]
    assert talks.conversations("u", project="api") == [listed[2]]
    assert talks.projects("u") == ["api", "home"]
    assert (talks.conversations("nobody"), talks.projects("nobody")) == ([], [])


def test_what_is_hidden_is_not_listed(talks):
    talks.replace("u", "note", "Buy shoes.", occurred_at="2026-03-02")
    talks.retire("u", "trip/0")
    talks.remember("u", "Gone.", expires_at="2020-01-01", metadata={"project": "old"})
    talks.forget("u", session="bug")
    listed = [(each.opening, each.events) for each in talks.conversations("u")]
    assert listed == [("Buy shoes.", 1), ("Where to?", 1), ("Odd.", 1)]
    assert talks.projects("u") == ["home"]


def test_a_bad_limit_is_refused(ledger):
    with pytest.raises(InvalidInputError, match="limit"):
        ledger.conversations("u", limit=-1)
