"""How well some passages meet the parts of a question."""

from collections.abc import Sequence

import numpy as np

from core_ledger._index.ids import Ids, Scores
from core_ledger._ranking.portable import dot

HELD = 0.6
"""An impact this high means that the passage has the word itself. A related word seldom scores so much."""
# A look-up table beats binary search while it has at most this many entries for each id looked up.
_TABLE_ENTRIES_PER_ID = 40


def scaled(values: Scores) -> Scores:
    """The values divided by the greatest."""
    greatest = values.max(initial=0)
    return values / greatest if greatest > 0 else values


def summed(places: Ids, values: Scores, count: int) -> Scores:
    """The sum of the values at each of `count` places."""
    return np.bincount(places, values, count).astype(np.float64, copy=False)


def best_places(scores: Scores, count: int) -> Ids:
    """The places of the highest scores, best first. Ties go to the later place."""
    scores = scores.round(6)
    if len(scores) < 4 * count or not count:
        return scores.argsort(kind="stable")[: -count - 1 : -1]
    places = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return places[scores[places].argsort(kind="stable")[: -count - 1 : -1]]


def places_in(ascending: Ids, ids: Ids) -> Ids:
    """Where each id stands in a list that is not empty; one past the list's end if it is not there."""
    if (highest := int(ascending[-1])) < _TABLE_ENTRIES_PER_ID * ids.size:
        # Every higher id, and -1, is looked up in the last entry.
        table = np.full(highest + 2, len(ascending))
        table[ascending] = np.arange(len(ascending))
        return table[np.minimum(ids, highest + 1)]
    places = ascending.searchsorted(ids)
    places[ascending.take(places, mode="clip") != ids] = len(ascending)
    return places


def first_equal(values: Ids) -> Ids:
    """A number under `len(values)` for each value, the same for equal ones."""
    return np.sort(values).searchsorted(values)


class Match:
    """One way of meeting the question: by its terms, by its words' vectors, or by its one vector.

    It holds the passages that match, and no others. Every other passage scores 0.
    """

    def __init__(self, kind: str, weights: Scores, ids: Ids, impacts: Scores) -> None:
        self.kind = kind
        self.parts: Sequence[str] = ()
        """What to call each part of the question in an explanation."""
        self.weights = weights
        """For each part of the question."""
        self.ids = ids
        """Ascending."""
        self._impacts = np.concatenate([impacts, np.zeros((len(weights), 1))], axis=1)
        self._scores = scaled(dot(weights, self._impacts))
        self.impacts, self.scores = self._impacts[:, :-1], self._scores[:-1]
        """How strongly each of `ids` meets each part, and the whole question. The best score is 1."""

    def places(self, ids: Ids) -> Ids:
        return places_in(self.ids, ids) if len(self.ids) else np.zeros_like(ids)

    def score(self, ids: Ids) -> Scores:
        return self._scores[self.places(ids)]

    def impacts_of(self, ids: Ids) -> Scores:
        """A row for each part of the question, and a column for each passage."""
        return self._impacts.take(self.places(ids), axis=1)

    def at(self, ids: Ids) -> tuple[Scores, Scores]:
        """`score` and `impacts_of` together."""
        places = self.places(ids)
        return self._scores[places], self._impacts.take(places, axis=1)

    def coverage(self, ids: Ids) -> Scores:
        """The share of the question that each passage meets, from 0 to 1."""
        return dot(self.weights / self.weights.sum(), np.minimum(self.impacts_of(ids), 1))

    def best(self, count: int) -> Ids:
        places = best_places(self.scores, count)
        return self.ids[places[self.scores[places] > 0]]
