"""The entries projected onto the null cone: a derived view, which recall never reads."""

import numpy as np

from core_vault._algebra import Multivector, null_project
from core_vault._inputs import Indices
from core_vault._table import Table


class Projection:
    def __init__(self, interval: int) -> None:
        self._interval = interval
        self._points: Multivector = np.empty((0, 32))
        self._size = 0

    @property
    def cycles(self) -> int:
        return self._size // self._interval

    def follow(self, table: Table) -> None:
        """Cover the table's whole intervals, projecting only entries that were not covered before."""
        due = table.size - table.size % self._interval
        if due > len(self._points):
            grown = np.empty((max(due, 2 * len(self._points)), 32))
            grown[: self._size] = self._points[: self._size]
            self._points = grown
        self._size = min(self._size, due)
        for start, stop in table.spans(self._size, due):
            self._points[start:stop] = null_project(table.rows(start, stop))
            self._size = stop

    def wipe(self, indices: Indices) -> None:
        self._points[indices[indices < self._size]] = 0

    def point(self, index: int) -> Multivector | None:
        return self._points[index].copy() if index < self._size else None
