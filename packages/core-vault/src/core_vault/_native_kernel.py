"""Calls the C scan, and splits a large one among threads."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from core_vault import _native
from core_vault._algebra import CGA_SIGNS
from core_vault._kernel import Match, Request, Segment

_CGA_NEGATED = sum(1 << i for i, sign in enumerate(CGA_SIGNS) if sign < 0)
_CACHE_LINE = 64
_QUERIES_AT_ONCE = 256  # Their codes stay in the cache, and Ctrl-C is seen between groups.
_COMPONENTS_PER_THREAD = 8 << 20  # With less to do, waking a thread costs more than it saves.
_MOST_THREADS = 8  # By default; more seldom add memory bandwidth.


class NativeKernel:
    """Its sketch is 8-bit codes with a bound on their error; native/vault.h has the method."""

    def __init__(self, name: str, dim: int, metric: str, threads: int | None) -> None:
        self.name = name
        self.rescored = 0
        """How many exact scores the last search took, for tests and benchmarks."""
        self._space = (dim, metric == "l2", _CGA_NEGATED if metric == "cga" else 0)
        self._threads = threads or min(_usable_cores(), _MOST_THREADS)

    def new_sketch(self, capacity: int) -> NDArray[np.uint8]:
        size = _native.sketch_bytes(self._space, capacity)
        room = np.zeros(size + _CACHE_LINE, np.uint8)
        start = -room.ctypes.data % _CACHE_LINE
        return room[start : start + size]

    def sketch(self, segment: Segment, start: int, stop: int) -> None:
        _native.sketch(self._space, segment.rows, segment.sketch, start, stop)

    def search(self, segments: Sequence[Segment], count: int, request: Request) -> list[list[Match]]:
        queries, top_k, allowed, promote = request
        bits = None if allowed is None else np.packbits(allowed, bitorder="little").tobytes()
        found: list[list[Match]] = []
        rescored = 0
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            group = queries[start : start + _QUERIES_AT_ONCE]
            scan = partial(
                _native.search, self.name, self._space, tuple(segments), count, group, top_k, bits, promote
            )
            parts = min(self._threads, count * group.size // _COMPONENTS_PER_THREAD)
            matches, scored = scan(0, 1) if parts < 2 else _in_threads(scan, parts, top_k, promote)
            found += matches
            rescored += scored
        self.rescored = rescored
        return found


_Outcome = tuple[list[list[Match]], int]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_usable_cores(), "core-vault")


os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has none of its parent's threads.


def _in_threads(scan: "partial[_Outcome]", parts: int, top_k: int, promote: bool) -> _Outcome:
    """The caller scans too, and takes back any part that no thread has begun, as on a busy machine."""
    handed_out: dict[int, Future[_Outcome]] = {}
    with suppress(RuntimeError):  # No thread can start: a limit is reached, or Python is shutting down.
        for part in range(1, parts):
            handed_out[part] = _pool().submit(scan, part, parts)
    outcomes = [
        scan(part, parts) for part in range(parts) if part not in handed_out or handed_out[part].cancel()
    ]
    outcomes += [future.result() for future in handed_out.values() if not future.cancelled()]

    def rank(match: Match) -> tuple[float, int]:
        index, score, exact = match
        return -math.inf if promote and exact else -score, index

    by_query = zip(*(matches for matches, _ in outcomes), strict=True)
    merged = [sorted(chain.from_iterable(lists), key=rank)[:top_k] for lists in by_query]
    return merged, sum(scored for _, scored in outcomes)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
