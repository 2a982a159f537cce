from dataclasses import replace

import pytest

from core_lanes import UsageError
from core_lanes.testing import assert_gates, run_lane

GATES = ["flat_cost", "bounded_size", "true_preview", "exact_bytes", "fact_found"]
SMALL = {"corpus_tokens": [2000, 10_000]}


@pytest.fixture(scope="module")
def real():
    return run_lane("context-bound")


class Minimal:
    def bound(self, tool, output):
        self.output = output
        return f"{output[:400]} [...] {output[-400:]}"


class Sound(Minimal):
    def restore(self, shown):
        return self.output.encode()

    def search(self, shown, query):
        return "\n".join(line for line in self.output.splitlines() if query in line)


def broken(**methods):
    return type("Broken", (Sound,), methods)


def failed(system):
    run = run_lane("context-bound", systems=[system], settings=SMALL)
    return {name.rpartition(".")[2] for name in run.failed_gates}


@pytest.mark.parametrize("gate", GATES)
def test_gate_holds(real, gate):
    assert_gates(real, f"runtime-bounder.{gate}")


def test_the_figures_of_the_three_corpora(real):
    def figure(name):
        return [
            real.findings.metrics[f"runtime-bounder.t{n}.{name}"].value for n in (50_000, 130_000, 260_000)
        ]

    assert figure("source_tokens_estimated") == [50_000, 130_000, 260_000]
    assert figure("unbounded_characters") == [200_000, 520_000, 1_040_000]
    assert figure("bounded_characters") == [2000] * 3
    assert figure("ratio") == [100, 260, 520]
    assert figure("unbounded_fits_window") == [True, True, False]
    assert any("model-backed" in note for note in real.findings.not_covered)


def test_an_outside_bounder_can_pass():
    assert failed(Sound) == set()


def test_flat_cost_bites():
    assert failed(
        broken(bound=lambda self, tool, output: Sound.bound(self, tool, output) + "." * (len(output) // 40))
    ) == {"flat_cost"}


@pytest.mark.parametrize("size", [499, 2001])
def test_bounded_size_bites(size):
    assert failed(
        broken(bound=lambda self, tool, output: Sound.bound(self, tool, output) and output[:size])
    ) == {"bounded_size"}


def test_true_preview_bites():
    assert failed(broken(bound=lambda self, tool, output: Sound.bound(self, tool, output).upper())) == {
        "true_preview"
    }


def test_exact_bytes_bites():
    assert failed(broken(restore=lambda self, shown: self.output.encode("ascii", "replace"))) == {
        "exact_bytes"
    }


@pytest.mark.parametrize("search", [lambda self, shown, query: query, lambda self, shown, query: self.output])
def test_fact_found_bites(search):
    assert failed(broken(search=search)) == {"fact_found"}


def test_the_runtime_with_its_threshold_out_of_reach_fails():
    run = run_lane("context-bound", settings={"options": {"runtime-bounder": {"threshold": 10**7}}})
    assert {"runtime-bounder.flat_cost", "runtime-bounder.bounded_size"} <= set(run.failed_gates)


def test_what_a_system_lacks_is_not_covered_and_never_passed():
    run = run_lane("context-bound", systems=[Minimal], settings=SMALL)
    assert run.passed
    assert not {gate.name for gate in run.findings.gates} & {"exact_bytes", "fact_found"}
    assert sum("the system has no" in note for note in run.findings.not_covered) == 2


def test_nonsense_is_pinned_on_the_system():
    assert failed(broken(bound=lambda self, tool, output: None)) == {"no_exception"}


def test_no_evidence_fails_every_gate(real):
    assert {f"runtime-bounder.{gate}" for gate in GATES} <= set(real.rejudge([]).failed_gates)


def test_a_costlier_preview_counts_as_worse(real):
    costlier = real.rejudge([replace(r, facts=r.facts | {"bounded_characters": 2001}) for r in real.results])
    metric = costlier.findings.metrics["runtime-bounder.t50000.bounded_characters"]
    assert (metric.value, metric.better, metric.tolerance) == (2001, "lower", 0)
    assert costlier.digest != real.digest


def test_one_size_is_refused():
    with pytest.raises(UsageError, match="two sizes"):
        run_lane("context-bound", settings={"corpus_tokens": [5000, 5000]})
