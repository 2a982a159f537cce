"""Bringing along what was said later about the same thing."""

from dataclasses import dataclass

import numpy as np

from core_ledger._index.layout import Mask, Rows, Scores
from core_ledger._recall.claims import BACKGROUND
from core_ledger._recall.match import STEPS, summed
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.traits import Trait

_COMMONEST_TERM = 200
_WITHOUT_CHANGE = 0.6
_CHAIN = 2
_STEP = 0.01


@dataclass(frozen=True, slots=True)
class Updates:
    """A correction seldom repeats the question's words, but it does repeat the rare ones of what it corrects.

    Each of the best passages brings the later one that shares most of those, and that one brings its own.
    """

    sources: int = 3
    least_link: float = 0.15
    name: str = "updates"
    needs = frozenset({Product.CANDIDATES})
    gives = frozenset({Product.SELECTION})

    def __call__(self, state: RecallState) -> None:
        if state.question.time.intent == "historical":
            return
        for candidate in state.ranked()[: self.sources]:
            # What a claim answers is settled by claims; its correction, with none, comes after.
            row, score = candidate.row, min(candidate.score, BACKGROUND + 1)
            for _ in range(_CHAIN):
                rows, links = _later_alike(state, row)
                if links.max(initial=0) < self.least_link:
                    break
                row = int(rows[np.lexsort((rows, links))[-1]])
                score += _STEP if _says_it_again(state, row, candidate.row) else -_STEP
                state.admit(row, score, self.name, weighed_as=candidate.row)


def _later_alike(state: RecallState, row: int) -> tuple[Rows, Scores]:
    """Later passages, each with the chance of reaching it by picking a term and another passage with it."""
    layout = state.view.layout
    keys, (size,) = layout.term_keys(np.array([row]))
    others = layout.document_frequency(keys) - 1
    shared = (others > 0) & (others < _COMMONEST_TERM)
    which, rows = layout.holders(keys[shared])
    later = _is_later(state, rows, row)
    rows, places = np.unique(rows[later], return_inverse=True)
    links = summed(places, 1 / others[shared][which[later]], len(rows))
    links /= np.sqrt(size * np.maximum(layout.terms[rows], 1))
    return rows, (links * np.where(layout.traits[rows] & Trait.CHANGE, 1, _WITHOUT_CHANGE)).round(6)


def _is_later(state: RecallState, rows: Rows, row: int) -> Mask:
    layout = state.view.layout
    gaps = layout.occurred_at[rows] - layout.occurred_at[row]
    later: Mask = (gaps > 0) | ((gaps == 0) & (layout.sequence[rows] > layout.sequence[row]))
    later &= layout.traits[rows] & Trait.ONLY_ASKS == 0
    return later if state.eligible is None else later & state.eligible[rows]


def _says_it_again(state: RecallState, row: int, source: int) -> bool:
    """The same speaker, with all of the question that the earlier one has: then the later one goes first."""
    match, speakers = state.match("terms"), state.view.layout.speaker_key
    if match is None or speakers[row] != speakers[source]:
        return False
    holds = match.steps[:, [source, row]] >= 0.6 * STEPS
    return bool(holds[:, 0].any() and (holds[:, 1] >= holds[:, 0]).all())
