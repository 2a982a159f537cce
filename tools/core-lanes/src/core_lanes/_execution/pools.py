"""Where cases run on this machine."""

import pickle
import queue
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import cloudpickle

from core_lanes._execution.task import Outcome, Task, run_task, sources_in_use
from core_lanes._execution.worker import Worker, WorkerLostError


class Pool(Protocol):
    slots: int
    """How many cases it runs at once."""

    def run(self, task: Task) -> Outcome:
        """Run one case to its end. Up to `slots` threads call this at once."""

    def close(self) -> None:
        """Stop, abandoning any case that is still running."""


class InlinePool:
    """Runs cases in this process, with no time limit: for tests and debuggers."""

    slots = 1

    def run(self, task: Task) -> Outcome:
        return run_task(task)

    def close(self) -> None:
        pass


class LocalPool:
    """Runs cases in worker processes, so that one that hangs or crashes ends only itself."""

    def __init__(self, jobs: int, timeout: float) -> None:
        self.slots = jobs
        self._timeout = timeout
        self._workers = [Worker() for _ in range(jobs)]
        # Last in, first out: a run of timed cases then keeps to one warm worker.
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def run(self, task: Task) -> Outcome:
        worker = self._idle.get()
        try:
            packed = cloudpickle.dumps(task)
            outcome = worker.call(
                run_packed, packed, worker.scratch, timeout=self._timeout, secrets=task.secrets
            )
            if outcome.status == "system_fault":  # What it left running must not harm the next system.
                worker.stop()
            return outcome
        except WorkerLostError as lost:
            return task.lost(str(lost), lost.stack)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


def run_packed(packed: bytes, scratch: Path) -> Outcome:
    """Unpacks the task itself, so that a module that the worker lacks is not blamed on the system."""
    try:
        task = pickle.loads(packed)
    except Exception as error:
        return Outcome.of_error(error)
    return replace(run_task(task, scratch), sources=sources_in_use())
