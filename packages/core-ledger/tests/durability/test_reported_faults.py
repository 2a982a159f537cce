"""Inputs that are known to trip memory systems."""

import pytest

from core_ledger import Claim, InvalidInputError, Ledger


@pytest.fixture
def ledger():
    with Ledger.open(":memory:") as ledger:
        ledger.remember_many("n", [{"text": f"Filler number {n}.", "session": f"f{n}"} for n in range(5)])
        yield ledger


def best(ledger, query):
    return [item.text for item in ledger.recall("n", query).items[:1]]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("owner:sam", "The owner is Sam."),
        ("AND", "Use AND between the filters."),
        ("NOT", "It is NOT done."),
        ("don't ship", "We don’t ship on Fridays."),
        ("pre-release", "The pre-release is out."),
        ('"unclosed quote', "An unclosed quote."),
        ("NEAR(tea* ^milk) -sugar", "Tea with milk and sugar."),
        ("'; DROP TABLE events; --", "Drop the table."),
        ("北京", "明天去北京开会"),
        ("京", "明天去北京开会"),
        ("東京", "明日は東京へ行きます"),
        ("서울", "내일 서울에서 만나요"),
        ("กรุงเทพ", "พรุ่งนี้ไปกรุงเทพนะ"),
        ("москва", "МОСКВА большая"),
        ("cafe", "Meet at the Café."),
        ("Café", "Meet at the cafe\u0301."),
        ("strasse", "Die Straße ist lang."),
        ("lodz", "Mieszkam w Łódź."),
        ("porto", "ＰＯＲＴＯ\xa0wine"),
        ("porto", "before\0porto"),
        ("porto", "\x1b[32mporto\x1b[0m"),
        ("porto \0 \ud83d", "porto <|endoftext|>"),
    ],
    ids=ascii,
)
def test_a_query_is_searched_as_words(ledger, query, text):
    source_id = ledger.remember("n", text)
    assert best(ledger, query) == [text]
    assert ledger.expand("n", source_id).text == text
    assert ledger.verify() == 6


@pytest.mark.parametrize("query", ["", " ", '"', "*", "(", ":", "\0", "\ud83d"], ids=ascii)
def test_a_query_with_no_words_gets_the_brief(ledger, query):
    capsule = ledger.recall("n", query)
    assert (capsule.text, capsule.support) == (ledger.brief("n", 1000).text, "partial")


@pytest.mark.parametrize("field", ["namespace", "text", "speaker", "session", "source_id"])
def test_half_an_emoji_is_refused_and_harms_nothing(ledger, field):
    with pytest.raises(InvalidInputError, match="surrogate"):
        ledger.remember(**{"namespace": "n", "text": "words", field: "cut \ud83d"})
    ledger.remember("n", "Later words.")
    assert best(ledger, "words") == ["Later words."]


def test_times_are_ordered_as_instants(ledger):
    times = {
        "third": "2026-01-01T09:30:00Z",
        "first": "2026-01-01T12:00:00+05:00",
        "second": "2026-01-01 08:00",
    }
    for value, time in times.items():
        ledger.remember(
            "n", f"The rank is {value}.", occurred_at=time, claims=[Claim("it", "rank", value, many=False)]
        )
    assert [claim.value for claim in ledger.claims("n", history=True)] == ["first", "second", "third"]
    assert [claim.value for claim in ledger.claims("n", as_of="2026-01-01T03:30:00-05:00")] == ["second"]


@pytest.mark.parametrize("valid_from", [None, "2019-01-01"])
def test_a_claim_that_has_already_ended_is_not_current(ledger, valid_from):
    ledger.remember(
        "n", "I was at Acme.", claims=[Claim("Ana", "works_at", "Acme", valid_from, "2020-01-01")]
    )
    assert ledger.claims("n", "Ana") == []


@pytest.mark.parametrize("budget", [0, 1, 5, 20, 100])
@pytest.mark.parametrize(
    "count_tokens", [None, len, lambda text: len(text.split())], ids=["default", "len", "words"]
)
def test_the_budget_holds_whatever_the_labels(ledger, budget, count_tokens):
    huge = "very long " * 10_000
    ledger.remember("n", "Porto.", speaker=huge, session=huge, source_id=huge, metadata={"note": huge})
    capsule = ledger.recall("n", "Porto", budget=budget, count_tokens=count_tokens)
    assert (count_tokens or (lambda text: len(text) / 4))(capsule.text) <= capsule.tokens <= budget
    assert "Porto." in capsule.text or budget < 100
