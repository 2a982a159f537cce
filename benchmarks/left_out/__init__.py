"""Evidence recall on the conversations that a fit left out, kept so that systems can be compared."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import click

from core_lanes.tokens import ESTIMATE, estimate_tokens, token_counter
from lane_conversations import Conversation, Question, Scorer

COLUMNS = ((512, ESTIMATE), (1000, ESTIMATE), (4000, ESTIMATE), (1000, "gpt2"))
"""Budgets, each with the way that its tokens are counted."""

CountTokens = Callable[[str], int]
Ask = Callable[[Question, int, CountTokens], str]

keep_option = click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save the recall of each question left out here, for `benchmarks.left_out`.",
)


class Answer(NamedTuple):
    dataset: str
    conversation: str
    kind: str
    recalls: list[float]
    """One for each of `COLUMNS`."""


class Tally:
    def __init__(self, system: str) -> None:
        self.system = system
        self.answers: list[Answer] = []
        self._counters: Mapping[str, CountTokens] = {ESTIMATE: estimate_tokens, "gpt2": token_counter("gpt2")}

    def add(self, conversation: Conversation, ask: Ask) -> None:
        scorer = Scorer(conversation)
        for question in conversation.questions:
            if question.evidence:
                contexts = (ask(question, budget, self._counters[name]) for budget, name in COLUMNS)
                recalls = [scorer.recall(question, context) for context in contexts]
                self.answers.append(Answer(conversation.dataset, conversation.id, question.kind, recalls))

    def report(self, keep: Path | None) -> None:
        click.echo(f"{self.system + ', left out':52}{'n':>5}" + "".join(f"{h:>11}" for h in headings()))
        groups: defaultdict[tuple[str, str], list[list[float]]] = defaultdict(list)
        for answer in self.answers:
            for group in ("all", f"kind {answer.kind}", f"in {answer.conversation}"):
                groups[answer.dataset, group].append(answer.recalls)
        for (dataset, group), rows in sorted(groups.items()):
            if len(rows) > 1:
                means = "".join(f"{100 * fmean(column):11.1f}" for column in zip(*rows, strict=True))
                click.echo(f"{dataset:16}{group:36}{len(rows):5}{means}")
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            kept = json.dumps({"system": self.system, "answers": self.answers})
            (keep / f"{self.system.replace('/', '.')}.json").write_text(kept, encoding="utf-8")


def headings() -> list[str]:
    return [f"{budget}" if name == ESTIMATE else f"{budget} {name}" for budget, name in COLUMNS]


def kept_answers(folder: Path) -> Iterator[tuple[str, list[Answer]]]:
    for path in sorted(folder.glob("*.json")):
        kept = json.loads(path.read_bytes())
        yield kept["system"], [Answer(*answer) for answer in kept["answers"]]
