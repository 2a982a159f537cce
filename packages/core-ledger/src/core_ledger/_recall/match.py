"""How well passages meet the parts of a question, and the shortlist on which fusion takes a closer look."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.layout import Layout, Rows, Scores

STEPS = 100
HELD = 60
"""In steps: a term in the longest passage has more, and a related word in most has less."""
REACH = 12
"""How many passages on each side count as near."""

_SHARPNESS = 1.2
# In a namespace of a few passages, a word in all of them is still not a common word.
_FEWEST_PASSAGES = 100


def scaled(values: Scores) -> Scores:
    """So that the greatest is 1."""
    greatest = values.max(initial=0)
    return values / greatest if greatest > 0 else values


def summed(places: Rows, values: Scores, count: int) -> Scores:
    """The sum of the values at each of `count` places."""
    return np.bincount(places, values, count).astype(np.float64, copy=False)


def best_rows(scores: Scores, count: int) -> Rows:
    """Up to `count` rows with the highest scores above zero, best first. Ties go to the later row."""
    rows = some_best(scores, count)
    return rows[scores[rows].round(6).argsort(kind="stable")[: -count - 1 : -1]]


def some_best(scores: Scores, count: int) -> Rows:
    """As `best_rows`, in no order, and with all that tie for the last place."""
    rows = np.flatnonzero(scores > 0)
    if len(rows) <= count:
        return rows
    rounded = scores[rows].round(6)
    best: Rows = rows[rounded >= np.partition(rounded, -count)[-count]]
    return best


def walk(links: Rows, rows: Rows, steps: int) -> Rows:
    """Step by row, the passages that lie one, two and more links away; -1 past the end of a session."""
    reached = np.empty((steps, len(rows)), np.intp)
    for step in range(steps):
        rows = reached[step] = links[rows]
    return reached


class Match:
    """One way of meeting the question: by its terms, by its words' vectors, or by its one vector."""

    def __init__(self, kind: str, weights: Scores, steps: NDArray[np.uint8]) -> None:
        self.kind = kind
        self.weights = weights
        """For each part of the question."""
        self.steps = steps
        """Part by row, in hundredths. A last column of zeros answers for row -1."""
        places = np.flatnonzero(steps != 0)
        self.parts, self.rows = np.divmod(places, steps.shape[1])
        self.strengths: Scores = steps.ravel()[places] / STEPS
        """With `parts` and `rows`, the entries of `steps` that are not zero."""
        self.score = scaled(summed(self.rows, weights[self.parts] * self.strengths, steps.shape[1]))
        """By row; the best is 1."""

    def coverage(self, rows: Rows) -> Scores:
        """The share of the question that each row meets, from 0 to 1."""
        met: Scores = self.weights @ np.minimum(self.steps[:, rows], STEPS) / (STEPS * self.weights.sum())
        return met


class Bags:
    """Some passages as sets of terms."""

    def __init__(self, layout: Layout, rows: Rows) -> None:
        self.keys, self.sizes = layout.term_keys(rows)
        self.owners = np.repeat(np.arange(len(rows)), self.sizes)
        """For each key, the position of its passage."""
        # One sort of keys packed with their positions is several times as fast as numpy.unique.
        packed = np.sort(self.keys.astype(np.int64) << 31 | np.arange(len(self.keys)))
        ascending = packed >> 31
        is_first = np.ones(len(packed), bool)
        is_first[1:] = ascending[1:] != ascending[:-1]
        self.distinct, self.places = ascending[is_first], np.empty(len(packed), np.intp)
        self.places[packed & (2**31 - 1)] = is_first.cumsum() - 1
        self._layout = layout

    @cached_property
    def idf(self) -> Scores:
        """For each key."""
        frequencies = self._layout.document_frequency(self.distinct.astype(np.uint32))
        return idf(frequencies, max(len(self._layout), _FEWEST_PASSAGES))[self.places]

    def shared_terms(self) -> Scores:
        """For each two passages, how many terms they share."""
        is_shared = np.bincount(self.places, minlength=1) > 1
        held = np.zeros((len(self.sizes), is_shared.sum() + 1), np.float32)
        held[self.owners, np.where(is_shared, is_shared.cumsum() - 1, -1)[self.places]] = 1
        held[:, -1] = 0
        shared: Scores = held @ held.T
        return shared

    def likeness(self, count: int) -> Scores:
        """The tf-idf cosine of each of the first passages with every one; 0 with itself."""
        passages, weights = len(self.sizes), self.idf**2
        count = min(count, passages)
        end = self.sizes[:count].sum()
        # Only the terms of the first passages can be shared with them, so only those get a column.
        column = np.full(len(self.distinct), end)
        column[self.places[:end]] = np.arange(end)
        held = np.zeros((passages, end + 1))
        held[self.owners, column[self.places]] = self.idf
        norms = np.sqrt(np.bincount(self.owners, weights, passages)) + 1e-9
        cosines: Scores = held[:count, :end] @ held[:, :end].T / (norms * norms[:count, None])
        cosines.ravel()[:: passages + 1] = 0
        return cosines


def idf(document_frequency: Rows, passages: int) -> Scores:
    """BM25's inverse document frequency."""
    values: Scores = np.log((passages + 1) / (np.minimum(document_frequency, passages) + 0.5))
    return values


@dataclass(frozen=True)
class Shortlist:
    """The passages with the best leads, best first."""

    layout: Layout
    rows: Rows
    lead: Scores

    @cached_property
    def share(self) -> Scores:
        """By their leads, each one's chance of being the passage that is wanted."""
        odds: Scores = np.exp(_SHARPNESS * (self.lead - self.lead.max()))
        odds /= odds.sum()
        return odds

    @cached_property
    def before(self) -> Rows:
        return walk(self.layout.previous, self.rows, REACH)

    @cached_property
    def after(self) -> Rows:
        return walk(self.layout.following, self.rows, REACH)

    @cached_property
    def bags(self) -> Bags:
        return Bags(self.layout, self.rows)

    def has(self, trait: int) -> Scores:
        found: Scores = (self._traits & trait != 0) * 1.0
        return found

    @cached_property
    def _traits(self) -> Rows:
        return self.layout.traits[self.rows]

    def share_of_fellows(self, groups: Rows) -> Scores:
        """For each passage, the `share` of the others in its group."""
        places = np.sort(groups).searchsorted(groups)
        fellows: Scores = np.maximum(np.bincount(places, self.share)[places] - self.share, 0)
        return fellows
