"""What `--check` says of each change to a memory."""

import functools
import math
import random
import re
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from core_lanes import System
from core_lanes._checking.changes import changes
from core_lanes._checking.questions import moved_questions
from core_lanes._scorecard.format import lane_entry
from core_lanes._setup.config import CheckSettings
from core_lanes.testing import run_lane

LOCOMO = Path(__file__).parents[2] / "shared" / "data" / "locomo-dev.json"
RUNS = {
    "conversations": ("conversations", {"settings": {"oracle": False}}),
    "evidence": ("evidence", {}),
    "locomo": ("conversations", {"data": [LOCOMO], "settings": {"oracle": False}}),
    "one of locomo": (
        "conversations",
        {"data": [LOCOMO], "settings": {"oracle": False, "max_conversations": 1}},
    ),
}
SETUPS = ("conversations", "evidence", pytest.param("locomo", marks=pytest.mark.slow))


def words(text):
    return set(re.findall(r"\w+", text.lower()))


class Memory:
    """Ranks whole turns by the rare words that they share with the query, and fills the budget."""

    heading, reproducible = "", False

    def __init__(self):
        self.events, self.postings = {}, {}

    def kept(self, events):
        return events

    def add(self, namespace, events):
        stored, postings = self.events.setdefault(namespace, []), self.postings.setdefault(namespace, {})
        for event in self.kept(events):
            for word in words(f"{event.speaker} {event.text}"):
                postings.setdefault(word, []).append(len(stored))
            stored.append(event)

    def ranked(self, namespace, query):
        stored, scores = self.events.get(namespace, []), Counter()
        for word in sorted(words(query)):
            if places := self.postings.get(namespace, {}).get(word):
                scores.update(dict.fromkeys(places, math.log(1 + len(stored) / len(places))))
        best = sorted(scores, key=lambda place: (-scores[place], self.tie_break(place)))
        return [stored[place] for place in best[:100]]

    def tie_break(self, place):
        return place

    def line(self, event):
        return f"{event.occurred_at[:10]} {event.speaker}: {event.text}"

    def context(self, namespace, query, budget, count_tokens):
        text, ids = self.heading, []
        for event in self.ranked(namespace, query):
            if count_tokens(longer := f"{text}{self.line(event)}\n") > budget:
                break
            text, ids = longer, [*ids, event.source_id]
        return {"text": text if ids else "", "items": ids}


def changed(base=Memory, **parts):
    return type("Changed", (base,), parts)


def all_but(share, salt=""):
    return lambda self, events: [e for e in events if zlib.crc32(f"{salt}{e.text}".encode()) / 2**32 >= share]


def with_ties_shuffled(salt):
    return changed(tie_break=lambda self, place: zlib.crc32(f"{place} {salt}".encode()) * 2654435761 % 2**32)


def with_each(**fields):
    """Stores each event with these fields taken from the event before it, or replaced."""

    def kept(self, events):
        return [
            replace(
                event, **{name: value or getattr(events[place - 1], name) for name, value in fields.items()}
            )
            for place, event in enumerate(events)
        ]

    return changed(kept=kept)


class Summariser(Memory):
    rewrites = True

    def line(self, event):
        return f"{event.speaker} said " + " ".join(word for word in event.text.split() if word != "the")


class Server(Memory):
    """Keeps all that it was ever given."""

    data = ({}, {})

    def __init__(self):
        self.events, self.postings = self.data


def varying(seed):
    """Each build loses another 3% of what it is told, as a model that extracts facts might."""
    builds = random.Random(seed)

    class Varying(Memory):
        def __init__(self):
            super().__init__()
            self.salt = builds.random()

        def kept(self, events):
            return all_but(0.03, self.salt)(self, events)

    return Varying


@functools.cache
def entry(setup, factory):
    lane, given = RUNS[setup]
    if "data" in given and not LOCOMO.exists():
        pytest.skip("../shared/data/locomo-dev.json is absent")
    system = System("mine", "memory", factory, reproducible=factory.reproducible)
    return lane_entry(run_lane(lane, systems=[system], **given))


def failures(setup, old, new):
    """What fails the check. A failing figure must come with a question that got worse."""
    before, after = entry(setup, old), entry(setup, new)
    assert before.passed
    failed = [change for change in changes(setup, before, after, CheckSettings()) if change.fails]
    if figures := [change for change in failed if change.kind == "metric"]:
        cards = (SimpleNamespace(lanes={setup: each}) for each in (before, after))
        assert any(moved.worse for moved in moved_questions(*cards, figures))
    return [change.name for change in failed]


HARMLESS = {
    "lower case": (Memory, changed(line=lambda self, event: Memory.line(self, event).lower())),
    "a heading": (Memory, changed(heading="Relevant memories:\n")),
    "a prefix on each line": (
        Memory,
        changed(line=lambda self, event: f"[memory] {Memory.line(self, event)}"),
    ),
    "brackets round the dates": (
        Memory,
        changed(line=lambda self, event: f"[{event.occurred_at[:10]}] {event.speaker}: {event.text}"),
    ),
    "a reversed tie-break": (Memory, changed(tie_break=lambda self, place: -place)),
    "a server that keeps its data": (Server, changed(Server)),
    "a rebuild of a memory that varies": (varying(0), varying(1)),
}
# What it was, what it became, and the failure to be named by the conversations and the evidence lane.
HARMFUL = {
    "5% of writes dropped": (Memory, changed(kept=all_but(0.05)), "evidence_recall", "supported_rate"),
    "the best hit alone": (
        Memory,
        changed(ranked=lambda self, *asked: Memory.ranked(self, *asked)[:1]),
        "evidence_recall",
        "supported_rate",
    ),
    "the ranking reversed": (
        Memory,
        changed(ranked=lambda self, *asked: Memory.ranked(self, *asked)[::-1]),
        "evidence_recall",
        "mrr",
    ),
    "turns cut short": (
        Memory,
        changed(line=lambda self, event: Memory.line(self, event)[:60]),
        "evidence_recall",
        "supported_rate",
    ),
    "the budget overrun": (
        Memory,
        changed(
            context=lambda self, n, q, budget, count_tokens: Memory.context(
                self, n, q, 2 * budget, count_tokens
            )
        ),
        "budget",
        "budget_compliance",
    ),
    "one namespace for all": (
        Memory,
        changed(
            add=lambda self, _, events: Memory.add(self, "all", events),
            ranked=lambda self, _, query: Memory.ranked(self, "all", query),
        ),
        "no_foreign_text",
        "namespace_isolation",
    ),
    "no speakers": (
        Memory,
        changed(line=lambda self, event: f"{event.occurred_at[:10]} {event.text}"),
        "recall_with_speaker",
        "supported_rate",
    ),
    "wrong speakers": (Memory, with_each(speaker=None), "recall_with_speaker", "supported_rate"),
    "no dates": (
        Memory,
        changed(line=lambda self, event: f"{event.speaker}: {event.text}"),
        "recall_with_date",
        "newest_dated_rate",
    ),
    "wrong dates": (Memory, with_each(occurred_at="2030-01-01"), "recall_with_date", "newest_dated_rate"),
    "a summariser that gives up, and still cites": (
        Summariser,
        changed(Summariser, line=lambda self, event: "I could not summarise that."),
        "answer_in_context",
        "answer_in_context",
    ),
    "a summariser that cites everything": (
        Summariser,
        changed(
            Summariser,
            context=lambda self, namespace, query, budget, count_tokens: {
                "text": Memory.context(self, namespace, query, min(budget, 60), count_tokens)["text"],
                "items": [event.source_id for event in self.events.get(namespace, ())],
            },
        ),
        "citations_per_token",
        "citations_per_token",
    ),
}


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("change", HARMLESS)
def test_a_harmless_change_passes(setup, change):
    assert failures(setup, *HARMLESS[change]) == []


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("change", HARMFUL)
def test_a_harmful_change_fails_by_name(setup, change):
    old, new, in_conversations, in_evidence = HARMFUL[change]
    cause = in_evidence if setup == "evidence" else in_conversations
    assert cause in [name.rpartition(".")[2] for name in failures(setup, old, new)]


@pytest.mark.parametrize("setup", SETUPS)
def test_lower_case_loses_no_question(setup):
    assert entry(setup, HARMLESS["lower case"][1]).scores == entry(setup, Memory).scores


@pytest.mark.parametrize("setup", SETUPS)
def test_a_memory_that_says_it_is_reproducible_gets_the_same_verdicts(setup):
    old = changed(reproducible=True)
    for change in ("brackets round the dates", "a reversed tie-break"):
        new = changed(HARMLESS[change][1], reproducible=True)
        assert failures(setup, old, new) == []
        assert entry(setup, old).digest != entry(setup, new).digest
    assert failures(setup, old, changed(old, kept=all_but(0.05)))


def test_one_write_in_nine_is_caught_on_a_single_long_conversation():
    every_ninth = changed(kept=lambda self, events: [e for place, e in enumerate(events) if place % 9])
    assert failures("one of locomo", Memory, every_ninth)


@pytest.mark.slow
@pytest.mark.parametrize("setup", ["conversations", "evidence", "one of locomo"])
def test_false_alarms_are_rare_and_a_real_loss_is_caught(setup):
    """Each of 50 reruns is checked against the run before it. `pytest -s` prints the counts."""
    runs = [varying(seed) for seed in range(51)]
    alarms = sum(bool(failures(setup, *runs[place : place + 2])) for place in range(50))
    caught = sum(bool(failures(setup, Memory, changed(kept=all_but(0.05, salt)))) for salt in range(20))
    print(f"{setup}: {alarms} false alarms in 50; {caught} of 20 losses of 5% of the writes caught")
    assert (alarms <= 2, caught >= 19) == (True, True)


TOO_FEW_QUESTIONS = pytest.mark.xfail(
    strict=True, reason="2 of 20 cost over a point of 150 questions, as much as the mildest lost writes do"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "setup", ["conversations", "evidence", pytest.param("one of locomo", marks=TOO_FEW_QUESTIONS)]
)
def test_a_random_tie_break_seldom_fails(setup):
    alarms = sum(bool(failures(setup, Memory, with_ties_shuffled(salt))) for salt in range(20))
    print(f"{setup}: {alarms} of 20 random tie-breaks fail")
    assert alarms <= 1
