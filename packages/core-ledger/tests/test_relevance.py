"""What must stand in a capsule, what must stay out, and what the verdict may say."""

import gc
import weakref

import pytest

from core_ledger import Claim, Ledger
from core_ledger.pipeline import Pipeline

CHORES = ["printer", "ladder", "kettle", "fence", "drain", "carpet", "doorbell", "gutter", "awning", "boiler"]


def unrelated(count, **fields):
    return [
        {"text": f"The {CHORES[n % 10]} by the {CHORES[n % 7]} needs part {n}.", **fields}
        for n in range(count)
    ]


@pytest.mark.parametrize("speaker", [None, "user"])
@pytest.mark.parametrize(
    ("fact", "correction", "query"),
    [
        (
            "I'm allergic to peanuts.",
            "Turns out it was never peanuts, it's cashews.",
            "What am I allergic to?",
        ),
        ("I live in Porto.", "I moved to Lisbon.", "Where do I live?"),
        ("My dentist is Dr Okafor.", "Okafor retired, so it's Lindgren from May.", "Who is my dentist?"),
        ("Mein Zahnarzt ist Okafor.", "Okafor ist in Rente, Lindgren übernimmt.", "Wer ist mein Zahnarzt?"),
    ],
)
def test_a_correction_comes_with_what_it_corrects(ledger, speaker, fact, correction, query):
    ledger.remember("n", fact, speaker=speaker, occurred_at="2026-01-01")
    ledger.remember_many("n", unrelated(20, speaker=speaker, occurred_at="2026-01-10"))
    ledger.remember("n", correction, speaker=speaker, occurred_at="2026-02-01")
    ledger.remember_many("n", unrelated(500, speaker=speaker, occurred_at="2026-03-01"))
    text = ledger.recall("n", query, 60).text
    assert fact in text
    assert correction in text
    assert correction not in ledger.recall("n", query, as_of="2026-01-20").text


@pytest.mark.parametrize(
    ("later", "many", "statuses"),
    [
        ("I'm allergic to peanuts.", None, ["current", "current"]),
        ("Now I'm also allergic to peanuts.", None, ["current", "current"]),
        ("Ich bin gegen Erdnüsse allergisch.", None, ["current", "current"]),
        ("Actually it is peanuts instead.", None, ["superseded", "current"]),
        ("I'm allergic to peanuts.", False, ["superseded", "current"]),
        ("Actually it is peanuts instead.", True, ["current", "current"]),
    ],
)
def test_a_second_claim_replaces_the_first_only_if_it_says_so(ledger, later, many, statuses):
    for text, value, day in (("I'm allergic to penicillin.", "penicillin", "01"), (later, "peanuts", "02")):
        claims = [Claim("user", "allergic_to", value, many=many)]
        ledger.remember("n", text, speaker="user", occurred_at=f"2026-{day}-01", claims=claims)
    assert [claim.status for claim in ledger.claims("n", history=True)] == statuses
    capsule = ledger.recall("n", "What am I allergic to?")
    assert ("penicillin" in capsule.text) == (statuses[0] == "current")
    assert {item.status for item in capsule.items} == {None}


@pytest.mark.parametrize("labels", [{}, {"speaker": "user"}, {"speaker": "user", "session": "s"}])
@pytest.mark.parametrize("query", ["staging port", "Which port does staging use?"])
@pytest.mark.parametrize("with_model", [False, True])
def test_a_passage_that_nothing_ties_to_the_question_stays_out(bag_of_words, labels, query, with_model):
    with Ledger.open(":memory:", bag_of_words() if with_model else None) as ledger:
        texts = ["Lunch was soup.", "The staging port is 8443.", "My HIV test is on Friday."]
        ledger.remember_many("n", [{"text": text, **labels} for text in texts])
        assert [item.text for item in ledger.recall("n", query).items] == [texts[1]]
        assert ledger.recall("n", "gluon confinement").support == "none"


def test_copies_and_rewordings_do_not_crowd_out_another_statement(ledger):
    ledger.remember("n", "On Sundays Ivo also bakes bread for the harbour market.", occurred_at="2026-01-01")
    forms = [
        "Ivo likes rowing on Sundays.",
        "On Sundays Ivo likes rowing.",
        "Ivo really likes rowing on Sundays.",
        "Ivo likes to go rowing on Sundays.",
        "Ivo likes rowing on most Sundays.",
        "Ivo likes Sunday rowing.",
    ]
    ledger.remember_many(
        "n", [{"text": forms[n % 6], "occurred_at": f"2026-02-{n % 28 + 1:02}"} for n in range(900)]
    )
    text = ledger.recall("n", "What does Ivo like to do on Sundays?", 60).text
    assert ("rowing" in text, "bread" in text) == (True, True)


def test_the_same_words_of_themselves_are_a_fact_from_each_speaker(ledger):
    ledger.remember_many(
        "n", [{"text": "I keep bees.", "speaker": name} for name in ("Ana", "Ben", "Cy", "Di")]
    )
    assert len(ledger.recall("n", "bees").items) == 4


def test_a_stored_question_does_not_support_itself(ledger):
    ledger.remember_many("n", [*unrelated(20), {"text": "What is my blood type?"}])
    assert ledger.recall("n", "What is my blood type?").support == "partial"
    ledger.remember("n", "My blood type is B.", claims=[Claim("user", "blood_type", "B")])
    assert ledger.recall("n", "What is my blood type?").support == "supported"


def test_a_misspelt_name_does_not_empty_the_capsule(ledger, chat, small_talk):
    ledger.remember_many("n", [*small_talk, *chat("s", "2026-01-01", "Ana: I adore telescopes.")])
    assert "telescopes" in ledger.recall("n", "What does Annna think of telescopes?").text


def test_a_recall_leaves_nothing_for_the_cycle_collector(chat, small_talk, word_by_word):
    held = []

    class Watch:
        name = "watch"

        def __call__(self, state):
            held.extend(map(weakref.ref, (state, state.view, state.claims)))

    with Ledger.open(
        ":memory:", word_by_word(), pipeline=Pipeline.default().insert_after("fusion", Watch())
    ) as ledger:
        ledger.remember_many("n", small_talk)
        ledger.remember("n", "Rui runs it.", claims=[Claim("Ana", "manager", "Rui")])
        gc.disable()
        try:
            for query in ("When did Ana oil the kettle in March?", "Who is Ana's manager?", "Rui's kettle"):
                ledger.recall("n", query)
                ledger.remember("n", "More.")
            ledger.recall("n", "")
            assert [reference() for reference in held] == [None] * 9
        finally:
            gc.enable()
