"""Cutting the ranking off where claims are the record."""

from dataclasses import dataclass
from itertools import compress, repeat

import numpy as np

from core_ledger._ranking.match import summed
from core_ledger._recall.claims import BACKGROUND, TEXT_CEILING
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text.related import stand_ins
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
    gives = frozenset({Product.SELECTION, Product.CUT_OFF})

    def cuts_off(self, state: RecallState) -> bool:
        claims = state.claims
        return bool(state.paths) and claims.is_the_record and claims.is_of_one_among_many

    def __call__(self, state: RecallState) -> None:
        if not (state.paths and state.claims.is_the_record):
            return
        view, claims = state.view, state.claims
        is_answered = claims.answers(state.paths)
        if not (is_answered or claims.is_of_one_among_many):
            return
        stated = {fact.event for fact in claims.shown}
        kept = [c for c in state.candidates if c.event_id in stated or c.score >= TEXT_CEILING]
        rows = {candidate.row for candidate in kept}
        rest = self._remarks(state, is_answered) if claims.is_of_one_among_many else state.ranked()
        about = claims.is_about(np.array([candidate.row for candidate in rest], np.intp))
        rest = [candidate for candidate in compress(rest, about) if candidate.row not in rows]
        if is_answered:  # A passage with a claim has had its say through that claim.
            view.load(candidate.event_id for candidate in rest[: 3 * _REMARKS])
            rest = [c for c in rest[: 3 * _REMARKS] if not view.event(c.event_id).claims]
        state.candidates = kept + rest[: _REMARKS if is_answered else _REMARKS_IN_DOUBT]
        asked = view.previous(np.array([each.row for each in kept if each.score >= BACKGROUND], np.intp))
        for row in asked[view.passages.traits[asked] & Trait.ONLY_ASKS != 0].tolist():
            state.admit(row, BACKGROUND, self.name)

    def _remarks(self, state: RecallState, is_answered: bool) -> list[Candidate]:
        """The entities' passages with a word for what is asked, nearest first; in doubt, the rest too."""
        view, claims = state.view, state.claims
        rows, wanted = claims.rows_about[-_REMARKS_COMPARED:], dict[str, float]()
        for word in claims.words:
            wanted |= stand_ins(word.term)
        worth = dict(zip(view.passages.term_ids(list(wanted)).tolist(), wanted.values(), strict=True))
        keys, sizes = view.passages.term_ids_of(rows)
        met = np.fromiter(map(worth.get, keys.tolist(), repeat(0.0)), float, len(keys))
        scores = summed(np.repeat(np.arange(len(rows)), sizes), met, len(rows)).round(6)
        order = np.lexsort((-rows, -scores))[: np.count_nonzero(scores) if is_answered else None]
        found = zip(rows[order[: 4 * _REMARKS]].tolist(), scores[order].tolist(), strict=False)
        return [
            Candidate(row, view.event_id(row), 2 * score - 2, {self.name: 2 * score - 2})
            for row, score in found
        ]
