"""English words of like meaning, from a table that `benchmarks.related_words` made with the default model."""

from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TERMS = Path(__file__).with_name("related.txt")
TABLE = TERMS.with_suffix(".npy")
STEPS = 100
"""Likeness is a cosine, kept in hundredths."""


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
