import numpy as np
import pytest

from core_lanes import UsageError
from core_lanes.testing import assert_gates, run_lane
from core_lanes.views import Grid, Table
from core_lanes_systems.vector._vault import VaultStore
from core_vault import available_kernels

SMALL = {"sizes": [100, 1000], "needles": 4, "queries": 20}
GATES = ["identical_needle", "perturbed_needle", "top_k_equality"]


def run(system, **settings):
    return run_lane("needle", systems=[system], settings={**SMALL, **settings})


def failed(result):
    return [name.rpartition(".")[2] for name in result.failed_gates]


def metric(result, name):
    return result.findings.metrics[f"{result.plan.systems[0].name}.{name}"].value


@pytest.fixture(scope="module")
def healthy():
    return run("vault")


class NoPromotion(VaultStore):
    def search(self, query, top_k):
        return [hit.index for hit in self._vault.recall(query, top_k, promote_exact=False)]


class LookupOnly(VaultStore):
    def search(self, query, top_k):
        return [hit.index for hit in self._vault.recall(query, top_k) if hit.exact_match]


class RightBestWrongRest(VaultStore):
    def search(self, query, top_k):
        best, *rest = super().search(query, top_k)
        return [best, *reversed(rest)]


class ForgetsTheOldest(VaultStore):
    def search(self, query, top_k):
        return [hit.index for hit in self._vault.recall(query, top_k, ids=range(1, len(self._vault)))]


@pytest.mark.parametrize("gate", GATES)
def test_each_gate_holds(healthy, gate):
    assert_gates(healthy, f"vault.{gate}")


def test_the_claim_holds_and_the_scan_alone_would_not_earn_it(healthy):
    assert metric(healthy, "claim_supported") is True
    assert metric(healthy, "recall_kind") == "exact_cga_inner_scan"
    assert metric(healthy, "n1000.identical_by_scan_alone_rate") < 0.1
    assert healthy.findings.info["vault"]["kernel"] in available_kernels()


def test_identical_needle_bites():
    result = run(NoPromotion)
    assert failed(result) == ["identical_needle"]
    assert (metric(result, "claim_supported"), metric(result, "recall_kind")) == (False, None)


def test_perturbed_needle_bites():
    assert failed(run(LookupOnly)) == ["perturbed_needle", "top_k_equality"]


def test_top_k_equality_bites():
    result = run(RightBestWrongRest)
    assert failed(result) == ["top_k_equality"]
    assert metric(result, "n1000.recall_at_k") == 1


def test_no_exception_bites():
    class Raises(VaultStore):
        def search(self, query, top_k):
            raise RuntimeError("out of order")

    assert failed(run(Raises)) == ["no_exception"]


def test_a_missing_size_bites(healthy):
    result = healthy.rejudge(healthy.results[:1])
    assert failed(result) == GATES
    assert metric(result, "claim_supported") is False


def test_the_grid_shows_the_depth_at_fault():
    grids = [view for view in run(ForgetsTheOldest).findings.views if isinstance(view, Grid)]
    assert [grid.values for grid in grids] == [[[0.75, 1, 1, 1, 1]] * 2] * 2


def test_min_share_eases_the_gates_but_never_the_claim():
    result = run(ForgetsTheOldest, min_share=0.6)
    assert result.passed
    assert "missed within min_share" in result.findings.gates[1].detail
    assert (metric(result, "claim_supported"), metric(result, "recall_kind")) == (False, None)


class Approximate(ForgetsTheOldest):
    metrics = ("l2",)


@pytest.mark.parametrize(
    ("least", "faults"), [(0.9, []), (0.999, ["identical_needle", "perturbed_needle", "min_recall_at_k"])]
)
def test_min_recall_at_k_gates_an_approximate_index(least, faults):
    assert failed(run(Approximate, min_recall_at_k=least)) == faults


def test_min_recall_at_k_does_not_ease_a_guarantee():
    assert failed(run(ForgetsTheOldest, min_recall_at_k=0.5)) == GATES


@pytest.mark.parametrize("dim", [1, 100])
def test_another_dim(dim):
    assert_gates(run("vault", dim=dim))
    assert failed(run(Approximate, dim=100))[:2] == GATES[:2]


def test_a_users_own_vectors_may_repeat_differ_in_length_or_be_zero(tmp_path):
    random = np.random.default_rng(0)
    rows = (random.normal(size=(50, 9)) * random.integers(0, 4, (50, 1)))[random.integers(50, size=400)]
    np.savez(tmp_path / "own.npz", vectors=rows, queries=random.normal(size=(7, 9)))
    for system in ("vault", "numpy"):
        result = run(system, vectors=tmp_path / "own.npz")
        assert_gates(result)
        assert metric(result, "n400.recall_at_k") == 1
    assert failed(run(RightBestWrongRest, vectors=tmp_path / "own.npz")) == ["top_k_equality"]


def test_a_cga_store_with_no_lookup_is_not_covered_on_the_identical_needle():
    class Honest(NoPromotion):
        def __init__(self, dim, metric):
            super().__init__(dim, metric)
            self.exact_match = False

    result = run(Honest)
    assert result.passed
    assert "identical_needle" not in [gate.name for gate in result.findings.gates]
    assert "no exact-match lookup" in result.findings.not_covered[0]
    assert metric(result, "claim_supported") is False


@pytest.mark.parametrize("name", ["dot", "l2", "cosine"])
def test_an_exact_float32_store_passes_under_its_own_metric_with_no_guarantee(name):
    class Float32:
        metrics = (name,)

        def add(self, vectors):
            self.rows = vectors

        def search(self, query, top_k):
            products, squares = self.rows @ query, np.square(self.rows).sum(axis=1)
            scores = {"dot": products, "l2": 2 * products - squares, "cosine": products / np.sqrt(squares)}
            return np.argsort(-scores[name])[:top_k]

    result = run(Float32, sizes=[1, 7, 20_000], needles=2)
    assert_gates(result)
    assert (metric(result, "claim_supported"), metric(result, "recall_kind")) == (True, None)


@pytest.mark.parametrize("kernel", available_kernels())
def test_the_digest_is_pinned_for_every_kernel(kernel, monkeypatch):
    monkeypatch.setenv("CORE_VAULT_KERNEL", kernel)
    assert run("vault").case_digests["vault/n1000"][:16] == "791d93b0752147f3"


def test_published_figures_are_cited_and_marked(healthy):
    cited = healthy.findings.info["cited_not_measured"]
    assert len(cited["entries"]) == 4
    assert all(entry["source"] and entry["url"].startswith("https://") for entry in cited["entries"])
    (table,) = (view for view in healthy.findings.views if isinstance(view, Table) and "cited" in view.title)
    assert "not measured" in table.title
    assert "different tasks" in table.caption


@pytest.mark.parametrize("settings", [{"sizes": []}, {"sizes": [0]}, {"depths": [101]}, {"needles": 500}])
def test_bad_settings_are_named(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        run("vault", **settings)


@pytest.mark.slow
def test_faiss_flat_passes_and_hnsw_is_caught():
    pytest.importorskip("faiss")
    result = run_lane("needle", systems=["faiss", "faiss-hnsw"], settings={"sizes": [10_000]})
    assert "faiss-hnsw.top_k_equality" in result.failed_gates
    assert_gates(result, *(f"faiss.{gate}" for gate in GATES))


def test_a_store_that_names_no_metric_and_fails_is_told_how_to():
    class Nearest:
        def add(self, vectors):
            self.rows = vectors

        def search(self, query, top_k):
            return np.argsort(((self.rows - query) ** 2).sum(axis=1))[:top_k]

    assert "held to the dot product" in run(Nearest).findings.views[1].text
    Nearest.metrics = ("l2",)
    assert_gates(run(Nearest))
