"""`compare`: what differs between two scorecards."""

from core_lanes._checking.changes import Change, changes
from core_lanes._checking.check import differences_in_setup, parting, remarks
from core_lanes._model.findings import Figure
from core_lanes._scorecard.format import LaneEntry, MetricEntry, Scorecard
from core_lanes._setup.config import CheckSettings
from core_lanes.stats import Clusters, paired_difference
from core_lanes.views import Cell, Note, Table


def compare(old: Scorecard, new: Scorecard, settings: CheckSettings) -> tuple[list[Note | Table], bool]:
    """The differences, and whether any of them is for the worse."""
    views: list[Note | Table] = []
    worse = False
    for name in sorted(old.lanes.keys() | new.lanes.keys()):
        if name not in old.lanes or name not in new.lanes:
            views.append(Note(f"{name}: only in the {'old' if name in old.lanes else 'new'} scorecard"))
            continue
        before, after = old.lanes[name], new.lanes[name]
        found = list(changes(name, before, after, settings))
        gates = [[each.name, each.old, each.new] for each in found if each.kind == "gate"]
        metrics = [_row(each, before, after) for each in found if each.kind != "gate"]
        views.append(Note(f"{name}: {_state(before, after)}"))
        if gates:
            views.append(Table(f"{name}: gates that flipped", ["gate", "old", "new"], gates))
        if metrics:
            columns = ["metric", "old", "new", "change", "paired 95% interval", "verdict"]
            views.append(Table(f"{name}: metrics that moved", columns, metrics))
        worse |= any(each.fails for each in found)
    return views, worse


def _state(old: LaneEntry, new: LaneEntry) -> str:
    parts = [
        "the digests are equal" if old.digest == new.digest else f"the digests part: {parting(old, new)}"
    ]
    if left_out := sum(sha is None for sha in new.cases.values()):
        parts.append(f"{left_out} of {len(new.cases)} cases enter no digest")
    parts += [f"it broke in the {side} run" for side, entry in (("old", old), ("new", new)) if entry.error]
    if reasons := differences_in_setup(old, new):
        parts.append(f"the runs were not set up alike: {'; '.join(reasons)}")
    if added := len(new.metrics.keys() - old.metrics.keys()):
        parts.append(f"{added} metrics are new")
    return "; ".join([*parts, *remarks(old, new)])


def _row(change: Change, old: LaneEntry, new: LaneEntry) -> list[Cell]:
    was, now = change.old, change.new
    step = f"{now - was:+.4g}" if isinstance(was, int | float) and isinstance(now, int | float) else None
    # Clusters pair up only when both runs made them from the same seed and data.
    paired = (old.seed, old.inputs, old.method) == (new.seed, new.inputs, new.method)
    before, after = old.metrics.get(change.name), new.metrics.get(change.name)
    interval = _interval(before, after) if paired and before and after else None
    return [change.name, _shown(was), _shown(now), step, interval, change.way]


def _interval(old: MetricEntry, new: MetricEntry) -> str | None:
    interval = paired_difference(_clusters(new), _clusters(old)).interval
    return f"{interval[0]:+.4g} to {interval[1]:+.4g}" if interval else None


def _clusters(metric: MetricEntry) -> Clusters:
    return {name: (total, count) for name, (total, count) in (metric.clusters or {}).items()}


def _shown(value: Figure) -> Cell:
    """Every recorded digit, since a small move is still a move."""
    return repr(value) if isinstance(value, float) else value
