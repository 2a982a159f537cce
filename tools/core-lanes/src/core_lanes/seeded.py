"""Random draws that are the same bits under any Python, numpy and machine.

numpy promises a stable stream only for its bit generators, and Python only for `random()`, so all
that is here is built on those two with exact arithmetic.
"""

import math
import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from core_lanes._base.canonical import digest

__all__ = ["Seeded"]

T = TypeVar("T")
Shape = int | tuple[int, ...]


class Seeded:
    """An independent stream for each list of labels: `Seeded(seed, "queries", size)`."""

    def __init__(self, *labels: int | str) -> None:
        seed = int(digest(labels), 16)
        self._scalars = random.Random(seed)
        self._words = np.random.PCG64(seed)

    def random(self) -> float:
        """Uniform in [0, 1)."""
        return self._scalars.random()

    def below(self, limit: int) -> int:
        return int(self.random() * limit)

    def choice(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def sample(self, items: Iterable[T], count: int) -> list[T]:
        """`count` different members of `items`, or all of them if there are fewer."""
        pool = list(items)
        for place in range(min(count, len(pool))):
            other = place + self.below(len(pool) - place)
            pool[place], pool[other] = pool[other], pool[place]
        return pool[:count]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        pool = list(items)
        return self.sample(pool, len(pool))

    def uniform(self, shape: Shape) -> NDArray[np.float64]:
        """An array uniform in [0, 1)."""
        return (self._raw(shape) >> np.uint64(11)).astype(np.float64) * 2.0**-53

    def integers(self, limit: int, shape: Shape) -> NDArray[np.int64]:
        """An array uniform over 0 to `limit` - 1."""
        return (self.uniform(shape) * limit).astype(np.int64)

    def bell(self, shape: Shape) -> NDArray[np.float64]:
        """A bell-shaped array with mean 0 and variance 1: each entry sums four uniform draws.

        A true Gaussian needs a logarithm, whose last bit differs between maths libraries.
        """
        total = self.uniform(shape)
        for _ in range(3):
            total += self.uniform(shape)
        return (total - 2.0) * math.sqrt(3.0)

    def _raw(self, shape: Shape) -> NDArray[np.uint64]:
        return np.asarray(self._words.random_raw(shape), dtype=np.uint64)
