"""`--check`: hold a run to a committed scorecard, or refuse if the two cannot be compared."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from core_lanes._base.errors import UsageError
from core_lanes._base.secrets import HIDDEN
from core_lanes._checking.changes import Change, Movement, changes
from core_lanes._execution.lane_run import LaneRun
from core_lanes._model.findings import Figure
from core_lanes._scorecard.format import LaneEntry, Scorecard, lane_entry
from core_lanes._setup.config import CheckSettings
from core_lanes._setup.settings import resolve

_SLOWDOWN_REPORTED = 2


@dataclass(frozen=True)
class Check:
    path: Path
    scorecard: Scorecard
    digest: bool = False
    """Demand equal digests."""
    timings: float | None = None
    """Fail when a timing is worse by more than this factor."""
    settings: CheckSettings = field(default_factory=CheckSettings)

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
                self._admit_method(name, recorded[name], run.lane.method)
                old = _with_later_settings(recorded[name], run)
                reasons = [*_gaps(recorded[name]), *differences_in_setup(old, lane_entry(run))]
                if reasons:
                    raise self._refusal(f"lane {name!r}: {'; '.join(reasons)}")
            if self.digest and (varying := [each.name for each in run.plan.systems if not each.reproducible]):
                raise UsageError(
                    f"--check-digest cannot hold {varying[0]!r}, whose results enter no digest. Leave the "
                    "flag out or, if it gives the same results on every run and machine, set `reproducible "
                    "= True` on the class or function that --system names, and record a new scorecard."
                )

    def judge(self, lanes: Mapping[str, LaneEntry]) -> list[Change]:
        found: list[Change] = []
        for name, new in lanes.items():
            if not new.error:
                old = self.scorecard.lanes[name]
                self._admit_cases(name, old.cases.keys(), new.cases.keys())
                found += self._changes(name, old, new)
        return found

    def _admit_method(self, lane: str, old: LaneEntry, method: int) -> None:
        if old.method < method:
            raise UsageError(
                f"cannot check against {self.path}: version {old.version} of lane {lane!r} recorded it, "
                f"and the lane now measures differently (its method was {old.method} and is now {method}). "
                "To upgrade, run once without --check, on code that passed before, and commit the new "
                "scorecard.json."
            )

    def _admit_cases(self, lane: str, old: Collection[str], new: Collection[str]) -> None:
        if odd := sorted(set(old) ^ set(new)):
            side = "this run" if odd[0] in old else "the scorecard"
            raise self._refusal(f"lane {lane!r}: case {odd[0]!r} is missing from {side}")

    def _changes(self, lane: str, old: LaneEntry, new: LaneEntry) -> Iterator[Change]:
        yield from changes(lane, old, new, self.settings)
        if added := len(new.metrics.keys() - old.metrics.keys()):
            line = f"{added} new metrics are not held until a scorecard records them"
            yield Change(lane, "run", line, None, None, "changed", line)
        for name, was, now, how in _slower(old, new, self.timings) if self.timings else ():
            line, known = f"timing {name}{how}", self.settings.knows(lane, name)
            yield Change(lane, "timing", name, was, now, "worse", line, known=known)
        if old.digest != new.digest:
            line = f"the digest changed; {parting(old, new)}"
            way: Movement = "worse" if self.digest else "changed"
            yield Change(lane, "run", line, old.digest[:8], new.digest[:8], way, line)

    def _refusal(self, reason: str) -> UsageError:
        return UsageError(
            f"cannot check against {self.path}: {reason}. "
            "Run as it was recorded, or record a new one with a run that has no --check."
        )


def differences_in_setup(old: LaneEntry, new: LaneEntry) -> list[str]:
    """Why the figures of two entries are not comparable; empty if they are."""
    reasons = []
    if old.method != new.method:
        reasons.append(f"its method was {old.method} and is now {new.method}")
    if old.seed != new.seed:
        reasons.append(f"the seed was {old.seed} and is now {new.seed}")
    before, after = _flat(old.settings), _flat(new.settings)
    for key in sorted(before.keys() | after.keys()):
        was, now = (repr(each[key]) if key in each else "absent" for each in (before, after))
        # An option that has since been declared public has no recorded value to differ from.
        if before.get(key, ...) != after.get(key, ...) and not (before.get(key) == HIDDEN and key in after):
            reasons.append(f"setting {key} was {was} and is now {now}")
    if old.inputs != new.inputs:
        reasons.append("the data differs")
    return reasons


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With each option as a setting of its own."""
    flat = dict(settings)
    if isinstance(options := flat.get("options"), dict) and all(
        isinstance(own, dict) for own in options.values()
    ):
        del flat["options"]
        flat |= {
            f"options.{name}.{key}": value for name, own in options.items() for key, value in own.items()
        }
    return flat


def remarks(old: LaneEntry, new: LaneEntry) -> list[str]:
    """What a reader should know of two runs, though it fails no check."""
    lines = [
        f"{system} was version {was} and is now {new.system_versions.get(system, 'of no stated version')}"
        for system, was in old.system_versions.items()
        if was != new.system_versions.get(system)
    ]
    slowest: dict[str, tuple[float, str]] = {}
    for name, was, now, _ in _slower(old, new, _SLOWDOWN_REPORTED):
        if "latency" in name and isinstance(was, int | float) and isinstance(now, int | float) and was:
            found = now / was, f"{name} is {now / was:.1f} times the recorded: {was:.3g} to {now:.3g}"
            system = name.partition(".")[0]
            slowest[system] = max(found, slowest.get(system, found))
    return [*lines, *(f"{line}. Only --check-timings fails a slowdown" for _, line in slowest.values())]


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


def _slower(old: LaneEntry, new: LaneEntry, factor: float) -> Iterator[tuple[str, Figure, Figure, str]]:
    for name, timing in old.timings.items():
        was, now = timing.value, new.timings[name].value if name in new.timings else None
        if not timing.better or timing.tolerance is not None or not isinstance(was, int | float):
            continue
        if not isinstance(now, int | float):
            yield name, was, "absent", " is no longer reported"
        elif now > was * factor if timing.better == "lower" else now * factor < was:
            yield name, was, now, f": {was} -> {now}, worse by more than {factor:g}x"
