import io
import json

import apsw
import pytest

from core_ledger import Claim, DamageError, InvalidInputError, Ledger, NotFoundError

PORTO = Claim("user", "home", "Porto", quote="moved to Porto", importance=3, topics=("address",))


def exported(ledger):
    ledger.export(stream := io.StringIO())
    lines = [json.loads(line) for line in stream.getvalue().splitlines()]
    events = [
        {key: value for key, value in line.items() if key not in ("ledger_export", "namespace")}
        for line in lines
        if "source_id" in line
    ]
    return events, [line["added_claims"] for line in lines if "added_claims" in line]


def test_they_have_their_own_time_and_origin_and_leave_the_event_alone(ledger, tell):
    (moved,) = tell("I moved to Porto.", recorded_at="2025-01-01")
    before = ledger.expand("n", moved)
    assert [ledger.add_claims("n", moved, [PORTO, PORTO], origin="host") for _ in range(2)] == [1, 0]
    assert ledger.expand("n", moved) == before
    (claim,) = ledger.claims("n")
    assert (claim.origin, claim.span, claim.recorded_at > before.recorded_at) == ("host", (2, 16), True)
    assert ledger.claims("n", known_at="2025-06-01") == ledger.entities("n", known_at="2025-06-01") == []
    assert ledger.episodes("n")[0].subjects == ("user",)
    ledger.rebuild()
    assert (ledger.claims("n"), ledger.verify()) == ([claim], 1)


def test_a_bad_claim_or_a_missing_event_adds_nothing(ledger, tell):
    (moved,) = tell("I moved to Porto.")
    for bad in ({"quote": "Braga"}, {"importance": 4}, {"topics": "address"}, {"replaces": 1}):
        with pytest.raises(InvalidInputError):
            ledger.add_claims("n", moved, [PORTO, {"subject": "a", "predicate": "b", "value": "c"} | bad])
    ledger.retire("n", moved)
    for source_id in ("other", moved):
        with pytest.raises(NotFoundError):
            ledger.add_claims("n", source_id, [PORTO])
    assert ledger.claims("n", history=True) == []


def test_they_follow_a_version_with_the_same_words_and_no_other(ledger, tell, values):
    (moved,) = tell("I moved to Porto.")
    ledger.add_claims("n", moved, [PORTO])
    ledger.replace("n", moved, "I moved to Porto.", speaker="user", pinned=True)
    assert values() == ["Porto"]
    ledger.replace("n", moved, "I moved to Faro.", speaker="user")
    assert (values(), ledger.entities("n"), ledger.verify()) == ([], [], 3)


def test_they_expire_and_roll_back_with_their_event(ledger, tell, values):
    ledger.add_claims("n", *tell("I moved to Porto.", source_id="a"), [PORTO])
    ledger.replace("n", "a", "I moved to Porto.", speaker="user", expires_at="2025-02-01")
    mark = ledger.mark("n")
    ledger.add_claims("n", *tell("I moved to Porto."), [PORTO])
    ledger.rollback("n", mark)
    tell("Something else.")
    assert (values(), ledger.verify()) == ([], 3)


def test_an_export_restores_them_and_what_was_read(ledger, tell, scripted):
    tell("I moved to Porto.", "Hello.")
    ledger.consolidate("n", scripted(("Porto", "set", "home", "Porto", {"topics": "city, town", "rank": 3})))
    events, records = exported(ledger)
    with Ledger.open(":memory:") as copy:
        copy.remember_many("n", events)
        assert [copy.restore_claims("n", records) for _ in range(2)] == [2, 0]
        assert exported(copy) == (events, records)
        assert copy.consolidate("n", scripted()).calls == 0
        with pytest.raises(InvalidInputError, match="must be a mapping of"):
            copy.restore_claims("n", [{"source_id": "event-1"}])


def test_an_old_export_does_not_bring_a_forgotten_word_back(ledger, tell, values, scripted):
    first, _ = tell("I take sertraline.", "Doc upped me to 100.")
    ledger.consolidate(
        "n", scripted(("take", "set", "sertraline", "50"), ("upped", "set", "sertraline", "100"))
    )
    _, records = exported(ledger)
    ledger.forget("n", source_id=first)
    ledger.restore_claims("n", records)
    assert values() == []


@pytest.mark.parametrize("remedy", ["salvage", "drop", "forget"])
def test_damage_is_found_and_each_remedy_works(tmp_path, remedy):
    path = tmp_path / "m.db"
    with Ledger.open(path) as ledger:
        moved, cat = ledger.remember("n", "I moved to Porto."), ledger.remember("n", "A cat.")
        ledger.add_claims("n", moved, [PORTO], origin="host")
        ledger.add_claims("n", cat, [Claim("user", "pet", "cat")])
    db = apsw.Connection(str(path))
    db.execute("UPDATE added_claims SET claims = replace(claims, 'Porto', 'Braga')")
    db.close()
    with Ledger.open(path) as ledger:
        for read in (ledger.verify, lambda: ledger.profile("n"), lambda: exported(ledger)):
            with pytest.raises(DamageError, match="'host' added"):
                read()
        if remedy == "drop":
            ledger.drop_claims("n", "host")
        elif remedy == "forget":
            ledger.forget("n", source_id=moved)
    if remedy == "salvage":
        Ledger.salvage(path, path := tmp_path / "saved.db")
    with Ledger.open(path) as ledger:
        ledger.verify()
        assert [fact.value for fact in ledger.profile("n")] == ["cat"]
