"""What every report leads with: the verdict, what failed, and a line per lane."""

from dataclasses import dataclass

from core_lanes._report.text import counted
from core_lanes._running.aggregate import Run, Status
from core_lanes._scorecard.format import LaneEntry
from core_lanes.views import Cell, Note, Table

_WORDS = {
    Status.PASSED: "Passed",
    Status.FAILED: "Failed",
    Status.BAD_USAGE: "Refused",
    Status.BROKE: "Broke",
}


@dataclass(frozen=True)
class Failure:
    subject: str
    detail: str
    traceback: str = ""


def verdict(run: Run) -> str:
    gates = [gate for entry in run.scorecard.lanes.values() for gate in entry.gates]
    parts = [f"{sum(gate.passed for gate in gates)} of {counted(len(gates), 'gate')} hold"]
    if known := sum(gate.known for gate in gates):
        parts.append(counted(known, "known failure"))
    if stopped := sum(entry.error is not None for entry in run.scorecard.lanes.values()):
        parts.append(f"{counted(stopped, 'lane')} did not finish")
    if run.scorecard.errors:
        parts.append(counted(len(run.scorecard.errors), "error"))
    if check := run.scorecard.check:
        regressions = f"{counted(len(check.regressions), 'regression')} against the recorded scorecard"
        parts.insert(0 if check.regressions else len(parts), regressions)
    return f"{_WORDS[run.status]}: {', '.join(parts)}"


def failures(run: Run) -> list[Failure]:
    found = [Failure("error", error) for error in run.scorecard.errors]
    for name, lane in run.lanes.items():
        if lane.fault:
            found.append(Failure(f"lane {name}", lane.fault.message, lane.fault.traceback))
        tracebacks = {
            f"{each.case.system.name}.no_exception": each.outcome.traceback
            for each in lane.finished
            if each.case.system and each.outcome.traceback
        }
        found += [
            Failure(f"{name}: {gate.name}", gate.detail, tracebacks.get(gate.name, ""))
            for gate in run.scorecard.lanes[name].gates
            if not gate.passed and not gate.known
        ]
    return found


def notes(run: Run) -> list[str]:
    known = (
        f"known failure: {name}: {gate.name}: {gate.detail}"
        for name, entry in run.scorecard.lanes.items()
        for gate in entry.gates
        if gate.known
    )
    return [*known, *run.notes]


def lane_state(entry: LaneEntry) -> str:
    if entry.error is not None:
        return "broke"
    if entry.regressed and all(gate.passed or gate.known for gate in entry.gates):
        return "regressed"
    return "passed" if entry.passed else "failed"


def overview(run: Run) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            lane_state(entry),
            f"{sum(gate.passed for gate in entry.gates)} of {len(entry.gates)}",
            len(entry.not_covered),
            f"{run.seconds[name]:.1f}",
            entry.digest[:12],
        ]
        for name, entry in run.scorecard.lanes.items()
    ]
    return Table("", ["lane", "result", "gates", "not covered", "seconds", "digest"], rows)


def headlines(run: Run, lane: str) -> list[Note | Table]:
    return [
        view for view in run.lanes[lane].findings.views if isinstance(view, Note | Table) and view.headline
    ]
