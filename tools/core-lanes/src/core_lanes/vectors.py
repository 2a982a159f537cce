"""The float64 brute force against which the vector lanes check a store. It shares no code with any."""

import hashlib
from collections.abc import Sequence
from itertools import combinations
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

__all__ = ["BLADES", "METRICS", "BruteForce", "Rows", "Verdict", "cga_queries", "ordered_sum", "rows_digest"]

Rows = NDArray[np.float32]
Verdict = Literal["equal", "near_tie", "different"]

METRICS = ("cga", "dot", "l2", "cosine")
BLADES = tuple(axes for grade in range(6) for axes in combinations(range(1, 6), grade))
"""The axes of each of the 32 components of Cl(4,1). Axis 5 squares to -1."""

_CGA_SIGNS = np.array([(-1) ** (len(axes) // 2 + (5 in axes)) for axes in BLADES], np.float32)
_SCORES_AT_ONCE = 1 << 20


def ordered_sum(terms: NDArray[np.float64]) -> Any:
    """Add along the last axis from left to right, which gives the same bits everywhere."""
    return np.add.accumulate(terms, axis=-1)[..., -1]


def cga_queries(queries: Rows, metric: str) -> Rows:
    """For a `dot` store, the queries with the signs of `cga` folded in: it then does the very same task."""
    return queries * _CGA_SIGNS if metric == "dot" else queries


class BruteForce:
    """The true top k of `rows` for each of `queries`: higher is better, and ties go to the lower row."""

    def __init__(self, rows: Rows, queries: Rows, metric: str, top_k: int) -> None:
        self._rows, self._metric = rows, metric
        self._queries = (queries * _CGA_SIGNS if metric == "cga" else queries).astype(np.float64)
        self.best: list[list[int]] = []
        for number, contenders in enumerate(self._contenders(top_k)):
            order = np.argsort(-self.scores(number, contenders), kind="stable")[:top_k]
            self.best.append([contenders[place] for place in order])

    def scores(self, number: int, rows: Sequence[int]) -> NDArray[np.float64]:
        """The scores of those rows for query `number`."""
        query, chosen = self._queries[number], self._rows[list(rows)].astype(np.float64)
        terms = -(chosen - query) * (chosen - query) if self._metric == "l2" else chosen * query
        scores: NDArray[np.float64] = ordered_sum(terms)
        if self._metric == "cosine":
            scores /= _or_one(_norms(chosen) * _norms(query))
        return scores

    def verdict(self, number: int, answer: Sequence[int], *, strict: bool) -> Verdict:
        """Unless `strict`, rows may trade places where float32 arithmetic cannot tell them apart."""
        best = self.best[number]
        if list(answer) == best:
            return "equal"
        if strict or len(answer) != len(best):
            return "different"
        gaps = np.abs(self.scores(number, answer) - self.scores(number, best))
        rounding = self._float32_error(number, answer) + self._float32_error(number, best)
        return "near_tie" if (gaps <= rounding).all() else "different"

    def found(self, number: int, answer: Sequence[int], *, strict: bool) -> int:
        """How many of the top k the answer holds. Unless `strict`, a row that ties with the last counts."""
        best = self.best[number]
        hits, others = len(set(answer) & set(best)), [row for row in answer if row not in best]
        if strict or not others:
            return hits
        last = best[-1:]
        rounding = self._float32_error(number, others) + self._float32_error(number, last)
        ties = int((self.scores(number, others) >= self.scores(number, last) - rounding).sum())
        # A tie stands in for a missing row that it ties with, and never for a better one.
        missing = [row for row in best if row not in answer]
        rounding = self._float32_error(number, missing) + self._float32_error(number, last)
        return hits + min(
            ties, int((self.scores(number, missing) <= self.scores(number, last) + rounding).sum())
        )

    def _float32_error(self, number: int, rows: Sequence[int]) -> Any:
        norms = _norms(self._rows[list(rows)].astype(np.float64))
        return (self._rows.shape[1] + 4) * 2.0**-24 * self._magnitude(norms, _norms(self._queries[number]))

    def _magnitude(self, norms: Any, query_norms: Any) -> Any:
        """A bound on the terms of a score, to which its rounding error is proportional."""
        if self._metric == "l2":
            return (norms + query_norms) * (norms + query_norms)
        return 2.0 if self._metric == "cosine" else norms * query_norms

    def _contenders(self, top_k: int) -> list[list[int]]:
        """A quick superset of each top k. BLAS rounds differently by machine, far below this margin."""
        found: list[list[int]] = [[] for _ in self._queries]
        query_norms, floors = _norms(self._queries), np.full(len(self._queries), -np.inf)
        step = max(top_k, min(8192, _SCORES_AT_ONCE // len(self._queries)))
        for start in range(0, len(self._rows), step):
            block = self._rows[start : start + step].astype(np.float64)
            norms = np.sqrt(np.einsum("ij,ij->i", block, block))
            scores = self._queries @ block.T
            if self._metric == "l2":
                scores = 2 * scores - norms**2 - query_norms[:, None] ** 2
            elif self._metric == "cosine":
                scores /= _or_one(norms * query_norms[:, None])
            margin = 1e-9 * self._magnitude(norms.max(), query_norms)
            if not start and len(block) >= top_k:
                floors = np.partition(scores, -top_k, axis=1)[:, -top_k] - margin
            for place in np.flatnonzero(scores >= (floors - margin)[:, None]).tolist():
                found[place // len(block)].append(start + place % len(block))
        return found


def _norms(vectors: NDArray[np.float64]) -> Any:
    return np.sqrt(ordered_sum(vectors * vectors))


def _or_one(norms: Any) -> Any:
    """So that a zero vector's cosine is 0."""
    return np.where(norms > 0, norms, 1)


def rows_digest(rows: Rows) -> str:
    """SHA-256 of the components, the same under either byte order."""
    return hashlib.sha256(rows.astype("<f4", copy=False).data).hexdigest()
