import pytest

from core_lanes import PluginError, UsageError
from core_lanes.testing import assert_gates, run_lane


def test_gates_are_asserted_on_an_adapter_class(toy):
    assert_gates(run_lane(toy.Echo(), systems=[toy.Notebook]), "Notebook.recall")


def test_a_failed_gate_fails_the_test_with_its_detail(toy):
    run = run_lane(toy.Echo(), systems=[toy.Notebook], settings={"options": {"Notebook": {"forgets": 3}}})
    with pytest.raises(AssertionError, match=r"Notebook\.recall: plain 0\.25"):
        assert_gates(run)


def test_a_gate_that_was_not_covered_fails_the_test(toy):
    with pytest.raises(AssertionError, match=r"unknown gate 'Notebook\.speech'"):
        assert_gates(run_lane(toy.Echo(), systems=[toy.Notebook]), "Notebook.speech")


def test_doctored_evidence_trips_a_gate_and_leaves_the_run_alone(toy):
    run = run_lane(toy.Echo(), systems=[toy.Notebook])
    results = run.results
    for result in results:
        result.facts["found"].clear()
    assert run.rejudge(results).failed_gates == ["Notebook.recall"]
    assert run.rejudge(run.results).passed


def test_a_lane_that_breaks_raises(toy, monkeypatch):
    monkeypatch.setattr(toy.Echo, "run_case", lambda *_: 1 / 0)
    with pytest.raises(PluginError, match="ZeroDivisionError"):
        run_lane(toy.Echo(), systems=[toy.Notebook])


def test_two_adapters_of_one_name_are_refused_rather_than_one_dropped(toy):
    with pytest.raises(UsageError, match="two systems are named"):
        run_lane(toy.Echo(), systems=[lambda: toy.Notebook(4), lambda: toy.Notebook(0)])


def test_a_lone_system_must_stand_in_a_list(toy):
    with pytest.raises(UsageError, match="are lists"):
        run_lane(toy.Echo(), systems="notebook")
