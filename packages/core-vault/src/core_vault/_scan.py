"""The interface between a vault and the kernel that scans it."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from core_vault._inputs import Indices, Mask, Rows
from core_vault._table import Table

Match = tuple[int, float, bool]
"""An entry's index, its score, and whether it equals the query."""


class Request(NamedTuple):
    queries: Rows
    top_k: int
    allowed: Mask | None
    """Whether each row may be returned. It can be longer than the table."""
    promote_exact: bool


class Saved(NamedTuple):
    """The sketches that a kernel keeps on disk: their frame, and a piece for each full segment."""

    frame: bytes
    pieces: tuple[NDArray[np.uint8], ...]


class Kernel(Protocol):
    """It may keep data derived from the rows, in order to skip most of them. Writers take turns, but
    `search` runs beside them."""

    name: str

    @property
    def nbytes(self) -> int: ...

    def is_behind(self, table: Table) -> bool:
        """Whether `catch_up` has work that is worth doing."""

    def catch_up(self, table: Table) -> None: ...

    def wipe(self, table: Table, indices: Indices) -> None:
        """Erase everything derived from those deleted rows."""

    def truncate(self, table: Table) -> None: ...

    def saved(self, table: Table, segments: int) -> Saved:
        """The up-to-date sketches of the first `segments` segments; empty if this kernel saves none."""

    def restore(self, table: Table, saved: Saved) -> None: ...

    def search(self, table: Table, request: Request) -> list[list[Match]]:
        """The best live rows for each query, best first."""
