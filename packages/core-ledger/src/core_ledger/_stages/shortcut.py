"""Cutting the ranking off where claims are the record."""

from dataclasses import dataclass
from itertools import repeat

import numpy as np

from core_ledger._recall.claims import BACKGROUND, TEXT_CEILING
from core_ledger._recall.match import summed
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text.related import stand_in_keys
from core_ledger._text.traits import Trait

_REMARKS, _REMARKS_IN_DOUBT = 6, 12
_REMARKS_COMPARED = 400


@dataclass(frozen=True, slots=True)
class Shortcut:
    """Keeps what claims put forward, and a few remarks by or about the same entities.

    It applies once claims have answered, and to any question about one entity among many. Then nothing that
    the text stages find would outlast it, so the pipeline spares them the work.
    """

    name: str = "shortcut"
    needs = frozenset({Product.CANDIDATES})
    uses = frozenset({Product.PATHS})
    gives = frozenset({Product.SELECTION})

    def cuts_all_leads(self, state: RecallState) -> bool:
        claims = state.claims
        return bool(state.paths) and claims.is_the_record and claims.is_of_one_among_many

    def __call__(self, state: RecallState) -> None:
        if not (state.paths and state.claims.is_the_record):
            return
        view, claims, layout = state.view, state.claims, state.view.layout
        is_answered = claims.answers(state.paths)
        if not (is_answered or claims.is_of_one_among_many):
            return
        stated = {fact.event for fact in claims.shown}
        kept = [c for c in state.candidates if c.event_id in stated or c.score >= TEXT_CEILING]
        rows, about = {candidate.row for candidate in kept}, view.mask(claims.rows_about)
        rest = self._remarks(state, is_answered) if claims.is_of_one_among_many else state.ranked()
        rest = [candidate for candidate in rest if candidate.row not in rows and about[candidate.row]]
        if is_answered:  # A passage with a claim has had its say through that claim.
            view.load(candidate.event_id for candidate in rest[: 3 * _REMARKS])
            rest = [c for c in rest[: 3 * _REMARKS] if not view.event(c.event_id).claims]
        state.candidates = kept + rest[: _REMARKS if is_answered else _REMARKS_IN_DOUBT]
        for candidate in kept:
            asked = int(layout.previous[candidate.row])
            if candidate.score >= BACKGROUND and asked >= 0 and layout.traits[asked] & Trait.ONLY_ASKS:
                state.admit(asked, BACKGROUND, self.name)

    def _remarks(self, state: RecallState, is_answered: bool) -> list[Candidate]:
        """The entities' passages with a word for what is asked, nearest first; in doubt, the rest too."""
        view, claims = state.view, state.claims
        rows = (
            claims.rows_about
            if state.eligible is None
            else claims.rows_about[state.eligible[claims.rows_about]]
        )
        rows = rows[-_REMARKS_COMPARED:]
        worth: dict[int, float] = {}
        for word in claims.words:
            worth |= stand_in_keys(word.term)
        keys, sizes = view.layout.term_keys(rows)
        met = np.fromiter(map(worth.get, keys.tolist(), repeat(0.0)), float, len(keys))
        scores = summed(np.repeat(np.arange(len(rows)), sizes), met, len(rows)).round(6)
        order = np.lexsort((-rows, -scores))[: np.count_nonzero(scores) if is_answered else None]
        found = zip(rows[order[: 4 * _REMARKS]].tolist(), scores[order].tolist(), strict=False)
        return [
            Candidate(row, view.event_id(row), 2 * score - 2, {self.name: 2 * score - 2})
            for row, score in found
        ]
