import numpy as np
import pytest

from core_lanes import UsageError
from core_lanes.testing import assert_gates, run_lane
from core_lanes.views import Plot
from core_lanes_systems.vector._vault import VaultStore
from core_vault import available_kernels

SMALL = {"sizes": [3, 300, 3000], "queries": 5, "repeats": 2}


def run(*systems, **settings):
    return run_lane("recall-cost", systems=systems, settings={**SMALL, **settings})


def failed(result):
    return [name.rpartition(".")[2] for name in result.failed_gates]


@pytest.fixture(scope="module")
def healthy():
    return run("vault", "numpy")


@pytest.mark.parametrize("gate", ["no_exception", "full_results", "agrees_with_brute_force"])
def test_each_gate_holds(healthy, gate):
    assert_gates(healthy, f"vault.{gate}", f"numpy.{gate}")


def test_a_dot_store_does_the_same_task_as_the_vault(healthy):
    expected = {result.id: result.facts["expected"] for result in healthy.results}
    assert expected["numpy/n3000"] == expected["vault/n3000"]


def test_no_exception_bites():
    class RunsOutOfRoom(VaultStore):
        def add(self, vectors):
            if len(vectors) > 1000:
                raise MemoryError("no room")
            super().add(vectors)

    assert failed(run(RunsOutOfRoom)) == ["no_exception"]


@pytest.mark.parametrize("kept", [0, 4])
def test_full_results_bites(kept):
    class ShortAtScale(VaultStore):
        def search(self, query, top_k):
            return super().search(query, kept if len(self._vault) > 1000 else top_k)

    result = run(ShortAtScale)
    assert failed(result) == ["full_results", "agrees_with_brute_force"]
    assert f"N=3,000: {kept} of 5 results" in result.findings.gates[1].detail


def test_agrees_with_brute_force_bites():
    class ScansAThousand(VaultStore):
        def add(self, vectors):
            super().add(vectors[:1000])

    result = run(ScansAThousand)
    assert failed(result) == ["agrees_with_brute_force"]
    assert result.findings.timings[f"{result.plan.systems[0].name}.recommendation"].value is None


def test_a_missing_size_bites(healthy):
    result = healthy.rejudge([each for each in healthy.results if each.id != "vault/n3000"])
    assert result.failed_gates == ["vault.full_results", "vault.agrees_with_brute_force"]


def test_slowness_moves_the_figures_and_no_gate(healthy):
    results = healthy.results
    for result in results:
        square = result.params["size"] ** 2
        result.measures["latencies_ns"] = [[100 * square * step for step in (1, 2, 3, 4, 10)]] * 2
        result.measures["processor_ns"] = result.measures["latencies_ns"]
    slow = healthy.rejudge(results)
    timings = {name.removeprefix("vault."): timing.value for name, timing in slow.findings.timings.items()}
    assert slow.passed
    assert slow.digest == healthy.digest
    assert [timings[f"n300.latency_{name}_ms"] for name in ("median", "p95", "max", "mean")] == [
        27,
        90,
        90,
        36,
    ]
    assert timings["n300.ns_per_entry"] == 90_000
    assert timings["slope"] == pytest.approx(2)
    assert timings["slope_n300_to_n3000"] == pytest.approx(2)
    assert timings["asymptotic_class"] == "super-linear"
    assert timings["recommendation"] == "a layered store"
    held = slow.findings.timings["vault.slope"]
    assert (held.better, held.tolerance) == ("lower", 0.4)


class MissesTheFifth(VaultStore):
    metrics = ("dot",)

    def search(self, query, top_k):
        best = super().search(query, top_k + 1)
        return best[:4] + best[5:]


@pytest.mark.parametrize(("least", "faults"), [(0.8, []), (0.81, ["min_recall_at_k"])])
def test_min_recall_at_k_gates_an_approximate_index(least, faults):
    result = run(MissesTheFifth, min_recall_at_k=least)
    assert failed(result) == faults
    recall = result.findings.metrics[f"{result.plan.systems[0].name}.n300.recall_at_k"]
    assert (recall.value, [*recall.scores.values()]) == (0.8, [0.8] * 10)


def test_min_recall_at_k_does_not_ease_a_guarantee():
    class Guarantees(MissesTheFifth):
        metrics = ("cga",)

    assert failed(run(Guarantees, min_recall_at_k=0.5)) == ["agrees_with_brute_force"]


def test_another_dim_is_measured_under_the_first_metric_that_suits_it():
    result = run("vault", "numpy", dim=100)
    assert_gates(result)
    assert result.findings.info["vault"]["metric"] == "dot"
    assert result.findings.timings["numpy.n300.size_bytes"].value == 300 * 400
    with pytest.raises(UsageError, match="smaller sizes"):
        run("vault", dim=5000, sizes=[10**6])


def test_a_users_own_vectors_and_queries_are_asked_as_they_are(tmp_path):
    np.savez(tmp_path / "own.npz", vectors=np.eye(32), queries=np.eye(32)[[7, 31]])
    result = run("vault", "numpy", vectors=tmp_path / "own.npz", top_k=1)
    assert_gates(result)
    answers = {each.id: each.facts["answers"] for each in result.results}
    assert sorted(answers) == ["numpy/n3", "numpy/n32", "vault/n3", "vault/n32"]
    assert answers["vault/n32"] == [[7], [31]] * 5
    assert failed(result.rejudge([each for each in result.results if each.id != "vault/n32"]))


def test_the_plot_has_a_line_for_each_system(healthy):
    (plot,) = (view for view in healthy.findings.views if isinstance(view, Plot))
    assert {line.name: [x for x, _ in line.points] for line in plot.series} == {
        "vault": SMALL["sizes"],
        "numpy": SMALL["sizes"],
    }


@pytest.mark.parametrize(
    ("settings", "gap"), [({"sizes": [50]}, "two sizes"), ({"repeats": 1}, "two repeats")]
)
def test_what_cannot_be_fitted_is_not_covered(settings, gap):
    result = run("vault", **settings)
    assert result.passed
    assert gap in result.findings.not_covered[0]


@pytest.mark.parametrize("kernel", available_kernels())
def test_the_digest_is_pinned_for_every_kernel_and_the_scorecard_names_it(kernel, monkeypatch):
    monkeypatch.setenv("CORE_VAULT_KERNEL", kernel)
    result = run("vault", sizes=[3000])
    assert result.findings.info["vault"]["kernel"] == kernel
    assert result.case_digests["vault/n3000"][:16] == "7a1fdaad28ccd164"


@pytest.mark.slow
def test_faiss_runs_beside_the_vault():
    pytest.importorskip("faiss")
    assert_gates(run("vault", "faiss", sizes=[1000, 30_000]))
