"""Feeds a lane's cases to a pool: few in memory at once, and timed ones alone."""

from collections.abc import Callable, Iterable, Sized
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any, Protocol

from core_lanes._base.errors import PluginError
from core_lanes._execution.pools import Pool
from core_lanes._execution.store import CaseStore
from core_lanes._execution.task import Outcome, Task
from core_lanes._model.lane import Case, Lane, Plan


@dataclass(frozen=True)
class Finished:
    case: Case
    """Without its payload."""
    outcome: Outcome
    reused: bool = False


class Progress(Protocol):
    def expect(self, total: int) -> None: ...
    def started(self, case_id: str) -> None: ...
    def finished(self) -> None: ...


class Silent:
    def expect(self, total: int) -> None:
        pass

    def started(self, case_id: str) -> None:
        pass

    def finished(self) -> None:
        pass


def run_cases(
    lane: Lane[Any], plan: Plan[Any], pool: Pool, store: CaseStore | None, progress: Progress
) -> list[Finished]:
    """All the lane's cases in order of id, or those up to the one that broke the lane. Closes `pool`."""
    threads, secrets = ThreadPoolExecutor(pool.slots), plan.secrets()

    def submit(case: Case) -> Future[Outcome]:
        alone = case.timed or pool.slots == 1
        return threads.submit(pool.run, Task(lane, plan.settings, plan.seed, case, secrets, alone))

    try:
        cases = lane.cases(plan)
        if isinstance(cases, Sized):
            progress.expect(len(cases))
        return _Schedule(submit, pool.slots, store, progress).run(cases)
    finally:
        pool.close()
        threads.shutdown(wait=False, cancel_futures=True)


class _Schedule:
    def __init__(
        self,
        submit: Callable[[Case], Future[Outcome]],
        slots: int,
        store: CaseStore | None,
        progress: Progress,
    ) -> None:
        self._submit = submit
        self._slots = slots
        self._store = store
        self._progress = progress
        self._running: dict[Future[Outcome], Case] = {}
        self._finished: list[Finished] = []
        self._faulty_systems: set[str] = set()
        self._broken = False

    def run(self, cases: Iterable[Case]) -> list[Finished]:
        seen: set[str] = set()
        for case in cases:
            if case.id in seen:
                raise PluginError(f"two cases have the id {case.id!r}")
            seen.add(case.id)
            self._start(case)
            if self._broken:
                break
        self._wait_until(running=0)
        return sorted(self._finished, key=lambda finished: finished.case.id)

    def _start(self, case: Case) -> None:
        if case.system and case.system.name in self._faulty_systems:
            # Its verdict is settled, and a system that hangs would cost the time limit for each case.
            self._record(Finished(case, Outcome("skipped")))
        elif self._store and (stored := self._store.load(case)):
            self._record(Finished(case, stored, reused=True))
        else:
            if case.timed:
                self._wait_until(running=0)
            self._progress.started(case.id)
            self._running[self._submit(case)] = case
            self._wait_until(running=0 if case.timed else self._slots - 1)

    def _wait_until(self, *, running: int) -> None:
        while len(self._running) > running:
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                case, outcome = self._running.pop(future), future.result()
                if self._store and outcome.status == "done":
                    self._store.save(case, outcome)
                self._record(Finished(case, outcome))

    def _record(self, finished: Finished) -> None:
        case, status = finished.case, finished.outcome.status
        if status == "system_fault" and case.system:
            self._faulty_systems.add(case.system.name)
        elif status in ("system_fault", "bad_input", "lane_fault"):
            self._broken = True
        self._finished.append(replace(finished, case=replace(case, payload=None)))
        self._progress.finished()
