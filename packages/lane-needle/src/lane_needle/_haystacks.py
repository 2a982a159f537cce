"""Seeded entries with needles among them, made with arithmetic whose bits never vary."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from core_lanes.seeded import Seeded
from core_lanes.vector_data import unit_vectors
from core_lanes.vectors import BLADES, Rows, ordered_sum

DIM = len(BLADES)

# A query lies within 0.004 of its needle and at least 0.02 from any other point. That gap is several
# times float32's rounding under every metric, so a miss is never a near-tie.
_CLEARING = 0.025
_NUDGE = 0.002


def needle_rows(size: int, depths: Sequence[int], each: int) -> dict[int, list[int]]:
    """For each depth, a run of rows there. In a small store the runs may overlap."""
    each = min(each, size)
    starts = {depth: (size - each) * depth // 100 for depth in depths}
    return {depth: list(range(start, start + each)) for depth, start in starts.items()}


def nudged(random: Seeded, needles: Rows) -> Rows:
    """Each needle, moved in a random direction by a twentieth of its length."""
    wide = needles.astype(np.float64)
    lengths = np.sqrt(ordered_sum(wide * wide))[:, None]
    moved = wide + unit_vectors(random, *needles.shape) * lengths / 20
    largest = np.finfo(np.float32).max
    rows: Rows = moved.clip(-largest, largest).astype(np.float32)
    return rows


def conformal_haystack(random: Seeded, size: int, needles: Sequence[int]) -> tuple[Rows, Rows]:
    """Conformal points from a cube, and for each needle a query that is near it and equals no entry."""
    places = 2 * random.uniform((size, 3)) - 1
    settled: list[int] = []
    for needle in sorted(set(needles)):
        while settled and _too_near(places[settled], places[needle]).any():
            places[needle] = 2 * random.uniform(3) - 1
        settled.append(needle)
    suspects = np.setdiff1d(np.arange(size), settled)
    while len(suspects):
        crowding, moved = np.zeros(len(suspects), np.bool_), np.asfortranarray(places[suspects])
        for needle in settled:
            crowding |= _too_near(moved, places[needle])
        suspects = suspects[crowding]
        places[suspects] = 2 * random.uniform((len(suspects), 3)) - 1
    signs = 2 * random.integers(2, (len(needles), 3)) - 1
    nudges = signs * (1 + random.uniform((len(needles), 3))) * (_NUDGE / 2)
    return _embed(places), _embed(places[list(needles)] + nudges)


def _too_near(places: NDArray[np.float64], centre: NDArray[np.float64]) -> NDArray[np.bool_]:
    x, y, z = (places - centre).T
    near: NDArray[np.bool_] = x * x + y * y + z * z < _CLEARING * _CLEARING
    return near


def _embed(places: NDArray[np.float64]) -> Rows:
    """Under `cga`, two of these score -d²/2."""
    squares = ordered_sum(places * places)
    points = np.zeros((len(places), DIM), np.float32)
    points[:, 1:4], points[:, 4], points[:, 5] = places, (squares - 1) / 2, (squares + 1) / 2
    return points
