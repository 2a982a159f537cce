"""Exact search by inner product among rows that the caller stores, together with their sketches.

A sketch here is 8 bits a component and depends on its row alone. A vault's own are smaller, but lie on
axes fitted to all its rows, so they would keep something of a row that its owner has erased.
"""

import math
import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from core_vault._algebra import ordered_sum
from core_vault._checks import checks_of
from core_vault._errors import CorruptVaultError, InvalidInputError, VaultVersionError
from core_vault._inputs import MAX_DIM, Indices, Rows, known_indices, matrix_of, one_row, whole_number
from core_vault._kernel import kernel_name

Scores: TypeAlias = NDArray[np.float64]

_FORMAT = 1
_HEADER = struct.Struct("<IIII")  # The checksum, the format, dim, and the count of rows.
_LARGEST_CODE = 127
_CODE_STEP = 16  # As FINE_STEP in native/vault.h.
_SMALLEST_SCALE = np.float32(2.0**-100)
_COMPONENTS_AT_ONCE = 1 << 19


@cache
def _record(dim: int) -> np.dtype[Any]:
    """A row lies within `scale * error` of `scale * codes`."""
    return np.dtype([("scale", "<f4"), ("error", "<f4"), ("codes", "i1", (dim + -dim % _CODE_STEP,))])


def _checksum(data: memoryview, count: int, dim: int) -> int:
    words = np.ndarray((count, _record(dim).itemsize // 4), "<u4", data, _HEADER.size)
    return zlib.crc32(checks_of(words).data, zlib.crc32(data[4 : _HEADER.size]))


class Sketches:
    """The sketches of some rows. `data` is what to store; `Sketches(data)` checks it and does not copy it."""

    def __init__(self, data: bytes | bytearray | memoryview) -> None:
        self.data = memoryview(data).cast("B").toreadonly()
        fields: tuple[int, ...] = _HEADER.unpack(bytes(self.data[: _HEADER.size]).ljust(_HEADER.size, b"\0"))
        self.checksum, version, self.dim, self._count = fields
        if version > _FORMAT:
            raise VaultVersionError(
                f"these sketches have format {version} and this release reads {_FORMAT}; "
                "upgrade core-lanes-vault, or make them again"
            )
        fits = (
            0 < self.dim <= MAX_DIM
            and len(self.data) == _HEADER.size + len(self) * _record(self.dim).itemsize
        )
        if not fits or self.checksum != _checksum(self.data, len(self), self.dim):
            raise CorruptVaultError("these sketches do not match their checksum; make them again")
        self._records = self.data[_HEADER.size :]

    @classmethod
    def of(cls, rows: ArrayLike) -> "Sketches":
        matrix = matrix_of(rows, "rows")
        count, dim = matrix.shape
        data = bytearray(_HEADER.size + count * _record(dim).itemsize)
        records = np.ndarray(count, _record(dim), data, _HEADER.size)
        step = _COMPONENTS_AT_ONCE // dim
        for start in range(0, count, step):
            _quantise(matrix[start : start + step], records[start : start + step])
        _HEADER.pack_into(data, 0, 0, _FORMAT, dim, count)
        _HEADER.pack_into(data, 0, _checksum(memoryview(data), count, dim), _FORMAT, dim, count)
        return cls(data)

    def __len__(self) -> int:
        return self._count


def _quantise(rows: Rows, records: NDArray[Any]) -> None:
    dim = rows.shape[1]
    with np.errstate(under="ignore"):
        records["scale"] = scales = np.maximum(np.abs(rows).max(axis=1) / _LARGEST_CODE, _SMALLEST_SCALE)
        steps = rows / scales[:, None]
        records["codes"][:, :dim] = codes = np.rint(steps)
        steps -= codes
        error = np.sqrt(np.einsum("ij,ij->i", steps, steps))
    # The margins cover the rounding of the sum, and of the division.
    records["error"] = error * (1 + (dim + 8) * 2.0**-23) + math.sqrt(dim) * 2.0**-16


class SketchIndex:
    """Finds the best of the rows that some sketches stand for, numbered from 0 in the order given.

    It uses one core, and threads may share it.
    """

    def __init__(self, dim: int, sketches: Sequence[Sketches], *, kernel: str | None = None) -> None:
        self.dim, self.kernel = whole_number(dim, "dim", 1, MAX_DIM), kernel_name(kernel)
        if any(each.dim != dim for each in sketches):
            raise InvalidInputError(f"all the sketches must be of rows with dim={dim}")
        self._parts = tuple(each._records for each in sketches if len(each))
        self._count = sum(map(len, sketches))

    def __len__(self) -> int:
        return self._count

    def nearest(
        self,
        query: ArrayLike,
        top_k: int,
        read: Callable[[Indices], ArrayLike],
        *,
        ids: Iterable[int] | None = None,
    ) -> tuple[Indices, Scores]:
        """The indices and scores of the best rows, best first, as a vault with the `dot` metric gives them.

        `read(indices)` must return those rows. It is asked, in rising order, for the few whose sketches
        leave them a chance. `ids`, in rising order, limits the search to those rows.
        """
        vector, top_k = one_row(query, self.dim, "the query")[0], whole_number(top_k, "top_k", 0)
        chosen = None if ids is None else np.ascontiguousarray(known_indices(ids, "ids", len(self)))
        if chosen is not None and (chosen[1:] <= chosen[:-1]).any():
            raise InvalidInputError("ids must rise, and hold no row twice; numpy.unique makes them so")
        best, scores = np.empty(0, np.intp), np.empty(0)
        if not (top_k := min(top_k, len(self if chosen is None else chosen))):
            return best, scores
        bounds = self._bounds(vector, chosen)
        # The likeliest rows come first. Their scores then rule out nearly all the others.
        cut = np.partition(bounds, -top_k)[-top_k]
        waiting, others_wait, step = np.flatnonzero(bounds >= cut), True, _COMPONENTS_AT_ONCE // self.dim
        while len(waiting):
            indices, waiting = waiting[:step] if chosen is None else chosen[waiting[:step]], waiting[step:]
            rows = matrix_of(read(indices), "what read() returns")
            if rows.shape != (len(indices), self.dim):
                raise InvalidInputError(
                    f"read() must return shape {len(indices), self.dim}; got {rows.shape}"
                )
            best, scores = np.append(best, indices), np.append(scores, _products(rows, vector, self.kernel))
            order = np.lexsort((best, -scores))[:top_k]
            best, scores = best[order], scores[order]
            if others_wait and not len(waiting):
                waiting, others_wait = np.flatnonzero(bounds >= scores[-1]), False
                waiting = waiting[bounds[waiting] < cut]
            elif len(best) == top_k and not others_wait:
                waiting = waiting[bounds[waiting] >= scores[-1]]
        return best, scores

    def _bounds(self, query: Rows, chosen: Indices | None) -> Scores:
        """No row's score is higher. With the row s (c + e) and the query q = t d + f, by Cauchy-Schwarz,

        score <= s (t c.d + |e| |q| + |c| |f|).
        """
        record, exact = _record(self.dim), query.astype(np.float64)
        most = min(2**15 - 1, (2**31 - 1) // 128 // self.dim)  # Keeps c.d within 32 bits.
        step = float(np.abs(exact).max()) / most or 1.0
        codes = np.zeros(record["codes"].shape, np.int16)
        codes[: self.dim] = np.rint(exact / step)
        norm, lost = (math.sqrt(np.square(each).sum()) for each in (exact, exact - step * codes[: self.dim]))
        # The second term covers numpy's float32 sum, and the rounding of the exact score.
        slack = _LARGEST_CODE * math.sqrt(self.dim) * (lost + (self.dim + 8) * 2.0**-23 * norm)
        if self.kernel != "numpy":
            from core_vault import _native

            bounds = np.empty(len(self if chosen is None else chosen))
            _native.bounds(self.kernel, self._parts, chosen, codes, step, norm, slack, bounds)
            return bounds
        found, first, weights = [], 0, codes.astype(np.float32)
        for part in self._parts:
            rows = np.frombuffer(part, record)
            start, first = first, first + len(rows)
            if chosen is not None:
                rows = rows[chosen[chosen.searchsorted(start) : chosen.searchsorted(first)] - start]
            dots = np.einsum("ij,j->i", rows["codes"], weights).astype(np.float64)  # Unlike @, on one core.
            found.append(rows["scale"] * (step * dots + norm * rows["error"].astype(np.float64) + slack))
        return np.concatenate(found)


def inner_products(rows: ArrayLike, query: ArrayLike, *, kernel: str | None = None) -> Scores:
    """Each row's score under the `dot` metric: the same bits on every machine, on one core."""
    matrix = matrix_of(rows, "rows")
    return _products(matrix, one_row(query, matrix.shape[1], "the query")[0], kernel_name(kernel))


def _products(rows: Rows, query: Rows, kernel: str) -> Scores:
    weights, scores = query.astype(np.float64), np.empty(len(rows))
    if kernel == "numpy":
        step = _COMPONENTS_AT_ONCE // len(query)
        for start in range(0, len(rows), step):
            scores[start : start + step] = ordered_sum(rows[start : start + step] * weights)
    else:
        from core_vault import _native

        _native.scores(kernel, rows, weights, scores)
    return scores
