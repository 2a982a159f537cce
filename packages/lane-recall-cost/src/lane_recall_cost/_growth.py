"""Fits log median latency on log N, and turns the measurement into a recommendation."""

import math
import statistics
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from core_lanes import stats
from core_lanes.seeded import Seeded
from core_lanes.vectors import BruteForce, Rows

Runs = Sequence[Sequence[float]]
"""The latencies at one size: a list for each run."""

ACCEPTABLE = "linear scan is acceptable"
LAYERED = "a layered store"

_LINEAR = (0.85, 1.15)
_RESAMPLES = 400
_SAMPLED_ROWS = 5_000
_SAMPLED_QUERIES = 20


def median(runs: Runs) -> float:
    return statistics.median(chain.from_iterable(runs))


def slope(runs_by_size: Mapping[int, Runs]) -> stats.Estimate:
    """The least-squares slope, with a 95% interval from resampling whole runs at each size."""
    if len(runs_by_size) < 2:
        return stats.Estimate(None, None)
    value = _fit(runs_by_size)
    if min(map(len, runs_by_size.values())) < 2:
        return stats.Estimate(value, None)
    random = Seeded("slope")
    slopes = [
        _fit({size: [random.choice(runs) for _ in runs] for size, runs in runs_by_size.items()})
        for _ in range(_RESAMPLES)
    ]
    return stats.Estimate(value, (stats.percentile(slopes, 2.5), stats.percentile(slopes, 97.5)))


def asymptotic_class(value: float | None) -> str | None:
    if value is None:
        return None
    return "sub-linear" if value < _LINEAR[0] else "super-linear" if value > _LINEAR[1] else "linear"


def skippable_shares(rows: Rows, queries: Rows, truth: BruteForce) -> dict[str, float]:
    """The share of rows that each exact strategy could prove to lie below the k-th inner product."""
    rows, queries = rows[:_SAMPLED_ROWS], queries[:_SAMPLED_QUERIES]
    bars = np.array([truth.scores(number, truth.best[number][-1:]) for number in range(len(queries))])
    ceilings = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(rows, axis=1))
    share_a_blade = (queries != 0) @ (rows != 0).T
    return {
        "norm buckets": float((ceilings < bars).mean()),
        "blade signatures": float((~share_a_blade & (bars > 0)).mean()),
    }


def recommend(p95_ms: float, budget_ms: float, skippable: Mapping[str, float]) -> tuple[str, str]:
    """The recommendation, and the reason for it."""
    measured = f"p95 at the largest size is {p95_ms:.3g} ms against a budget of {budget_ms:g} ms"
    if p95_ms <= budget_ms:
        return ACCEPTABLE, measured
    strategy = max(skippable, key=lambda name: skippable[name], default=None)
    if strategy and p95_ms * (1 - skippable[strategy]) <= budget_ms:
        return strategy, f"{measured}, and they would skip {skippable[strategy]:.0%} of these entries"
    return (
        LAYERED,
        f"{measured}, and no bound tried skips enough: split it in {math.ceil(p95_ms / budget_ms)}",
    )


def _fit(runs_by_size: Mapping[int, Runs]) -> float:
    sizes = [math.log(size) for size in runs_by_size]
    latencies = [math.log(median(runs)) for runs in runs_by_size.values()]
    return statistics.linear_regression(sizes, latencies).slope
