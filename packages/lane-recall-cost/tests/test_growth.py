import random

import numpy as np
import pytest

from core_lanes.seeded import Seeded
from core_lanes.vectors import BruteForce
from core_vault import versor_condition
from lane_recall_cost._growth import (
    Latency,
    asymptotic_class,
    recommend,
    skippable_shares,
    slope,
    undisturbed,
)
from lane_recall_cost._versors import versors


def test_the_entries_are_distinct_unit_versors_of_both_parities():
    rows = versors(Seeded(0), 500)
    assert versor_condition(rows).max() < 1e-5
    assert len(np.unique(rows, axis=0)) == 500
    assert 200 < np.count_nonzero(rows[:, 0]) < 300


@pytest.mark.parametrize(
    ("value", "name"), [(0.84, "sub-linear"), (0.85, "linear"), (1.15, "linear"), (1.16, "super-linear")]
)
def test_classes(value, name):
    assert asymptotic_class(value) == name


def test_the_interval_comes_from_the_spread_between_runs():
    steady = slope({10: Latency([1] * 3, [1] * 3), 100: Latency([10] * 3, [10] * 3)})
    shaky = slope({10: Latency([1] * 3, [1] * 3), 100: Latency([1, 10, 100], [1, 10, 100])})
    assert steady.interval == pytest.approx((1, 1))
    assert (shaky.value, *shaky.interval) == pytest.approx((1, 0, 2))


@pytest.mark.parametrize(
    ("p95", "by_norm", "by_blade", "advice"),
    [
        (50, 0.9, 0.9, "linear scan is acceptable"),
        (90, 0.9, 0.5, "norm buckets"),
        (90, 0.1, 0.5, "blade signatures"),
        (200, 0.1, 0.5, "a layered store"),
    ],
)
def test_the_recommendation_follows_the_measurement(p95, by_norm, by_blade, advice):
    assert recommend(p95, 50, {"norm buckets": by_norm, "blade signatures": by_blade})[0] == advice


@pytest.mark.parametrize(("by_norm", "advice"), [(0.6, "norm buckets"), (0.1, "a layered store")])
def test_super_linear_growth_gets_an_index_however_fast_it_still_is(by_norm, advice):
    assert recommend(0.1, 50, {"norm buckets": by_norm}, 1.2)[0] == advice
    assert recommend(0.1, 50, {"norm buckets": by_norm}, 1.1)[0] == "linear scan is acceptable"


@pytest.mark.parametrize(
    ("processor", "interval"), [(10, (1, 1)), (0.01, (1, 2))], ids=["in process", "server"]
)
def test_waiting_for_a_core_does_not_pass_for_growth(processor, interval):
    """The true cost is linear, and on a machine ten times slowed only the long searches wait."""
    small, large = undisturbed([[1]] * 3, [[1]] * 3, 10), undisturbed([[100]] * 3, [[processor]] * 3, 10)
    fitted = slope({10: small, 100: large})
    assert (fitted.value, *fitted.interval) == pytest.approx((1, *interval))


def test_skippable_shares():
    rows, query = np.array([[5, 0], [1, 0], [2, 1], [0, 9]], np.float32), np.array([[1, 0]], np.float32)
    shares = skippable_shares(rows, query, BruteForce(rows, query, "dot", 1))
    assert shares == {"norm buckets": 0.5, "blade signatures": 0.25}


@pytest.mark.slow
@pytest.mark.parametrize("runs", [5, 10])
def test_the_interval_holds_the_true_slope_about_95_times_in_100(runs):
    chance, held = random.Random(0), 0
    for _ in range(200):
        times = {
            size: [size * chance.lognormvariate(0, 0.2) for _ in range(runs)] for size in (10, 100, 1000)
        }
        low, high = slope({size: Latency(each, each) for size, each in times.items()}).interval
        held += low <= 1 <= high
    assert 0.92 <= held / 200 <= 0.99
