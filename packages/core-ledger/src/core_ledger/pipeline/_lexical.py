"""Matching the query's words."""

from dataclasses import dataclass

import numpy as np

from core_ledger._index.writer import Kind
from core_ledger._words import stem, words
from core_ledger.pipeline._state import RecallState


@dataclass(frozen=True, slots=True)
class Lexical:
    """BM25 over passages."""

    name: str = "lexical"

    def __call__(self, state: RecallState) -> None:
        if state.notes.get("settled"):
            return
        view, layout = state.view, state.view.layout
        score, spoken = np.zeros((2, len(layout)))
        for word in dict.fromkeys(words(state.search_text)):
            spoken[view.postings(word, Kind.SPEAKER)] = 1
            if len(view.postings(word, Kind.SPEAKER)) == 0 and (term := stem(word)):
                state.terms[term] = view.idf(term)
        for term, idf in state.terms.items():
            rows = view.postings(term)
            score[rows] += idf * 2.2 / (1 + 1.2 * (0.5 + 0.5 * layout.terms[rows] / layout.mean_terms))
        if score.any():
            score /= score.max()
        padded = np.append(score, 0)
        seeds = state.best_rows(score + 0.01 * spoken)
        state.nominated += [seeds, layout.previous[seeds], layout.following[seeds]]
        best = np.zeros(len(layout.session_terms))
        np.maximum.at(best, layout.session[seeds], score[seeds])
        state.signals["lexical"] = lambda rows: 5 * score[rows]
        state.signals["speaker"] = lambda rows: 2 * spoken[rows]
        state.signals["neighbours"] = lambda rows: (
            2 * padded[layout.previous[rows]] + padded[layout.following[rows]]
        )
        state.signals["session"] = lambda rows: 3 * best[layout.session[rows]]
