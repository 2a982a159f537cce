"""Matching the question word by word, by meaning, through the embedder's word vectors."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._index.ids import Scores, union
from core_ledger._ranking.bm25 import idf
from core_ledger._ranking.match import Match, best_places
from core_ledger._ranking.shortlist import Shortlist
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.words import stem

_WEIGHT = 2.0
_MOST_WORDS = 16
_SEEDS = 200
_FEWEST_FOR_A_FLOOR = 8
_MATCH = 0.5


@dataclass(frozen=True, slots=True)
class WordMatch:
    """Finds, for each word of the question, the closest word of the likeliest passages and their neighbours.

    One vector for a whole passage blurs a detail that it mentions in passing. Kept apart, the question's
    words can also be met by different turns, which `Neighbours` and `Sessions` add up.
    """

    name: str = "word-match"
    uses = frozenset({Product.EMBEDDED})
    gives = frozenset({Product.MATCHES, Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        if state.embedded is None or not (state.embedded[0].words and state.embedded[1].has_words):
            return
        (query, index), view = state.embedded, state.view
        pool = view.eligible(
            union(view.latest(_SEEDS), *state.matched, *(match.ids for match in state.matches))
        )
        if not len(pool):
            return
        scores = sum((score(pool) for score in state.scorers.values()), np.zeros(len(pool)))
        seeds = pool[best_places(scores, _SEEDS)]
        few = seeds[: _SEEDS // 2]
        ids = union(seeds, view.previous(few), view.following(few))
        rarity = idf(view.frequencies([stem(word) for word in query.words]), view.size)
        chosen = np.argsort(-rarity, kind="stable")[:_MOST_WORDS]
        likeness = index.closest_words(query.signs[chosen], view.vector_keys(ids))
        # Models differ in how alike unrelated words are, so only what exceeds the low end counts.
        floor = np.sort(likeness, axis=1)[:, len(ids) // 4, None] * (len(ids) >= _FEWEST_FOR_A_FLOOR)
        impacts = np.maximum(likeness - floor, 0) / np.maximum(1 - floor, 1e-6)
        match = Match("words", np.sqrt(np.maximum(rarity[chosen], 1)), ids, impacts)
        state.matches.append(match)
        state.matched.append(ids[impacts.max(axis=0) >= _MATCH])
        state.scorers[self.name] = lambda asked: _WEIGHT * match.score(asked)
        state.features.append(partial(_features, match))


def _features(match: Match, best: Shortlist) -> dict[str, Scores]:
    return {"words.score": match.score(best.ids), "words.coverage": match.coverage(best.ids)}
