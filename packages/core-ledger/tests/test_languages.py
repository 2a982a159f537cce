"""Words, code and dates beyond plain English. All samples are model-written."""

import pytest

from core_ledger import Ledger
from core_ledger.pipeline import Pipeline

NOTES = [
    "Wir haben die Fahrräder in den Keller gestellt.",
    "Nous avons acheté des chaussures pour les enfants.",
    "Los vecinos están pintando las ventanas de la cocina.",
    "Мы купили билеты на вечерний поезд.",
    "Kitaplar ve defterler bir kutuda.",
    "Αγοράσαμε καινούργιες καρέκλες.",
    "The crash is in loadUserProfile.",
    "Raise max_retry_count before the launch.",
    "The parser is in C++ now.",
    "The bindings are in C# now.",
    "The driver is in C now.",
    "Reverted in 9f3b7c21d04e5a.",
    "Will keeps bees.",
    "Others will keep quiet.",
    "We took a road trip to the festival.",
]


@pytest.fixture(scope="module")
def mixed():
    with Ledger.open(":memory:") as ledger:
        ledger.remember_many("n", [{"text": text, "occurred_at": "2026-01-01"} for text in NOTES])
        yield ledger


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("Wo ist das Fahrrad?", "Fahrräder"),
        ("Fahrrad", "Fahrräder"),
        ("Qui achète une chaussure ?", "chaussures"),
        ("¿Quién pintó?", "pintando"),
        ("Где билет?", "билеты"),
        ("kitap", "Kitaplar"),
        ("καρέκλα", "καρέκλες"),
        ("profile", "loadUserProfile"),
        ("load_user_profile", "loadUserProfile"),
        ("maxRetryCount", "max_retry_count"),
        ("What is in C++?", "parser"),
        ("What is in C#?", "bindings"),
        ("What is in C?", "driver"),
        ("9f3b7", "Reverted"),
        ("commit 9f3b7c21d0", "Reverted"),
        ("What does Will keep?", "bees"),
        ("fesstival", "festival"),
        ("roadtrip", "road trip"),
    ],
)
def test_a_word_is_found_in_a_mixed_namespace(mixed, query, word):
    assert word in mixed.recall("n", query).items[0].text


@pytest.mark.parametrize(
    ("query", "days"),
    [
        ("What happened on March 7-8?", [7, 8]),
        ("What happened on 7–9 March 2026?", [7, 8, 9]),
        ("What happened on 2026-03-04/05?", [4, 5]),
        ("Was habe ich am 5. März gemacht?", [5]),
        ("Was war vom 7.-8. März?", [7, 8]),
        ("Was habe ich vorgestern gemacht?", [18]),
        ("Qu'est-ce que j'ai fait le 1er mars ?", [1]),
        ("¿Qué hice el 7 de marzo de 2026?", [7]),
        ("¿Qué hice ayer?", [19]),
        ("Что было вчера?", [19]),
        ("Что было 3 дня назад?", [17]),
        ("Что было 7-8 марта?", [7, 8]),
        ("Co robiłem 5 marca?", [5]),
        ("2026年3月6日发生了什么？", [6]),
        ("昨日は何をしましたか", [19]),
    ],
)
def test_dates_are_read_in_the_questions_language(ledger, query, days):
    ledger.remember_many(
        "n", [{"text": f"x{day}", "occurred_at": f"2026-03-{day:02}"} for day in range(1, 21)]
    )
    capsule = ledger.recall("n", query, now="2026-03-20T12:00Z")
    assert sorted(item.occurred_at.day for item in capsule.items) == days


@pytest.mark.parametrize("query", ["Und wo ist die Tasche so?", "¿Dónde está el mar?"])
def test_an_everyday_word_is_no_date(ledger, query):
    ledger.remember_many(
        "n", [{"text": f"x{day}", "occurred_at": f"2026-03-{day:02}"} for day in range(1, 21)]
    )
    assert not ledger.recall("n", query, now="2026-03-20").items


def test_a_model_that_knows_only_english_is_not_asked_in_another_language(bag_of_words):
    embedder = bag_of_words()
    embedder.identity = "Xenova/all-MiniLM-L6-v2@0"
    with Ledger.open(":memory:", embedder) as ledger:
        ledger.remember_many("n", [{"text": text} for text in NOTES])
        wordy = Pipeline.default().without("dense")
        for query, same in (("Где билеты?", True), ("Where is the parser?", False)):
            capsules = [ledger.recall("n", query, now="2026-01-01", pipeline=p) for p in (None, wordy)]
            assert (capsules[0] == capsules[1]) is same
