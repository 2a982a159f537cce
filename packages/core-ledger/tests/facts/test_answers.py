"""What becomes of answers that are awkward or wrong."""

import json

import pytest

from core_ledger import Claim

FACT = {"n": 1, "subject": "user", "predicate": "home", "value": "Porto", "op": "set", "quote": "to Porto"}
LISTING, NOTHING = json.dumps({"facts": [FACT]}), '{"facts": []}'


@pytest.mark.parametrize(
    "answer",
    [
        lambda prompt: f"{prompt}\n{LISTING}",
        lambda _: f"With no facts I would say {NOTHING}. But: {LISTING}",
        lambda _: f"{LISTING}\nOtherwise it would be {NOTHING}.",
        lambda _: f"A draft: {LISTING.replace('home', 'city')}\nFinally: {LISTING}",
    ],
)
def test_the_real_listing_is_told_from_an_echo_a_mention_and_a_draft(ledger, tell, answer):
    tell("I moved to Porto.")
    ledger.consolidate("n", answer)
    assert [(fact.predicate, fact.value) for fact in ledger.profile("n")] == [("home", "Porto")]


@pytest.mark.parametrize(
    "answer",
    [
        lambda prompt: prompt,
        lambda _: f"Not {NOTHING}, but {LISTING[:-9]}",
        lambda _: '["I cannot help with that."]',
        lambda _: '{"facts" ' * 100_000,
        lambda _: json.dumps({"facts": [FACT] * 2001}),
        lambda _: NOTHING + " " * 1_000_000 + LISTING,
    ],
)
def test_what_only_looks_like_an_answer_leaves_the_event_unread(ledger, tell, answer):
    tell("I moved to Porto.")
    report = ledger.consolidate("n", answer, 1)
    assert (report.events, report.pending, len(report.errors)) == (0, 1, 1)


@pytest.mark.parametrize(
    "odd",
    [
        {"until": "9999-12-31"},
        {"from": "0001-01-01"},
        {"from": "9999-12-31"},
        {"value": "\ud800"},
        {"op": []},
    ],
)
def test_no_odd_field_breaks_a_later_call(ledger, tell, odd):
    for _ in range(2):
        tell("I moved to Porto.")
        assert ledger.consolidate("n", lambda _: json.dumps({"facts": [FACT | odd]})).events == 1
        assert all(fact.value == "Porto" for fact in ledger.profile("n"))
        assert ledger.brief("n").items
    ledger.verify()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("~~~\nI moved to Porto.\n~~~", []),
        ("````md\n```\nI moved to Porto.\n```\n````", []),
        ("She wrote:\n  > I moved to Porto.", []),
        ("```ls``` fails.\nI moved to Porto.", ["Porto"]),
        ("```\r\nls\r\n```\r\nI moved to Porto.", ["Porto"]),
    ],
)
def test_fences_and_quoted_lines_are_read_as_markdown_has_them(ledger, tell, values, text, expected):
    tell(text)
    ledger.consolidate("n", lambda _: LISTING)
    assert values() == expected


@pytest.mark.parametrize(
    ("said", "value", "is_kept"),
    [
        ("upped me to 100", "200 mg", False),
        ("upped me to 100", "1000 mg", False),
        ("upped me to 100", "100 mg", True),
        ("upped me to a hundred", "100 mg", True),
        ("I earn 50k", "50,000", True),
        ("I weigh ٧٠", "70 kg", True),
        ("I am 30 next week", "8 January 1995", True),
    ],
)
def test_a_value_cannot_have_another_number_than_was_said(ledger, tell, scripted, said, value, is_kept):
    tell(said)
    report = ledger.consolidate("n", scripted((said, "set", "amount", value)))
    assert (report.claims, report.dropped) == (is_kept, not is_kept)


@pytest.mark.parametrize("op", ["end", "wrong"])
@pytest.mark.parametrize(("held", "ended"), [("150 mg", "50 mg"), ("JavaScript", "Java")])
def test_an_ending_spares_a_value_that_only_has_its_letters(ledger, tell, values, scripted, op, held, ended):
    tell(f"I use {held}.", "Not that one.")
    ledger.consolidate("n", scripted(("I use", "add", "uses", held), ("Not", op, "uses", ended)))
    assert values() == [held]


def test_what_is_long_over_does_not_end_what_holds(ledger, tell, values, scripted):
    tell("I live in Lisbon.", "I lived in Paris until 2019.")
    paris = ("Paris", "set", "home", "Paris", {"until": "2019-12-31"})
    ledger.consolidate("n", scripted(("Lisbon", "set", "home", "Lisbon"), paris))
    assert (values(), values(as_of="2019-01-01")) == (["Lisbon"], ["Paris"])


def test_a_change_that_is_called_off_ends_nothing(ledger, tell, values, scripted):
    tell("I work at Acme.", "From June I am at Globex.", "That fell through.")
    model = scripted(
        ("Acme", "set", "employer", "Acme"),
        ("Globex", "set", "employer", "Globex", {"from": "2025-06-01"}),
        ("fell through", "end", "employer", "Globex"),
    )
    ledger.consolidate("n", model)
    assert values() == ["Acme"]


def test_a_list_that_the_model_was_not_shown_is_not_ended(ledger, tell, values, scripted):
    tell("Allergic to nuts and kiwi.")
    ledger.consolidate("n", scripted(*((word, "add", "allergy", word) for word in ("nuts", "kiwi"))))
    tell("Penicillin too.")
    ledger.consolidate("n", scripted(("Penicillin", "set", "allergy", "penicillin")), batch_tokens=1)
    assert values() == ["kiwi", "nuts", "penicillin"]


def test_a_models_addition_revives_nothing_that_a_caller_replaced(ledger, tell, values, scripted):
    for city in ("Lisbon", "Porto"):
        tell(city, claims=[Claim("user", "home", city, many=False)])
    tell("Porto is rainy.")
    ledger.consolidate("n", scripted(("Porto", "add", "home", "Porto")))
    assert values() == ["Porto"]
    tell("Faro", claims=[Claim("user", "home", "Faro", many=False)])
    assert values() == ["Faro"]


@pytest.mark.parametrize("max_calls", [3, 25])
def test_refusals_in_both_halves_hold_up_nothing_and_stop_costing(ledger, tell, max_calls):
    def squeamish(prompt):
        return "No." if "gore" in prompt else NOTHING

    tell(*("Such gore." if n in (1, 5) else f"Remark {n}." for n in range(8)))
    reports = [ledger.consolidate("n", squeamish, max_calls) for _ in range(12)]
    assert (sum(report.events for report in reports), reports[-1].skipped, reports[-1].calls) == (6, 2, 0)
