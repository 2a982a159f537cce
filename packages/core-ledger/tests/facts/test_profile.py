import json

import pytest

from core_ledger import Claim, Fact, InvalidInputError, Ledger, NotFoundError

LISBON = ("live in Lisbon", "set", "home", "Lisbon", {"rank": 3})
HOBBIES = ("chess", "add", "hobby", "chess"), ("judo", "add", "hobby", "judo")


def test_facts_come_with_dates_and_sources_the_most_important_first(ledger, tell, scripted):
    ids = tell("I live in Lisbon.", "I play chess.", "Yes, I live in Lisbon.", "Bo has a cold.")
    cold = ("a cold", "add", "illness", "cold\nand cough", {"subject": "Bo", "rank": 1})
    ledger.consolidate("n", scripted(LISBON, *HOBBIES, cold))
    facts = ledger.profile("n")
    assert list(map(str, facts)) == [
        f"user, home: Lisbon (since 2025-01-01; from {ids[0]}, {ids[2]})",
        f"user, hobby: chess (since 2025-01-02; from {ids[1]})",
        f"Bo, illness: cold and cough (since 2025-01-04; from {ids[3]})",
    ]
    assert ledger.profile("n", "bo") == facts[2:]
    assert [Fact.from_json(json.loads(json.dumps(fact.to_json()))) for fact in facts] == facts
    assert ledger.profile("nobody") == []


@pytest.mark.parametrize("named", [lambda fact: fact, lambda fact: fact.id, Fact.to_json])
def test_a_correction_is_an_event_that_can_be_forgotten(ledger, tell, values, scripted, named):
    tell("I live in Lisbon.")
    ledger.consolidate("n", scripted(LISBON))
    (old,) = ledger.profile("n")
    correction = ledger.correct("n", named(old), "Porto")
    assert [(f.value, f.importance, f.source_ids) for f in ledger.profile("n")] == [
        ("Porto", 3, (correction,))
    ]
    assert ledger.expand("n", correction).text == "Correction: my home: now Porto."
    assert ledger.consolidate("n", scripted()).calls == 0
    with pytest.raises(NotFoundError):
        ledger.correct("n", named(old), "Faro")
    ledger.forget("n", source_id=correction)
    assert values() == ["Lisbon"]


@pytest.mark.parametrize(("value", "expected"), [("Porto", ["Porto"]), (None, [])])
@pytest.mark.parametrize("op", ["set", "add"])
def test_no_reading_of_older_text_undoes_a_correction(ledger, tell, values, scripted, value, expected, op):
    tell("I live in Lisbon.")
    ledger.consolidate("n", scripted(LISBON))
    ledger.correct("n", ledger.profile("n")[0], value)
    tell("Our flat is in Alfama.")
    ledger.drop_claims("n", "scripted")
    ledger.consolidate("n", scripted(LISBON, ("Alfama", op, "home", "Alfama, Lisbon")))
    assert values() == expected


def test_correcting_one_value_of_several_leaves_the_others(ledger, tell, values, scripted):
    tell("I play chess.", "I do judo.")
    ledger.consolidate("n", scripted(*HOBBIES))
    judo, chess = ledger.profile("n")
    ledger.correct("n", chess, "go")
    assert values() == ["go", "judo"]
    ledger.correct("n", judo, None)
    assert values() == ["go"]


def test_a_correction_settles_a_dispute(ledger, tell):
    for city in ("Lisbon", "Porto"):
        tell(city, occurred_at="2025-01-01", claims=[Claim("user", "home", city)])
    porto, lisbon = ledger.profile("n")
    assert (porto.disputed, lisbon.disputed) == (True, True)
    ledger.correct("n", lisbon, "Lisbon")
    assert [(fact.value, fact.disputed) for fact in ledger.profile("n")] == [("Lisbon", False)]


def test_bad_corrections_store_nothing(ledger, tell):
    tell("Lisbon", claims=[Claim("user", "home", "Lisbon")])
    (fact,) = ledger.profile("n")
    for named, value in ((fact, " "), (fact, ["Porto"]), (7, "Porto"), ({"subject": "user"}, "Porto")):
        with pytest.raises(InvalidInputError):
            ledger.correct("n", named, value)
    assert ledger.stats("n").events == 1


def test_forgetting_a_fact_erases_every_event_that_states_it(tmp_path, scripted):
    with Ledger.open(tmp_path / "m.db") as ledger:
        for source_id, text in enumerate(
            ["I take sertraline daily.", "I play chess.", "Still on sertraline."]
        ):
            ledger.remember("n", text, source_id=str(source_id))
        ledger.consolidate("n", scripted(("sertraline", "add", "medicine", "sertraline"), *HOBBIES))
        ledger.replace("n", "2", "Never mind.")
        ledger.remember("n", "Hello. I take sertraline daily.", source_id="unread")
        ledger.remember(
            "n", "You take sertraline.", source_id="reply", speaker="assistant", derived_from=["0"]
        )
        (fact,) = (fact for fact in ledger.profile("n") if fact.predicate == "medicine")
        assert sorted(ledger.forget("n", fact=fact, dry_run=True)) == ["0", "2", "reply", "unread"]
        assert [ledger.forget("n", fact=each) for each in (fact, fact, fact.id)] == [4, 0, 0]
        assert ([fact.value for fact in ledger.profile("n")], ledger.verify()) == (["chess"], 1)
    assert b"sertralin" not in b"".join(path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize(("value", "expected"), [("Porto", ["Porto", "chess"]), (None, ["chess"])])
@pytest.mark.parametrize("op", ["set", "add"])
def test_a_correction_outlasts_a_model_that_uses_other_words(
    ledger, tell, values, scripted, value, expected, op
):
    tell("I live in Lisbon and play chess.")
    ledger.consolidate("n", scripted(("live in Lisbon", op, "home", "Lisbon")))
    correction = ledger.correct("n", ledger.profile("n")[0], value)
    other = scripted(("in Lisbon and play", "add", "residence", "Lisbon, Portugal"), HOBBIES[0])
    for _ in range(2):
        assert ledger.drop_claims("n", "scripted") == 1
        ledger.consolidate("n", other)
        assert values() == expected
    ledger.forget("n", source_id=correction)
    assert (values(), ledger.verify()) == (["Lisbon", "chess"], 1)
    assert ledger.drop_claims("n", "corrected") == 1


@pytest.mark.parametrize(("value", "later"), [("Faro", "Faro"), (None, "Lisbon")])
def test_a_plan_can_be_corrected_before_it_starts(ledger, tell, values, scripted, value, later):
    tell("I live in Lisbon.", "We move to Porto in 2099.")
    ledger.consolidate("n", scripted(LISBON, ("Porto", "set", "home", "Porto", {"from": "2099-01-01"})))
    ledger.correct("n", ledger.profile("n", as_of="2099-01-01")[0], value)
    assert (values(), values(as_of="2099-01-02")) == (["Lisbon"], [later])


def test_correcting_one_of_a_callers_values_revives_none_that_was_replaced(ledger, tell, values):
    for text, city in (("I live in", "Lisbon"), ("I moved to", "Porto"), ("My cottage is in", "Faro")):
        tell(f"{text} {city}.", claims=[Claim("user", "home", city)])
    ledger.correct("n", ledger.profile("n")[0], "Braga")
    assert values() == ["Braga", "Porto"]


@pytest.mark.parametrize("time", ["2025-06-14", "2025-06-14T10:00:00+02:00", "undated"])
@pytest.mark.parametrize(
    "later", [{"value": "Porto", "replaces": True}, {"value": "Lisbon", "retract": True}]
)
@pytest.mark.parametrize("is_added", [False, True])
def test_pinning_an_event_does_not_say_it_again(ledger, time, later, is_added):
    def store(source_id, fields, **options):
        claims = [Claim("user", "home", **fields)]
        ledger.replace(
            "n", source_id, "Home.", occurred_at=time, claims=None if is_added else claims, **options
        )
        ledger.add_claims("n", source_id, claims)

    store("first", lisbon := {"value": "Lisbon", "replaces": True})
    store("second", later)
    before = ledger.profile("n")
    for pinned in (True, False):
        store("first", lisbon, pinned=pinned)
        assert ledger.profile("n") == before
