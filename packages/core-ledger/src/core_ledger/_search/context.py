"""Letting a passage borrow from what surrounds it: the turns beside it, and its session."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from core_ledger._index.layout import Layout, Rows, Scores
from core_ledger._index.traits import Trait
from core_ledger._search.dense import Likeness
from core_ledger._search.lexical import Matches
from core_ledger._search.scores import scaled, weighted_sum
from core_ledger._search.word_match import WordLikeness
from core_ledger.pipeline._state import RecallState

_NOMINATED_STEPS = 3
_WIDE_STEPS, _WIDE_FADE = 6, 0.85
_SECOND_BEFORE_FADE = 0.7
_ENOUGH_SESSIONS = 10
_DENSE_STEPS = 3
_NOMINATED_SESSIONS = 6
_LONGEST_NOMINATED_SESSION = 100
_K1, _B = 1.2, 0.6

Strength: TypeAlias = Callable[[Rows], Scores]
"""Given rows, how well each meets each part of the question; 0 for row -1."""


def _walk(links: Rows, rows: Rows, steps: int) -> list[Rows]:
    """The rows that lie one, two and more steps along the links; -1 past the end of a session."""
    reached = []
    for _ in range(steps):
        rows = links[rows]
        reached.append(rows)
    return reached


@dataclass(frozen=True, slots=True)
class Neighbours:
    """A reply seldom repeats the words of its question, and a story is told over several short turns."""

    name: str = "neighbours"

    def __call__(self, state: RecallState) -> None:
        layout = state.view.layout
        matches: Matches | None = state.notes.get("lexical")
        likeness: Likeness | None = state.notes.get("dense")
        words: WordLikeness | None = state.notes.get("word-match")
        for seeds in [found.seeds for found in (matches, likeness) if found]:
            for links in (layout.previous, layout.following):
                state.nominated += _walk(links, seeds, _NOMINATED_STEPS)
        if matches:
            score = matches.score
            state.signals["neighbours.answers"] = lambda rows: (
                score[layout.previous[rows]] * layout.has(layout.previous[rows], Trait.ENDS_ASKING)
            )
            state.signals["neighbours.next"] = lambda rows: score[layout.following[rows]]
            state.signals["neighbours.second_before"] = lambda rows: score[
                layout.previous[layout.previous[rows]]
            ]
            state.signals["neighbours.lead_up"] = lambda rows: _lead_up(
                layout, matches.strength, [term.idf for term in matches.terms], rows
            )
            state.signals["neighbours.window"] = lambda rows: _window(
                layout, matches.strength, _session_weights(layout, matches), rows
            )
        if likeness:
            like = likeness.score
            state.signals["neighbours.dense_next"] = lambda rows: like[layout.following[rows]]
            state.signals["neighbours.dense_second_before"] = lambda rows: like[
                layout.previous[layout.previous[rows]]
            ]
            state.signals["neighbours.dense_window"] = lambda rows: _best_nearby(
                layout, like.__getitem__, rows, _DENSE_STEPS
            )
        if words:
            state.signals["neighbours.words_lead_up"] = partial(
                _lead_up, layout, words.strength, words.weights
            )
            state.signals["neighbours.words_window"] = partial(_window, layout, words.strength, words.weights)


def _lead_up(layout: Layout, strength: Strength, weights: Sequence[float], rows: Rows) -> Scores:
    """The match of a passage read together with the two before it."""
    first, second = _walk(layout.previous, rows, 2)
    earlier = np.maximum(strength(first), _SECOND_BEFORE_FADE * strength(second))
    return weighted_sum(np.maximum(strength(rows), earlier), weights)


def _window(layout: Layout, strength: Strength, weights: Sequence[float], rows: Rows) -> Scores:
    """The match when each term may come from any passage nearby, fading with distance."""
    return weighted_sum(_best_nearby(layout, strength, rows, _WIDE_STEPS), weights)


def _session_weights(layout: Layout, matches: Matches) -> list[float]:
    by_session = len(layout.session_terms) >= _ENOUGH_SESSIONS
    return [term.session_idf(layout) if by_session else term.idf for term in matches.terms]


def _best_nearby(layout: Layout, strength: Strength, rows: Rows, steps: int) -> Scores:
    best, fade = strength(rows), 1.0
    before, after = _walk(layout.previous, rows, steps), _walk(layout.following, rows, steps)
    for earlier, later in zip(before, after, strict=True):
        fade *= _WIDE_FADE
        best = np.maximum(best, fade * np.maximum(strength(earlier), strength(later)))
    return best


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
    for of_sessions, of_rows in zip(closest, words.strength(words.rows), strict=True):
        np.maximum.at(of_sessions, layout.session[words.rows], of_rows)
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
