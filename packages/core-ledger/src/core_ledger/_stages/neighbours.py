"""Letting a passage borrow from the turns beside it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._index.ids import Ids, Scores
from core_ledger._index.view import View
from core_ledger._ranking.match import Match, places_in, scaled
from core_ledger._ranking.portable import dot, exp, power
from core_ledger._ranking.shortlist import REACH, Shortlist
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.traits import Trait

_WEIGHTS = {"terms": 2.2, "vector": 1.0, "words": 1.0}
# The share of its score that a passage borrows from each of the four before it, then the three after it.
_BEFORE, _AFTER = 4, 3
_BORROWED = np.array([0.9, 0.7, 0.5, 0.4, 0.7, 0.6, 0.45])[:, None]
_FADE = power(0.85, np.arange(1, 7))
_SECOND_BEFORE = 0.7
_BURST = 3
_FADE_OF_A_QUESTION = power(_FADE[:_BURST, None], 3)
_SPREADS = {reach: exp(-np.arange(reach) / reach) for reach in (3, REACH)}


@dataclass(frozen=True, slots=True)
class Neighbours:
    """A reply seldom repeats the words of its question, and a story is told over several short turns."""

    name: str = "neighbours"
    needs = frozenset({Product.MATCHES})
    gives = frozenset({Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        state.scorers[self.name] = partial(_borrowed, state.view, tuple(state.matches))
        state.features.append(partial(_features, tuple(state.matches)))


def _borrowed(view: View, matches: tuple[Match, ...], ids: Ids) -> Scores:
    near = np.concatenate([view.walk("previous", ids, _BEFORE), view.walk("following", ids, _AFTER)])
    each = (_WEIGHTS.get(match.kind, 1.0) * (_BORROWED * match.score(near)).max(axis=0) for match in matches)
    return sum(each, np.zeros(len(ids)))


def _features(matches: tuple[Match, ...], best: Shortlist) -> dict[str, Scores]:
    passages, reach, recent = best.view.passages, len(_FADE), best.before[:_BURST]
    asked = passages.traits[recent] & Trait.ENDS_ASKING != 0
    asked_lately = (asked & (passages.speaker[recent] != passages.speaker[best.ids])) * _FADE_OF_A_QUESTION
    features = {"neighbours.reply": asked_lately.max(axis=0)}
    # The speaker's own last turn, or the one just before, names what "it" is.
    is_own = passages.speaker[recent[:2]] == passages.speaker[best.ids]
    refers_to = np.maximum(is_own, np.array([[0.5], [0.0]])) * best.has(Trait.REFERS_BACK)
    near = np.concatenate([best.ids[None], best.before[:reach], best.after[:reach]])
    for match in matches:
        scores, impacts = match.at(near)
        earlier, later = scores[1 : reach + 1], scores[reach + 1 :]
        own, before, after = impacts[:, 0], impacts[:, 1 : reach + 1], impacts[:, reach + 1 :]
        lead_up = np.maximum(np.maximum(own, before[:, 0]), _SECOND_BEFORE * before[:, 1])
        nearby = (np.maximum(before, after) * _FADE[:, None]).max(axis=1)
        found = {
            "previous": earlier[0],
            "second_before": earlier[1],
            "next": later[0],
            "second_after": later[1],
            "answers": (earlier[:_BURST] * asked_lately).max(axis=0),
            "goes_on": (earlier[:2] * refers_to).max(axis=0),
            "earlier": scaled(dot(_FADE, earlier)),
            "later": scaled(dot(_FADE, later)),
            # Each part of the question may be met by another turn.
            "lead_up": scaled(dot(match.weights, lead_up)),
            "window": scaled(dot(match.weights, np.maximum(own, nearby))),
        }
        features |= {f"neighbours.{match.kind}.{name}": values for name, values in found.items()}
    order = best.ids.argsort()
    listed, share = best.ids[order], np.append(best.share[order], 0)
    for side, ids in (("before", best.before), ("after", best.after)):
        shares = share[places_in(listed, ids[:, order])]
        for width, spread in _SPREADS.items():
            features[f"neighbours.crowd_{side}_{width}"] = crowd = np.empty(len(order))
            crowd[order] = np.sqrt(dot(spread, shares[:width]))
    return features
