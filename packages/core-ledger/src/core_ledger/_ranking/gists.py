"""What a passage is about, as a vector: the sum of its words' vectors, or what a model made of it.

A gist is a row of whole numbers with a length of about 256. Their products add up exactly, in any order.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.ids import Ids, Scores, union
from core_ledger._index.terms import spelt
from core_ledger._index.view import View
from core_ledger._text.related import DIMENSIONS, word_vectors

Gists: TypeAlias = NDArray[np.float32]

_LENGTH = 256
# A few passages may all be on one topic, so their centre is drawn towards zero.
_UNRELATED_PASSAGES = 8
_KEPT_BYTES = DIMENSIONS + 150


def of_unit_vectors(vectors: NDArray[np.floating[Any]]) -> Gists:
    gists: Gists = np.rint(vectors * _LENGTH).astype(np.float32, copy=False)
    return gists


def of_terms(terms: Sequence[str]) -> Gists:
    """One row."""
    return _summed(word_vectors(terms), np.array([len(terms)])).astype(np.float32)


def of_passages(view: View, ids: Ids) -> Gists:
    """By their words. A gist depends on its passage alone, so it is kept for later recalls."""
    reader, listed = view.passages, ids.tolist()
    kept: dict[int, bytes] = reader.kept.setdefault("gists", {})
    if unread := sorted(set(listed).difference(kept)):
        terms, sizes = reader.term_ids_of(np.array(unread))
        distinct = union(terms)
        spellings = spelt(view.db, view.namespace, distinct.tolist())
        vectors = word_vectors([spellings.get(term, "") for term in distinct.tolist()])
        made = _summed(vectors[distinct.searchsorted(terms)], sizes)
        kept.update(zip(unread, map(bytes, made), strict=True))
        reader.other_bytes += _KEPT_BYTES * len(unread)
    joined = b"".join(map(kept.__getitem__, listed))
    return np.frombuffer(joined, np.int8).reshape(-1, DIMENSIONS).astype(np.float32)


class Space:
    """Some passages' gists, compared apart from what they all have in common."""

    def __init__(self, gists: Gists) -> None:
        self._gists = gists
        self._centre = np.rint(
            gists.sum(axis=0, keepdims=True) / np.float32(len(gists) + _UNRELATED_PASSAGES)
        )
        self.usual = _cosines(self._centre, gists)[0]
        """How like the others each passage is."""

    def nearness(self, others: Gists) -> Scores:
        """A row for each of `others`: about its cosine with each passage."""
        others = others - self._centre
        found: Scores = _cosines(others, self._gists) - _cosines(others, self._centre)
        return found

    def likeness(self, places: Ids) -> Scores:
        """The same for some of the passages, with 0 for each with itself."""
        found = self.nearness(self._gists[places])
        found[np.arange(len(places)), places] = 0
        return found


def _cosines(some: Gists, others: Gists) -> Scores:
    found: Scores = np.einsum("kd,nd->kn", some, others).astype(np.float64) / _LENGTH**2
    return found


def _summed(vectors: NDArray[np.int8], sizes: Ids) -> NDArray[np.int8]:
    """Of each run of rows."""
    sums, filled = np.zeros((len(sizes), DIMENSIONS)), sizes > 0
    sums[filled] = np.add.reduceat(vectors, (sizes.cumsum() - sizes)[filled], dtype=np.int32)
    lengths = np.sqrt(np.square(sums).sum(axis=1, keepdims=True))
    gists: NDArray[np.int8] = np.rint(sums * _LENGTH / np.maximum(lengths, 1)).clip(-127, 127).astype(np.int8)
    return gists
