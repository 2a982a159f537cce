"""The ledger on the scoreboard: its sets in files, its shortlists as examples, and its left-out scores."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from benchmarks.scoreboard.network import Example, Table, fit
from benchmarks.scoreboard.sets import Answer, Score, Sets, answerable, asked_at, scores

from core_ledger import Ledger
from core_ledger._index.ids import Scores
from core_ledger._ranking.ranker import Ranker
from core_ledger._ranking.shortlist import Shortlist
from core_ledger.embedding import Embedder
from core_ledger.pipeline import Fusion, Pipeline, RecallState
from lane_conversations import Conversation, Question


def namespace(name: str, conversation: Conversation) -> str:
    return f"{name}/{conversation.id}"


def mappings(conversation: Conversation) -> Iterator[dict[str, Any]]:
    keys = ("text", "source_id", "speaker", "session", "occurred_at")
    return ({key: getattr(event, key) for key in keys} for event in conversation.events)


def loaded(path: Path, sets: Sets, embedder: Embedder | None) -> Ledger:
    """The file is kept between runs: delete it after a change to what is indexed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    ledger = Ledger.open(path, embedder)
    held = set(ledger.namespaces())
    for name, conversations in sets.items():
        for conversation in conversations:
            if namespace(name, conversation) not in held:
                ledger.remember_many(namespace(name, conversation), mappings(conversation))
    return ledger


def examples(ledger: Ledger, sets: Sets, pipeline: Pipeline) -> Iterator[tuple[Example, bool]]:
    """Each question's shortlist, and whether a model read it."""
    for name, conversations in sets.items():
        for conversation in conversations:
            places = {event.source_id: place for place, event in enumerate(conversation.events, 1)}
            for question in answerable(conversation):
                watcher = _Watcher([places[source_id] for source_id in question.evidence])
                watched = pipeline.insert_before("fusion", watcher).replace("fusion", Fusion(watcher.ranker))
                now = asked_at(conversation, question)
                ledger.search(namespace(name, conversation), question.text, 1, now=now, pipeline=watched)
                if watcher.best is not None:
                    table = np.array(list(watcher.signals.values()), np.float32)
                    features = dict(zip(watcher.signals, table, strict=True))
                    yield Example(name, features, *watcher.example), watcher.with_model


class _Watcher:
    """A stage, and a ranker, that keep what fusion sees."""

    name = "watcher"

    def __init__(self, gold: Sequence[int]) -> None:
        self._gold = gold
        self.best: Shortlist | None = None
        self.signals: Mapping[str, Scores] = {}
        self.with_model = False

    def __call__(self, state: RecallState) -> None:
        self.with_model = state.embedded is not None
        state.features.append(self._see)

    def _see(self, best: Shortlist) -> dict[str, Scores]:
        self.best = best
        self.example = _outline(best, self._gold)
        return {}

    def ranker(self, signals: Mapping[str, Scores]) -> Scores:
        self.signals = signals
        return np.zeros(len(signals["fusion.rank"]))


def _outline(best: Shortlist, gold: Sequence[int]) -> tuple[Any, Any, Any]:
    """For each passage: its first-stage score, its characters, and its share of the gold."""
    passages, shares = best.view.passages, np.zeros(len(best.ids))
    characters = passages.end[best.ids] - passages.start[best.ids]
    for sequence in set(gold).intersection(passages.sequence[best.ids].tolist()):
        own = best.view.of_events(np.array([sequence]))
        whole = (passages.end[own] - passages.start[own]).sum()
        shares += np.isin(best.ids, own) * characters / whole / len(gold)
    return best.scores.astype(np.float32), characters.astype(np.float32), shares.astype(np.float32)


class LeftOutRanker:
    """Chooses between the two fitted networks as the ledger does."""

    def __init__(self, text: Mapping[str, Any], model: Mapping[str, Any] | None) -> None:
        self._text, self._model = Ranker.from_json(text), Ranker.from_json(model or text)

    def __call__(self, signals: Mapping[str, Scores]) -> Scores:
        return (self._model if "vector.score" in signals else self._text)(signals)


class Fits(NamedTuple):
    text: Table
    model: Table | None

    def leaving_out(self, name: str) -> LeftOutRanker:
        return LeftOutRanker(fit(self.text, name), fit(self.model, name) if self.model else None)

    def on_all(self) -> dict[str, Any]:
        return fit(self.model or self.text, None)


def fitted(ledger: Ledger, sets: Sets, pipeline: Pipeline, with_model: bool) -> Fits:
    """Where a model cannot read a question, the ranker for text alone serves, so both are fitted."""
    text = Table([example for example, _ in examples(ledger, sets, pipeline.without("dense"))])
    read = (
        [example for example, was_read in examples(ledger, sets, pipeline) if was_read] if with_model else []
    )
    return Fits(text, Table(read) if read else None)


def scored(
    ledger: Ledger,
    name: str,
    conversations: Sequence[Conversation],
    pipeline: Pipeline,
    budgets: Sequence[int],
) -> Iterator[Score]:
    def ask(conversation: Conversation, question: Question, budget: int) -> Answer:
        now = asked_at(conversation, question)
        capsule = ledger.recall(
            namespace(name, conversation), question.text, budget, now=now, pipeline=pipeline
        )
        return Answer(capsule.text, capsule.support == "supported")

    for conversation in conversations:
        yield from scores(name, conversation, partial(ask, conversation), budgets)
