"""Percentiles, and 95% intervals over clusters.

Questions about one conversation or stream are not independent, so the cluster is the unit. Each is given
as `(total, count)`, and the figure is the sum of totals over the sum of counts. Its variance comes from
leaving out one cluster at a time (the jackknife), and Student's t allows for there being few.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

__all__ = [
    "Clusters",
    "Estimate",
    "cluster",
    "jackknife",
    "paired_difference",
    "percentile",
    "ratio",
    "student_t",
]

Clusters = Mapping[str, tuple[float, float]]

_Pairs = Sequence[tuple[float, float]]


class Estimate(NamedTuple):
    value: float | None
    """None when nothing was counted."""
    interval: tuple[float, float] | None
    """95%; None with fewer than two clusters."""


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


def ratio(clusters: Clusters, *, share: bool = True) -> Estimate:
    """The mean over all clusters. That of scores from 0 to 1 is taken for a share, unless `share` is false,
    and its interval stays within those bounds.
    """
    pairs = [pair for pair in clusters.values() if pair[1]]
    if len(pairs) < 2:
        return Estimate(_mean(pairs) if pairs else None, None)
    value, variance, t = _mean(pairs), _variance(_left_out(pairs)), student_t(len(pairs) - 1)
    if share and all(0 <= total <= count for total, count in pairs):
        # As many independent questions as would vary this much. With no spread, those that were asked.
        size = value * (1 - value) / variance if variance > 1e-20 else sum(count for _, count in pairs)
        return Estimate(value, _wilson(value, size, t))
    return Estimate(value, _around(value, t * math.sqrt(variance)))


def paired_difference(first: Clusters, second: Clusters) -> Estimate:
    """`first` minus `second`, over the clusters counted in both."""
    names = [name for name in first.keys() & second.keys() if first[name][1] and second[name][1]]
    if not names:
        return Estimate(None, None)
    one, other = [first[name] for name in names], [second[name] for name in names]
    value = _mean(one) - _mean(other)
    if len(names) < 2:
        return Estimate(value, None)
    return jackknife(value, [a - b for a, b in zip(_left_out(one), _left_out(other), strict=True)])


def jackknife(value: float, left_out: Sequence[float]) -> Estimate:
    """Any figure with its interval, given what it comes to without each cluster in turn."""
    if len(left_out) < 2:
        return Estimate(value, None)
    return Estimate(value, _around(value, student_t(len(left_out) - 1) * math.sqrt(_variance(left_out))))


@cache
def student_t(degrees: int, confidence: float = 0.95) -> float:
    """The t that holds `confidence` of Student's distribution between -t and t.

    >>> round(student_t(4), 3)
    2.776
    """
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if _mass_within(angle, degrees) < confidence else (low, angle)
    return round(math.sqrt(degrees) * math.tan(low), 6)  # Past the last bits, in which machines differ.


def _mass_within(angle: float, degrees: int) -> float:
    """With t = sqrt(degrees) * tan(angle), the density is a power of the cosine: integrate it by parts."""
    sine, cosine, odd = math.sin(angle), math.cos(angle), degrees % 2
    term, series = sine * cosine**odd, 0.0
    for power in range(odd, degrees - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    return (angle + series) * 2 / math.pi if odd else series


def _mean(pairs: _Pairs) -> float:
    return math.fsum(total for total, _ in pairs) / math.fsum(count for _, count in pairs)


def _left_out(pairs: _Pairs) -> list[float]:
    """The mean without each cluster in turn."""
    totals, counts = (math.fsum(column) for column in zip(*pairs, strict=True))
    return [(totals - total) / (counts - count) for total, count in pairs]


def _variance(left_out: Sequence[float]) -> float:
    centre = math.fsum(left_out) / len(left_out)
    return math.fsum((each - centre) * (each - centre) for each in left_out) * (1 - 1 / len(left_out))


def _around(value: float, margin: float) -> tuple[float, float]:
    return value - margin, value + margin


def _wilson(share: float, size: float, t: float) -> tuple[float, float]:
    pull = t * t / size
    margin = math.sqrt(pull * share * (1 - share) + pull * pull / 4)
    low, high = (end / (1 + pull) for end in _around(share + pull / 2, margin))
    return max(0.0, min(low, share)), min(1.0, max(high, share))
