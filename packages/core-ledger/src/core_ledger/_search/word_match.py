"""Matching the question word by word, by meaning, through the embedder's word vectors."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.layout import Rows
from core_ledger._search.dense import Likeness
from core_ledger._search.scores import weighted_sum
from core_ledger._text.words import terms
from core_ledger.pipeline._state import RecallState

_MOST_WORDS = 16
_STEPS = 255
_SAMPLED_PASSAGES = 48
# With the default model, unrelated English words are 0.03 alike, and those of other languages 0.1 to 0.3.
_INDISTINCT = 0.08


class WordLikeness:
    """How near each nominated passage comes to each word of the question."""

    def __init__(self, state: RecallState, likeness: Likeness) -> None:
        self._state, self._index = state, likeness.index
        rarities = [
            max([1.0, *(state.terms.get(term, 0.0) for term in terms(word))]) for word in likeness.query.words
        ]
        chosen = sorted(range(len(rarities)), key=lambda position: -rarities[position])[:_MOST_WORDS]
        self._signs = likeness.query.signs[chosen]
        self.weights = [math.sqrt(rarities[position]) for position in chosen]

    @cached_property
    def rows(self) -> Rows:
        """Read at fusion, when every stage has made its nominations."""
        return self._state.pool()

    @cached_property
    def steps(self) -> NDArray[np.uint8]:
        """Word by row, the likeness of the row's closest word. 0 for row -1, and for those not nominated."""
        steps = np.zeros((len(self.weights), len(self._state.view.layout) + 1), np.uint8)
        steps[:, self.rows] = _STEPS * self._index.closest_words(self._signs, self.rows)
        return steps


@dataclass(frozen=True, slots=True)
class WordMatch:
    """Finds, for each word of the question, the closest word of each passage: "puppy" for "pets".

    One vector for a whole passage blurs a detail that it mentions in passing. Kept apart, the question's
    words can also be met by different turns, which `Neighbours` and `Sessions` add up.
    """

    name: str = "word-match"

    def __call__(self, state: RecallState) -> None:
        likeness: Likeness | None = state.notes.get("dense")
        if likeness and likeness.index.has_words and _model_can_read(state, likeness):
            found = state.notes["word-match"] = WordLikeness(state, likeness)
            state.signals["word-match.closest"] = lambda rows: weighted_sum(
                found.steps[:, rows], found.weights
            )


def _model_can_read(state: RecallState, likeness: Likeness) -> bool:
    """Words that a model does not know get no vector, or all look alike. Exact terms then serve better."""
    read = {term for word in likeness.query.words for term in terms(word)}
    if len(state.terms.keys() - read) >= len(read):
        return False
    rows = len(state.view.layout)
    sample = range(0, rows, rows // _SAMPLED_PASSAGES | 1)
    return likeness.index.mean_likeness(likeness.query.signs, sample) < _INDISTINCT
