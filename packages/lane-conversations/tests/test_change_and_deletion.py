"""Outdated turns that stand alone, and forgetting."""

import pytest

from core_lanes import System
from core_lanes._checking.changes import changes
from core_lanes._scorecard.format import lane_entry
from core_lanes._setup.config import CheckSettings
from core_lanes.testing import run_lane

STALE = "mine.sample.at512.stale_without_successor"


def on_sample(factory):
    system = System("mine", "memory", factory)
    return run_lane("conversations", systems=[system], settings={"budgets": [512], "oracle": False})


@pytest.fixture
def forgetful(overlap):
    class Forgets(overlap):
        def forget(self, namespace, source_ids):
            self.events[namespace] = [e for e in self.events[namespace] if e.source_id not in source_ids]

    return Forgets


def test_an_outdated_turn_counts_only_without_its_successor(run, write, overlap):
    turns = ["Ana lives in Lisbon.", "Ana moved to Porto.", "Rui drinks tea.", "Rui drinks coffee now."]
    questions = [
        {"question": "Who lives where?", "evidence": [2], "stale": [1]},
        {"question": "Who drinks what?", "evidence": [4], "stale": [3]},
        {"question": "Which city?", "evidence": [2], "stale": [1]},
        {"question": "Who moved?", "evidence": [2]},
    ]
    result = run(
        overlap, data=[write([{"turns": [{"text": each} for each in turns], "questions": questions}])]
    )
    metric = result.findings.metrics["Overlap.custom.at1000.stale_without_successor"]
    assert (list(metric.scores.values()), metric.better) == ([1, 0, 0], "lower")


def test_data_without_changes_has_no_such_figure(run, samples, overlap):
    assert not [
        name for name in run(overlap, data=[samples / "locomo.json"]).findings.metrics if "stale" in name
    ]


def test_the_check_of_outdated_turns_holds_and_bites(overlap):
    class KeepsTheOld(overlap):
        def searched(self, namespace):
            return self.events[namespace][: len(self.events[namespace]) // 2]

    def failures(new):
        found = changes("conversations", old, lane_entry(on_sample(new)), CheckSettings())
        return [change.name for change in found if change.fails]

    old = lane_entry(on_sample(overlap))
    assert len(old.scores_in(old.metrics[STALE].scores)) >= 30
    assert failures(overlap) == []
    assert STALE in failures(KeepsTheOld)


def test_forgets_holds(forgetful):
    result = run_lane("conversations", systems=["ledger", forgetful], settings={"budgets": [512]})
    assert result.gate("ledger.forgets").passed
    assert result.gate("Forgets.forgets").passed


def test_forgets_is_not_covered_without_the_method(run, overlap):
    class ForgetsById(overlap):
        def forget(self, memory_id):
            raise AssertionError

    for system in (overlap, ForgetsById):
        result = run(system)
        assert result.passed
        assert (
            f"{system.__name__}.forgets: needs forget(namespace, source_ids)" in result.findings.not_covered
        )


def test_forgets_bites_when_another_namespace_loses_the_same_ids(forgetful):
    class IgnoresTheNamespace(forgetful):
        def forget(self, namespace, source_ids):
            for each in self.events:
                super().forget(each, source_ids)

    assert "went from another namespace too" in on_sample(IgnoresTheNamespace).gate("mine.forgets").detail


def test_forgets_bites_on_text_that_stays_uncited(overlap):
    class OnlyStopsCiting(overlap):
        def forget(self, namespace, source_ids):
            pass

        def context(self, namespace, query, budget, count_tokens):
            return super().context(namespace, query, budget, count_tokens).text.upper()

    result = on_sample(OnlyStopsCiting)
    assert result.failed_gates == ["mine.forgets"]
    assert "is in the context for question" in result.gate("mine.forgets").detail


def test_forgets_bites_when_the_neighbours_go_too(forgetful):
    class DropsTheSession(forgetful):
        def forget(self, namespace, source_ids):
            sessions = {e.session for e in self.events[namespace] if e.source_id in source_ids}
            super().forget(namespace, [e.source_id for e in self.events[namespace] if e.session in sessions])

    assert "went with its forgotten neighbour" in on_sample(DropsTheSession).gate("mine.forgets").detail


@pytest.mark.parametrize(
    ("method", "fault"),
    [("rebuild", "after rebuild(), the forgotten"), ("original", "original() still gives")],
)
def test_forgets_bites_on_a_log_that_keeps_the_text(forgetful, method, fault):
    class Logged(forgetful):
        def add(self, namespace, events):
            super().add(namespace, events)
            self.log = getattr(self, "log", {}) | {namespace: list(events)}

    methods = {
        "rebuild": lambda self: self.events.update(self.log),
        "original": lambda self, namespace, turn: next(
            e.text for e in self.log[namespace] if e.source_id == turn
        ),
    }
    gate = on_sample(type("Leaky", (Logged,), {method: methods[method]})).gate("mine.forgets")
    assert (gate.passed, fault in gate.detail) == (False, True)
