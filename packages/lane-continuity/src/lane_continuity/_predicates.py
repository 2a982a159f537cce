"""The predicates: pure functions from the cases' evidence to verdicts."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

from core_lanes import Findings, Gate
from lane_continuity._corpus import CYCLE
from lane_continuity._settings import Settings

MAX_CONDITION = 1e-6
MAX_ENTRIES_PER_TURN = 4
MANY_CYCLES = 3
DISK_SLACK_BYTES = 32 * 1024
"""Stores grow by pages, not by bytes."""

Step = Mapping[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Lives:
    """One system's evidence, by case."""

    system: str
    settings: Settings
    cases: Mapping[str, Mapping[str, Any]]

    @cached_property
    def unbroken(self) -> dict[int, Step]:
        return {step["turn"]: step for step in self.cases["soak"]["steps"]}

    @property
    def series(self) -> Mapping[str, list[float]]:
        series: Mapping[str, list[float]] = self.cases["soak"]["series"]
        return series

    def need(self, *capabilities: str) -> None:
        if lacking := [name for name in capabilities if name not in self.cases["soak"]["can"]]:
            raise _LackingError(f"the system has no {' or '.join(f'{name}()' for name in lacking)}")

    def first_divergence(self, steps: Iterable[Step]) -> int | None:
        """The first turn at which `steps` differ from the unbroken life."""
        for step in steps:
            expected = self.unbroken.get(step["turn"])
            if expected is None or any(expected[key] != step[key] for key in step.keys() & expected.keys()):
                return int(step["turn"])
        return None


@dataclass(frozen=True)
class _Verdict:
    checked: int
    unit: str
    faults: Sequence[str]
    note: str = ""


class _LackingError(Exception):
    """The system lacks what a predicate needs."""


def _cycles(values: Sequence[T]) -> list[tuple[int, Sequence[T]]]:
    """Stretches of one cycle that cover the life, each with its first turn: a late collapse shows too."""
    starts = {min(start, max(0, len(values) - len(CYCLE))) for start in range(0, len(values), len(CYCLE))}
    return [(start + 1, values[start : start + len(CYCLE)]) for start in sorted(starts)]


def _same_life(lives: Lives, case: str) -> _Verdict:
    steps = lives.cases[case]["steps"]
    turn = lives.first_divergence(steps)
    faults = [] if turn is None else [f"first_divergence at turn {turn}"]
    if not faults and steps and steps[-1]["turn"] != lives.settings.turns:
        faults = [f"the life ended at turn {steps[-1]['turn']}"]
    compared = (
        "trace hashes and replies"
        if "trace" in lives.cases["soak"]["can"]
        else "replies; there is no trace()"
    )
    return _Verdict(sum("reply" in step for step in steps), "turns", faults, f"by {compared}")


def p1_closure(lives: Lives) -> _Verdict:
    lives.need("field")
    conditions = {f"turn {turn}": value for turn, value in enumerate(lives.series["condition"], 1)}
    conditions |= {
        f"the {case} case": lives.cases[case]["condition"] for case in ("reboot", "crash", "kills")
    }
    faults = [
        f"{place}: versor_condition {value:.1e}"
        for place, value in conditions.items()
        if value >= MAX_CONDITION
    ]
    return _Verdict(len(lives.series["condition"]), "turns", faults)


def p2a_determinism(lives: Lives) -> _Verdict:
    return _same_life(lives, "twin")


def p2b_reboot_transparency(lives: Lives) -> _Verdict:
    verdict = _same_life(lives, "reboot")
    if (resumed := lives.cases["reboot"]["resumed_at"]) != lives.settings.reboot:
        return replace(
            verdict, faults=[f"{resumed} of {lives.settings.reboot} turns survived", *verdict.faults]
        )
    return verdict


def p3_bounded_vault(lives: Lives) -> _Verdict:
    lives.need("entries")
    entries = [step["entries"] for step in lives.unbroken.values()]
    faults = [
        f"turn {turn}: {after - before:+} entries"
        for turn, (before, after) in enumerate(pairwise(entries), 1)
        if not 0 <= after - before <= MAX_ENTRIES_PER_TURN
    ]
    if entries and entries[-1] == entries[0]:
        faults.append("the vault never grew")
    return _Verdict(max(0, len(entries) - 1), "turns", faults)


def p3_linear_disk(lives: Lives) -> _Verdict:
    """Growth after the reboot may lie half way between what linear and quadratic growth would give."""
    empty, middle, end = lives.cases["reboot"]["disk_bytes"]
    before, after = lives.settings.reboot, lives.settings.turns - lives.settings.reboot
    rate = (middle - empty + DISK_SLACK_BYTES) / before
    allowed = rate * after * (1 + lives.settings.turns / (2 * before)) + DISK_SLACK_BYTES
    fault = f"{middle - empty:,} bytes in {before} turns, then {end - middle:,} in {after}"
    return _Verdict(lives.settings.turns, "turns", [fault] if end - middle > allowed else [])


def _recovery_faults(crash: Mapping[str, Any]) -> list[str]:
    if crash["errors"]:
        return [f"recovery failed: {crash['errors'][0]}"]
    first, second = crash["recoveries"]
    return [] if first == second else ["two recoveries differ"]


def _count_faults(crash: Mapping[str, Any]) -> list[str]:
    counts = {steps[0]["count"] for steps in crash["recoveries"]} or {None}
    committed = crash["committed"]
    return [f"recovered {count} turns of {committed} committed" for count in counts if count != committed]


def p4_recovery(lives: Lives) -> _Verdict:
    return _Verdict(1, "pair of recoveries", _recovery_faults(lives.cases["crash"]))


def p4_commit_point(lives: Lives) -> _Verdict:
    restarts = lives.cases["kills"]["restarts"]
    # A kill can fall between a turn's commit and its return, so one more than returned is right too.
    faults = _count_faults(lives.cases["crash"]) + [
        f"recovered {restart['recovered']} turns after {restart['returned']} had returned"
        for restart in restarts
        if restart["recovered"] - restart["returned"] not in (0, 1)
    ]
    return _Verdict(1 + len(restarts), "recoveries", faults)


def p4_interruption(lives: Lives) -> _Verdict:
    if not (cuts := lives.cases["cuts"]["cuts"]):
        raise _LackingError("the system declares no cut_points")
    faults = []
    for name, cut in cuts.items():
        found = _recovery_faults(cut) + _count_faults(cut) if cut["killed"] else ["it was never reached"]
        diverged = [
            turn for steps in cut["recoveries"] if (turn := lives.first_divergence(steps)) is not None
        ]
        found += [f"differs from the unbroken life at turn {turn}" for turn in diverged]
        found += ["the field is not closed"] if cut["condition"] >= MAX_CONDITION else []
        faults += [f"{name}: {fault}" for fault in found[:1]]
    return _Verdict(len(cuts), "cut points", faults)


def p4_random_kills(lives: Lives) -> _Verdict:
    kills = lives.cases["kills"]["kills"]
    return replace(_same_life(lives, "kills"), checked=kills, unit="kills")


def p5a_recall(lives: Lives) -> _Verdict:
    can = lives.cases["soak"]["can"]
    if "recall" not in can:
        lives.need("field", "recall_by_field")
    probes = lives.cases["reboot"]["probes"]
    faults = [
        f"the probe of turn {probe['turn']} was not found by its {way} at turn {probe['asked_at']}"
        for probe in probes
        for way, found in probe["found"].items()
        if not found
    ]
    if not any(probe["turn"] <= lives.settings.reboot for probe in probes):
        faults.append("no probe crossed a reboot")
    return _Verdict(sum(len(probe["found"]) for probe in probes), "recalls", faults)


def p5b_anchor(lives: Lives) -> _Verdict:
    lives.need("field", "anchor")
    floors = {"anchor_distance": lives.settings.min_anchor_distance, "movement": lives.settings.min_movement}
    faults = [
        f"from turn {turn}: median {name} {statistics.median(values):.2g} is under {floor}"
        for name, floor in floors.items()
        for turn, values in _cycles(lives.series[name])
        if statistics.median(values) < floor
    ]
    return _Verdict(2 * len(_cycles(lives.series["movement"])), "medians", faults)


def p5c_coherence(lives: Lives) -> _Verdict:
    replies = [step["reply"] for step in lives.unbroken.values() if "reply" in step]
    faults = [f"turn {turn}: an empty reply" for turn, reply in enumerate(replies, 1) if not reply]
    faults += [
        f"from turn {turn}: one reply for a whole cycle"
        for turn, run in _cycles(replies)
        if len(set(run)) < 2
    ]
    return _Verdict(len(replies), "replies", faults)


def _tool_fault(turn: Mapping[str, Any], told: str | None = None) -> str | None:
    if turn["runs"] > 1:
        return f"the tool ran {turn['runs']} times"
    if turn["has_receipt"] and not turn["runs"]:
        return "the reply has a result, but the tool never ran"
    if told in ("nothing", "finished") and not turn["has_receipt"]:
        return "the tool's result was lost" if turn["runs"] else "the tool never ran"
    return None


def p6_tool_calls(lives: Lives) -> _Verdict:
    case = lives.cases["tools"]
    if case["tool_cut_points"] is None:
        raise _LackingError("the system has no tool_turn()")
    faults = [
        f"{name}: {fault}"
        for name, cut in case["cuts"].items()
        if (fault := _tool_fault(cut, cut["told"]) if cut["killed"] else "it was never reached")
    ]
    faults += [f"turn {turn['turn']}: {fault}" for turn in case["turns"] if (fault := _tool_fault(turn))]
    # One kill can put only one call in doubt.
    if (in_doubt := sum(turn["has_receipt"] is False for turn in case["turns"])) > case["kills"]:
        faults.append(f"{in_doubt} replies lack their result after {case['kills']} kills")
    return _Verdict(len(case["cuts"]) + case["kills"], "kills", faults)


_PREDICATES: dict[Callable[[Lives], _Verdict], tuple[str, ...]] = {
    p1_closure: ("reboot", "crash", "kills"),
    p2a_determinism: ("twin",),
    p2b_reboot_transparency: ("reboot",),
    p3_bounded_vault: (),
    p3_linear_disk: ("reboot",),
    p4_recovery: ("crash",),
    p4_commit_point: ("crash", "kills"),
    p4_interruption: ("cuts",),
    p4_random_kills: ("kills",),
    p5a_recall: ("reboot",),
    p5b_anchor: (),
    p5c_coherence: (),
    p6_tool_calls: ("tools",),
}
"""Each with the cases that it reads, besides the soak."""


def add_gates(lives: Lives, findings: Findings) -> None:
    for predicate, cases in _PREDICATES.items():
        name, has_evidence = predicate.__name__, lives.cases.keys() >= {"soak", *cases}
        try:
            verdict = predicate(lives) if has_evidence else _Verdict(0, "cases", [])
        except _LackingError as error:
            findings.not_covered.append(f"{lives.system}.{name}: {error}")
            continue
        gate = Gate.over(
            name, checked=verdict.checked, faults=verdict.faults, unit=verdict.unit, system=lives.system
        )
        findings.gates.append(
            replace(gate, detail=f"{gate.detail} ({verdict.note})") if verdict.note else gate
        )
        if predicate is p5a_recall and has_evidence and oldest_probe_cycles(lives) < MANY_CYCLES:
            findings.not_covered.append(
                f"{lives.system}.{name} after reprojection: no probe was seen to age {MANY_CYCLES} cycles"
            )


def oldest_probe_cycles(lives: Lives) -> int:
    return int(max((probe["cycles"] or 0 for probe in lives.cases["reboot"]["probes"]), default=0))
