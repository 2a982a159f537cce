"""Calls the C scan, and splits a large one among threads."""

import math
import os
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import TYPE_CHECKING

from core_vault import _native
from core_vault._checks import keys_for
from core_vault._errors import StorageError
from core_vault._frame import Frame, fit_frame
from core_vault._inputs import Indices
from core_vault._scan import Match, Request, Saved
from core_vault._sketch import Sketch
from core_vault._table import BLOCK_ROWS, Table, block_bits

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_QUERIES_AT_ONCE = 256  # Their codes stay in the cache, and Ctrl-C is seen between groups.
_COMPONENTS_PER_THREAD = 16 << 20  # With less to do, waking a thread costs more than it saves.
_MOST_THREADS = 8  # By default; more seldom add memory bandwidth.
_LEAST_BACKLOG = 128  # Fewer rows are scored about as quickly as they are sketched.
_LEAST_FINE_DIM = 96  # Below it, a row is as quick to fetch as its fine sketch.
_MOST_FINE_BYTES_ON_DISK = 1 << 30


class NativeKernel:
    def __init__(self, name: str, dim: int, metric: str, threads: int | None) -> None:
        self.name = name
        self.sketch = Sketch.empty(dim, metric, Frame(b"", b"", 0.0, 0, 0))
        self.looks = (0, 0)
        """How many fine and exact looks the last search took, for tests and benchmarks."""
        self._metric = metric
        self._threads = threads or min(_usable_cores(), _MOST_THREADS)
        self._excess_reads = 0

    @property
    def nbytes(self) -> int:
        sketch = self.sketch
        return sum(piece.nbytes for piece in (*sketch.coarse, *sketch.fine)) + len(sketch.frame.basis)

    def is_behind(self, table: Table) -> bool:
        sketch = self.sketch
        if table.size - sketch.size >= _LEAST_BACKLOG or sketch.size < table.rows_on_disk:
            return True
        return sketch.size > 0 and (self._is_stale(table) or (not sketch.fine and self._wants_fine(table)))

    def catch_up(self, table: Table) -> None:
        finely = self._wants_fine(table)
        if not self._is_stale(table):
            self.sketch = self.sketch.extended(table, finely=finely)
        if self._is_stale(table):  # The new rows may just have shown a drift.
            frame = fit_frame(table, self._metric == "l2")
            self.sketch = Sketch.empty(table.dim, self._metric, frame).extended(table, finely=finely)

    def wipe(self, table: Table, indices: Indices) -> None:
        self.sketch.wipe(table, indices)

    def truncate(self, table: Table) -> None:
        self.sketch = self.sketch.truncated(table.size, table.segment_rows)

    def saved(self, table: Table, segments: int) -> Saved:
        if segments and (self.sketch.size < segments * table.segment_rows or self._is_stale(table)):
            self.catch_up(table)
        return Saved(self.sketch.frame.encode() if segments else b"", self.sketch.coarse[:segments])

    def restore(self, table: Table, saved: Saved) -> None:
        sketch = Sketch.empty(table.dim, self._metric, Frame.decode(saved.frame))
        self.sketch = sketch._replace(size=len(saved.pieces) * table.segment_rows, coarse=saved.pieces)

    def search(self, table: Table, request: Request) -> list[list[Match]]:
        queries, top_k, allowed, promote = request
        sketch = self.sketch
        scan = partial(
            _native.search,
            self.name,
            sketch.space,
            table.size,
            table.segment_rows,
            table.segments_on_disk,
            table.shelf.descriptor if table.shelf else -1,
            table.resident,
            table.checks,
            keys_for(table.dim),
            table.deleted_bits,
            min(sketch.size, table.size - table.size % BLOCK_ROWS),
            sketch.coarse,
            sketch.fine,
        )
        bits = None if allowed is None else block_bits(allowed)
        found: list[list[Match]] = []
        fine = scored = 0
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            group = queries[start : start + _QUERIES_AT_ONCE]
            parts = min(self._threads, table.size * group.size // _COMPONENTS_PER_THREAD)
            if parts < 2:
                outcome = scan(group, top_k, bits, promote, 0, 1)
            else:
                outcome = _in_threads(partial(scan, group, top_k, bits, promote), parts, top_k, promote)
            if (bad_row := outcome[3]) >= 0:
                table.rows(bad_row, bad_row + 1)  # Reading it again raises an error that names the cause.
                raise StorageError(f"entry {bad_row} could not be read from disk just now; try again")
            found += outcome[0]
            fine, scored = fine + outcome[1], scored + outcome[2]
        self.looks = fine, scored
        if table.segments_on_disk and not sketch.fine:
            excess = scored - len(queries) * (table.size // 8 + 8 * top_k)
            self._excess_reads = max(0, self._excess_reads + excess)
        return found

    def _is_stale(self, table: Table) -> bool:
        sketch = self.sketch
        return sketch.frame.is_stale(table, sketch.misfits)

    def _wants_fine(self, table: Table) -> bool:
        """A vault on disk spends memory on fine sketches only if coarse ones keep causing too many reads."""
        if table.dim < _LEAST_FINE_DIM:
            return False
        if not table.shelf:
            return True
        proven = bool(self.sketch.fine) or self._excess_reads > 2 * table.size
        return proven and table.size * table.dim <= _MOST_FINE_BYTES_ON_DISK


_Outcome = tuple[list[list[Match]], int, int, int]


@cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor  # Slow to import, and a small vault has no use for it.

    return ThreadPoolExecutor(_usable_cores(), "core-vault")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has none of its parent's threads.


def _in_threads(scan: "partial[_Outcome]", parts: int, top_k: int, promote: bool) -> _Outcome:
    """The caller scans too, and takes back any part that no thread has begun, as on a busy machine."""
    handed_out: dict[int, Future[_Outcome]] = {}
    # Starting a thread fails if a limit is reached, or while Python shuts down.
    with suppress(RuntimeError, ImportError):
        for part in range(1, parts):
            handed_out[part] = _pool().submit(scan, part, parts)
    outcomes = [
        scan(part, parts) for part in range(parts) if part not in handed_out or handed_out[part].cancel()
    ]
    outcomes += [future.result() for future in handed_out.values() if not future.cancelled()]

    def rank(match: Match) -> tuple[float, int]:
        index, score, exact = match
        return -math.inf if promote and exact else -score, index

    matches, fine, scored, bad_rows = zip(*outcomes, strict=True)
    merged = [sorted(chain.from_iterable(lists), key=rank)[:top_k] for lists in zip(*matches, strict=True)]
    return merged, sum(fine), sum(scored), max(bad_rows)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
