import pytest

from core_lanes.seeded import Seeded
from core_lanes.vectors import METRICS, BruteForce, cga_queries
from lane_needle._haystacks import conformal_haystack, needle_rows


def test_depths_reach_the_first_and_last_rows():
    assert needle_rows(100, [0, 50, 100], 2) == {0: [0, 1], 50: [49, 50], 100: [98, 99]}
    assert needle_rows(1, [0, 100], 8) == {0: [0], 100: [0]}


@pytest.mark.parametrize("metric", METRICS)
def test_a_perturbed_needle_wins_by_more_than_float32_rounding_and_equals_no_entry(metric):
    needles = list(range(0, 30_000, 150))
    points, queries = conformal_haystack(Seeded(1), 30_000, needles)
    truth = BruteForce(points, cga_queries(queries, metric), metric, 2)
    assert [best[0] for best in truth.best] == needles
    assert {truth.verdict(n, best[::-1], strict=False) for n, best in enumerate(truth.best)} == {"different"}
    assert not {row.tobytes() for row in queries} & {row.tobytes() for row in points}
