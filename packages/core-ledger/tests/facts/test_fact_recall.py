"""What recall and the brief make of a model's facts."""

import pytest

CHATTER = [f"Which paella pan suits {number} guests, and where is a recipe for it?" for number in range(12)]


@pytest.fixture
def learn(ledger, scripted):
    return lambda *facts: ledger.consolidate("n", scripted(*facts))


def shown(capsule):
    return {item.text: item.status for item in capsule.items}


def test_a_request_gets_the_fact_that_bears_on_it(ledger, tell, learn):
    tell("Prawns close my throat.", "My bike is green.", *CHATTER)
    assert "Prawns" not in ledger.recall("n", "A paella recipe, please.", 60).text
    learn(
        ("Prawns", "add", "allergy", "shellfish", {"topics": "food recipe cook", "rank": 3}),
        ("bike", "set", "bike colour", "green", {"topics": "cycle ride"}),
    )
    capsule = ledger.recall("n", "A paella recipe, please.", 60)
    (item,) = (item for item in capsule.items if "Prawns" in item.text)
    assert "facts" in item.trace.channels
    assert "bike" not in capsule.text
    assert ledger.recall("n", "Explain quasars.", 60).support == "none"


def test_a_fact_is_not_shown_past_a_filter_an_expiry_or_a_forget(ledger, tell, learn):
    (source,) = tell("Prawns close my throat.", expires_at="2098-01-01")
    tell(*CHATTER)
    learn(("Prawns", "add", "allergy", "shellfish", {"topics": "recipe", "rank": 3}))
    for query in ("A recipe, please.", ""):
        assert "Prawns" in ledger.recall("n", query).text
        for hiding in ({"exclude": [source]}, {"speaker": "Ana"}, {"now": "2099-01-01"}):
            assert "Prawns" not in ledger.recall("n", query, **hiding).text
    ledger.forget("n", source_id=source)
    assert "Prawns" not in ledger.recall("n", "A recipe, please.").text + ledger.brief("n").text
    ledger.verify()


@pytest.mark.parametrize("budget", [30, 500])
def test_an_outdated_fact_never_stands_without_its_successor(ledger, tell, learn, budget):
    new = "Bloods came back low, so the doctor has upped me to 100."
    tell("I take sertraline 50mg.", new)
    learn(("50mg", "set", "dose", "50 mg"), ("upped me", "set", "dose", "100 mg"))
    found = shown(ledger.recall("n", "sertraline", budget))
    assert found[new] is None
    assert found.get("I take sertraline 50mg.", "former") == "former"


def test_an_ending_comes_with_what_it_ended_and_is_not_itself_former(ledger, tell, learn):
    plan, ending = "Booked the Rhine cruise.", "Germany will have to do without me."
    tell(plan, "Booked Rome too.", ending)
    learn(
        ("Rhine", "add", "trip", "Rhine"),
        ("Rome", "add", "trip", "Rome"),
        ("Germany", "end", "trip", "Rhine"),
    )
    found = shown(ledger.recall("n", "cruise"))
    assert (found[plan], found[ending]) == ("former", None)
    tell("The boat is back on.")
    learn(("boat", "add", "trip", "Rhine"))
    assert shown(ledger.recall("n", "Germany"))[ending] == "former"


def test_the_brief_leads_with_the_quotes_of_essential_facts_and_holds_nothing_outdated(ledger, tell, learn):
    tell("I live in Leeds. I am deaf. What is a gerund?", "We got the keys in York. Any tips?", *CHATTER)
    essential = {"rank": 3}
    learn(
        ("I live in Leeds", "set", "home", "Leeds", essential),
        ("I am deaf", "set", "hearing", "deaf", essential),
        ("keys in York", "set", "home", "York", essential),
    )
    assert shown(ledger.brief("n", 25)) == {"I am deaf.": None, "We got the keys in York.": None}
    roomy = ledger.brief("n", 1000).text
    assert "Leeds" not in roomy
    assert CHATTER[-1] in roomy
    assert "Leeds" in ledger.recall("n", "", as_of="2025-01-01").text


@pytest.mark.parametrize(("others", "is_shown"), [(2, True), (3, False)])
def test_essential_facts_fill_spare_room_unless_nearly_all_are_called_so(
    ledger, tell, learn, others, is_shown
):
    notes = [f"Note {number}." for number in range(30)]
    tell(*notes, "Which paella pan?", "Prawns close my throat.")
    learn(
        ("Prawns", "add", "allergy", "shellfish", {"rank": 3}),
        *((note, "add", "note", note, {"rank": others}) for note in notes),
    )
    assert ("Prawns" in ledger.recall("n", "paella").text) == is_shown
    assert [hit.event.text for hit in ledger.search("n", "paella")] == ["Which paella pan?"]


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_latest_talk_brings_no_outdated_sentence_into_the_brief(ledger, tell, learn, rank):
    tell("I do judo. I sing. I row.", "I live in Leeds. I play chess.", "We got the keys in York.")
    learn(
        *((word, "add", "hobby", word) for word in ("judo", "sing", "row")),
        ("live in Leeds", "set", "home", "Leeds"),
        ("play chess", "add", "hobby", "chess", {"rank": rank}),
        ("keys in York", "set", "home", "York"),
    )
    text = ledger.brief("n", 1000).text
    assert ("Leeds" in text, "York" in text, "chess" in text) == (False, True, rank > 1)
