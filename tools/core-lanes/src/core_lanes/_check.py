"""`--check`: hold a run to a committed scorecard, or refuse if the two cannot be compared."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from core_lanes._errors import UsageError
from core_lanes._findings import Figure
from core_lanes._lane_run import LaneRun
from core_lanes._scorecard import CheckEntry, LaneEntry, MetricEntry, Scorecard, lane_entry, read_scorecard
from core_lanes._settings import resolve

Movement = Literal["same", "better", "worse", "changed"]

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Check:
    path: Path
    scorecard: Scorecard
    digest: bool = False
    """Demand equal digests."""
    timings: float | None = None
    """Fail when a timing is worse by more than this factor."""

    @classmethod
    def read(cls, path: Path, *, digest: bool = False, timings: float | None = None) -> "Check":
        return cls(path, read_scorecard(path), digest, timings)

    def admit(self, pending: Mapping[str, LaneRun], *, every_lane: bool) -> None:
        """Refuse, before any case runs, a scorecard that could not gate these lanes."""
        recorded = self.scorecard.lanes
        if lacking := sorted(pending.keys() - recorded.keys()):
            raise self._refusal(f"it has no entry for lane {lacking[0]!r}")
        if every_lane and (absent := sorted(recorded.keys() - pending.keys())):
            raise self._refusal(
                f"it holds lane {absent[0]!r}, which is not installed; install it or name lanes"
            )
        for name, run in pending.items():
            if run.fault is None:
                old = _with_later_settings(recorded[name], run)
                reasons = [*_gaps(recorded[name]), *differences_in_setup(old, lane_entry(run))]
                if reasons:
                    raise self._refusal(f"lane {name!r}: {'; '.join(reasons)}")

    def judge(self, lanes: Mapping[str, LaneEntry]) -> CheckEntry:
        regressions: list[str] = []
        changes: list[str] = []
        for name, new in lanes.items():
            if new.error:
                continue
            old = self.scorecard.lanes[name]
            self._admit_cases(name, old.cases.keys(), new.cases.keys())
            for failed, line in self._findings(old, new):
                (regressions if failed else changes).append(f"{name}: {line}")
        return CheckEntry(against=self.scorecard.digest, regressions=regressions, changes=changes)

    def _admit_cases(self, lane: str, old: Collection[str], new: Collection[str]) -> None:
        if odd := sorted(set(old) ^ set(new)):
            side = "this run" if odd[0] in old else "the scorecard"
            raise self._refusal(f"lane {lane!r}: case {odd[0]!r} is missing from {side}")

    def _findings(self, old: LaneEntry, new: LaneEntry) -> Iterator[tuple[bool, str]]:
        """(whether it fails the check, what moved)"""
        for name, before, after in gate_changes(old, new):
            yield after != "passed", f"gate {name}: {before} -> {after}"
        for name, metric in old.metrics.items():
            if name not in new.metrics:
                yield metric.better is not None, f"{name} is no longer reported"
            elif (way := movement(metric, new.metrics[name].value)) != "same":
                yield way == "worse", f"{name}: {metric.value} -> {new.metrics[name].value} ({way})"
        if added := len(new.metrics.keys() - old.metrics.keys()):
            yield False, f"{added} new metrics are not held until a scorecard records them"
        if self.timings:
            yield from ((True, line) for line in _slower(old, new, self.timings))
        if old.digest != new.digest:
            yield self.digest, f"the digest changed; {parting(old, new)}"

    def _refusal(self, reason: str) -> UsageError:
        return UsageError(
            f"cannot check against {self.path}: {reason}. "
            "Run as it was recorded, or record a new one with a run that has no --check."
        )


def movement(old: MetricEntry, value: Figure) -> Movement:
    """How `value` stands to a recorded metric, by that metric's own direction and tolerance."""
    if value == old.value:
        return "same"
    if old.better is None:
        return "changed"
    if not isinstance(value, int | float) or not isinstance(old.value, int | float):
        return "changed" if old.value is None and old.better != "same" else "worse"
    change = value - old.value
    loss = {"higher": -change, "lower": change, "same": abs(change)}[old.better]
    if loss > old.tolerance + _ROUNDING:
        return "worse"
    return "better" if loss < 0 else "changed"


def gate_changes(old: LaneEntry, new: LaneEntry) -> list[tuple[str, str, str]]:
    """(name, before, after) for each gate whose state differs."""
    before, after = (
        {gate.name: "passed" if gate.passed else "failed" for gate in entry.gates} for entry in (old, new)
    )
    states = (
        (name, before.get(name, "not covered"), after.get(name, "not covered")) for name in before | after
    )
    return [(name, was, now) for name, was, now in states if was != now]


def differences_in_setup(old: LaneEntry, new: LaneEntry) -> list[str]:
    """Why the figures of two entries are not comparable; empty if they are."""
    reasons = []
    if old.method != new.method:
        reasons.append(f"its method was {old.method} and is now {new.method}")
    if old.seed != new.seed:
        reasons.append(f"the seed was {old.seed} and is now {new.seed}")
    for key in sorted(old.settings.keys() | new.settings.keys()):
        was, now = (repr(each.settings[key]) if key in each.settings else "absent" for each in (old, new))
        if old.settings.get(key, ...) != new.settings.get(key, ...):
            reasons.append(f"setting {key} was {was} and is now {now}")
    if old.inputs != new.inputs:
        reasons.append("the data differs")
    return reasons


def parting(old: LaneEntry, new: LaneEntry) -> str:
    """Where two entries with different digests first part."""
    differing = sorted(
        case for case in old.cases.keys() | new.cases.keys() if old.cases.get(case) != new.cases.get(case)
    )
    if not differing:
        return "no case differs, so the cause is a setting, the data or a verdict"
    return f"first at case {differing[0]} ({len(differing)} of {len(old.cases | new.cases)} differ)"


def _with_later_settings(entry: LaneEntry, run: LaneRun) -> LaneEntry:
    """A setting that the lane gained after the recording counts as left at its default."""
    defaults = resolve(run.lane, run.plan.profile).comparable()
    return entry.model_copy(update={"settings": defaults | entry.settings})


def _gaps(entry: LaneEntry) -> Iterator[str]:
    if entry.error:
        yield f"it broke in that run ({entry.error})"
        return
    for part, written in entry.counts:
        held = len(getattr(entry, part))
        if held < written or (not held and part != "metrics"):
            yield f"the entry is incomplete: it holds {held} of {written} {part}"


def _slower(old: LaneEntry, new: LaneEntry, factor: float) -> Iterator[str]:
    for name, timing in old.timings.items():
        was, now = timing.value, new.timings[name].value if name in new.timings else None
        if not timing.better or not isinstance(was, int | float):
            continue
        if not isinstance(now, int | float):
            yield f"timing {name} is no longer reported"
        elif now > was * factor if timing.better == "lower" else now * factor < was:
            yield f"timing {name}: {was} -> {now}, worse by more than {factor:g}x"
