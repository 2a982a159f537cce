"""English words of like meaning, from a table that `benchmarks.related_words` made with the default model."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TERMS = Path(__file__).with_name("related.txt")
TABLE = TERMS.with_suffix(".npy")
STEPS = 100
"""Likeness is a cosine, kept in hundredths."""
VECTORS = TERMS.with_name("word_vectors.npy")
DIMENSIONS = 128
_UNKNOWN_WORD_WEIGHT = 20


class _Table(NamedTuple):
    places: dict[str, int]
    terms: list[str]
    """The commonest first."""
    nearest: NDArray[np.uint16]
    likeness: NDArray[np.uint8]


@cache
def _table() -> _Table:
    # Mapped, since a cold recall reads only a few rows.
    terms, rows = TERMS.read_text("utf-8").split(), np.asarray(np.load(TABLE, mmap_mode="r"))
    return _Table(dict(zip(terms, range(len(terms)), strict=True)), terms, rows["nearest"], rows["likeness"])


@cache
def _vectors() -> NDArray[np.int8]:
    return np.asarray(np.load(VECTORS, mmap_mode="r"))


def word_vectors(terms: Sequence[str]) -> NDArray[np.int8]:
    """A row for each stem, longer for a rarer one.

    A name, a number or a word of another language gets signs from its hash, and so is like itself alone.
    """
    known = _table().places
    places = np.array([known.get(term, -1) for term in terms], np.intp)
    vectors, unknown = _vectors()[places], np.flatnonzero(places < 0)
    hashes = (hashlib.blake2b(terms[n].encode(), digest_size=DIMENSIONS // 8) for n in unknown.tolist())
    bits = np.unpackbits(np.frombuffer(b"".join(each.digest() for each in hashes), np.uint8))
    vectors[unknown] = _UNKNOWN_WORD_WEIGHT * (2 * bits.view(np.int8).reshape(-1, DIMENSIONS) - 1)
    return vectors


def is_english(term: str) -> bool:
    return term in _table().places


def is_everyday(term: str) -> bool:
    """Among the thousand commonest."""
    return _table().places.get(term, 1000) < 1000


def rank(term: str) -> int:
    """How many terms are commoner. One that the table lacks comes after all."""
    return _table().places.get(term, len(_table().terms))


def related_rows(terms: list[str]) -> tuple[list[int], list[str], NDArray[np.float64]]:
    """The positions of the terms that the table knows; their related words; and a row of likenesses for each.

    The words of one term follow those of another, the nearest first.
    """
    table = _table()
    known = [position for position, term in enumerate(terms) if term in table.places]
    places = [table.places[terms[position]] for position in known]
    nearest = list(map(table.terms.__getitem__, table.nearest[places].ravel().tolist()))
    return known, nearest, table.likeness[places] / STEPS


def related_terms(term: str) -> dict[str, float]:
    """The stems nearest in meaning to a stem, each with its likeness from 0 to 1."""
    table = _table()
    if (place := table.places.get(term)) is None:
        return {}
    nearest = map(table.terms.__getitem__, table.nearest[place].tolist())
    return dict(zip(nearest, (table.likeness[place] / STEPS).tolist(), strict=True))


@lru_cache(maxsize=4096)
def stand_ins(term: str) -> Mapping[str, float]:
    """The term and those that it may mean, nearest first, each with what it is worth in the term's place."""
    related = related_terms(term).items()
    return {term: 1.0} | {other: 0.8 * min(1.0, 2 * (likeness - 0.15)) for other, likeness in related}
