"""Matching the question word by word, by meaning, through the embedder's word vectors."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._index.layout import Scores
from core_ledger._recall.match import STEPS, Match, Shortlist, idf
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.words import stem

_LEAD = 2.0
_MOST_WORDS = 16
_SEEDS = 200
_FEWEST_FOR_A_FLOOR = 8
_TIE = 50


@dataclass(frozen=True, slots=True)
class WordMatch:
    """Finds, for each word of the question, the closest word of the likeliest passages and their neighbours.

    One vector for a whole passage blurs a detail that it mentions in passing. Kept apart, the question's
    words can also be met by different turns, which `Neighbours` and `Sessions` add up.
    """

    name: str = "word-match"
    uses = frozenset({Product.EMBEDDED})
    gives = frozenset({Product.MATCHES, Product.LEADS})

    def __call__(self, state: RecallState) -> None:
        if state.embedded is None or not (state.embedded[0].words and state.embedded[1].has_words):
            return
        (query, index), view = state.embedded, state.view
        layout, seeds = view.layout, state.best_rows(state.total_lead() + 100, _SEEDS)
        if not len(seeds):
            return
        few = seeds[: _SEEDS // 2]
        rows = np.flatnonzero(view.mask(seeds, layout.previous[few], layout.following[few])[:-1])
        rarity = idf(view.frequencies([stem(word) for word in query.words]), len(layout))
        chosen = np.argsort(-rarity, kind="stable")[:_MOST_WORDS]
        likeness = index.closest_words(query.signs[chosen], view.keys(rows))
        # Models differ in how alike unrelated words are, so only what exceeds the low end counts.
        floor = np.sort(likeness, axis=1)[:, len(rows) // 4, None] * (len(rows) >= _FEWEST_FOR_A_FLOOR)
        steps = np.zeros((len(chosen), len(layout) + 1), np.uint8)
        steps[:, rows] = STEPS * np.maximum(likeness - floor, 0) / np.maximum(1 - floor, 1e-6)
        match = Match("words", np.sqrt(np.maximum(rarity[chosen], 1)), steps)
        state.matches.append(match)
        state.ties.append(rows[steps[:, rows].max(axis=0) >= _TIE])
        state.leads[self.name] = _LEAD * match.score
        state.signals.append(partial(_signals, match))


def _signals(match: Match, best: Shortlist) -> dict[str, Scores]:
    return {"words.score": match.score[best.rows], "words.coverage": match.coverage(best.rows)}
