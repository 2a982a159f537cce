"""The development sets, and what is measured on them."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lane_conversations import Conversation, Question, Scorer, load

BUDGETS = (256, 1000, 4000)
FILES = {
    "locomo": "locomo-dev.json",
    "longmemeval": "longmemeval-s-56.json.gz",
    **{
        name: f"{name}.jsonl.gz"
        for name in ("memgallery", "memorycode", "qmsum", "lifebench-zh", "memora", "rhelm")
    },
}

Sets = dict[str, list[Conversation]]


class Score(NamedTuple):
    """One question's result."""

    set: str
    conversation: str
    recalls: dict[str, float]
    """By budget."""
    stale_alone: bool | None
    """At 1,000 tokens, a replaced turn stands and no later gold turn does; None if none was replaced."""


def read_sets(folder: Path, names: Sequence[str]) -> Sets:
    return {name: [c for c in load(folder / FILES[name]) if answerable(c)] for name in names or FILES}


def answerable(conversation: Conversation) -> list[Question]:
    return [question for question in conversation.questions if question.evidence]


def asked_at(conversation: Conversation, question: Question) -> str | None:
    return question.now or conversation.events[-1].occurred_at


def scores(
    name: str, conversation: Conversation, ask: Callable[[Question, int], str], budgets: Sequence[int]
) -> Iterator[Score]:
    """Scored as the conversations lane does: by the gold's characters that stand in the context."""
    scorer, order = Scorer(conversation), {event.source_id: n for n, event in enumerate(conversation.events)}
    for question in answerable(conversation):
        contexts = {budget: ask(question, budget) for budget in budgets}
        recalls = {str(budget): scorer.recall(question, context) for budget, context in contexts.items()}
        stale_alone = None
        if (stale := question.stale) and 1000 in contexts:
            shares = scorer.shares(Question("", "", "", (*question.evidence, *stale)), contexts[1000])
            standing = {turn for turn, share in shares.items() if share >= 0.5}
            newest_gold = max((order[turn] for turn in standing.intersection(question.evidence)), default=-1)
            stale_alone = any(order[turn] > newest_gold for turn in standing.intersection(stale))
        yield Score(name, conversation.id, recalls, stale_alone)


def keep(folder: Path, system: str, found: Sequence[Score]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    kept = json.dumps({"system": system, "scores": found})
    (folder / f"{system.replace('/', '.')}.json").write_text(kept, encoding="utf-8")


def kept(folder: Path) -> dict[str, list[Score]]:
    stored = (json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json")))
    return {each["system"]: [Score(*score) for score in each["scores"]] for each in stored}
