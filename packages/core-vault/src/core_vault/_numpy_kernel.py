"""The scan without C: a float32 matrix product with an error bound, then exact scores for the few left."""

import numpy as np
from numpy.typing import NDArray

from core_vault._algebra import CGA_SIGNS, ordered_sum
from core_vault._inputs import Indices, Mask, Rows
from core_vault._scan import Match, Request, Saved
from core_vault._table import Table, with_room

Doubles = NDArray[np.float64]

_QUERIES_AT_ONCE = 32
_COMPONENTS_AT_ONCE = 1 << 17
_SMALLEST_NORMAL = 2.0**-126


class NumpyKernel:
    """It keeps each row's Euclidean norm."""

    name = "numpy"

    def __init__(self, dim: int, metric: str) -> None:
        self._dim = dim
        self._l2 = metric == "l2"
        self._signs = (CGA_SIGNS if metric == "cga" else np.ones(dim)).astype(np.float32)
        self._known: tuple[Doubles, int] = (np.empty(0), 0)
        """The norms, and how many of them are filled in."""

    @property
    def nbytes(self) -> int:
        return self._known[0].nbytes

    def is_behind(self, table: Table) -> bool:
        return self._known[1] < table.size

    def catch_up(self, table: Table) -> None:
        norms, known = self._known
        norms = with_room(norms, known, table.size)
        for start, stop in table.spans(known, table.size):
            norms[start:stop] = _norms(table.rows(start, stop))
        self._known = norms, table.size

    def wipe(self, table: Table, indices: Indices) -> None:
        norms, known = self._known
        norms[indices[indices < known]] = 0

    def truncate(self, table: Table) -> None:
        self._known = self._known[0], min(self._known[1], table.size)

    def saved(self, table: Table, segments: int) -> Saved:
        return Saved(b"", ())

    def restore(self, table: Table, saved: Saved) -> None:
        pass

    def search(self, table: Table, request: Request) -> list[list[Match]]:
        if table.deleted_count:
            live = table.checks[: table.size] != 0
            allowed = live if request.allowed is None else live & request.allowed[: table.size]
            request = request._replace(allowed=allowed)
        found: list[list[Match]] = []
        with np.errstate(all="ignore"):  # An estimate that overflows only costs its row a rescoring.
            for start in range(0, len(request.queries), _QUERIES_AT_ONCE):
                group = request._replace(queries=request.queries[start : start + _QUERIES_AT_ONCE])
                found += self._search_group(table, group)
        return found

    def _search_group(self, table: Table, request: Request) -> list[list[Match]]:
        leaders = [_Leaders(request.top_k, request.promote_exact) for _ in request.queries]
        known_norms, known = self._known
        for first in range(0, table.size, table.segment_rows):
            stop = min(first + table.segment_rows, table.size)
            allowed = None if request.allowed is None else request.allowed[first:stop]
            if allowed is not None and not allowed.any():
                continue
            rows = table.rows(first, stop)
            norms = known_norms[first:stop] if stop <= known else _norms(rows)
            products = (request.queries * self._signs) @ rows.T
            for query, product, best in zip(request.queries, products, leaders, strict=True):
                chosen = self._contenders(query, product, norms, allowed, best)
                step = max(1, _COMPONENTS_AT_ONCE // self._dim)
                parts = [rows[chosen[at : at + step]] for at in range(0, len(chosen), step)]
                if parts:
                    scores = np.concatenate([self._scores(part, query) for part in parts])
                    exact = np.concatenate([_same_bytes(part, query) for part in parts])
                    best.offer(chosen + first, scores, exact)
        return [best.matches() for best in leaders]

    def _contenders(
        self, query: Rows, product: Rows, norms: Doubles, allowed: Mask | None, best: "_Leaders"
    ) -> Indices:
        """The rows that the estimate cannot rule out."""
        estimate, error = self._estimate(product, norms, float(_norms(query[None])[0]))
        overflowed = ~np.isfinite(estimate)
        floor = best.floor
        if floor == -np.inf:
            lower = (estimate - error)[~overflowed if allowed is None else allowed & ~overflowed]
            if len(lower) >= best.top_k:
                floor = np.partition(lower, -best.top_k)[-best.top_k]
        keep = (estimate >= floor - error) | overflowed
        if best.promote_exact:
            own_score = self._scores(query[None], query)[0]
            keep |= (estimate >= own_score - error) & (estimate <= own_score + error)
        return np.flatnonzero(keep if allowed is None else keep & allowed)

    def _estimate(self, product: Rows, norms: Doubles, query_norm: float) -> tuple[Doubles, float]:
        """Each row's score, and twice the most by which any of them can be off."""
        # In any order of addition, a float32 dot product errs by less than dim * 2^-24 * |x| |q|.
        # The second term covers underflow, even where the processor flushes denormals to zero.
        largest = float(norms.max())
        error = (self._dim + 2) * (
            2.0**-23 * largest * query_norm + 4 * _SMALLEST_NORMAL * (1 + largest + query_norm)
        )
        estimate = product.astype(np.float64)
        if not self._l2:
            return estimate, error
        cancellation = (self._dim + 8) * 2.0**-50 * (largest + query_norm) ** 2
        return 2 * estimate - norms * norms - query_norm**2, 2 * error + cancellation

    def _scores(self, rows: Rows, query: Rows) -> Doubles:
        terms = rows.astype(np.float64)
        if self._l2:
            terms -= query
            terms *= terms
        else:
            terms *= query * self._signs
        total: Doubles = ordered_sum(terms)
        return 0.0 - total if self._l2 else total


class _Leaders:
    """The best rows so far for one query, in order."""

    def __init__(self, top_k: int, promote_exact: bool) -> None:
        self.top_k = top_k
        self.promote_exact = promote_exact
        self.floor = -np.inf
        """The score that a row must reach, unless it is promoted."""
        self._ids: Indices = np.empty(0, np.intp)
        self._scores: Doubles = np.empty(0)
        self._exact: Mask = np.empty(0, np.bool_)

    def offer(self, ids: Indices, scores: Doubles, exact: Mask) -> None:
        """Take rows in rising order of index, so that a stable sort settles ties."""
        ids = np.concatenate([self._ids, ids])
        scores = np.concatenate([self._scores, scores])
        exact = np.concatenate([self._exact, exact])
        ranks = np.where(exact, np.inf, scores) if self.promote_exact else scores
        order = np.argsort(-ranks, kind="stable")[: self.top_k]
        self._ids, self._scores, self._exact = ids[order], scores[order], exact[order]
        if len(order) == self.top_k:
            self.floor = ranks[order[-1]]

    def matches(self) -> list[Match]:
        return list(zip(self._ids.tolist(), self._scores.tolist(), self._exact.tolist(), strict=True))


def _norms(rows: Rows) -> Doubles:
    norms: Doubles = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return norms


def _same_bytes(rows: Rows, query: Rows) -> Mask:
    same: Mask = (rows.view(np.uint32) == query.view(np.uint32)).all(axis=1)
    return same
