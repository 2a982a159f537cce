"""Letting a passage borrow from the turns beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.layout import Rows, Scores
from core_ledger._index.turns import Turns
from core_ledger._search.dense import Likeness
from core_ledger._search.lexical import Matches
from core_ledger._search.scores import weighted_sum
from core_ledger._search.word_match import WordLikeness
from core_ledger._text.traits import Trait
from core_ledger.pipeline._state import RecallState

_NOMINATED_STEPS = 3
_WIDE_STEPS, _DENSE_STEPS = 6, 3
_FADE = 0.85
_SECOND_BEFORE_FADE = 0.7
_ENOUGH_SESSIONS = 10


@dataclass(frozen=True, slots=True)
class Neighbours:
    """A reply seldom repeats the words of its question, and a story is told over several short turns."""

    name: str = "neighbours"

    def __call__(self, state: RecallState) -> None:
        if matches := state.notes.get("lexical"):
            _lend_terms(state, matches)
        if likeness := state.notes.get("dense"):
            _lend_likeness(state, likeness)
        if words := state.notes.get("word-match"):
            _lend_words(state, words)


def _lend_terms(state: RecallState, matches: Matches) -> None:
    layout, turns, signals = state.view.layout, state.view.layout.turns, state.signals
    _nominate_around(state, matches.seeds)
    score, nearby = turns.best(matches.score), _Nearby(turns, matches.steps)
    signals["neighbours.answers"] = lambda rows: (
        score[turns.previous[rows]] * layout.has(layout.previous[turns.first[rows]], Trait.ENDS_ASKING)
    )
    signals["neighbours.next"] = lambda rows: score[turns.following[rows]]
    signals["neighbours.second_before"] = lambda rows: score[turns.previous[turns.previous[rows]]]
    weights = [term.idf for term in matches.terms]
    signals["neighbours.lead_up"] = partial(nearby.lead_up, weights)
    if len(layout.session_terms) >= _ENOUGH_SESSIONS:
        weights = [term.session_idf(layout) for term in matches.terms]
    signals["neighbours.window"] = partial(nearby.window, weights)


def _lend_likeness(state: RecallState, likeness: Likeness) -> None:
    turns, signals = state.view.layout.turns, state.signals
    _nominate_around(state, likeness.seeds)
    like = turns.best(likeness.score)
    signals["neighbours.dense_next"] = lambda rows: like[turns.following[rows]]
    signals["neighbours.dense_second_before"] = lambda rows: like[turns.previous[turns.previous[rows]]]
    signals["neighbours.dense_window"] = partial(_Nearby(turns, likeness.score).best, _DENSE_STEPS)


def _lend_words(state: RecallState, words: WordLikeness) -> None:
    turns, signals = state.view.layout.turns, state.signals
    # Not before ranking: `words.steps` covers only the rows nominated when it is first read.
    nearby = cache(lambda: _Nearby(turns, words.steps))
    signals["neighbours.words_lead_up"] = lambda rows: nearby().lead_up(words.weights, rows)
    signals["neighbours.words_window"] = lambda rows: nearby().window(words.weights, rows)


def _nominate_around(state: RecallState, seeds: Rows) -> None:
    turns = state.view.layout.turns
    before, after = (_walk(links, seeds, _NOMINATED_STEPS) for links in (turns.previous, turns.following))
    state.nominated.append(turns.rows(np.concatenate([turns.first[seeds], *before, *after])))


def _walk(links: Rows, rows: Rows, steps: int) -> list[Rows]:
    """The turns that lie one, two and more steps along the links; -1 past the end of a session."""
    reached = []
    for _ in range(steps):
        rows = links[rows]
        reached.append(rows)
    return reached


class _Nearby:
    """How well each part of the question is met near a row, given how well each row meets it."""

    def __init__(self, turns: Turns, by_row: NDArray[np.uint8] | Scores) -> None:
        self._turns, self._by_row, self._by_turn = turns, by_row, turns.best(by_row)

    def lead_up(self, weights: Sequence[float], rows: Rows) -> Scores:
        """The match of a passage read together with the two turns before it."""
        first, second = (self._by_turn[..., turns] for turns in _walk(self._turns.previous, rows, 2))
        earlier = np.maximum(first, _SECOND_BEFORE_FADE * second)
        return weighted_sum(np.maximum(self._own(rows), earlier), weights)

    def window(self, weights: Sequence[float], rows: Rows) -> Scores:
        """The match when each part may come from any turn nearby."""
        return weighted_sum(self.best(_WIDE_STEPS, rows), weights)

    def best(self, steps: int, rows: Rows) -> Scores:
        """The best within so many turns, fading with distance."""
        best, fade = self._own(rows), 1.0
        before, after = (_walk(links, rows, steps) for links in (self._turns.previous, self._turns.following))
        for earlier, later in zip(before, after, strict=True):
            fade *= _FADE
            best = np.maximum(best, fade * np.maximum(self._by_turn[..., earlier], self._by_turn[..., later]))
        return best

    def _own(self, rows: Rows) -> Scores:
        own: Scores = np.maximum(self._by_row[..., rows], _FADE * self._by_turn[..., self._turns.first[rows]])
        return own
