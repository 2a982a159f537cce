"""Seeded unit versors of Cl(4,1), made with + - * / and square roots so that their bits never vary."""

import numpy as np
from numpy.typing import NDArray

from core_lanes.seeded import Seeded
from core_lanes.vectors import BLADES, Rows

Columns = dict[tuple[int, ...], NDArray[np.float64]]
"""A batch of multivectors: for each blade that occurs, its component in each of them."""

_ROWS_AT_ONCE = 8192


def versors(random: Seeded, count: int) -> Rows:
    """Products of four or five unit vectors, so that even and odd versors are equally likely."""
    rows = np.empty((count, len(BLADES)), np.float32)
    for start in range(0, count, _ROWS_AT_ONCE):
        size = min(_ROWS_AT_ONCE, count - start)
        even: Columns = {(): np.ones(size)}
        for _ in range(4):
            even = _times_vector(even, _unit_vectors(random, size))
        odd = _times_vector(even, _unit_vectors(random, size))
        is_odd = random.uniform(size) < 0.5
        columns = [odd[axes] * is_odd if len(axes) % 2 else even[axes] * ~is_odd for axes in BLADES]
        rows[start : start + size] = np.array(columns, np.float32).T
    return rows


def _unit_vectors(random: Seeded, size: int) -> NDArray[np.float64]:
    """Five rows of components; each column squares to +1."""
    vectors = random.uniform((5, size)) - 0.5
    x, y, z, w, boost = vectors
    vectors[:4] *= np.sqrt((1 + boost * boost) / (x * x + y * y + z * z + w * w))
    return vectors


def _times_vector(left: Columns, vectors: NDArray[np.float64]) -> Columns:
    product: Columns = {}
    for axes, values in left.items():
        for axis, component in enumerate(vectors, 1):
            blade = tuple(sorted(set(axes) ^ {axis}))
            flips = sum(other > axis for other in axes) + (axis == 5 and 5 in axes)
            term = values * component
            if flips % 2:
                np.negative(term, out=term)
            product[blade] = np.add(product[blade], term, out=term) if blade in product else term
    return product
