import numpy as np
import pytest

from core_lanes import NotCoveredError, System, SystemFaultError, UsageError
from core_lanes.protocols.vector import VectorDriver
from core_lanes.vectors import METRICS, BruteForce, cga_queries

ROWS = np.eye(3, dtype=np.float32)


def store_giving(answer, **attributes):
    class Store:
        def add(self, vectors):
            vectors[:] = 0

        def search(self, query, top_k):
            query[:] = 0
            return answer

    return type("Store", (Store,), attributes)


@pytest.fixture
def drive(tmp_path):
    def start(factory, **options):
        driver = VectorDriver(
            System("mine", "vector-store", factory, options=options), dim=3, folder=tmp_path
        )
        driver.add(ROWS)
        return driver

    return start


def test_arrays_and_padding_are_understood_and_the_inputs_are_safe(drive):
    assert drive(store_giving(np.array([2, -1]))).search(ROWS[0], 2) == [2]
    assert np.array_equal(ROWS, np.eye(3))


@pytest.mark.parametrize("answer", [None, [0.0], ["0"], [[0]], [3], [-2], [1, 1], [0, 1, 2], {0}, iter([0])])
def test_nonsense_is_pinned_on_the_system(drive, answer):
    with pytest.raises(SystemFaultError, match="mine: search gave"):
        drive(store_giving(answer)).search(ROWS[0], 2)


def test_nonsense_about_itself_too(drive):
    driver = drive(store_giving([], nbytes="big", info={"x": float("nan")}))
    for ask in (driver.nbytes, driver.info):
        with pytest.raises(SystemFaultError, match="mine"):
            ask()


def test_the_metric_is_the_first_that_it_names_or_an_option(drive):
    assert drive(store_giving([])).metric == "dot"
    assert drive(store_giving([], metrics=("hamming", "l2", "dot"))).metric == "l2"
    assert drive(store_giving([], metrics="cosine")).metric == "cosine"
    assert drive(lambda metric: store_giving([])(), metric="l2").metric == "l2"
    with pytest.raises(NotCoveredError, match="hamming"):
        drive(store_giving([], metrics=("hamming",)))
    with pytest.raises(UsageError, match=r"options\.mine\.metric"):
        drive(store_giving([]), metric="ip")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("count", [3, 9000])
def test_brute_force_equals_a_full_sort(metric, count):
    random = np.random.default_rng(0)
    rows = random.standard_normal((count // 3, 32), dtype=np.float32).repeat(3, axis=0)
    truth = BruteForce(rows, random.standard_normal((4, 32), dtype=np.float32), metric, 7)
    for number, best in enumerate(truth.best):
        assert best == np.argsort(-truth.scores(number, range(count)), kind="stable")[:7].tolist()


def test_the_scores():
    rows, query = np.zeros((1, 32), np.float32), np.zeros((1, 32), np.float32)
    rows[0, [1, 5]], query[0, [1, 5]] = (3, 4), (4, 3)
    scores = {metric: BruteForce(rows, query, metric, 1).scores(0, [0])[0] for metric in METRICS}
    assert scores == {"cga": 0, "dot": 24, "l2": -2, "cosine": 0.96}
    assert BruteForce(rows, cga_queries(query, "dot"), "dot", 1).scores(0, [0])[0] == 0


def test_only_gaps_below_float32_rounding_are_near_ties():
    rows = np.array([[1, 1e-8], [1, 0], [0.9999, 0]], np.float32)
    truth = BruteForce(rows, np.ones((1, 2), np.float32), "dot", 2)
    verdicts = [truth.verdict(0, answer, strict=False) for answer in ([0, 1], [1, 0], [0, 2], [0])]
    assert verdicts == ["equal", "near_tie", "different", "different"]
    assert truth.verdict(0, [1, 0], strict=True) == "different"
