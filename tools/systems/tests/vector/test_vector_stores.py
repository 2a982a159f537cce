import numpy as np
import pytest

from core_lanes import NotCoveredError
from core_lanes.protocols.vector import VectorDriver
from core_lanes.vectors import BruteForce
from core_lanes_systems.vector import register_systems

SYSTEMS = []
register_systems(SYSTEMS.append)
EACH = [
    pytest.param(system, id=system.name, marks=[pytest.mark.slow] if "faiss" in system.needs else [])
    for system in SYSTEMS
]


@pytest.fixture(params=EACH)
def system(request):
    if missing := request.param.missing():
        pytest.skip(f"needs {missing}")
    return request.param


@pytest.mark.parametrize("top_k", [1, 5, 30, 40])
def test_a_small_store_is_searched_exactly_under_each_metric(system, tmp_path, top_k):
    rows = np.random.default_rng(0).standard_normal((31, 32), dtype=np.float32)
    rows, query = rows[1:], rows[:1]
    for metric in system.load().metrics:
        with VectorDriver(system.with_options({"metric": metric}), dim=32, folder=tmp_path) as store:
            store.add(rows[:10])
            store.add(rows[10:])
            assert [store.search(query[0], top_k)] == BruteForce(rows, query, metric, top_k).best
            assert store.nbytes() >= rows.nbytes
            assert store.guarantees_exact_scan == (metric == "cga")


@pytest.mark.parametrize("system", EACH[1:], indirect=True)
def test_a_metric_that_it_lacks_is_not_covered(system, tmp_path):
    with pytest.raises(NotCoveredError, match="not by cga"):
        VectorDriver(system.with_options({"metric": "cga"}), dim=32, folder=tmp_path)
