"""Forgetting, where a model has carried words from one event into the claims of another."""

import apsw
import pytest

from core_ledger import Claim, Ledger

DOSE = ("sertraline 50mg", "set", "sertraline dose", "50 mg")
RAISED = ("upped me to 100", "set", "sertraline dose", "100 mg")
PRAWNS = ("Prawns", "add", "allergy", "shellfish", {"topics": "paella restaurant"})


@pytest.fixture
def ledger(tmp_path):
    with Ledger.open(tmp_path / "m.db") as ledger:
        yield ledger


@pytest.fixture
def in_file(tmp_path):
    return lambda word: any(word.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_a_word_goes_with_the_last_event_that_said_it_though_that_had_no_claim(
    ledger, tell, values, scripted, in_file
):
    first, second, _ = tell("Is sertraline safe?", "And sertraline with wine?", "Doc upped me to 100.")
    ledger.consolidate("n", scripted(RAISED))
    ledger.forget("n", source_id=first)
    assert values() == ["100 mg"]
    ledger.forget("n", source_id=second)
    assert (values(), in_file("sertralin"), ledger.verify()) == ([], False, 1)


def test_only_the_claims_with_the_word_go_and_the_rest_can_follow(ledger, tell, values, scripted, in_file):
    dose, cat, _ = tell(
        "I take sertraline 50mg.", "My cat is Zorbo.", "Doc upped me to 100. Prawns kill me. He died."
    )
    pet = ("Zorbo", "add", "pet", "Zorbo"), ("He died", "end", "pet", "Zorbo")
    model = scripted(DOSE, RAISED, PRAWNS, *pet)
    ledger.consolidate("n", model)
    for source_id in (dose, cat):
        ledger.forget("n", source_id=source_id)
        assert values() == ["shellfish"]
    assert not any(map(in_file, ("sertralin", "Zorbo")))
    report = ledger.consolidate("n", scripted(PRAWNS))
    assert (report.events, len(ledger.claims("n")), ledger.verify()) == (1, 1, 1)


def test_a_claim_outlives_a_forgotten_topic(ledger, tell, values, scripted, in_file):
    asked, _ = tell("Which pan for paella?", "Prawns close my throat.", session="s")
    ledger.consolidate("n", scripted(PRAWNS))
    ledger.forget("n", source_id=asked)
    assert (values(), in_file("paella"), ledger.verify()) == (["shellfish"], False, 1)
    assert ledger.consolidate("n", scripted()).calls == 0


def test_a_callers_claim_is_not_lost_with_another_event(ledger, tell, values):
    first, second = tell("My employer is Acme.", "Joined Globex.")
    for source_id, name in ((first, "Acme"), (second, "Globex")):
        ledger.add_claims("n", source_id, [Claim("user", "employer", name)])
    ledger.forget("n", source_id=first)
    assert values() == ["Globex"]


def test_a_word_that_is_forgotten_during_a_call_does_not_come_back_by_a_known_fact(
    ledger, tell, scripted, in_file
):
    first, _ = tell("I take sertraline 50mg.", "Doc upped me to 100.")
    ledger.consolidate("n", scripted(DOSE, RAISED))
    tell("Down to 75 now.")

    def meddling(prompt):
        ledger.forget("n", source_id=first)
        return scripted(("Down to 75", "set", "sertraline dose", "75 mg"))(prompt)

    assert ledger.consolidate("n", meddling, 1).pending == 2
    assert not in_file("sertralin")


def test_the_words_of_a_damaged_event_go_too(tmp_path, ledger, tell, scripted, in_file):
    first, _ = tell("I take sertraline 50mg.", "Doc upped me to 100.")
    ledger.consolidate("n", scripted(DOSE, RAISED))
    db = apsw.Connection(str(tmp_path / "m.db"))
    db.execute("UPDATE events SET text = replace(text, 'take', 'tame')")
    db.close()
    ledger.forget("n", source_id=first)
    assert (ledger.verify(), in_file("sertralin")) == (1, False)


@pytest.mark.parametrize("speaker", [None, "Ava"])
def test_a_reply_that_loses_its_last_link_is_still_no_source_of_facts(ledger, tell, scripted, speaker):
    (asked,) = tell("Tell me a story.")
    tell("I moved to Porto, said the fox.", speaker=speaker, derived_from=[asked])
    assert ledger.forget("n", source_id=asked) == 1
    assert ledger.consolidate("n", scripted()).calls == 0
    ledger.verify()


def test_a_fact_takes_the_imported_replies_that_repeat_it(ledger, tell, scripted, in_file):
    (said,) = tell("I take sertraline 50mg. Which wine goes with trout?", session="s")
    repeating, _ = tell(
        "With sertraline, go easy.", "Trout likes a dry wine.", speaker="assistant", session="s"
    )
    ledger.consolidate("n", scripted(DOSE))
    (fact,) = ledger.profile("n")
    assert ledger.forget("n", fact=fact, dry_run=True) == [said, repeating]
    ledger.forget("n", fact=fact)
    assert not in_file("sertralin")


@pytest.mark.parametrize("op", ["set", "add"])
def test_a_correction_is_found_by_the_old_topics_and_does_not_keep_them(ledger, tell, scripted, in_file, op):
    source, _ = tell("Prawns close my throat, as in that paella.", "Which restaurant is open?")
    ledger.consolidate("n", scripted(("Prawns", op, *PRAWNS[2:])))
    ledger.correct("n", ledger.profile("n")[0], "mussels")
    assert "mussels" in ledger.recall("n", "Find a restaurant.").text
    ledger.forget("n", source_id=source)
    assert not in_file("paella")
