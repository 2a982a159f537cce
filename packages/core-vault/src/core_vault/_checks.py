"""A 32-bit check of each row, quick enough to take whenever a row is read from disk.

It is 1 + (the sum of each 32-bit word times its key, modulo 2^64) modulo a prime. So it is never 0,
which marks a deleted entry.
"""

import hashlib
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    from core_vault._native import checks as _native_checks
except ImportError:
    _native_checks = None  # type: ignore[assignment]

Checks = NDArray[np.uint32]

_PRIME = 2**32 - 5


@cache
def keys_for(words: int) -> Checks:
    keys: Checks = np.frombuffer(hashlib.shake_128(b"core-vault").digest(4 * words), "<u4") | np.uint32(1)
    return keys


def checks_of(rows: NDArray[Any]) -> Checks:
    """`rows` is a C-contiguous matrix of 32-bit items."""
    if _native_checks is None:
        return checks_by_numpy(rows)
    checks = np.empty(len(rows), np.uint32)
    _native_checks(rows, keys_for(rows.shape[1]), checks)
    return checks


def checks_by_numpy(rows: NDArray[Any]) -> Checks:
    totals = np.einsum("ij,j->i", rows.view(np.uint32), keys_for(rows.shape[1]), dtype=np.uint64)
    checks: Checks = (totals % np.uint64(_PRIME) + np.uint64(1)).astype(np.uint32)
    return checks
