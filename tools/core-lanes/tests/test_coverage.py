import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_lanes.coverage import Sources, sentences

TURN = "Yes! We finally moved to Porto last spring. The flat looks over the river."


def found(context, text=TURN, **others):
    return Sources({"gold": text, **others}).counts(context, ["gold"])["gold"][0]


def letters(text):
    return len("".join(text.split()))


@pytest.mark.parametrize(
    ("context", "credited"),
    [
        (f"[1] Ana: {TURN}\n", TURN),
        (TURN.replace(" ", "\n  "), TURN),
        ("[2] The flat looks over the river.\n[1] Yes!\n[3] We finally moved to Porto last spring.", TURN),
        ("Ana: Yes!", "Yes!"),
        ("|finally moved to Por|", "finally moved to Por"),
        ("|finally moved to Po|", ""),
        ("OhYes!", ""),
        (TURN.upper(), TURN),
        (TURN.lower(), TURN),
        ("", ""),
    ],
)
def test_whole_sentences_and_runs_of_twenty_count(context, credited):
    assert found(context) == letters(credited)


def test_a_phrase_inside_a_quotation_of_another_source_earns_nothing():
    other = "Yes! We finally moved to Porto last autumn."
    assert found(f"[1] {other}", other=other) == 0
    assert found(f"[1] {other}\n[2] {TURN}", other=other) == letters(TURN)


def test_a_short_turn_is_not_found_inside_a_longer_one_nor_the_reverse():
    assert found(f"[1] {TURN}", "Yes!", other=TURN) == 0
    assert found("[1] Yes!", other="Yes!") == 0


def test_identical_sources_both_stand_in_the_context():
    assert Sources({"a": TURN, "b": TURN}).shares(TURN, "ab") == {"a": 1, "b": 1}


def test_a_phrase_that_the_source_repeats_is_credited_once():
    phrase = "Row, row, row your boat."
    assert found(f"|{phrase}|", f"{phrase} Gently. {phrase}") == letters(phrase)


def test_text_without_spaces_has_sentences_too():
    assert found("[1] 你好。", "你好。我搬到了波尔图。") == 3


def test_endless_repetition_is_scored_by_what_is_there():
    assert found("a" * 4000, "a" * 8000) == 4000


def test_an_empty_source_has_no_share():
    assert Sources({"a": " "}).shares("anything", ["a"]) == {"a": 0}


def test_sentences_end_at_stops_and_lines():
    assert sentences('He said "go." I  went!\n- a list') == ['He said "go."', "I went!", "- a list"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text("ab .\n。", min_size=1, max_size=120), st.data())
def test_a_long_excerpt_earns_at_least_itself_and_never_more_than_the_context(text, data):
    start = data.draw(st.integers(0, len(text)))
    excerpt = text[start : data.draw(st.integers(start, len(text)))]
    earned = found(f"|{excerpt}|", text)
    assert earned <= letters(excerpt)
    if len(" ".join(excerpt.split())) >= 20 or excerpt == text:
        assert earned == letters(excerpt)
