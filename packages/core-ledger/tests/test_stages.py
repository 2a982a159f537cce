"""Each default stage, shown by a question that is answered with it and missed without it."""

import pytest

from core_ledger import Claim, Ledger
from core_ledger.pipeline import Lexical, Pipeline

NOW = "2026-06-01"
LITERAL = Pipeline.default().replace("lexical", Lexical(word_list=False))


def said(text, day="2026-01-01", **fields):
    return {"text": text, "occurred_at": day, **fields}


def claimed(text, subject, predicate, value, day="2026-01-01"):
    return said(text, day, claims=[Claim(subject, predicate, value, many=False)])


def first(capsule):
    return capsule.items[0].text if capsule.items else None


# By stage: the events beside the small talk, the question, and what must be true of the capsule.
CASES = {
    "entities": (
        [claimed("It is Belmonte.", "Ivo", "employer", "Belmonte")],
        "Who is Ivo's employer?",
        lambda capsule: first(capsule) == "It is Belmonte.",
    ),
    "names": (
        [
            said("I adore telescopes, after a fashion.", speaker="Ana", session="a"),
            said("I adore telescopes, telescopes!", "2026-01-02", speaker="Ben", session="b"),
        ],
        "Did Ana adore telescopes?",
        lambda capsule: capsule.items[0].speaker == "Ana",
    ),
    "lexical": ([said("A telescope.")], "telescope", lambda capsule: first(capsule) == "A telescope."),
    "dates": (
        [said("Baked rye bread.", "2026-03-12"), said("Tuned the piano.", "2026-03-20")],
        "What did I do on 12 March?",
        lambda capsule: first(capsule) == "Baked rye bread.",
    ),
    "dense": ([said("airship")], "zeppelin", lambda capsule: first(capsule) == "airship"),
    "word-match": (
        [said("The hound was muddy.")],
        "dog",
        lambda capsule: first(capsule) == "The hound was muddy.",
    ),
    "links": (
        [
            claimed("Rui runs it.", "Ivo", "manager", "Rui"),
            claimed("Faro, at last.", "Rui", "lives_in", "Faro"),
        ],
        "Where does Ivo's manager live?",
        lambda capsule: capsule.support == "supported" and "Faro" in capsule.text,
    ),
    "neighbours": (
        [
            said("Which telescope?", speaker="Ben", session="s"),
            said("A Dobsonian.", speaker="Ana", session="s"),
        ],
        "Ana's telescope",
        lambda capsule: "Dobsonian" in capsule.text,
    ),
    "sessions": (
        [
            said(text, day, speaker="Cy", session=day)
            for day, opening in (("2026-01-01", "Off to the regatta."), ("2026-02-01", "Off to the market."))
            for text in (opening, *(f"Filler {day} {n}." for n in range(14)), f"The fee was {day[6]}0 euros.")
        ],
        "What was the regatta fee?",
        lambda capsule: (
            next(item.text for item in capsule.items if "fee" in item.text) == "The fee was 10 euros."
        ),
    ),
    "successors": (
        [
            said("I work at Northwind.", speaker="Cy"),
            said("I joined Contoso last week.", "2026-03-01", speaker="Cy"),
        ],
        "Who is at Northwind?",
        lambda capsule: "Contoso" in capsule.text,
    ),
    "style": (
        [
            said("We planted 12 quince saplings.", speaker="Cy", session="a"),
            said("Have you planted quince?", "2026-01-02", speaker="Cy", session="b"),
        ],
        "How many quince were planted?",
        lambda capsule: first(capsule) == "We planted 12 quince saplings.",
    ),
    "facts": (
        [said("Prawns nearly killed me.", claims=[Claim("user", "allergy", "prawns", topics=("paella",))])]
        + [said(f"Note {n}.") for n in range(4)],
        "A paella, please.",
        lambda capsule: first(capsule) == "Prawns nearly killed me.",
    ),
    "shortcut": (
        [
            *(
                claimed(f"Tenant{n} lives in Town{n}.", f"Tenant{n}", "lives_in", f"Town{n}")
                for n in range(50)
            ),
            said("Nobody lives on the moon."),
        ],
        "Where does Tenant7 live?",
        lambda capsule: [item.text for item in capsule.items] == ["Tenant7 lives in Town7."],
    ),
    "updates": (
        [
            said("My dentist is Okafor."),
            said("Okafor retired, so it's Lindgren.", "2026-02-01"),
        ],
        "Who is my dentist?",
        lambda capsule: "Lindgren" in capsule.text,
    ),
    "diversity": (
        [said("The heater failed.", f"2026-02-{day}") for day in range(10, 28)],
        "heater",
        lambda capsule: 0 < len(capsule.items) <= 2,
    ),
    "support": (
        [claimed("It is 8443.", "Staging", "port", "8443")],
        "What is Staging's port?",
        lambda capsule: capsule.support == "supported",
    ),
    "validity": (
        [
            claimed("A flat in Beja.", "Ivo", "lives_in", "Beja"),
            claimed("Faro.", "Ivo", "lives_in", "Faro", "2026-02-01"),
        ],
        "flat",
        lambda capsule: "[1 former] A flat in Beja." in capsule.text,
    ),
}


def test_every_stage_that_can_be_removed_has_a_case():
    assert CASES.keys() == set(Pipeline.default().names) - {"fusion", "packing"}


@pytest.mark.parametrize("stage", CASES)
def test_a_stage_decides_its_case(stage, small_talk, bag_of_words, word_by_word):
    events, query, holds = CASES[stage]
    embedder = {"dense": bag_of_words(), "word-match": word_by_word()}.get(stage)
    pipeline = LITERAL if embedder else Pipeline.default()
    with Ledger.open(":memory:", embedder) as ledger:
        ledger.remember_many("n", [*small_talk, *events])
        assert holds(ledger.recall("n", query, 200, now=NOW, pipeline=pipeline))
        assert not holds(ledger.recall("n", query, 200, now=NOW, pipeline=pipeline.without(stage)))
