"""One case, run to an outcome that says whose fault any failure was."""

import functools
import json
import tempfile
import traceback
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from core_lanes._base import activity
from core_lanes._base.canonical import find_float
from core_lanes._base.errors import NotCoveredError, PluginError, SystemFaultError, UsageError
from core_lanes._base.secrets import Secrets
from core_lanes._execution.source import build_digest, local_sources
from core_lanes._model.lane import Bench, Case, Lane, LaneSettings

Status = Literal["done", "not_covered", "system_fault", "bad_input", "lane_fault", "skipped"]

_first_seen_digest = functools.cache(build_digest)


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str = ""
    traceback: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    measures: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    """Digests, by path, of the local code that the case had imported."""
    version: str | None = None
    """What its system gave as its version."""

    @classmethod
    def of_error(cls, error: BaseException) -> "Outcome":
        """The outcome for an error raised by a lane's code, or through it."""
        if isinstance(error, NotCoveredError):
            return cls("not_covered", str(error))
        if isinstance(error, UsageError):
            return cls("bad_input", str(error))
        if isinstance(error, PluginError):
            return cls("lane_fault", str(error))
        if isinstance(error, SystemFaultError):
            cause = "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""
            return cls("system_fault", str(error), cause)
        return cls(
            "lane_fault", f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error))
        )


@dataclass(frozen=True)
class Task:
    lane: Lane[Any]
    settings: LaneSettings
    seed: int
    case: Case
    secrets: Secrets
    alone: bool = True
    """No other case runs beside it."""

    def lost(self, how: str, stack: str) -> Outcome:
        """The outcome when the process that ran the case hung or died."""
        how, stack = self.secrets.from_error(how), self.secrets.from_error(stack)
        if self.case.system:
            return Outcome("system_fault", f"{self.case.system.name} {how}", stack)
        return Outcome("lane_fault", f"it {how}", stack)


def run_task(task: Task, scratch: Path | None = None) -> Outcome:
    versions: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="case-", dir=scratch, ignore_cleanup_errors=True) as folder:
        was_alone, had_versions = activity.alone.set(task.alone), activity.versions.set(versions)
        try:
            evidence = task.lane.run_case(task.case, Bench(task.settings, task.seed, Path(folder)))
            if place := find_float(evidence.facts, "facts"):
                raise PluginError(f"{place} is a float, which no digest may hold; move it to measures")
            facts, measures = json.loads(json.dumps([evidence.facts, evidence.measures], allow_nan=False))
        except (Exception, SystemExit) as error:
            outcome, hide = Outcome.of_error(error), task.secrets.from_error
            return replace(outcome, message=hide(outcome.message), traceback=hide(outcome.traceback))
        finally:
            activity.alone.reset(was_alone)
            activity.versions.reset(had_versions)
    version = versions.get(task.case.system.name) if task.case.system else None
    facts, measures, version = task.secrets.from_data([facts, measures, version])
    return Outcome("done", facts=facts, measures=measures, version=version)


def sources_in_use() -> dict[str, str]:
    return {str(root): _first_seen_digest(root) for root in local_sources()}
