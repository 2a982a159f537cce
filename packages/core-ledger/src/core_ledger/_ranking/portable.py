"""Arithmetic that gives the same bits on every processor, and uses one core.

numpy's own `log`, `exp` and `power` differ in the last bit between instruction sets, and that can reorder two
passages of equal score. Its matrix products go to BLAS, which adds in any order and wakes threads. So ranking
uses only these functions, and the operations that IEEE 754 defines exactly.
"""

import numpy as np
from numpy.typing import ArrayLike

from core_ledger._index.ids import Scores

_STEP_BITS = 12
_STEPS = 2**_STEP_BITS
_LN_2 = 0.6931471805599453
_ROUNDER = 1.5 * 2**32


def on_grid(values: ArrayLike) -> Scores:
    """Rounded to multiples of 2**-20, so that sums of their products are exact, in any order, up to 8192."""
    rounded: Scores = np.add(values, _ROUNDER, dtype=np.float64) - _ROUNDER
    return rounded


# numpy fills these tables, but rounding removes its last-bit differences: no entry is near a boundary.
_LOGS = on_grid(np.log(np.maximum(np.arange(_STEPS), 1) / (_STEPS // 2))) - _LN_2
_POWERS_OF_TWO = on_grid(np.exp2(np.arange(_STEPS) / _STEPS))


def log(values: ArrayLike) -> Scores:
    """Of numbers above zero, to within 0.0005."""
    fractions, exponents = np.frexp(np.asarray(values, np.float64))
    found: Scores = _LOGS[(fractions * _STEPS).astype(np.intp)] + exponents * _LN_2
    return found


def exp(values: ArrayLike) -> Scores:
    """To within one part in 5,000."""
    steps = np.multiply(values, _STEPS / _LN_2).astype(np.int64)
    found: Scores = np.ldexp(_POWERS_OF_TWO[steps & (_STEPS - 1)], (steps >> _STEP_BITS).astype(np.intc))
    return found


def power(values: ArrayLike, exponent: ArrayLike) -> Scores:
    return exp(np.multiply(log(values), exponent))


def dot(weights: ArrayLike, rows: ArrayLike) -> Scores:
    """`weights @ rows`, for one or several rows of weights."""
    weights = on_grid(weights)
    product: Scores = np.einsum(
        "i,i...->..." if weights.ndim == 1 else "ki,i...->k...", weights, on_grid(rows)
    )
    return product
