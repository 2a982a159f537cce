"""The verdict: whether the store seems to have the answer."""

from dataclasses import dataclass

import numpy as np

from core_ledger._base.capsule import Support
from core_ledger._index.ids import among, union
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.related import stand_ins
from core_ledger._text.traits import Trait

_IS_READ = (
    "SELECT claims IS NOT NULL OR EXISTS (SELECT 1 FROM added_claims WHERE event = ?1) "
    "FROM events WHERE id = ?1"
)


@dataclass(frozen=True, slots=True)
class JudgeSupport:
    """Sets `capsule.support`. Where it is "none", the capsule is empty.

    Only claims give "supported". Text that has the question's words may be outdated, or a denial.
    """

    name: str = "support"
    needs = frozenset({Product.CANDIDATES})
    uses = frozenset({Product.SELECTION})
    gives = frozenset({Product.SUPPORT, Product.CUT_OFF})

    def cuts_off(self, state: RecallState) -> bool:
        return state.claims.is_the_record and state.claims.names_a_stranger

    def __call__(self, state: RecallState) -> None:
        state.support = self._verdict(state)

    def _verdict(self, state: RecallState) -> Support:
        claims = state.claims
        # Only claims that are the whole record can show that something is not known.
        if not state.candidates or (
            claims.is_the_record and (claims.names_a_stranger or _lacks_the_attribute(state))
        ):
            return "none"
        if state.paths and state.claims.answers(state.paths):
            stated = {fact.event for fact in state.claims.shown}
            if stated := stated.intersection(candidate.event_id for candidate in state.candidates):
                state.grounds = [stated, *_unread_successor(state, stated)]
                return "supported"
        return "partial"


def _unread_successor(state: RecallState, stated: set[int]) -> list[set[int]]:
    """The speaker's best later statement that has no claims and that no model has read. It may end theirs."""
    if state.question.is_of_the_past:
        return []
    view, ranked = state.view, state.ranked()
    passages, rows = view.passages, np.array([candidate.row for candidate in ranked])
    own = rows[[candidate.event_id in stated for candidate in ranked]]
    is_later = passages.occurred_at[rows] > passages.occurred_at[own].max()
    is_news = passages.traits[rows] & (Trait.OF_ONESELF | Trait.CHANGE) != 0
    for row in rows[is_later & is_news & np.isin(passages.speaker[rows], passages.speaker[own])].tolist():
        if not view.db.execute(_IS_READ, (view.event_id(row),)).get:
            return [{view.event_id(row)}]
    return []


def _lacks_the_attribute(state: RecallState) -> bool:
    """The question names it plainly, as in "Ana's blood type", and nothing by or about Ana comes near it."""
    words = state.claims.words
    if len(words) < 2 or not all(word.possessed and word.phrase == words[0].phrase for word in words):
        return False
    if not state.paths or any(path.steps for path in state.paths):
        return False
    passages = state.view.passages
    asked = passages.term_ids([term for word in words for term in stand_ins(word.term)])
    rows = np.array([candidate.row for candidate in state.candidates])
    return not among(passages.term_ids_of(rows)[0], union(asked)).any()
