"""Arithmetic that the text signals share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.layout import Scores


def scaled(values: Scores) -> Scores:
    best = float(values.max(initial=0.0))
    result: Scores = values / best if best > 0 else values
    return result


def weighted_sum(strength: Scores | NDArray[np.uint8], weights: Sequence[float]) -> Scores:
    """Scaled, and added term by term: a matrix product's order of addition would differ between machines."""
    total = np.zeros(strength.shape[1])
    for weight, values in zip(weights, strength, strict=True):
        total += weight * values.astype(np.float64, copy=False)
    return scaled(total)
