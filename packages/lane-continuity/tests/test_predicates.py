"""Each predicate holds on a real run of the runtime, and bites on that run's evidence once doctored."""

from copy import deepcopy

import pytest

from core_lanes.testing import assert_gates
from core_lanes.views import Plot

PREDICATES = [
    "p1_closure",
    "p2a_determinism",
    "p2b_reboot_transparency",
    "p3_bounded_vault",
    "p3_linear_disk",
    "p4_recovery",
    "p4_commit_point",
    "p4_interruption",
    "p4_random_kills",
    "p5a_recall",
    "p5b_anchor",
    "p5c_coherence",
    "p6_tool_calls",
]


@pytest.fixture
def doctor(real):
    """Set values in a copy of one case's evidence, by paths such as `steps/40/trace`, and judge it again."""

    def doctor(case, changes):
        results = deepcopy(real.results)
        (result,) = (result for result in results if result.params["case"] == case)
        for path, value in changes.items():
            *route, last = (int(key) if key.isdigit() else key for key in path.split("/"))
            holder = result.facts if path.split("/")[0] in result.facts else result.measures
            for key in route:
                holder = holder[key]
            holder[last] = value(holder[last]) if callable(value) else value
        return real.rejudge(results)

    return doctor


def bites(run, predicate, detail):
    gate = run.gate(f"runtime.{predicate}")
    return not gate.passed and detail in gate.detail


@pytest.mark.parametrize("predicate", PREDICATES)
def test_predicate_holds(real, predicate):
    assert_gates(real, f"runtime.{predicate}")


def test_the_digest_covers_trace_hashes_and_verdicts_but_no_time(real, doctor):
    assert doctor("twin", {"steps/9/trace": "other"}).digest != real.digest
    assert doctor("soak", {"series/condition/5": 1.0}).digest != real.digest
    assert doctor("soak", {"series/ms/5": 999.0}).digest == real.digest


def test_the_run_covers_what_it_claims(real):
    figures = {name.removeprefix("runtime."): metric.value for name, metric in real.findings.metrics.items()}
    assert (figures["kills"], figures["committed_turns_lost"], figures["first_divergence"]) == (2, 0, None)
    assert figures["probe_reprojection_cycles_max"] == 3
    assert real.gate("runtime.p4_interruption").detail == "6 cut points checked"
    assert real.gate("runtime.p6_tool_calls").detail == "17 kills checked"
    assert sum(isinstance(view, Plot) for view in real.findings.views) == 3


def test_p1_closure_bites(doctor):
    assert bites(doctor("soak", {"series/condition/49": 1e-6}), "p1_closure", "turn 50")
    assert bites(doctor("reboot", {"condition": 0.1}), "p1_closure", "reboot")


def test_p2a_determinism_bites(doctor):
    assert bites(doctor("twin", {"steps/40/trace": "other"}), "p2a_determinism", "turn 40")
    assert bites(doctor("twin", {"steps": lambda steps: steps[:50]}), "p2a_determinism", "ended at turn 49")


@pytest.mark.parametrize(("place", "turn"), [(7, 7), (41, 40)], ids=["before", "after"])
def test_p2b_reboot_transparency_bites(doctor, place, turn):
    run = doctor("reboot", {f"steps/{place}/trace": "other"})
    assert bites(run, "p2b_reboot_transparency", f"first_divergence at turn {turn}")
    assert run.findings.metrics["runtime.first_divergence"].value == turn


@pytest.mark.parametrize(("entries", "detail"), [(64, "+5 entries"), (58, "-1 entries")])
def test_p3_bounded_vault_bites(doctor, entries, detail):
    assert bites(doctor("soak", {"steps/60/entries": entries}), "p3_bounded_vault", detail)


def test_p3_linear_disk_bites(doctor):
    assert bites(doctor("reboot", {"disk_bytes": [0, 250_000, 1_000_000]}), "p3_linear_disk", "750,000")
    assert doctor("reboot", {"disk_bytes": [0, 500_000, 1_000_000]}).passed


def test_p4_recovery_bites(doctor):
    assert bites(doctor("crash", {"recoveries/1/2/trace": "other"}), "p4_recovery", "differ")
    assert bites(doctor("crash", {"recoveries": [], "errors": ["torn file"]}), "p4_recovery", "torn file")


def test_p4_commit_point_bites(doctor):
    assert bites(doctor("crash", {"recoveries/0/0/count": 4}), "p4_commit_point", "4 turns of 5")
    for recovered in (29, 32):
        restarts = [{"returned": 30, "recovered": recovered}]
        assert bites(doctor("kills", {"restarts": restarts}), "p4_commit_point", f"recovered {recovered}")


@pytest.mark.parametrize(
    ("changes", "detail"),
    [
        ({"killed": False}, "never reached"),
        ({"committed": 5}, "4 turns of 5"),
        ({"recoveries/0/1/trace": "other"}, "two recoveries differ"),
        ({"recoveries/0/0/entries": 5, "recoveries/1/0/entries": 5}, "unbroken life at turn 4"),
        ({"condition": 0.1}, "not closed"),
    ],
)
def test_p4_interruption_bites(doctor, changes, detail):
    run = doctor("cuts", {f"cuts/vault_written/{path}": value for path, value in changes.items()})
    assert bites(run, "p4_interruption", detail)


def test_p4_random_kills_bites(doctor):
    assert bites(doctor("kills", {"steps/50/trace": "other"}), "p4_random_kills", "first_divergence")
    assert bites(doctor("kills", {"kills": 0}), "p4_random_kills", "no evidence")


def test_p5a_recall_bites(doctor):
    for way in ("text", "field"):
        assert bites(doctor("reboot", {f"probes/0/found/{way}": False}), "p5a_recall", f"by its {way}")
    late_only = doctor("reboot", {"probes": lambda probes: [probe for probe in probes if probe["turn"] > 30]})
    assert bites(late_only, "p5a_recall", "no probe crossed a reboot")


@pytest.mark.parametrize("name", ["anchor_distance", "movement"])
def test_p5b_anchor_bites(doctor, name):
    late_collapse = doctor("soak", {f"series/{name}": lambda values: values[:35] + [0.001] * 25})
    assert bites(late_collapse, "p5b_anchor", name)


def test_p5c_coherence_bites(doctor):
    assert bites(doctor("soak", {"steps/3/reply": ""}), "p5c_coherence", "turn 3: an empty reply")
    collapsed = doctor("soak", {f"steps/{turn}/reply": "same" for turn in range(35, 61)})
    assert bites(collapsed, "p5c_coherence", "one reply")


@pytest.mark.parametrize(
    ("changes", "detail"),
    [
        ({"cuts/tool_returned/runs": 2}, "tool_returned: the tool ran 2 times"),
        ({"cuts/ledger_written/has_receipt": False}, "result was lost"),
        ({"cuts/call_journal_written/has_receipt": False, "cuts/call_journal_written/runs": 0}, "never ran"),
        ({"cuts/call_swapped/has_receipt": True}, "has a result, but"),
        ({"cuts/result_swapped/killed": False}, "never reached"),
        ({"turns/3/runs": 2}, "turn 4: the tool ran 2 times"),
        ({f"turns/{place}/has_receipt": False for place in range(3)}, "3 replies lack"),
    ],
)
def test_p6_tool_calls_bites(doctor, changes, detail):
    assert bites(doctor("tools", changes), "p6_tool_calls", detail)


def test_no_evidence_fails_every_predicate(real):
    assert {f"runtime.{predicate}" for predicate in PREDICATES} <= set(real.rejudge([]).failed_gates)
