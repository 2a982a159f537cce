"""Keeping the capsule from saying one thing many times."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from core_ledger._base.times import UNDATED
from core_ledger._index.ids import Ids, union
from core_ledger._index.terms import spelt
from core_ledger._index.view import View
from core_ledger._ranking.bags import Bags
from core_ledger._recall.claims import TEXT_CEILING
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text.traits import Trait

_MOST_PENALTIES = 8
_FEWEST, _COMPARED = 3, 300
_TEXTS_LOOKED_UP, _TERMS_LOOKED_UP, _MOST_COPIES = 3, 4, 400


@dataclass(frozen=True, slots=True)
class Diversity:
    """A speaker's copies of one text become one excerpt with all their dates. Rewordings give way.

    Two passages that differ in one rare word are often a fact and its update. So the first rewording is free,
    and so is the latest.
    """

    penalty: float = 2.0
    name: str = "diversity"
    needs = frozenset({Product.CANDIDATES})
    gives = frozenset({Product.SELECTION})

    def __call__(self, state: RecallState) -> None:
        ranked = [candidate for candidate in state.ranked() if candidate.score < TEXT_CEILING][:_COMPARED]
        if len(ranked) < _FEWEST:
            return
        view, rows = state.view, np.array([candidate.row for candidate in ranked])
        bags = Bags(view, rows)
        shared = bags.shared_terms()
        # It has the terms of a better one, but for one at the most, and is not made of that one alone.
        alike = np.triu(
            (shared >= bags.sizes - 1) & (shared >= 0.7 * np.maximum(bags.sizes, bags.sizes[:, None])), 1
        )
        if not alike.any():
            return
        copies: dict[str, dict[int, list[Candidate]]] = {}
        counts, involved = alike.sum(axis=0).tolist(), np.flatnonzero(alike.any(axis=0) | alike.any(axis=1))
        order = np.lexsort((rows, view.passages.occurred_at[rows])).argsort()
        is_outlived = ((alike | alike.T) & (order > order[:, None])).sum(axis=1)
        speakers = view.passages.speaker[rows].tolist()
        for place, text in zip(involved.tolist(), view.texts(rows[involved]), strict=True):
            copies.setdefault(_as_said(text), {}).setdefault(speakers[place], []).append(ranked[place])
            if counts[place] > 1 and is_outlived[place]:
                ranked[place].adjust(self.name, -self.penalty * min(counts[place] - 1, _MOST_PENALTIES))
        kept, look_ups = list[Candidate](), _TEXTS_LOOKED_UP
        by_claims = [candidate.row for candidate in state.candidates if candidate.score >= TEXT_CEILING]
        for by_speaker in copies.values():
            merged = []
            for own in by_speaker.values():
                found = np.array([candidate.row for candidate in own])
                if len(own) >= _FEWEST and (look_ups := look_ups - 1) >= 0:
                    found = np.setdiff1d(union(found, _all_copies(view, own[0].row)), by_claims)
                merged.append(_merged(state, own[0], found))
            kept += self._of_few_speakers(state, merged)
        gone = set(rows[involved].tolist()).union(*((each.row, *each.repeats) for each in kept))
        state.candidates = [candidate for candidate in state.candidates if candidate.row not in gone] + kept

    def _of_few_speakers(self, state: RecallState, said: list[Candidate]) -> Iterable[Candidate]:
        """The best, and one more with the others' dates. But "I live in Porto" differs for each speaker."""
        best, *others = said
        if not others or state.view.passages.traits[best.row] & (Trait.FIRST_PERSON | Trait.TELLS_OWN):
            return said
        rest = _merged(state, others[0], np.array([r for each in others for r in (each.row, *each.repeats)]))
        rest.adjust(self.name, min(0, best.score - self.penalty - rest.score))
        return best, rest


def _as_said(text: str) -> str:
    """Signs count: "-5" is no copy of "5", nor is a question a copy of a statement."""
    return " ".join(text.casefold().replace(", ", " ").split()).rstrip(".!。！")


def _all_copies(view: View, row: int) -> Ids:
    """Among the latest that have its rarest terms. Not every copy was a candidate."""
    passages = view.passages
    own = passages.term_ids_of(np.array([row]))[0]
    rarest = own[view.counts(own).argsort(kind="stable")[:_TERMS_LOOKED_UP]]
    rows = view.all_of(list(spelt(view.db, view.namespace, rarest.tolist()).values()), _MOST_COPIES)
    rows = rows[
        (passages.speaker[rows] == passages.speaker[row]) & (passages.wording[rows] == passages.wording[row])
    ]
    said = _as_said(view.text(row))
    copies: Ids = rows[np.array([_as_said(text) == said for text in view.texts(rows)], bool)]
    return copies


def _merged(state: RecallState, best: Candidate, rows: Ids) -> Candidate:
    """It stands where it was last said, so that what was said in between does not seem to end it."""
    if len(rows) == 1:
        return best
    passages = state.view.passages
    ordered = rows[np.lexsort((rows, passages.occurred_at[rows], passages.offset[rows] != UNDATED))].tolist()
    row = best.row if best.span or state.question.time.intent == "historical" else ordered[-1]
    ordered.remove(row)
    return replace(best, row=row, event_id=state.view.event_id(row), repeats=tuple(ordered))
