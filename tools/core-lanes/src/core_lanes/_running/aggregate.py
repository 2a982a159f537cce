"""A whole run: plan the lanes, run each, and merge their entries into one scorecard."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Any

from core_lanes._base.canonical import digest
from core_lanes._base.errors import PluginError, UsageError
from core_lanes._checking import questions as _questions
from core_lanes._checking.changes import Change
from core_lanes._checking.check import Check, remarks
from core_lanes._checking.questions import Moved
from core_lanes._execution.cluster import ClusterPool
from core_lanes._execution.lane_run import LaneRun, judged
from core_lanes._execution.pools import LocalPool, Pool
from core_lanes._execution.schedule import Progress, run_cases
from core_lanes._execution.source import package_digests, packages_of
from core_lanes._execution.store import CaseStore
from core_lanes._execution.task import Outcome
from core_lanes._model.findings import Asked
from core_lanes._model.lane import Lane, LaneSettings, Plan
from core_lanes._model.system import System
from core_lanes._running.planning import DEFAULT_TIMEOUTS, Planner
from core_lanes._scorecard.format import CheckEntry, LaneEntry, Scorecard, build_scorecard, lane_entry
from core_lanes._scorecard.provenance import provenance
from core_lanes._setup.config import Config
from core_lanes._setup.plugins import Catalog


class Status(IntEnum):
    PASSED = 0
    FAILED = 1
    BAD_USAGE = 2
    BROKE = 3


@dataclass(frozen=True)
class Request:
    lanes: Sequence[str]
    """Lane names, or "all"."""
    config: Config
    """The user's pyproject.toml, with the flags laid over it."""
    overrides: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    check: Check | None = None
    resume: bool = False


@dataclass(frozen=True)
class Run:
    scorecard: Scorecard
    lanes: Mapping[str, LaneRun]
    seconds: Mapping[str, float]
    status: Status
    recorded: Scorecard | None = None
    """What `--check` held it to. The next two say how it differs."""
    changes: Sequence[Change] = ()
    moved: Sequence[Moved] = ()
    notes: Sequence[str] = ()

    @property
    def questions(self) -> dict[str, list[Asked]]:
        return {name: run.findings.questions for name, run in self.lanes.items()}


class Aggregator:
    """Making one checks all that can be checked before a case runs, and raises if the request is bad."""

    def __init__(self, catalog: Catalog, request: Request) -> None:
        config = request.config
        self._catalog = catalog
        self._request = request
        self._timeout = config.timeout or DEFAULT_TIMEOUTS[config.profile]
        self._planner = Planner(catalog, config.profile, config.seed, config.data, self._timeout, config.root)
        self._slots = config.jobs
        lanes = self._chosen_lanes()
        extra = [self._planner.system(name, catalog.lanes.values()) for name in config.systems]
        self._pending = {lane.name: self._prepare(lane, extra) for lane in lanes}
        self._packages = {
            name: package_digests(packages_of(run.lane, run.plan)) for name, run in self._pending.items()
        }
        if request.check:
            request.check.admit(self._pending, every_lane="all" in request.lanes and not catalog.faults)

    def require_use_of(self, systems: Sequence[str], data: Sequence[Path]) -> None:
        """Refuse flags that would have no effect on the chosen lanes."""
        lanes = [run.lane for run in self._pending.values()]
        for name in systems:
            self._planner.system(name, lanes)
        if data and not any(lane.takes_data for lane in lanes):
            raise UsageError("no chosen lane reads --data; leave it out, or choose a lane that does")
        if idle := sorted(self._request.overrides.keys() - self._pending.keys()):
            raise UsageError(f"--set names lane {idle[0]!r}, which is not among the lanes to run")

    def run(self, progress_for: Callable[[str], Progress]) -> Run:
        config = self._request.config
        packages = {name: sha for each in self._packages.values() for name, sha in each.items()}
        origin = provenance(profile=config.profile, seed=config.seed, packages=packages)
        runs, seconds = {}, {}
        for name, pending in self._pending.items():
            started = time.perf_counter()
            runs[name] = pending if pending.fault else self._run_lane(pending, origin, progress_for(name))
            seconds[name] = time.perf_counter() - started
        reused = sum(each.reused for run in runs.values() for each in run.finished)
        origin["concurrency"] = {"backend": "dask" if config.scheduler else "local", "workers": self._slots}
        origin["cache"] = {"state": "warm" if reused else "cold", "cases_reused": reused}
        return self._merge(runs, seconds, origin)

    def _chosen_lanes(self) -> list[Lane[Any]]:
        catalog, names = self._catalog, self._request.lanes
        for name in self._request.config.lanes:
            if name not in catalog.lanes and not catalog.faults:
                try:
                    catalog.lane(name)
                except UsageError as error:
                    raise UsageError(f"[tool.core-lanes.{name}] in pyproject.toml: {error}") from None
        named = {name: catalog.lane(name) for name in sorted(names) if name != "all"}
        lanes = list((catalog.lanes if "all" in names else named).values())
        if not lanes and catalog.faults:
            raise PluginError("\n".join(catalog.faults))
        if not lanes:
            raise UsageError("no lane is installed. Install one, such as ./packages/lane-needle.")
        return lanes

    def _prepare(self, lane: Lane[Any], extra: Sequence[System]) -> LaneRun:
        """A run with its plan and inputs but no cases yet, or with the fault that the lane showed."""
        layers = [self._request.config.lanes.get(lane.name, {}), self._request.overrides.get(lane.name, {})]
        try:
            plan = self._planner.plan(lane, layers, extra)
            pending = LaneRun(lane, plan, lane.inputs(plan))
            lane_entry(pending)
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            return LaneRun(lane, Plan(LaneSettings(), seed=self._planner.seed), fault=Outcome.of_error(error))
        return pending

    def _run_lane(self, pending: LaneRun, origin: Mapping[str, Any], progress: Progress) -> LaneRun:
        lane, plan = pending.lane, pending.plan
        machine = [origin[key] for key in ("python", "hardware", "dependencies")]
        key = digest(
            [pending.digest, plan.settings.model_dump(mode="json"), self._packages[lane.name], machine]
        )
        store = CaseStore(self._request.config.out / ".cases" / lane.name, key, resume=self._request.resume)
        pool = self._pool(lane.name)
        try:
            run = judged(lane, plan, pending.inputs, run_cases(lane, plan, pool, store, progress))
            lane_entry(run)
        except (Exception, SystemExit) as error:
            return replace(pending, fault=Outcome.of_error(error))
        return run

    def _pool(self, lane: str) -> Pool:
        """New workers for each lane, so that none inherits another's imports or heap."""
        config = self._request.config
        if not config.scheduler:
            return LocalPool(config.jobs, self._timeout)
        own = [path for path in self._planner.own_sources if _belongs_to(path, config.root)]
        pool = ClusterPool(config.scheduler, self._timeout, self._packages[lane], own)
        self._slots = pool.slots
        return pool

    def _merge(self, runs: dict[str, LaneRun], seconds: dict[str, float], origin: dict[str, Any]) -> Run:
        config, check = self._request.config, self._request.check
        entries = {name: lane_entry(run, config.check) for name, run in runs.items()}
        errors = list(self._catalog.faults)
        statuses = [Status.BROKE] if errors else []
        faults = [run.fault for run in runs.values() if run.fault]
        statuses += [Status.BAD_USAGE if fault.status == "bad_input" else Status.BROKE for fault in faults]
        changes: list[Change] = []
        try:
            changes = check.judge(entries) if check else []
        except UsageError as refusal:
            errors.append(str(refusal))
            statuses.append(Status.BAD_USAGE)
            check = None
        for name in {change.lane for change in changes if change.fails}:
            entries[name] = entries[name].model_copy(update={"passed": False, "regressed": True})
        questions = {name: run.findings.questions for name, run in runs.items()}
        origin[_questions.SEAL] = _questions.seal(_questions.lines(questions))
        scorecard = build_scorecard(entries, origin, errors, _check_entry(check, changes) if check else None)
        statuses.append(Status.PASSED if scorecard.passed else Status.FAILED)
        run = Run(scorecard, runs, seconds, max(statuses), notes=self._idle_patterns(entries))
        if not check:
            return run
        moved = _questions.moved_questions(check.scorecard, scorecard, changes)
        after = {(lane, each.system, each.id): each for lane, own in questions.items() for each in own}
        wanted = after.keys() if check.digest else {each.key for each in moved}
        before = _questions.read_beside(check.path, check.scorecard, wanted)
        moved = _questions.with_texts(moved, before, after)
        recorded = check.scorecard.lanes
        notes = [
            f"{name}: {line}"
            for name, new in entries.items()
            if not new.error
            for line in remarks(recorded[name], new)
        ]
        if check.digest and not scorecard.passed:
            notes += _questions.first_reworded(before, after)
        return replace(
            run, recorded=check.scorecard, changes=changes, moved=moved, notes=[*notes, *run.notes]
        )

    def _idle_patterns(self, entries: Mapping[str, LaneEntry]) -> list[str]:
        names = [
            f"{lane}.{name}"
            for lane, entry in entries.items()
            for name in (*(gate.name for gate in entry.gates), *entry.metrics, *entry.timings)
        ]
        idle = self._request.config.check.idle(names, self._catalog.lanes.keys() - entries.keys())
        return [
            f"{pattern!r} in [tool.core-lanes.check] matches no LANE.NAME of this run" for pattern in idle
        ]


def _check_entry(check: Check, changes: Sequence[Change]) -> CheckEntry:
    return CheckEntry(
        against=check.scorecard.digest,
        regressions=[f"{each.lane}: {each.line}" for each in changes if each.fails],
        changes=[f"{each.lane}: {each.line}" for each in changes if not each.fails],
    )


def _belongs_to(source: Path, root: Path) -> bool:
    """Whether a module is one of those that `make_importable` exposes."""
    return source.parent in (root, root / "src", Path.cwd())
