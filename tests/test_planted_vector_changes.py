"""What `--check` says of changes to a vector store. `pytest -s -m slow` prints the counts."""

from itertools import count, pairwise

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from core_lanes import System
from core_lanes._checking.changes import changes
from core_lanes._scorecard.format import lane_entry
from core_lanes._setup.config import CheckSettings
from core_lanes.testing import run_lane
from core_lanes_systems.vector._numpy import NumpyStore

COST = {"sizes": [2_000, 8_000, 32_000], "queries": 5, "repeats": 3}


class Quadratic(NumpyStore):
    def search(self, query, top_k):
        for _ in range(len(self._rows) // 1_000):
            np.argpartition(self._rows @ query, top_k)
        return super().search(query, top_k)


def run(lane, factory, **settings):
    return run_lane(lane, systems=[System("mine", "vector-store", factory)], settings=settings)


def failures(before, after):
    old, new = lane_entry(before), lane_entry(after)
    assert (old.passed, new.passed) == (True, True)
    return [change.name for change in changes(before.lane.name, old, new, CheckSettings()) if change.fails]


@pytest.mark.parametrize(
    ("power", "slowdown", "caught"),
    [(1.86, 1, True), (1.86, 8, True), (1.3, 1, False), (1.11, 8, False), (0.2, 1, False)],
)
def test_only_a_clear_change_of_class_fails(power, slowdown, caught):
    """On a slowed machine the largest size alone waits for a core, which is the worst case for a slope."""
    measured = run("recall-cost", NumpyStore, **COST)

    def costing(power, slowdown):
        for result in (results := measured.results):
            size = result.params["size"]
            work = [[int(size**power * jitter * 1e3)] * 5 for jitter in (0.9, 1, 1.2)]
            waits = slowdown if size == COST["sizes"][-1] else 1
            walls = [[each * waits for each in times] for times in work]
            result.measures.update(processor_ns=work, latencies_ns=walls, slowdown=slowdown)
        return measured.rejudge(results)

    after = costing(power, slowdown)
    assert failures(costing(1.11, 1), after) == ["mine.slope"] * caught
    advice = after.findings.timings["mine.recommendation"].value
    assert power < 1.15 or advice == "a layered store"


@pytest.mark.slow
def test_a_quadratic_search_fails_and_reruns_pass():
    reruns = [run("recall-cost", NumpyStore, **COST) for _ in range(51)]
    alarms = sum(bool(failures(*pair)) for pair in pairwise(reruns))
    caught = sum(bool(failures(old, run("recall-cost", Quadratic, **COST))) for old in reruns[:10])
    print(f"slope: {alarms} false alarms in 50; {caught} of 10 quadratic searches caught")
    assert (alarms <= 1, caught >= 9) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("lane", ["needle", "recall-cost"])
def test_an_hnsw_built_on_two_threads_passes_until_its_search_is_narrowed(lane):
    faiss, seeds = pytest.importorskip("faiss"), count()
    from core_lanes_systems.vector._faiss import HnswStore

    def built(ef_search):
        def factory(dim, metric):
            store = HnswStore(dim, metric, threads=2, links=8, ef_search=ef_search)
            # On a small machine two threads may give the same graph each time, so the levels vary too.
            store._index.hnsw.rng = faiss.RandomGenerator(next(seeds))
            return store

        settings = {"sizes": [2_000], "dim": 32, "queries": 100, "min_recall_at_k": 0.5}
        return run(lane, factory, **settings, **({"repeats": 1} if lane == "recall-cost" else {}))

    reruns = [built(32) for _ in range(51)]
    alarms = sum(bool(failures(*pair)) for pair in pairwise(reruns))
    recalls = {each.findings.metrics["mine.n2000.recall_at_k"].value for each in reruns}
    print(f"{lane}: {alarms} false alarms in 50, with recall from {min(recalls):.3f} to {max(recalls):.3f}")
    assert (alarms <= 2, len(recalls) > 1) == (True, True)
    assert "mine.n2000.recall_at_k" in failures(reruns[0], built(16))


@pytest.mark.parametrize(("settings", "expected"), [({}, 1), ({"blas_threads": 2}, 2)])
def test_searches_are_timed_on_one_blas_thread_unless_more_are_set(settings, expected):
    threads = set()

    class Watched(NumpyStore):
        def search(self, query, top_k):
            threads.update(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")
            return super().search(query, top_k)

    run("recall-cost", Watched, sizes=[100, 1_000], queries=1, repeats=1, **settings)
    assert threads == {expected}
