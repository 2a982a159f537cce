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


def test_a_ratio_weighs_questions_and_resamples_clusters():
    clusters = stats.cluster([("a", 1.0)] * 300 + [("b", 0.0)] * 100)
    assert stats.ratio(clusters) == (0.75, (0.0, 1.0))


def test_pairing_cancels_what_the_clusters_share():
    base = {str(number): (number * 10, 100) for number in range(8)}
    ahead = {name: (total + 2, count) for name, (total, count) in base.items()}
    assert stats.paired_difference(ahead, base).interval == pytest.approx((0.02, 0.02))


def test_too_little_gives_no_figure():
    assert stats.ratio({"a": (0, 0)}) == (None, None)
    assert stats.ratio({"a": (1, 2)}) == (0.5, None)


def test_the_interval_covers_the_true_mean_about_as_often_as_it_says():
    draws = Seeded("coverage")
    samples = (stats.ratio({str(n): (draws.random(), 1) for n in range(30)}).interval for _ in range(100))
    assert 88 <= sum(low <= 0.5 <= high for low, high in samples) <= 99


def test_seeded_draws_are_pinned():
    draws = Seeded(0, "pinned")
    seen = [draws.shuffled(range(6)), draws.integers(100, 4).tolist(), draws.bell((2, 3)).tobytes().hex()]
    assert digest(seen)[:16] == "8c0cc70e6da9a866"


def test_bell_has_mean_0_and_variance_1():
    values = Seeded(1).bell(100_000)
    assert (values.mean(), values.var()) == pytest.approx((0, 1), abs=0.02)
