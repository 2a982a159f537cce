"""Letting a passage borrow from its session."""

from dataclasses import dataclass

import numpy as np

from core_ledger._index.layout import Layout, Scores
from core_ledger._search.dense import Likeness
from core_ledger._search.lexical import Matches
from core_ledger._search.scores import scaled, weighted_sum
from core_ledger._search.word_match import WordLikeness
from core_ledger.pipeline._state import RecallState

_NOMINATED_SESSIONS = 6
_LONGEST_NOMINATED_SESSION = 100
_K1, _B = 1.2, 0.6


@dataclass(frozen=True, slots=True)
class Sessions:
    """Scores each session as one document, and lends that score to its passages."""

    name: str = "sessions"

    def __call__(self, state: RecallState) -> None:
        layout = state.view.layout
        matches: Matches | None = state.notes.get("lexical")
        likeness: Likeness | None = state.notes.get("dense")
        words: WordLikeness | None = state.notes.get("word-match")
        if matches:
            bm25, coverage = _session_scores(layout, matches)
            state.signals["sessions.bm25"] = lambda rows: bm25[layout.session[rows]]
            state.signals["sessions.coverage"] = lambda rows: coverage[layout.session[rows]]
            short = layout.session_passages <= _LONGEST_NOMINATED_SESSION
            best = np.argsort(-(bm25 * short).round(6), kind="stable")[:_NOMINATED_SESSIONS]
            chosen = np.zeros(len(bm25), bool)
            chosen[best] = (bm25 * short)[best] > 0
            state.nominated.append(np.flatnonzero(chosen[layout.session]))
        if likeness:
            nearest = np.zeros(len(layout.session_terms))
            np.maximum.at(nearest, layout.session[likeness.seeds], likeness.score[likeness.seeds])
            state.signals["sessions.dense"] = lambda rows: nearest[layout.session[rows]]
        if words:
            state.signals["sessions.words"] = lambda rows: _closest_words(layout, words)[layout.session[rows]]


def _closest_words(layout: Layout, words: WordLikeness) -> Scores:
    """For each session, the match when each word of the question may come from any of its passages."""
    closest = np.zeros((len(words.weights), len(layout.session_terms)))
    sessions = layout.session[words.rows]
    for of_sessions, of_rows in zip(closest, words.steps[:, words.rows].astype(np.float64), strict=True):
        np.maximum.at(of_sessions, sessions, of_rows)
    return weighted_sum(closest, words.weights)


def _session_scores(layout: Layout, matches: Matches) -> tuple[Scores, Scores]:
    count = len(layout.session_terms)
    length = 1 - _B + _B * layout.session_terms / max(1.0, int(layout.session_terms.sum()) / count)
    bm25, coverage = np.zeros((2, count))
    for position, (term, rows) in enumerate(zip(matches.terms, matches.touched, strict=True)):
        idf = term.session_idf(layout)
        strength = np.minimum(matches.strength_of(position, rows), 1.0)
        frequency = np.bincount(layout.session[rows], strength, count)
        bm25 += idf * frequency / (frequency + _K1 * length)
        strongest = np.zeros(count)
        np.maximum.at(strongest, layout.session[rows], strength)
        coverage += idf * strongest
    return scaled(bm25), scaled(coverage)
