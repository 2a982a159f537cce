"""Percentiles, and bootstrap intervals that resample whole clusters.

Questions about one conversation or stream are not independent, so a cluster is resampled whole. Each
is given as `(total, count)`, and the figure is the sum of totals over the sum of counts. Sums run in
a fixed order on seeded draws, so an interval is the same on every machine.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core_lanes.seeded import Seeded

__all__ = ["Clusters", "Estimate", "cluster", "paired_difference", "percentile", "ratio"]

Clusters = Mapping[str, tuple[float, float]]

_RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float | None
    """None when nothing was counted."""
    interval: tuple[float, float] | None
    """95%, by the percentile bootstrap; None with fewer than two clusters."""


def percentile(values: Iterable[float], percent: float) -> float:
    """Interpolates between the two nearest values.

    >>> percentile([1, 2, 3, 4], 50)
    2.5
    """
    ordered = sorted(values)
    if not ordered:
        raise ValueError("a percentile needs at least one value")
    place = (len(ordered) - 1) * percent / 100
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return float(low + (high - low) * (place - math.floor(place)))


def cluster(scores: Iterable[tuple[str, float]]) -> dict[str, tuple[float, float]]:
    """Gather `(cluster name, score)` pairs into `(total, count)` per cluster."""
    groups: dict[str, list[float]] = {}
    for name, score in scores:
        groups.setdefault(name, []).append(score)
    return {name: (math.fsum(group), len(group)) for name, group in sorted(groups.items())}


def ratio(clusters: Clusters) -> Estimate:
    """The mean score over all clusters, with its interval."""
    return paired_difference(clusters, dict.fromkeys(clusters, (0.0, 1.0)))


def paired_difference(first: Clusters, second: Clusters) -> Estimate:
    """`first` minus `second` over the clusters counted in both, each resample shared by the two."""
    names = sorted(name for name in first.keys() & second.keys() if first[name][1] and second[name][1])
    if not names:
        return Estimate(None, None)
    one, other = [first[name] for name in names], [second[name] for name in names]
    value = _mean(one) - _mean(other)
    if len(names) < 2:
        return Estimate(value, None)
    picks = Seeded("bootstrap", len(names)).integers(len(names), (len(names), _RESAMPLES))
    differences = (_resampled_means(one, picks) - _resampled_means(other, picks)).tolist()
    return Estimate(value, (percentile(differences, 2.5), percentile(differences, 97.5)))


def _mean(pairs: Sequence[tuple[float, float]]) -> float:
    return math.fsum(total for total, _ in pairs) / math.fsum(count for _, count in pairs)


def _resampled_means(pairs: Sequence[tuple[float, float]], picks: NDArray[np.int64]) -> NDArray[np.float64]:
    table = np.array(pairs, dtype=np.float64)
    sums = np.zeros((_RESAMPLES, 2))
    for row in picks:  # Not `sum`, whose order of addition differs between numpy builds.
        sums += table[row]
    return sums[:, 0] / sums[:, 1]
