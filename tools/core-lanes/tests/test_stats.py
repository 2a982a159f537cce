import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_lanes import digest, stats
from core_lanes.seeded import Seeded


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6), min_size=1), st.floats(0, 100))
def test_percentile_agrees_with_numpy(values, percent):
    assert stats.percentile(values, percent) == pytest.approx(np.percentile(values, percent), abs=1e-6)


def test_a_ratio_weighs_questions_and_varies_by_cluster():
    clusters = stats.cluster([("a", 1.0)] * 300 + [("b", 0.0)] * 100)
    value, (low, high) = stats.ratio(clusters)
    assert (value, 0 < low < 0.01, 0.99 < high < 1) == (0.75, True, True)


def test_a_perfect_score_on_few_questions_is_not_certain():
    low, high = stats.ratio(dict.fromkeys("abcde", (4, 4))).interval
    assert (round(low, 2), high) == (0.72, 1.0)


def test_equal_clusters_give_the_textbook_t_interval():
    values = {str(number): (value, 1) for number, value in enumerate([10, 12, 14, 16, 18])}
    assert stats.ratio(values).interval == pytest.approx((10.0735, 17.9265), abs=1e-4)


@pytest.mark.parametrize(
    ("degrees", "confidence", "t"),
    [(1, 0.95, 12.706), (2, 0.95, 4.303), (9, 0.95, 2.262), (500, 0.95, 1.965), (5, 0.999, 6.869)],
)
def test_student_t_agrees_with_the_tables(degrees, confidence, t):
    assert stats.student_t(degrees, confidence) == pytest.approx(t, abs=5e-4)


def test_pairing_cancels_what_the_clusters_share():
    base = {str(number): (number * 10, 100) for number in range(8)}
    ahead = {name: (total + 2, count) for name, (total, count) in base.items()}
    assert stats.paired_difference(ahead, base).interval == pytest.approx((0.02, 0.02))


def test_too_little_gives_no_figure():
    assert stats.ratio({"a": (0, 0)}) == (None, None)
    assert stats.ratio({"a": (1, 2)}) == (0.5, None)


@pytest.mark.parametrize("clusters", [5, 10])
@pytest.mark.parametrize("sizes", [(150, 151), (20, 200)], ids=["equal", "unequal"])
@pytest.mark.parametrize("figure", ["share of 0.7", "share of 0.97", "lead"])
def test_the_interval_covers_the_truth_about_as_often_as_it_says(figure, sizes, clusters):
    """Clusters differ in difficulty, and in which system they suit. `pytest -s` prints the coverage."""
    draws, trials, covered = np.random.RandomState(0), 2000, 0
    truth = {"share of 0.7": 0.7, "share of 0.97": 0.97, "lead": 0.02}[figure]
    mean = 0.7 if figure == "lead" else truth
    for _ in range(trials):
        counts, rates = draws.randint(*sizes, clusters), draws.beta(60 * mean, 60 * (1 - mean), clusters)
        estimate = stats.ratio(base := _drawn(draws, counts, rates))
        if figure == "lead":
            better = np.clip(rates + draws.normal(truth, 0.03, clusters), 0, 1)
            estimate = stats.paired_difference(_drawn(draws, counts, better), base)
        covered += estimate.interval[0] <= truth <= estimate.interval[1]
    print(f"{figure}, {clusters} clusters of {sizes[0]} to {sizes[1] - 1}: {covered / trials:.1%}")
    assert 0.93 <= covered / trials <= 0.97


def _drawn(draws, counts, rates):
    return dict(enumerate(zip(draws.binomial(counts, rates).tolist(), counts.tolist(), strict=True)))


def test_seeded_draws_are_pinned():
    draws = Seeded(0, "pinned")
    seen = [draws.shuffled(range(6)), draws.integers(100, 4).tolist(), draws.bell((2, 3)).tobytes().hex()]
    assert digest(seen)[:16] == "8c0cc70e6da9a866"


def test_bell_has_mean_0_and_variance_1():
    values = Seeded(1).bell(100_000)
    assert (values.mean(), values.var()) == pytest.approx((0, 1), abs=0.02)
