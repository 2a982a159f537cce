import random

import pytest

from core_ledger import InvalidInputError
from core_ledger._operations import browse

METADATA = {
    "one": {"n": 1, "tags": ["ops", "db"], "title": "night shift"},
    "float": {"n": 2.0, "tags": [], "nested": {"$ref": 1}},
    "true": {"n": True},
    "text": {"n": "3"},
    "null": {"n": None},
    "bare": None,
}


def ids(events):
    return [event.source_id for event in events]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"n": 1}, "one"),
        ({"n": {"$eq": 2}}, "float"),
        ({"n": None}, "null"),
        ({"n": {"$ne": 1}}, "float true text null bare"),
        ({"n": {"$in": [True, "3", 7]}}, "true text"),
        ({"n": {"$in": []}}, ""),
        ({"n": {"$gt": 1}}, "float"),
        ({"n": {"$gte": 1, "$lt": 2}}, "one"),
        ({"n": {"$lte": "3"}}, "text"),
        ({"tags": {"$contains": "ops"}}, "one"),
        ({"tags": {"$contains": "op"}}, ""),
        ({"title": {"$contains": "shift"}, "n": 1}, "one"),
        ({"title": {"$contains": "shift"}, "n": 2}, ""),
        ({"nested": {"$eq": {"$ref": 1}}}, "float"),
    ],
)
def test_listing_recall_and_forget_agree_on_metadata(ledger, condition, expected):
    for name, metadata in METADATA.items():
        ledger.remember("n", f"The kettle, said {name}.", source_id=name, metadata=metadata)
        ledger.remember("other", "The kettle.", metadata=metadata)
        found = ledger.recall("n", "kettle", metadata=condition).items
    assert ids(ledger.events("n", metadata=condition)) == expected.split()
    assert set(ids(found)) == set(expected.split())
    assert ledger.forget("n", metadata=condition) == len(expected.split())
    assert ids(ledger.events("n")) == [name for name in METADATA if name not in expected.split()]
    assert ledger.stats("other").events == len(METADATA)


@pytest.mark.parametrize(
    "condition",
    [{"n": {"$like": 1}}, {"$or": []}, {"n": {"$in": 1}}, {"n": {"$gt": [1]}}, {"n": {"$eq": 1, "a": 2}}],
)
def test_a_bad_operator_is_an_error(ledger, condition):
    for call in (ledger.events, ledger.forget, lambda name, **options: ledger.recall(name, "x", **options)):
        with pytest.raises(InvalidInputError, match=r"\$"):
            call("n", metadata=condition)


def test_any_filters_and_paging_give_what_a_plain_list_gives(ledger, monkeypatch):
    monkeypatch.setattr(browse, "BATCH_EVENTS", 7)
    chance, model = random.Random(0), {}
    for _ in range(300):
        fields = {
            "session": chance.choice(["a", "b", None]),
            "speaker": chance.choice(["Ana", "Bo", None]),
            "metadata": {"k": chance.randrange(3)},
            "pinned": chance.random() < 0.2,
            "occurred_at": f"2026-01-{chance.randint(10, 28)}",
        }
        name = f"s{chance.randrange(150)}"
        ledger.replace("n", name, "x", **fields)
        model.pop(name, None)
        model[name] = fields
    choices = {
        "session": (["a", "b"], lambda name, f: f["session"]),
        "speaker": ("Bo", lambda name, f: f["speaker"] == "Bo"),
        "metadata": ({"k": {"$in": [0, 2]}}, lambda name, f: f["metadata"]["k"] != 1),
        "pinned": (True, lambda name, f: f["pinned"]),
        "since": ("2026-01-20", lambda name, f: f["occurred_at"] >= "2026-01-20"),
        "until": ("2026-01-21", lambda name, f: f["occurred_at"] <= "2026-01-21"),
        "source_id": ([f"s{n}" for n in range(60)], lambda name, f: int(name[1:]) < 60),
    }
    for _ in range(80):
        chosen, backwards = chance.sample(sorted(choices), chance.randrange(4)), chance.random() < 0.5
        options = {key: choices[key][0] for key in chosen} | {"newest_first": backwards}
        expected = [name for name, f in model.items() if all(choices[key][1](name, f) for key in chosen)]
        expected = expected[::-1] if backwards else expected
        paged = []
        while page := ids(ledger.events("n", limit=9, after=paged[-1] if paged else None, **options)):
            paged += page
        assert paged == ids(ledger.events("n", **options)) == expected
        assert ids(ledger.events("n", offset=3, limit=4, **options)) == expected[3:7]


def test_a_listing_misses_no_source_that_is_replaced_meanwhile(ledger):
    ledger.remember_many("n", [{"text": "old", "source_id": str(n)} for n in range(100)])
    listing = ledger.events("n")
    next(listing)
    ledger.replace("n", "90", "new")
    assert ids(listing) == [str(n) for n in range(1, 100)]


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ({"since": "2026-04-18", "until": "2026-04-18"}, ["west", "east", "day"]),
        ({"since": "2026-04-19"}, []),
        ({"since": "2026-04-18T22:00-07:00"}, ["west", "day"]),
        ({"until": "2026-04-18T02:00+09:00"}, ["east", "day"]),
        ({"until": "2026-04-17T23:00-07:00"}, ["east"]),
    ],
)
def test_a_date_is_that_day_in_any_zone(ledger, bounds, expected):
    times = {"west": "2026-04-18T23:00-07:00", "east": "2026-04-18T01:00+09:00", "day": "2026-04-18"}
    for name, time in (times | {"never": "undated"}).items():
        ledger.remember("n", "x", source_id=name, occurred_at=time)
    assert ids(ledger.events("n", **bounds)) == expected


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"newest_first": True},
        {"session": "rare", "newest_first": True},
        {"speaker": "rare"},
        {"metadata": {"k": "rare"}},
        {"pinned": True},
        {"source_id": "rare"},
    ],
    ids=str,
)
def test_the_work_for_a_page_does_not_grow_with_the_namespace(ledger, options):
    def steps(name, size):
        common = [{"text": "", "session": "s", "speaker": "Bo", "metadata": {"k": 1}}] * size
        labels = dict.fromkeys(["text", "session", "speaker", "source_id"], "rare")
        ledger.remember_many(name, [*common, labels | {"metadata": {"k": "rare"}, "pinned": True}, *common])
        counted = []
        with ledger._database.read() as db:
            db.set_progress_handler(lambda: bool(counted.append(1)), 10)
            assert list(ledger.events(name, limit=5, **options))
            db.set_progress_handler(None)
        return len(counted)

    assert steps("large", 1000) <= 2 * steps("small", 10) + 10
