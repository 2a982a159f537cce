"""The development sets, and what is measured on them."""

import gzip
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lane_conversations import Conversation, Question, Scorer, load

BUDGETS = (256, 1000, 4000)
GENERAL = ("locomo", "longmemeval", "memgallery", "memorycode", "qmsum", "lifebench-zh", "memora", "rhelm")
OF_CHANGE = ("lives", "carmem", "memsyco", "taulogs")
FILES = {name: f"{name}.jsonl.gz" for name in GENERAL + OF_CHANGE} | {
    "locomo": "locomo-dev.json",
    "longmemeval": "longmemeval-s-56.json.gz",
}
NEVER_FITTED = ("carmem", "memsyco")
"""These are only measured: the first has no licence, and a gate needs sets that no system was fitted on."""
BRIEF = "brief"
"""The kind of the empty question, which a ledger answers with its brief. Its gold is a person's profile."""

Sets = dict[str, list[Conversation]]


class Answer(NamedTuple):
    text: str
    supported: bool = False


class Score(NamedTuple):
    """One question's result."""

    set: str
    conversation: str
    recalls: dict[str, float]
    """By budget."""
    stale_alone: bool | None
    """At 1,000 tokens, a replaced turn stands and no later gold turn does; None if none was replaced."""
    supported: bool
    """At 1,000 tokens."""


def read_sets(folder: Path, names: Sequence[str]) -> Sets:
    sets = {name: [c for c in load(folder / FILES[name]) if answerable(c)] for name in names or FILES}
    if "lives" in sets:
        with gzip.open(folder / FILES["lives"]) as lines:
            profiles = {life["id"]: tuple(life["profile"]) for life in map(json.loads, lines)}
        sets["lives"] = [
            replace(life, questions=(*life.questions, Question(BRIEF, "", BRIEF, profiles[life.id])))
            for life in sets["lives"]
        ]
    return sets


def answerable(conversation: Conversation) -> list[Question]:
    return [question for question in conversation.questions if question.evidence and question.kind != BRIEF]


def asked_at(conversation: Conversation, question: Question) -> str | None:
    return question.now or conversation.events[-1].occurred_at


def scores(
    name: str, conversation: Conversation, ask: Callable[[Question, int], Answer], budgets: Sequence[int]
) -> Iterator[Score]:
    """Scored as the conversations lane does: by the gold's characters that stand in the context."""
    scorer = Scorer(conversation)
    for question in (question for question in conversation.questions if question.evidence):
        answers = {budget: ask(question, budget) for budget in budgets}
        recalls = {str(budget): scorer.recall(question, answer.text) for budget, answer in answers.items()}
        stale_alone = scorer.stale_alone(question, answers[1000].text) if 1000 in answers else None
        supported = 1000 in answers and answers[1000].supported
        yield Score(
            BRIEF if question.kind == BRIEF else name, conversation.id, recalls, stale_alone, supported
        )


def keep(folder: Path, system: str, found: Sequence[Score]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    kept = json.dumps({"system": system, "scores": found})
    (folder / f"{system.replace('/', '.')}.json").write_text(kept, encoding="utf-8")


def kept(folder: Path) -> dict[str, list[Score]]:
    stored = (json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json")))
    return {each["system"]: [Score(*score) for score in each["scores"]] for each in stored}
