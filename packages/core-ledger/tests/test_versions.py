from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from core_ledger import Claim, ConflictError, InvalidInputError, NotFoundError

NOW = "2026-06-01"


def recalled(ledger, query="staging port", **options):
    return sorted(item.text for item in ledger.recall("n", query, **{"now": NOW} | options).items)


def ports(ledger, **options):
    return [claim.value for claim in ledger.claims("n", **options)]


@pytest.fixture
def revised(ledger):
    for month, port in enumerate((8001, 8002, 8003), 1):
        version = ledger.replace(
            "n",
            "port",
            f"The staging port is {port}.",
            occurred_at=f"2026-0{month}-01",
            recorded_at=f"2026-0{month}-15",
            claims=[Claim("staging", "port", port, many=True)],
        )
        assert version == month
        assert recalled(ledger) == [f"The staging port is {port}."]
    return ledger


def test_only_the_latest_version_answers(revised):
    assert revised.expand("n", "port").version == 3
    assert [event.version for event in revised.events("n")] == [3]
    assert [event.version for event in revised.history("n", "port")] == [1, 2, 3]
    assert revised.expand("n", "port", version=1).text == "The staging port is 8001."
    assert ports(revised) == [8003]
    assert [episode.source_ids for episode in revised.episodes("n")] == [("port",)]
    assert (revised.stats().events, revised.stats().hidden_events, revised.verify()) == (1, 2, 3)


@pytest.mark.parametrize(
    ("times", "port"),
    [
        ({"as_of": "2026-01-20"}, 8001),
        ({"as_of": "2026-02-05"}, 8002),
        ({"known_at": "2026-02-05"}, 8001),
        ({"known_at": "2026-02-20"}, 8002),
        ({"as_of": "2026-03-05", "known_at": "2026-03-05"}, 8002),
    ],
)
def test_earlier_times_reach_earlier_versions(revised, times, port):
    assert recalled(revised, **times) == [f"The staging port is {port}."]
    assert ports(revised, **times) == [port]


def test_an_old_versions_claims_end_with_it(revised):
    history = revised.claims("n", history=True)
    assert [(c.value, c.status, c.valid_to and c.valid_to.month) for c in history] == [
        (8001, "superseded", 2),
        (8002, "superseded", 3),
        (8003, "current", None),
    ]
    revised.replace("n", "port", "Staging was shut down.")
    assert (ports(revised), revised.entities("n")) == ([], [])


def test_a_refused_replace_changes_nothing(revised):
    before = revised.history("n", "port"), revised.mark("n")
    for version in (0, 2, 4):
        with pytest.raises(ConflictError, match="is at version 3"):
            revised.replace("n", "port", "Other.", if_version=version)
    with pytest.raises(InvalidInputError):
        revised.replace("n", "port", "Other.", claims=[Claim("a", "b", "c", quote="absent")])
    with pytest.raises(ConflictError, match="does not exist"):
        revised.replace_many(
            "n", [{"source_id": "port", "text": "Other."}, {"source_id": "new", "text": "x", "if_version": 1}]
        )
    assert (revised.history("n", "port"), revised.mark("n")) == before
    assert revised.replace("n", "port", "Other.", if_version=3) == 4
    assert revised.replace("n", "new", "First.", if_version=0) == 1


def test_a_digest_tells_a_source_from_one_stored_after_it_was_forgotten(ledger):
    ledger.replace("n", "a", "first")
    change = {"source_id": "a", "text": "changed", "if_sha256": ledger.expand("n", "a").sha256}
    ledger.forget("n", source_id="a")
    ledger.replace("n", "a", "second")
    with pytest.raises(ConflictError, match="digest"):
        ledger.replace_many("n", [change])
    assert ledger.replace_many("n", [change | {"if_sha256": ledger.expand("n", "a").sha256}]).versions == [2]


def test_namespaces_are_listed_by_prefix(ledger):
    names = ["a", "a\0b", "a.b", "a\U0010ffff!", "b", "é%"]
    for name in reversed(names):
        ledger.remember(name, "words")
    for prefix in ("", "a", "a\0", "a.", "é", "%"):
        assert ledger.namespaces(prefix) == [name for name in names if name.startswith(prefix)]


def test_one_call_can_store_several_versions(ledger):
    events = [{"source_id": "a", "text": "one"}, {"source_id": "a", "text": "two", "if_version": 1}]
    receipt = ledger.replace_many("n", [*events, {"source_id": "absent", "retired": True}])
    assert (receipt.versions, receipt.stored, ledger.expand("n", "a").text) == ([1, 2, 0], 2, "two")


def test_a_retired_source_stays_in_its_history_alone(revised):
    assert [revised.retire("n", ["port", "absent"], occurred_at="2026-04-01") for _ in range(2)] == [1, 0]
    assert (recalled(revised), list(revised.events("n")), ports(revised)) == ([], [], [])
    with pytest.raises(NotFoundError):
        revised.expand("n", "port")
    assert [event.retired for event in revised.history("n", "port")] == [False, False, False, True]
    assert recalled(revised, as_of="2026-03-20") == ["The staging port is 8003."]
    revised.remember("n", "The staging port is 9000.", source_id="port")
    assert (recalled(revised), revised.expand("n", "port").version) == (["The staging port is 9000."], 5)


def test_rollback_brings_the_earlier_version_back_with_its_associations(revised):
    revised.remember("n", "Other.", source_id="other")
    revised.reinforce("n", ["port", "other"])
    mark = revised.mark("n")
    revised.replace("n", "port", "The staging port is 1.")
    revised.replace("n", "port", "The staging port is 2.")
    assert [set(pair["source_ids"]) for pair in revised.associations("n")] == [{"port", "other"}]
    assert revised.rollback("n", mark) == 2
    assert "The staging port is 8003." in recalled(revised)
    assert (len(revised.associations("n")), revised.verify()) == (1, 4)


def test_forgetting_by_age_spares_a_source_that_was_since_replaced(revised):
    assert revised.forget("n", before="2026-02-02") == 1
    assert [event.version for event in revised.history("n", "port")] == [3]
    assert revised.forgotten("n", "port") == set()
    revised.retire("n", "port")
    assert revised.forget("n", before="2026-03-02") == 1
    assert (revised.verify(), revised.forgotten("n", ["port", "other"])) == (0, {"port"})


def test_forgetting_a_middle_version_joins_its_neighbours(ledger):
    for session in "aba":
        ledger.replace("n", "port", f"staging port {ledger.mark('n')}", session=session)
    assert ledger.forget("n", session="b") == 1
    assert (recalled(ledger), ledger.verify()) == (["staging port 2"], 2)


def test_the_record_of_what_was_forgotten_can_be_asked_and_cleared(ledger):
    ledger.remember_many("n", [{"text": "x", "source_id": name} for name in "abc"])
    ledger.forget("n", everything=True)
    assert (ledger.forgotten("n", list("abcd")), ledger.forgotten("m", "a")) == (set("abc"), set())
    ledger.remember("n", "x", source_id="a")
    assert ledger.clear_forgotten("n", "b") == 1
    assert ledger.forgotten("n", list("abc")) == {"c"}
    ledger.clear_forgotten("n")
    assert ledger.forgotten("n", list("abc")) == set()


@pytest.mark.parametrize("choice", [{}, {"metadata": {}}, {"session": "s", "everything": True}])
def test_forget_needs_a_clear_choice(ledger, choice):
    with pytest.raises(InvalidInputError, match="say what to forget"):
        ledger.forget("n", **choice)


def test_an_expired_event_is_in_no_answer(ledger):
    claims = [Claim("staging", "port", 1)]
    ledger.remember(
        "n", "staging port 1", source_id="a", recorded_at="2020-01-01", expires_at="2020-02-01", claims=claims
    )
    assert recalled(ledger, now="2020-02-01T23:00") == ["staging port 1"]
    assert recalled(ledger, now="2020-02-02") == recalled(ledger, as_of="2020-01-15") == []
    assert list(ledger.events("n")) == ports(ledger, history=True) == ledger.entities("n") == []
    assert (ledger.episodes("n"), ledger.stats().events) == ([], 0)
    for read in (ledger.expand, ledger.history):
        with pytest.raises(NotFoundError):
            read("n", "a")
    ledger.remember("n", "staging port 2", source_id="a")
    assert (ledger.forget("n", expired=True), recalled(ledger), ledger.verify()) == (1, ["staging port 2"], 1)


def test_an_unsearchable_event_is_listed_but_never_recalled_or_embedded(ledger, bag_of_words):
    ledger.remember("n", "staging port 1", searchable=False, claims=[Claim("staging", "port", 1)])
    ledger.remember("n", "staging port 2")
    assert ledger.embed(model := bag_of_words()) == 1
    ledger.remember("n", "staging port 3", searchable=False)
    assert recalled(ledger, "What is the port of staging?") == model.embedded == ["staging port 2"]
    assert (len(list(ledger.events("n"))), ports(ledger), ledger.verify()) == (3, [1], 3)


@pytest.mark.parametrize(
    ("given", "day", "exported"),
    [
        ("2026-04-18T23:30:00-07:00", date(2026, 4, 18), "2026-04-18T23:30:00-07:00"),
        (
            datetime(2026, 4, 18, 1, tzinfo=timezone(timedelta(hours=9))),
            date(2026, 4, 18),
            "2026-04-18T01:00:00+09:00",
        ),
        (datetime(2026, 4, 18, tzinfo=UTC), date(2026, 4, 18), "2026-04-18T00:00:00Z"),
        ("0001-01-01T00:00:00-01:00", date(1, 1, 1), "0001-01-01T00:00:00-01:00"),
        (date(2026, 4, 18), date(2026, 4, 18), "2026-04-18"),
        ("undated", None, "undated"),
    ],
)
def test_an_event_keeps_the_time_that_it_came_with(ledger, given, day, exported):
    event = ledger.expand("n", ledger.remember("n", "x", occurred_at=given))
    assert (event.day, event.to_mapping()["occurred_at"]) == (day, exported)
    ledger.remember_many("copy", [event.to_mapping()])
    assert list(ledger.events("copy")) == [event]
