"""The vector-store protocol."""

import json
import operator
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any, Protocol

from core_lanes._base.errors import NotCoveredError, SystemFaultError, UsageError
from core_lanes._model.system import System
from core_lanes.protocols._driver import Driver
from core_lanes.vectors import METRICS, Rows

__all__ = ["EXACT_CGA_SCAN", "VectorDriver", "VectorStore"]

EXACT_CGA_SCAN = "exact_cga_inner_scan"
"""The guarantee of ranking by the float64 `cga` sum from left to right, with ties to the lower row."""

_BATCH_ROWS = 100_000
_NO_RESULT = -1


class VectorStore(Protocol):
    """Its factory may name `dim`, `metric` and `folder`.

    >>> import numpy as np
    >>> class MyStore:
    ...     metrics = ("dot",)
    ...     def __init__(self, dim):
    ...         self.rows = np.empty((0, dim), np.float32)
    ...     def add(self, vectors):
    ...         self.rows = np.concatenate([self.rows, vectors])
    ...     def search(self, query, top_k):
    ...         return np.argsort(-(self.rows @ query))[:top_k]

    Optional, on the factory: `metrics`, those of "cga", "dot", "l2" and "cosine" that it can rank by.
    It is measured under the first that suits the data, and under "dot" if it names none.

    Optional, on the store: `close()`; `exact_match = True` if rows equal to the query come first;
    `recall_kind = EXACT_CGA_SCAN` if it makes that guarantee; `nbytes`, its size; and `info`, a
    little JSON for the scorecard.
    """

    def add(self, vectors: Rows, /) -> None:
        """Append rows. They are numbered from 0 in order of arrival."""

    def search(self, query: Rows, top_k: int, /) -> Sequence[int]:
        """The numbers of the best rows, best first, as a list or an array. -1 stands for no result."""


class VectorDriver(Driver):
    """Hands the store copies, so that it may keep or change them."""

    required = ("add", "search")
    resets = True

    def __init__(self, system: System | None, *, dim: int, folder: Path, multivectors: bool = True) -> None:
        """On data that is not `multivectors`, a store is measured under its first metric but `cga`."""
        self.metric = chosen_metric(system, multivectors=multivectors) if system else "dot"
        self.count = 0
        folder.mkdir(parents=True, exist_ok=True)
        super().__init__(system, dim=dim, metric=self.metric, folder=folder)

    @property
    def guarantees_exact_scan(self) -> bool:
        return self.metric == "cga" and bool(self.attribute("recall_kind") == EXACT_CGA_SCAN)

    def add(self, vectors: Rows) -> None:
        """Add in batches; `elapsed_ns` is then their total."""
        total = 0
        for start in range(0, len(vectors), _BATCH_ROWS):
            self.call("add", vectors[start : start + _BATCH_ROWS].copy())
            total += self.elapsed_ns
        self.count += len(vectors)
        self.elapsed_ns = total

    def search(self, query: Rows, top_k: int) -> list[int]:
        answer = self.call("search", query.copy(), top_k)
        if isinstance(answer, Set):
            raise self.nonsense("search", answer, "a list or array, best first; a set has no order")
        try:
            len(answer)  # A generator would do its work outside the timer.
            rows = [row for row in map(operator.index, answer) if row != _NO_RESULT]
        except TypeError:
            raise self.nonsense("search", answer, "a flat list or array of row numbers") from None
        if len(rows) > top_k or len(set(rows)) < len(rows) or not all(0 <= row < self.count for row in rows):
            raise self.nonsense(
                "search", answer, f"at most {top_k} different rows from 0 to {self.count - 1}"
            )
        return rows

    def nbytes(self) -> int | None:
        size = self.attribute("nbytes")
        try:
            return None if size is None else operator.index(size)
        except TypeError:
            raise self.nonsense("nbytes", size, "a whole number") from None

    def info(self) -> dict[str, Any]:
        """The metric that it was measured under, and what it says of itself."""
        info = self.attribute("info", {})
        try:
            return {**json.loads(json.dumps(info, allow_nan=False)), "metric": self.metric}
        except (TypeError, ValueError):
            raise self.nonsense("info", info, "a dict of JSON values") from None


def chosen_metric(system: System, *, multivectors: bool = True) -> str:
    usable = [name for name in METRICS if multivectors or name != "cga"]
    if "metric" in system.options:
        if (chosen := system.options["metric"]) not in usable:
            raise UsageError(
                f"options.{system.name}.metric must be one of {', '.join(usable)}; got {chosen!r}"
            )
        return str(chosen)
    try:
        declared = getattr(system.load(), "metrics", ("dot",))
        names = [declared] if isinstance(declared, str) else list(declared)
    except (Exception, SystemExit) as error:
        raise SystemFaultError(
            f"{system.name}: its factory raised {type(error).__name__}: {error}"
        ) from error
    if known := [name for name in names if name in usable]:
        return str(known[0])
    raise NotCoveredError(f"{system.name}: its metrics {names} include none of {', '.join(usable)}")
