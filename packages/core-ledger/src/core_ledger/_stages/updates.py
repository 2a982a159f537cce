"""Bringing along what was said later about the same thing."""

from dataclasses import dataclass

import numpy as np

from core_ledger._index.layout import Mask, Rows, Scores
from core_ledger._recall.claims import BACKGROUND, TEXT_CEILING
from core_ledger._recall.match import HELD, Bags, summed
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text.traits import Trait

_STEP = 0.01
_CORRECTED, _CHAIN = 2, 2
_COMMONEST_TERM = 200
_LEAST_LINK, _WITHOUT_CHANGE = 0.08, 0.6
_RESTATED = 8
_LEAST_LIKENESS, _LEAST_KEPT = 0.1, 0.8


@dataclass(frozen=True, slots=True)
class Updates:
    """The best passages bring their corrections, and for the present give way to restatements."""

    name: str = "updates"
    needs = frozenset({Product.CANDIDATES})
    gives = frozenset({Product.SELECTION})

    def __call__(self, state: RecallState) -> None:
        intent, ranked = state.question.time.intent, state.ranked()
        if intent == "historical" or not state.leads:
            return
        if intent == "current":
            self._put_restatements_first(state, [c for c in ranked if c.score < TEXT_CEILING])
        for candidate in ranked[:_CORRECTED]:
            row, score = candidate.row, min(candidate.score, BACKGROUND + 1)
            for _ in range(_CHAIN):
                rows, links = _corrections(state, row)
                if links.max(initial=0) < _LEAST_LINK:
                    break
                row, score = int(rows[np.lexsort((rows, links))[-1]]), score - _STEP
                if candidate.score >= BACKGROUND and state.view.event(state.view.event_id(row)).claims:
                    break  # Between claims, their own times decide.
                state.admit(row, score, self.name, weighed_as=candidate.row)

    def _put_restatements_first(self, state: RecallState, ranked: list[Candidate]) -> None:
        """A restatement is worded alike, by the same speaker, and meets what the earlier passage met."""
        if len(ranked) < 2 or (match := state.match("terms")) is None:
            return
        layout, rows = state.view.layout, np.array([candidate.row for candidate in ranked])
        likeness = Bags(layout, rows).likeness(_RESTATED)
        sources, holds = rows[: len(likeness), None], match.steps[:, rows] >= HELD
        met = holds[:, : len(likeness)].T * match.weights
        again = (likeness >= _LEAST_LIKENESS) & (met @ holds > _LEAST_KEPT * met.sum(axis=1, keepdims=True))
        again &= (layout.speaker_key[rows] == layout.speaker_key[sources]) & _is_later(state, rows, sources)
        # Within a conversation, people go on about a thing rather than restate it.
        again &= (layout.session[rows] != layout.session[sources]) | (layout.previous[rows] < 0)
        latest = np.lexsort((rows, layout.occurred_at[rows])).argsort()
        scores = [candidate.score for candidate in ranked]
        for place in np.flatnonzero(again.any(axis=1)).tolist():
            row = int(rows[np.where(again[place], latest, -1).argmax()])
            state.admit(row, scores[place] + _STEP, self.name, weighed_as=ranked[place].row)


def _corrections(state: RecallState, row: int) -> tuple[Rows, Scores]:
    """A correction seldom repeats the question's words, but it does repeat the rare ones of what it corrects.

    Gives later passages, each with the chance of reaching it by picking a term and another passage with it.
    """
    layout = state.view.layout
    keys, (size,) = layout.term_keys(np.array([row]))
    others = layout.document_frequency(keys) - 1
    shared = (others > 0) & (others < _COMMONEST_TERM)
    which, rows = layout.holders(keys[shared])
    later = _is_later(state, rows, row)
    rows = rows[later]
    places = np.sort(rows).searchsorted(rows)
    links = summed(places, 1 / others[shared][which[later]], len(rows))[places]
    links /= np.sqrt(size * np.maximum(layout.terms[rows], 1))
    return rows, (links * np.where(layout.traits[rows] & Trait.CHANGE, 1, _WITHOUT_CHANGE)).round(6)


def _is_later(state: RecallState, rows: Rows, than: Rows | int) -> Mask:
    layout = state.view.layout
    gaps = layout.occurred_at[rows] - layout.occurred_at[than]
    later: Mask = (gaps > 0) | ((gaps == 0) & (layout.sequence[rows] > layout.sequence[than]))
    later &= layout.traits[rows] & Trait.ONLY_ASKS == 0
    return later if state.eligible is None else later & state.eligible[rows]
