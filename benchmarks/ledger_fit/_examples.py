"""Recording the signals that the ledger's own stages give to each passage for each question."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from benchmarks.ledger_fit._corpora import NAMESPACE, STREAMS, Corpus, Query
from numpy.typing import NDArray

from core_ledger.pipeline import Lexical, Pipeline, RecallState

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Example:
    """One question's nominated passages."""

    dataset: str
    fold: int
    signals: dict[str, NDArray[np.float32]]
    gold: Floats
    """The share of the question's evidence that each passage holds."""
    characters: NDArray[np.intp]


@dataclass
class _Recorder:
    corpus: Corpus
    query: Query
    examples: list[Example] = field(default_factory=list)
    name: str = "fusion"

    def __call__(self, state: RecallState) -> None:
        view, rows = state.view, state.pool()
        characters = view.layout.end - view.layout.start
        gold = np.zeros(len(view.layout))
        for source_id in self.query.gold:
            event_id = view.db.execute(
                "SELECT id FROM events WHERE id >> 32 = ? AND source_id = ?", (view.namespace.id, source_id)
            ).get
            own = list(view.rows_of_event(event_id))
            gold[own] = characters[own] / max(1, characters[own].sum()) / len(self.query.gold)
        signals = {
            name: signal(rows).astype(np.float32) for name, signal in state.signals.items() if len(rows)
        }
        self.examples.append(
            Example(self.corpus.dataset, self.corpus.fold, signals, gold[rows], characters[rows])
        )


def record(corpora: Iterable[Corpus]) -> Iterator[Example]:
    default = Pipeline.default()
    # The word lists know the streams' topics better than they will know a user's, so half the
    # streams' questions go without them. Otherwise the fit would lean on the lists too far.
    unaided = default.replace("lexical", Lexical(word_list=False, attributes=False))
    for corpus in corpora:
        for number, query in enumerate(corpus.queries):
            pipeline = unaided if corpus.dataset == STREAMS and number % 2 else default
            channels = pipeline.stages[: pipeline.names.index("fusion")]
            recorder = _Recorder(corpus, query)
            corpus.ledger.recall(
                NAMESPACE, query.text, now=query.now, pipeline=Pipeline([*channels, recorder])
            )
            yield from recorder.examples
