"""Letting a passage borrow from the turns beside it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._index.layout import Scores
from core_ledger._recall.match import REACH, Match, Shortlist, scaled, some_best, walk
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.traits import Trait

_LEADS = {"terms": 2.2, "vector": 1.0, "words": 1.0}
_SEEDS = 300
# What a passage lends to the one, two and more after it, and to those before it.
_LENT_ON, _LENT_BACK = np.array([0.9, 0.7, 0.5, 0.4]), np.array([0.7, 0.6, 0.45])
_FADE = 0.85 ** np.arange(1, 7)
_SECOND_BEFORE = 0.7
_BURST = 3
_SPREADS = {reach: np.exp(-np.arange(reach) / reach) for reach in (3, REACH)}


@dataclass(frozen=True, slots=True)
class Neighbours:
    """A reply seldom repeats the words of its question, and a story is told over several short turns."""

    name: str = "neighbours"
    needs = frozenset({Product.MATCHES})
    gives = frozenset({Product.LEADS})

    def __call__(self, state: RecallState) -> None:
        layout = state.view.layout
        lead = np.zeros(len(layout) + 1)
        for match in state.matches:
            seeds, lent = some_best(match.score, _SEEDS), np.zeros(len(lead))
            for links, shares in ((layout.following, _LENT_ON), (layout.previous, _LENT_BACK)):
                reached = walk(links, seeds, len(shares))
                np.maximum.at(lent, reached.ravel(), (shares[:, None] * match.score[seeds]).ravel())
            lead += _LEADS.get(match.kind, 1.0) * lent
        state.leads[self.name] = lead
        state.signals.append(partial(_signals, tuple(state.matches)))


def _signals(matches: tuple[Match, ...], best: Shortlist) -> dict[str, Scores]:
    layout, before, after = best.layout, best.before[: len(_FADE)], best.after[: len(_FADE)]
    recent = before[:_BURST]
    asked = (layout.traits[recent] & Trait.ENDS_ASKING != 0) & (recent >= 0)
    asked &= layout.speaker_key[recent] != layout.speaker_key[best.rows]
    asked_lately = asked * _FADE[:_BURST, None] ** 3
    signals = {"neighbours.reply": asked_lately.max(axis=0)}
    for match in matches:
        earlier, later = match.score[before], match.score[after]
        own, steps_before = match.steps[:, best.rows], match.steps[:, before]
        lead_up = np.maximum(np.maximum(own, steps_before[:, 0]), _SECOND_BEFORE * steps_before[:, 1])
        nearby = (np.maximum(steps_before, match.steps[:, after]) * _FADE[:, None]).max(axis=1)
        found = {
            "previous": earlier[0],
            "second_before": earlier[1],
            "next": later[0],
            "second_after": later[1],
            "answers": (earlier[:_BURST] * asked_lately).max(axis=0),
            "earlier": scaled(_FADE @ earlier),
            "later": scaled(_FADE @ later),
            # Each part of the question may be met by another turn.
            "lead_up": scaled(match.weights @ lead_up),
            "window": scaled(match.weights @ np.maximum(own, nearby)),
        }
        signals |= {f"neighbours.{match.kind}.{name}": values for name, values in found.items()}
    share = np.zeros(len(layout) + 1)
    share[best.rows] = best.share
    for side, rows in (("before", best.before), ("after", best.after)):
        shares = share[rows]
        for reach, spread in _SPREADS.items():
            signals[f"neighbours.crowd_{side}_{reach}"] = np.sqrt(spread @ shares[:reach])
    return signals
