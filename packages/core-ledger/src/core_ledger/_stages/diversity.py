"""Keeping the capsule from saying one thing many times."""

from dataclasses import dataclass

import numpy as np

from core_ledger._ranking.bags import Bags
from core_ledger._recall.claims import TEXT_CEILING
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text.traits import Trait
from core_ledger._text.words import words

_MOST_PENALTIES = 4
_FEWEST, _COMPARED = 3, 300


@dataclass(frozen=True, slots=True)
class Diversity:
    """Of copies of one text, only the best and the latest stay. A rewording of a better passage gives way.

    Two passages that differ in one rare word are often a fact and its update, so the first rewording is free.
    """

    penalty: float = 2.0
    name: str = "diversity"
    needs = frozenset({Product.CANDIDATES})
    gives = frozenset({Product.SELECTION})

    def __call__(self, state: RecallState) -> None:
        ranked = [candidate for candidate in state.ranked() if candidate.score < TEXT_CEILING][:_COMPARED]
        if len(ranked) < _FEWEST:
            return
        passages = state.view.passages
        bags = Bags(state.view, np.array([candidate.row for candidate in ranked]))
        shared = bags.shared_terms()
        # It has the terms of a better one, but for one at the most, and is not made of that one alone.
        alike = np.triu(
            (shared >= bags.sizes - 1) & (shared >= 0.7 * np.maximum(bags.sizes, bags.sizes[:, None])), 1
        )
        if not alike.any():
            return
        copies: dict[tuple[object, ...], list[Candidate]] = {}
        counts, involved = alike.sum(axis=0).tolist(), np.flatnonzero(alike.any(axis=0) | alike.any(axis=1))
        texts = state.view.texts(np.array([ranked[place].row for place in involved], np.intp))
        for place, text in zip(involved.tolist(), texts, strict=True):
            row = ranked[place].row
            # "I live in Porto" is another fact from each speaker.
            speaker = passages.speaker[row] if passages.traits[row] & Trait.FIRST_PERSON else 0
            copies.setdefault((speaker, *words(text)), []).append(ranked[place])
            if counts[place] > 1:
                ranked[place].adjust(self.name, -self.penalty * min(counts[place] - 1, _MOST_PENALTIES))
        times, dropped = passages.occurred_at, set[int]()
        for best, *rest in copies.values():
            latest = max([best, *rest], key=lambda candidate: (times[candidate.row], candidate.row))
            dropped.update(candidate.row for candidate in rest if candidate is not latest)
            if latest is not best:
                latest.adjust(self.name, min(0, best.score - self.penalty - latest.score))
        state.candidates = [candidate for candidate in state.candidates if candidate.row not in dropped]
