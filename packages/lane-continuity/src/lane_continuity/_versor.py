"""The lane's own check of a Cl(4,1) versor. It takes nothing from the system but 32 numbers."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

_BLADES = [sum(1 << axis for axis in axes) for grade in range(6) for axes in combinations(range(5), grade)]
_NEGATIVE_AXIS = 1 << 4
_NOT_A_NUMBER = 1e300
"""Stands for NaN and infinity, which evidence cannot hold."""


def _sign(left: int, right: int) -> int:
    """The sign of blade `left` times the reverse of blade `right`."""
    swaps = sum(((left >> shift) & right).bit_count() for shift in range(1, 5))
    grade = right.bit_count()
    return -1 if (swaps + grade * (grade - 1) // 2 + bool(left & right & _NEGATIVE_AXIS)) % 2 else 1


_SIGNS = np.array([[_sign(left, right) for right in _BLADES] for left in _BLADES])
_PRODUCTS = np.bitwise_xor.outer(_BLADES, _BLADES).ravel()


def versor_condition(versor: Sequence[float]) -> float:
    """The norm of V·reverse(V) - 1."""
    with np.errstate(all="ignore"):
        product = np.bincount(_PRODUCTS, (np.outer(versor, versor) * _SIGNS).ravel())
    return distance(product.tolist(), [1.0] + [0.0] * 31)


def distance(first: Sequence[float], second: Sequence[float]) -> float:
    length = math.dist(first, second)
    return length if math.isfinite(length) else _NOT_A_NUMBER
