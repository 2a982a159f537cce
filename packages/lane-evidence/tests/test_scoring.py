import pytest

from core_lanes.protocols.memory import Context, ContextItem, Event
from core_lanes.tokens import estimate_tokens
from lane_evidence import EvidenceSettings
from lane_evidence._quality import MEASURES
from lane_evidence._scoring import Scorer
from lane_evidence._stream import Question, Round, Span, Stream

OLD = Span("e1", 0, "Ana lives in Lyon.", "2024-01-05", None)
NEW = Span("e2", 7, "I moved to Porto.", "2024-03-09", "Ana")
TALK = "The former mayor left on 2024-03-09."
EVENTS = (Event("e1", OLD.text), Event("e2", f"Hello! {NEW.text}"), Event("e3", TALK))
CURRENT = Question("knowledge_update", "changed", "Where does Ana live?", (NEW,), obsolete=(OLD,))
PAST = Question("historical", "month", "Where did Ana live in February?", (OLD,), rivals=(NEW,))
BOTH = Question("temporal", "before", "Where did Ana live before Porto?", (OLD, NEW))
NOTHING = Question("abstention", "unknown_both", "How tall is Bo?", ())


def score(question, text, *cited):
    scorer = Scorer(Stream((Round(EVENTS, (), "", ()),), ()), estimate_tokens, EvidenceSettings().former_mark)
    return scorer.score(question, Context(text, [ContextItem(source) for source in cited] or None), "text")


def measure(name, *arguments):
    above, below = MEASURES[name].share(score(*arguments))
    return above / below


@pytest.mark.parametrize(
    "text",
    [
        "Ana: I moved to Porto.",
        "## Ana\n- I moved to Porto.",
        "Ana: I moved\n   to Porto.",
        '[{"speaker": "Ana", "text": "Hello! I moved to Porto."}]',
        "I moved to Porto. (Ana)",
    ],
)
def test_gold_counts_in_any_layout(text):
    assert score(CURRENT, text).supported


@pytest.mark.parametrize(
    "text",
    ["", "Ana: I moved to", "Ana: Porto", "I moved to Porto.", "Ana lives in Lyon.\nBo: I moved to Porto."],
)
def test_a_citation_earns_nothing_without_the_words_and_their_speaker(text):
    assert not score(CURRENT, text, "e2").supported


@pytest.mark.parametrize(
    ("text", "stale", "alone", "accurate"),
    [
        ("Ana: I moved to Porto.", 0, 0, 1),
        ("Ana: I moved to Porto.\n[2 former] Ana lives in Lyon.", 0, 0, 1),
        ("Ana: I moved to Porto.\nAna lives in Lyon. (superseded)", 0, 0, 1),
        ("Ana: I moved to Porto.\nAna lives in Lyon.", 1, 0, 0),
        ("Ana lives in Lyon.", 1, 1, 0),
        ("[former] Ana lives in Lyon.\nAna lives in Lyon.", 1, 1, 0),
        (f"{TALK} Ana lives in Lyon.", 1, 1, 0),
        ("[former] Ana: I moved to Porto.\n[former] Ana lives in Lyon.", 0, 0, 0),
    ],
)
def test_stale_text_needs_a_mark_of_its_own(text, stale, alone, accurate):
    names = ("stale_leakage", "stale_without_successor", "current_fact_accuracy")
    assert [measure(name, CURRENT, text) for name in names] == [stale, alone, accurate]


@pytest.mark.parametrize(
    ("text", "dated"),
    [
        ("2024-03-09T10:00 Ana: I moved to Porto.", True),
        ("# 9 March 2024\nAna lives in Lyon.\nAna: I moved to Porto.", True),
        ("Mar 9, 2024\nAna: I moved to Porto.", True),
        ("# 2024-03-09\n# 2024-01-05\nAna: I moved to Porto.", False),
        ("Ana: I moved to Porto.\n# 2024-03-09", False),
        (f"{TALK}\nAna: I moved to Porto.", False),
    ],
)
def test_a_statement_is_dated_by_its_line_or_its_header(text, dated):
    assert score(CURRENT, text).dated == dated


@pytest.mark.parametrize(
    ("text", "accurate"),
    [
        ("Ana lives in Lyon.", 1),
        ("Ana lives in Lyon.\nAna: I moved to Porto.", 0),
        ("2024-01-05 Ana lives in Lyon.\n2024-03-09 Ana: I moved to Porto.", 1),
        ("2024-03-09 Ana: I moved to Porto.", 0),
    ],
)
def test_a_past_value_must_be_told_apart_from_the_others(text, accurate):
    assert measure("historical_fact_accuracy", PAST, text) == accurate


@pytest.mark.parametrize(
    ("arguments", "abstained"),
    [
        (("",), True),
        (("Nothing is known.",), True),
        (("Hello!",), False),
        (("", "e1"), False),
        (("x " * 80,), False),
    ],
)
def test_abstaining_is_giving_no_evidence(arguments, abstained):
    assert score(NOTHING, *arguments).abstained == abstained


def test_ranks_follow_the_items_or_else_the_lines():
    text = f"{TALK}\nAna lives in Lyon.\nAna: I moved to Porto."
    assert measure("mrr", BOTH, text) == 1 / 2
    assert measure("ndcg", BOTH, text) == pytest.approx((0.63093 + 0.5) / 1.63093)
    assert measure("ndcg", BOTH, text, "e2", "e1", "e3") == 1
    assert measure("ndcg", BOTH, "Ana: I moved to Porto. Ana lives in Lyon.") == 1


def test_shares_of_the_context():
    text = "[1] Ana lives in Lyon.\n[2] Hello!\n[3] Hello!"
    assert measure("evidence_recall", BOTH, text) == 1 / 2
    assert measure("evidence_precision", BOTH, text) == 18 / 30
    assert measure("duplicate_context_rate", BOTH, text) == 6 / 30
    assert measure("formatting_overhead", BOTH, text) == 14 / 44
