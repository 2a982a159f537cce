"""Run a lane from a test, and assert its gates."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from core_lanes._base.errors import PluginError, UsageError
from core_lanes._execution.lane_run import LaneRun, judged
from core_lanes._execution.pools import InlinePool, LocalPool
from core_lanes._execution.schedule import Silent, run_cases
from core_lanes._model.lane import Lane
from core_lanes._running.planning import Planner, SystemLike
from core_lanes._setup.plugins import discover

__all__ = ["LaneRun", "assert_gates", "run_lane"]


def run_lane(
    lane: str | Lane[Any],
    *,
    systems: Sequence[SystemLike] | None = None,
    settings: Mapping[str, Any] | None = None,
    data: Sequence[str | os.PathLike[str]] = (),
    seed: int = 0,
    profile: str = "quick",
    timeout: float | None = None,
) -> LaneRun:
    """Run one lane and write nothing. A failed gate is a result; a lane that breaks raises.

    `systems` replaces the lane's defaults with names, `module:factory` texts, Systems or adapter
    classes. Cases run in this process, or with a `timeout` in seconds each, in a worker.
    """
    if any(isinstance(given, str) or not isinstance(given, Iterable) for given in (systems or (), data)):
        raise UsageError("`systems` and `data` are lists; put a single one in brackets")
    catalog = discover()
    chosen = catalog.lane(lane) if isinstance(lane, str) else lane
    planner = Planner(catalog, profile, seed, [Path(path) for path in data])
    layers = [settings or {}]
    if systems is not None:
        layers.append({"systems": [planner.system(system, [chosen]).name for system in systems]})
    plan = planner.plan(chosen, layers)
    inputs = chosen.inputs(plan)
    pool = InlinePool() if timeout is None else LocalPool(1, timeout)
    run = judged(chosen, plan, inputs, run_cases(chosen, plan, pool, None, Silent()))
    if run.fault and run.fault.status == "bad_input":
        raise UsageError(run.fault.message)
    if run.fault:
        raise PluginError(f"lane {chosen.name!r} broke: {run.fault.message}\n{run.fault.traceback}")
    return run


def assert_gates(run: LaneRun, *names: str) -> None:
    """Assert that the named gates hold, or all of them. One that was not covered fails."""
    __tracebackhide__ = True
    try:
        gates = [run.gate(name) for name in names] or run.findings.gates
    except KeyError as error:
        raise AssertionError(error.args[0]) from None
    if failed := [f"{gate.full_name}: {gate.detail}" for gate in gates if not gate.passed]:
        tracebacks = [each.outcome.traceback for each in run.finished if each.outcome.traceback]
        raise AssertionError("\n".join([f"lane {run.lane.name!r} failed", *failed, *tracebacks]))
