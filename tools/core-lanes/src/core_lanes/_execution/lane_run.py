"""One lane's run: its cases' outcomes, judged and digested."""

import copy
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from core_lanes._base.canonical import digest
from core_lanes._base.errors import PluginError
from core_lanes._execution.schedule import Finished
from core_lanes._execution.task import Outcome
from core_lanes._model.findings import Findings, Gate
from core_lanes._model.lane import CaseResult, Lane, Plan
from core_lanes._setup.plugins import unknown
from core_lanes.views import Grid, Plot, Table, View


@dataclass(frozen=True)
class LaneRun:
    lane: Lane[Any] = field(repr=False)
    plan: Plan[Any] = field(repr=False)
    inputs: Sequence[str] = field(default=(), repr=False)
    finished: Sequence[Finished] = field(default=(), repr=False)
    findings: Findings = field(default_factory=Findings, repr=False)
    fault: Outcome | None = None
    """Why the lane broke, if it did."""

    @property
    def passed(self) -> bool:
        return self.fault is None and bool(self.findings.gates) and not self.failed_gates

    @property
    def failed_gates(self) -> list[str]:
        return [gate.full_name for gate in self.findings.gates if not gate.passed]

    @property
    def system_versions(self) -> dict[str, str]:
        told = ((_system_name(each), each.outcome.version) for each in self.finished)
        return {name: version for name, version in told if name and version}

    def gate(self, name: str) -> Gate:
        """The gate `SYSTEM.NAME`. One that the run did not cover is a KeyError, never a pass."""
        gates = {gate.full_name: gate for gate in self.findings.gates}
        if name not in gates:
            raise KeyError(f"{unknown('gate', name, gates)} Not covered: {self.findings.not_covered}")
        return gates[name]

    @property
    def results(self) -> list[CaseResult]:
        """A copy of the evidence that was judged, free to be doctored for `rejudge`."""
        return copy.deepcopy(_results(self.finished))

    def rejudge(self, results: Sequence[CaseResult]) -> "LaneRun":
        """The verdict that other evidence for the same cases would get."""
        cases = {each.case.id: each.case for each in self.finished}
        finished = [
            Finished(
                replace(cases[each.id], params=each.params),
                Outcome("done", facts=each.facts, measures=each.measures),
            )
            for each in results
        ]
        findings = _findings(self.lane, self.plan, finished, judge=True)
        return replace(self, finished=finished, findings=findings)

    @property
    def case_digests(self) -> dict[str, str | None]:
        """None for a case whose facts do not enter the digest."""
        left_out = _faulty(self.finished) | self._irreproducible()
        return {
            each.case.id: digest(each.outcome.facts)
            if each.outcome.status == "done" and _system_name(each) not in left_out
            else None
            for each in self.finished
        }

    @property
    def digest(self) -> str:
        left_out = self._irreproducible()
        verdicts = [gate for gate in self.findings.gates if gate.reproducible and gate.system not in left_out]
        return digest(
            {
                "lane": self.lane.name,
                "method": self.lane.method,
                "seed": self.plan.seed,
                "settings": self.plan.settings.comparable(),
                "inputs": list(self.inputs),
                "broke": self.fault is not None,
                "cases": {case_id: sha for case_id, sha in self.case_digests.items() if sha},
                "gates": {gate.full_name: bool(gate.passed) for gate in verdicts},
            }
        )

    def _irreproducible(self) -> set[str]:
        systems = [*self.plan.systems, *(each.case.system for each in self.finished)]
        return {system.name for system in systems if system and not system.reproducible}


def judged(lane: Lane[Any], plan: Plan[Any], inputs: Sequence[str], finished: Sequence[Finished]) -> LaneRun:
    """Raises whatever the lane's `judge` raises."""
    for each in finished:
        status = each.outcome.status
        if status in ("bad_input", "lane_fault") or (status == "system_fault" and not each.case.system):
            fault = replace(each.outcome, message=f"case {each.case.id}: {each.outcome.message}")
            return LaneRun(lane, plan, inputs, fault=fault)
    ran = {result.system for result in _results(finished)}
    # A lane may also measure a system in cases that it does not label with it.
    idle = {_system_name(each) for each in finished} - ran
    usable = replace(plan, systems=tuple(system for system in plan.systems if system.name not in idle))
    return LaneRun(lane, plan, inputs, finished, _findings(lane, usable, finished, judge=bool(ran)))


def _findings(lane: Lane[Any], plan: Plan[Any], finished: Sequence[Finished], *, judge: bool) -> Findings:
    findings = lane.judge(plan, _results(finished)) if judge else Findings()
    if judge and not findings.gates and not findings.not_covered:
        raise PluginError("its judge gave no gate, and a lane that cannot fail is never a pass")
    gates = [*_exception_gates(finished), *findings.gates]
    if findings.gates:
        gates += _unmeasured_gates(finished)
    elif all(gate.passed for gate in gates):
        gates.append(Gate("has_evidence", False, "no gate was covered; see not_covered"))
    if twice := [name for name, count in Counter(gate.full_name for gate in gates).items() if count > 1]:
        raise PluginError(f"two gates are named {twice[0]!r}")
    for view in findings.views:
        _check_view(view)
    not_covered = [
        *(f"{name}: its other gates and figures, since it failed" for name in sorted(_faulty(finished))),
        *(each.outcome.message for each in finished if each.outcome.status == "not_covered"),
        *findings.not_covered,
    ]
    info = json.loads(json.dumps(findings.info, allow_nan=False))
    return replace(findings, gates=gates, not_covered=list(dict.fromkeys(not_covered)), info=info)


def _check_view(view: object) -> None:
    """A malformed view must break its lane now, and not every lane's report later."""
    if not isinstance(view, View):
        raise PluginError(f"{view!r} is not a view; use those in core_lanes.views")
    if isinstance(view, Table):
        fits = all(len(row) == len(view.columns) for row in view.rows)
    elif isinstance(view, Grid):
        fits = [len(row) for row in view.values] == [len(view.columns)] * len(view.rows)
    elif isinstance(view, Plot):
        fits = all(not series.band or len(series.band) == len(series.points) for series in view.series)
    else:
        return
    if not fits:
        raise PluginError(f"the parts of view {view.title!r} differ in length")


def _exception_gates(finished: Sequence[Finished]) -> list[Gate]:
    tried: dict[str, list[Finished]] = {}
    for each in finished:
        if each.case.system and each.outcome.status in ("done", "system_fault"):
            tried.setdefault(each.case.system.name, []).append(each)
    return [
        Gate.over(
            "no_exception",
            checked=len(cases),
            faults=[
                f"{each.outcome.message} (case {each.case.id})" for each in cases if each.outcome.message
            ],
            unit="cases",
            system=name,
        )
        for name, cases in tried.items()
    ]


def _unmeasured_gates(finished: Sequence[Finished]) -> list[Gate]:
    """Or else a system that declined every case would pass on the gates of those beside it."""
    tried = {_system_name(each) for each in finished if each.outcome.status != "not_covered"}
    declined = {
        name: each.outcome.message for each in finished if (name := _system_name(each)) and name not in tried
    }
    return [Gate("has_evidence", False, f"no case ran ({why})", name) for name, why in declined.items()]


def _results(finished: Sequence[Finished]) -> list[CaseResult]:
    faulty = _faulty(finished)
    return [
        CaseResult(
            each.case.id, _system_name(each), each.case.params, each.outcome.facts, each.outcome.measures
        )
        for each in finished
        if each.outcome.status == "done" and _system_name(each) not in faulty
    ]


def _faulty(finished: Sequence[Finished]) -> set[str]:
    return {
        each.case.system.name
        for each in finished
        if each.case.system and each.outcome.status == "system_fault"
    }


def _system_name(finished: Finished) -> str | None:
    return finished.case.system.name if finished.case.system else None
