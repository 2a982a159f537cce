"""What `--check` says of each change to a memory that does not declare itself reproducible."""

import functools
import math
import random
import re
import zlib
from collections import Counter
from dataclasses import replace

import pytest

from core_lanes import System
from core_lanes._checking.changes import changes
from core_lanes._scorecard.format import lane_entry
from core_lanes._setup.config import CheckSettings
from core_lanes.testing import run_lane

LANES = ("conversations", "evidence")


def words(text):
    return set(re.findall(r"\w+", text.lower()))


class Memory:
    """Ranks whole turns by the rare words that they share with the query, and fills the budget."""

    heading = ""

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
        return [stored[place] for place, _ in scores.most_common(100)]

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
def entry(lane, factory):
    return lane_entry(run_lane(lane, systems=[System("mine", "memory", factory)]))


def failures(lane, old, new):
    before, after = entry(lane, old), entry(lane, new)
    assert before.passed
    return [change.name for change in changes(lane, before, after, CheckSettings()) if change.fails]


HARMLESS = {
    "lower case": (Memory, changed(line=lambda self, event: Memory.line(self, event).lower())),
    "a heading": (Memory, changed(heading="Relevant memories:\n")),
    "a prefix on each line": (
        Memory,
        changed(line=lambda self, event: f"[memory] {Memory.line(self, event)}"),
    ),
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


@pytest.mark.parametrize("lane", LANES)
@pytest.mark.parametrize("change", HARMLESS)
def test_a_harmless_change_passes(lane, change):
    assert failures(lane, *HARMLESS[change]) == []


@pytest.mark.parametrize("lane", LANES)
@pytest.mark.parametrize("change", HARMFUL)
def test_a_harmful_change_fails_by_name(lane, change):
    old, new, *causes = HARMFUL[change]
    assert causes[LANES.index(lane)] in [name.rpartition(".")[2] for name in failures(lane, old, new)]


@pytest.mark.parametrize("lane", LANES)
def test_lower_case_loses_no_question(lane):
    assert entry(lane, HARMLESS["lower case"][1]).scores == entry(lane, Memory).scores


@pytest.mark.slow
@pytest.mark.parametrize("lane", LANES)
def test_false_alarms_are_rare_and_a_real_loss_is_caught(lane):
    """Each of 50 reruns is checked against the run before it. `pytest -s` prints the counts."""
    runs = [varying(seed) for seed in range(51)]
    alarms = sum(bool(failures(lane, *runs[place : place + 2])) for place in range(50))
    losses = [changed(kept=all_but(0.05, salt)) for salt in range(20)]
    caught = sum(bool(failures(lane, Memory, loss)) for loss in losses)
    print(f"{lane}: {alarms} false alarms in 50; {caught} of 20 losses of 5% of the writes caught")
    assert (alarms <= 2, caught >= 15) == (True, True)
