"""What moved between two entries of a lane, and which of it is a regression."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from core_lanes._model.findings import Figure
from core_lanes._scorecard.format import LaneEntry, MetricEntry, TimingEntry
from core_lanes._setup.config import CheckSettings

Movement = Literal["same", "better", "worse", "changed"]

STANDARD_ERRORS = 2.9
"""Chance goes this far one way about once in 500 times, and a lane holds some tens of figures."""

_SHARE_OF_A_RISE = 0.45
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Change:
    lane: str
    kind: Literal["gate", "metric", "timing", "run"]
    name: str
    old: Figure
    new: Figure
    way: Movement
    line: str
    """As the scorecard records it."""
    held: bool = True
    """False for a figure that is only reported."""
    known: bool = False

    @property
    def fails(self) -> bool:
        return self.way == "worse" and not self.known


def changes(lane: str, old: LaneEntry, new: LaneEntry, settings: CheckSettings) -> Iterator[Change]:
    """Of gates, metrics, and the timings that have a tolerance."""
    for name, was, now in _gate_changes(old, new):
        way: Movement = "better" if now == "passed" else "worse"
        line = f"gate {name}: {was} -> {now}"
        yield Change(lane, "gate", name, was, now, way, line, known=settings.knows(lane, name))
    # Questions pair up only when both runs made them from the same seed and data.
    paired = (old.seed, old.inputs, old.method) == (new.seed, new.inputs, new.method)
    for name, before in old.metrics.items():
        held, known = before.better is not None, settings.knows(lane, name)
        if (after := new.metrics.get(name)) is None:
            way, line = (
                "worse" if held and not before.optional else "changed",
                f"{name} is no longer reported",
            )
            yield Change(lane, "metric", name, before.value, "absent", way, line, held, known)
        elif after.value != before.value:
            tolerance = settings.tolerance(lane, name, before.tolerance)
            way = movement(before, after.value, tolerance, _chance(old, new, name, paired=paired))
            line = f"{name}: {before.value} -> {after.value} ({way})"
            yield Change(lane, "metric", name, before.value, after.value, way, line, held, known)
    for name, timing in old.timings.items():
        later = new.timings.get(name)
        if timing.tolerance is None or later is None:
            continue
        if _gap(timing, later) > settings.tolerance(lane, name, timing.tolerance):
            line, known = f"timing {name}: {timing.value} -> {later.value}", settings.knows(lane, name)
            yield Change(lane, "timing", name, timing.value, later.value, "worse", line, known=known)


def movement(old: MetricEntry, value: Figure, tolerance: float, chance: float = 0.0) -> Movement:
    """How `value` stands to a recorded metric. `chance` is how far it may move with no cause."""
    if value == old.value:
        return "same"
    if old.better is None:
        return "changed"
    if not isinstance(value, int | float) or not isinstance(old.value, int | float):
        return "changed" if old.value is None and old.better != "same" else "worse"
    change = value - old.value
    loss = {"higher": -change, "lower": change, "same": abs(change)}[old.better]
    if loss > max(tolerance, chance) + _ROUNDING:
        return "worse"
    return "better" if -loss > chance else "changed"


def _chance(old: LaneEntry, new: LaneEntry, name: str, *, paired: bool) -> float:
    before, after = old.metrics[name], new.metrics[name]
    if before.spread is not None and after.spread is not None:
        return STANDARD_ERRORS * math.hypot(before.spread, after.spread)
    was, now = old.scores_in(before.scores), new.scores_in(after.scores)
    if not paired or not (shared := was.keys() & now.keys()):
        return 0.0
    # With nothing amiss each question is as likely to move up as down: McNemar's test, for any score.
    moves = [now[each] - was[each] for each in shared]
    if before.step is not None:
        # It repeated itself when it was recorded, so chance moves a question by a step. Large rises show
        # that this change trades whole questions, and then larger falls are put down to chance too.
        rise = max(moves) if before.better == "higher" else -min(moves)
        moves = [min(abs(move), max(before.step, rise * _SHARE_OF_A_RISE)) for move in moves]
    return STANDARD_ERRORS * math.sqrt(math.fsum(move * move for move in moves)) / len(shared)


def _gap(old: TimingEntry, new: TimingEntry) -> float:
    """How much worse `new` is at the least: from the nearer end of one interval to that of the other."""
    if not (old.better and isinstance(old.value, int | float) and isinstance(new.value, int | float)):
        return 0.0
    was, now = old.interval or [old.value], new.interval or [new.value]
    return min(now) - max(was) if old.better == "lower" else min(was) - max(now)


def _gate_changes(old: LaneEntry, new: LaneEntry) -> list[tuple[str, str, str]]:
    before, after = (
        {gate.name: "passed" if gate.passed else "failed" for gate in entry.gates} for entry in (old, new)
    )
    states = (
        (name, before.get(name, "not covered"), after.get(name, "not covered")) for name in before | after
    )
    return [(name, was, now) for name, was, now in states if was != now]
