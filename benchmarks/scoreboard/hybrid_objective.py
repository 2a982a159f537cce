"""A fast, smooth stand-in for evidence recall, so that the search can try thousands of settings."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from core_lanes_systems.memory._hybrid.corpus import Corpus, Rows, Values, child_texts
from core_lanes_systems.memory._hybrid.encoder import Encoder
from core_lanes_systems.memory._hybrid.fusion import Weights
from core_lanes_systems.memory._hybrid.signals import METADATA, Retrieved, measure
from core_ledger.embedding import Embedder
from lane_conversations import Conversation

BUDGETS = (512, 1000, 4000)
# Date lines take about this share of a context.
_OVERHEAD = 1.05


@dataclass
class Table:
    """One conversation's signals, by question and child."""

    dataset: str
    questions: int
    retrieved: dict[str, Retrieved]
    metadata: Values
    tokens: Values
    gold_questions: Rows
    gold_rows: Rows
    gold_shares: Values
    """What each gold child adds to its question's recall."""

    def __post_init__(self) -> None:
        self._votes: tuple[object, Values] | None = None

    def recall(self, weights: Weights) -> float:
        """The sum over questions of recall, averaged over the budgets, each softened to a slope."""
        votes = np.array([weights.retrievers.get(name, 0) for name in self.retrieved], np.float32)
        boosts = np.array([weights.boosts.get(name, 0) for name in METADATA], np.float32)
        scores = np.tensordot(votes, self._all_votes(weights), 1) * np.exp(
            np.tensordot(boosts, self.metadata, 1)
        )
        gold = scores[self.gold_questions, self.gold_rows]
        needed = _OVERHEAD * ((scores[self.gold_questions] >= gold[:, None]) @ self.tokens)
        fits = np.mean([1 / (1 + (needed / budget) ** 3) for budget in BUDGETS], axis=0)
        return float(fits @ self.gold_shares)

    def _all_votes(self, weights: Weights) -> Values:
        key = (weights.fusion, weights.k, weights.session_k)
        if self._votes is None or self._votes[0] != key:
            self._votes = key, np.array([weights.votes(*each) for each in self.retrieved.items()])
        return self._votes[1]


def tabulate(conversation: Conversation, embedder: Embedder, retrievers: Collection[str]) -> Table:
    corpus, encoder = Corpus(), Encoder(embedder, retrievers)
    corpus.extend(conversation.events, *encoder.children(child_texts(conversation.events)))
    questions = [question for question in conversation.questions if question.evidence]
    signals = [
        measure(corpus, q.text, encoder.query(q.text), q.now, frozenset(retrievers)) for q in questions
    ]
    gold = [
        (number, row, corpus.tokens[row] / corpus.tokens[corpus.by_source[source]].sum() / len(q.evidence))
        for number, q in enumerate(questions)
        for source in q.evidence
        for row in corpus.by_source[source]
    ]
    numbers, rows, shares = map(np.array, zip(*gold, strict=True))
    retrieved = {
        name: Retrieved(*np.stack([s.retrieved[name] for s in signals], axis=1)) for name in retrievers
    }
    metadata = np.array([[s.metadata[name] for s in signals] for name in METADATA])
    return Table(
        conversation.dataset, len(questions), retrieved, metadata, corpus.tokens, numbers, rows, shares
    )


def objective(tables: Sequence[Table], weights: Weights) -> float:
    """Each data set counts by the square root of its number of questions."""
    total = weight = 0.0
    for dataset in dict.fromkeys(table.dataset for table in tables):
        members = [table for table in tables if table.dataset == dataset]
        root = sum(table.questions for table in members) ** 0.5
        total += sum(table.recall(weights) for table in members) / root
        weight += root
    return total / weight
