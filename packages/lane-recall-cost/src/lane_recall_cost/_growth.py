"""Fits log median latency on log N, and turns the measurement into a recommendation."""

import math
import statistics
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from core_lanes import stats
from core_lanes.seeded import Seeded
from core_lanes.vectors import BruteForce, Rows

Runs = Sequence[Sequence[float]]
"""The latencies at one size: a list for each run."""

ACCEPTABLE = "linear scan is acceptable"
LAYERED = "a layered store"
SUPER_LINEAR = "super-linear"

_LINEAR = (0.85, 1.15)
_CLEAR_CHANGE = 0.4
_CACHE_CLIFF = 2.5  # The factor by which a machine's caches alone may bend the curve.
_RESAMPLES = 400
_SAMPLED_ROWS = 5_000
_SAMPLED_QUERIES = 20


class Latency(NamedTuple):
    """Each run's median at one size, as it would have been on an idle machine: at least, and at most."""

    least: Sequence[float]
    most: Sequence[float]


def undisturbed(walls: Runs, processors: Runs, slowdown: float) -> Latency:
    """On a busy machine long searches wait for a core and short ones do not, which steepens the curve.

    A search that is all this process's own work takes its processor time. Of one that waits for a server
    or a disk, it is only known that the wall clock overstates it by at most the slowdown.
    """
    least, most = [], []
    for wall, processor in zip(
        map(statistics.median, walls), map(statistics.median, processors), strict=True
    ):
        least.append(max(min(processor, wall), wall / slowdown))
        most.append(least[-1] if 2 * processor * slowdown >= wall else wall)
    return Latency(least, most)


def median(runs: Runs) -> float:
    return statistics.median(chain.from_iterable(runs))


def slope(by_size: Mapping[int, Latency]) -> stats.Estimate:
    """The least-squares slope. Its 95% interval resamples the runs at each size, and takes each doubtful
    latency at whichever end widens it."""
    if len(by_size) < 2:
        return stats.Estimate(None, None)
    value = _fit({size: latency.least for size, latency in by_size.items()})
    if min(len(latency.least) for latency in by_size.values()) < 2:
        return stats.Estimate(value, None)
    random, middle = Seeded("slope"), statistics.geometric_mean(by_size)

    def resampled(*, steepest: bool) -> list[float]:
        ends = {
            size: each.most if (size > middle) == steepest else each.least for size, each in by_size.items()
        }
        return [
            _fit({size: [random.choice(runs) for _ in runs] for size, runs in ends.items()})
            for _ in range(_RESAMPLES)
        ]

    low, high = resampled(steepest=False), resampled(steepest=True)
    return stats.Estimate(value, (stats.percentile(low, 2.5), stats.percentile(high, 97.5)))


def tolerance(sizes: Sequence[int]) -> float:
    """The rise in slope that is a clear change of class. Over a narrow range of sizes it takes more."""
    return max(_CLEAR_CHANGE, math.log(_CACHE_CLIFF) / math.log(max(sizes) / min(sizes)))


def asymptotic_class(value: float | None) -> str | None:
    if value is None:
        return None
    return "sub-linear" if value < _LINEAR[0] else SUPER_LINEAR if value > _LINEAR[1] else "linear"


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


def recommend(
    p95_ms: float, budget_ms: float, skippable: Mapping[str, float], growth: float | None = None
) -> tuple[str, str]:
    """The recommendation, and the reason for it. `growth` is the slope."""
    measured = f"p95 at the largest size is {p95_ms:.3g} ms against a budget of {budget_ms:g} ms"
    if asymptotic_class(growth) == SUPER_LINEAR:
        # Whatever the budget, growth will soon outrun it, so a remedy must at least halve the cost.
        measured, budget_ms = f"the cost grows as N^{growth:.2f}; {measured}", min(budget_ms, p95_ms / 2)
    if p95_ms <= budget_ms:
        return ACCEPTABLE, measured
    strategy = max(skippable, key=lambda name: skippable[name], default=None)
    if strategy and p95_ms * (1 - skippable[strategy]) <= budget_ms:
        return strategy, f"{measured}, and they would skip {skippable[strategy]:.0%} of these entries"
    return (
        LAYERED,
        f"{measured}, and no bound tried skips enough: split it in {math.ceil(p95_ms / budget_ms)}",
    )


def _fit(medians_by_size: Mapping[int, Sequence[float]]) -> float:
    sizes = [math.log(size) for size in medians_by_size]
    latencies = [math.log(statistics.median(medians)) for medians in medians_by_size.values()]
    return statistics.linear_regression(sizes, latencies).slope
