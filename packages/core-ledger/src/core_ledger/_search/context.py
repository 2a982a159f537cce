"""Letting a passage borrow from what surrounds it: the turns beside it, and its session."""

from dataclasses import dataclass

import numpy as np

from core_ledger._index.layout import Layout, Rows, Scores
from core_ledger._index.traits import Trait
from core_ledger._search.dense import Likeness
from core_ledger._search.lexical import Matches, scaled
from core_ledger.pipeline._state import RecallState

_NOMINATED_STEPS = 3
_WIDE_STEPS, _WIDE_FADE = 6, 0.85
_SECOND_BEFORE_FADE = 0.7
_ENOUGH_SESSIONS = 10
_DENSE_STEPS = 3
_NOMINATED_SESSIONS = 6
_LONGEST_NOMINATED_SESSION = 100
_K1, _B = 1.2, 0.6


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
            state.signals["neighbours.lead_up"] = lambda rows: _lead_up(layout, matches, rows)
            state.signals["neighbours.window"] = lambda rows: _window(layout, matches, rows)
        if likeness:
            like = likeness.score
            state.signals["neighbours.dense_next"] = lambda rows: like[layout.following[rows]]
            state.signals["neighbours.dense_second_before"] = lambda rows: like[
                layout.previous[layout.previous[rows]]
            ]
            state.signals["neighbours.dense_window"] = lambda rows: _dense_window(layout, like, rows)


def _lead_up(layout: Layout, matches: Matches, rows: Rows) -> Scores:
    """The match of a passage read together with the two before it."""
    first, second = _walk(layout.previous, rows, 2)
    earlier = np.maximum(matches.strength(first), _SECOND_BEFORE_FADE * matches.strength(second))
    return _summed(np.maximum(matches.strength(rows), earlier), [term.idf for term in matches.terms])


def _window(layout: Layout, matches: Matches, rows: Rows) -> Scores:
    """The match when each term may come from any passage nearby, fading with distance."""
    strength, fade = matches.strength(rows), 1.0
    before, after = _walk(layout.previous, rows, _WIDE_STEPS), _walk(layout.following, rows, _WIDE_STEPS)
    for earlier, later in zip(before, after, strict=True):
        fade *= _WIDE_FADE
        strength = np.maximum(strength, fade * np.maximum(matches.strength(earlier), matches.strength(later)))
    by_session = len(layout.session_terms) >= _ENOUGH_SESSIONS
    return _summed(strength, [term.session_idf(layout) if by_session else term.idf for term in matches.terms])


def _summed(strength: Scores, weights: list[float]) -> Scores:
    """Added term by term: a matrix product's order of addition would differ between machines."""
    total = np.zeros(strength.shape[1])
    for weight, values in zip(weights, strength, strict=True):
        total += weight * values
    return scaled(total)


def _dense_window(layout: Layout, like: Scores, rows: Rows) -> Scores:
    best, fade = like[rows], 1.0
    before, after = _walk(layout.previous, rows, _DENSE_STEPS), _walk(layout.following, rows, _DENSE_STEPS)
    for earlier, later in zip(before, after, strict=True):
        fade *= _WIDE_FADE
        best = np.maximum(best, fade * np.maximum(like[earlier], like[later]))
    return best


@dataclass(frozen=True, slots=True)
class Sessions:
    """Scores each session as one document, and lends that score to its passages."""

    name: str = "sessions"

    def __call__(self, state: RecallState) -> None:
        layout = state.view.layout
        matches: Matches | None = state.notes.get("lexical")
        likeness: Likeness | None = state.notes.get("dense")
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
