"""The scan that anyone would write first."""

import numpy as np

from core_lanes.vectors import Rows


class NumpyStore:
    metrics = ("dot",)

    def __init__(self, dim: int, metric: str) -> None:
        if metric not in self.metrics:
            raise NotImplementedError(f"it ranks by dot, not by {metric}")
        self._rows: Rows = np.empty((0, dim), np.float32)
        self.info = {"numpy": np.__version__}

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes

    def add(self, vectors: Rows) -> None:
        self._rows = np.concatenate([self._rows, vectors])

    def search(self, query: Rows, top_k: int) -> list[int]:
        losses = self._rows @ -query
        best = np.argpartition(losses, top_k)[:top_k] if top_k < len(losses) else np.arange(len(losses))
        return [int(row) for row in best[np.lexsort((best, losses[best]))]]
