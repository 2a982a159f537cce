import pytest


@pytest.fixture
def found(ledger):
    rows = [
        ("a", "Ana", "s1", "2026-01-01", "2026-03-01", {"room": "hall", "tags": ["x"], "floor": 1}),
        ("b", "Ben", "s1", "2026-02-01T18:00", "2026-02-01T18:00", {"room": "hall", "floor": "1"}),
        ("c", "Cy", "s2", "2026-03-01", "2026-03-02", None),
    ]
    keys = ("source_id", "speaker", "session", "occurred_at", "recorded_at", "metadata")
    ledger.remember_many(
        "n", [dict(zip(keys, row, strict=True), text=f"Kettle no. {ord(row[0])}.") for row in rows]
    )
    return lambda **filters: sorted(item.source_id for item in ledger.recall("n", "kettle", **filters).items)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, "abc"),
        ({"speaker": "Ana"}, "a"),
        ({"speaker": ["Ana", "Cy"]}, "ac"),
        ({"speaker": []}, ""),
        ({"session": "s1"}, "ab"),
        ({"session": "s1", "speaker": "Cy"}, ""),
        ({"metadata": {"room": "hall"}}, "ab"),
        ({"metadata": {"room": "hall", "floor": 1}}, "a"),
        ({"metadata": {"tags": ["x"]}}, "a"),
        ({"metadata": {'ro"om': "hall"}}, ""),
        ({"as_of": "2026-02-01"}, "ab"),
        ({"as_of": "2026-02-01T12:00"}, "a"),
        ({"known_at": "2026-02-01"}, "b"),
        ({"now": "2020-01-01"}, "abc"),
    ],
)
def test_filters_choose_exactly(found, filters, expected):
    assert found(**filters) == list(expected)


def test_a_filter_applies_before_the_best_are_taken(ledger):
    ledger.remember("n", "Among many other household things there is a kettle.", speaker="Ana")
    ledger.remember_many("n", [{"text": f"kettle {number}", "speaker": "Ben"} for number in range(2000)])
    assert [item.speaker for item in ledger.recall("n", "kettle", speaker="Ana").items] == ["Ana"]
