"""Comparing passages by the words that they share."""

from functools import cached_property

import numpy as np

from core_ledger._index.ids import Ids, Scores, spanned
from core_ledger._index.view import View
from core_ledger._ranking.bm25 import idf

# The idf assumes at least this many passages. Otherwise every word of a tiny namespace would seem common.
_FEWEST_PASSAGES = 100


class Bags:
    """Some passages as sets of terms. An *entry* is one term of one passage."""

    def __init__(self, view: View, ids: Ids) -> None:
        self._view = view
        self.terms, self.sizes = view.passages.term_ids_of(ids)
        self.owners = np.repeat(np.arange(len(ids)), self.sizes)
        """For each entry, the position of its passage."""
        # One sort of terms packed with their positions is several times as fast as numpy.unique.
        packed = np.sort(self.terms << 31 | np.arange(len(self.terms)))
        self._by_term, ascending = packed & (2**31 - 1), packed >> 31
        is_first = np.ones(len(packed), bool)
        is_first[1:] = ascending[1:] != ascending[:-1]
        self._starts = np.flatnonzero(is_first)
        self.distinct, self.places = ascending[self._starts], np.empty(len(packed), np.intp)
        self.places[self._by_term] = is_first.cumsum() - 1
        """For each entry, the place of its term in `distinct`."""

    @cached_property
    def idf(self) -> Scores:
        """For each entry, its term's inverse document frequency."""
        return idf(self._view.counts(self.distinct), max(self._view.size, _FEWEST_PASSAGES))[self.places]

    def shared_terms(self, count: int | None = None, weights: Scores | None = None) -> Scores:
        """How many terms each of the first passages shares with every passage, or their weight."""
        passages = len(self.sizes)
        count = passages if count is None else min(count, passages)
        places = self.places[: self.sizes[:count].sum()]
        fellows = np.bincount(self.places)[places]
        others = self._by_term[spanned(self._starts[places], fellows)]
        cells = np.repeat(self.owners[: len(places)] * passages, fellows) + self.owners[others]
        shared = np.bincount(cells, None if weights is None else weights[others], count * passages)
        return shared.reshape(count, passages).astype(np.float64, copy=False)

    def likeness(self, count: int) -> Scores:
        """The tf-idf cosine of each of the first passages with every one; 0 with itself."""
        passages, weights = len(self.sizes), self.idf * self.idf
        norms = np.sqrt(np.bincount(self.owners, weights, passages)) + 1e-9
        cosines: Scores = self.shared_terms(count, weights) / (norms * norms[:count, None])
        cosines.ravel()[:: passages + 1] = 0
        return cosines
