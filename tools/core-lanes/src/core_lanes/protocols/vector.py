"""The vector-store protocol."""

import operator
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from core_lanes.protocols._driver import Driver

__all__ = ["VectorDriver", "VectorStore"]


class VectorStore(Protocol):
    """Its factory may name `dim`, `metric` and `folder`."""

    def add(self, vectors: NDArray[np.float32], /) -> None:
        """Append rows. They are numbered from 0 in order of arrival."""

    def search(self, query: NDArray[np.float32], top_k: int, /) -> Sequence[int]:
        """The numbers of the best rows, best first."""


class VectorDriver(Driver):
    required = ("add", "search")

    def add(self, vectors: NDArray[np.float32]) -> None:
        self.call("add", vectors)

    def search(self, query: NDArray[np.float32], top_k: int) -> list[int]:
        answer = self.call("search", query, top_k)
        try:
            return [operator.index(row) for row in answer]
        except TypeError:
            raise self.nonsense("search", answer, "a sequence of row numbers") from None
