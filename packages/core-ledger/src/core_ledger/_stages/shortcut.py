"""Cutting the ranking off where claims have answered."""

from dataclasses import dataclass

import numpy as np

from core_ledger._index.layout import Mask
from core_ledger._recall.claims import BACKGROUND
from core_ledger._recall.state import Product, RecallState
from core_ledger._text import english
from core_ledger._text.traits import Trait

_REMARKS = 6


@dataclass(frozen=True, slots=True)
class Shortcut:
    """Where claims are the record, keeps what they put forward and the passages by or about the entities.

    Once claims have answered, only a few of those stay, which carry no claim. A reply brings its question.
    """

    name: str = "shortcut"
    needs = frozenset({Product.CANDIDATES})
    uses = frozenset({Product.PATHS})
    gives = frozenset({Product.SELECTION})

    def __call__(self, state: RecallState) -> None:
        if not state.paths or not state.claims.is_the_record:
            return
        view, claims, layout = state.view, state.claims, state.view.layout
        stated = {fact.event for fact in claims.shown}
        kept = [c for c in state.candidates if c.event_id in stated or c.score >= BACKGROUND - 2]
        rows, about = {candidate.row for candidate in kept}, _about_the_entities(state)
        rest = [c for c in state.ranked() if c.row not in rows and about[c.row]]
        if claims.answers(state.paths):
            view.load(candidate.event_id for candidate in rest)
            rest = [candidate for candidate in rest if not view.event(candidate.event_id).claims][:_REMARKS]
        state.candidates = kept + rest
        for candidate in kept:
            asked = int(layout.previous[candidate.row])
            if candidate.score >= BACKGROUND and asked >= 0 and layout.traits[asked] & Trait.ONLY_ASKS:
                state.admit(asked, BACKGROUND, self.name)


def _about_the_entities(state: RecallState) -> Mask:
    view, names = state.view, [mention.name for mention in state.claims.mentions]
    if not set(names).isdisjoint(english.SELF_NAMES):  # The asker's own words need not name them.
        return np.ones(len(view.layout), bool)
    return view.mask(*map(view.about, names), *(speaker.rows for speaker in state.question.speakers))
