"""`compare`: what differs between two scorecards."""

from collections.abc import Iterator

from core_lanes._check import differences_in_setup, gate_changes, movement, parting
from core_lanes._findings import Figure
from core_lanes._scorecard import LaneEntry, MetricEntry, Scorecard
from core_lanes.stats import Clusters, paired_difference
from core_lanes.views import Cell, Note, Table


def compare(old: Scorecard, new: Scorecard) -> tuple[list[Note | Table], bool]:
    """The differences, and whether any of them is for the worse."""
    views: list[Note | Table] = []
    worse = False
    for name in sorted(old.lanes.keys() | new.lanes.keys()):
        if name not in old.lanes or name not in new.lanes:
            views.append(Note(f"{name}: only in the {'old' if name in old.lanes else 'new'} scorecard"))
            continue
        before, after = old.lanes[name], new.lanes[name]
        gates, metrics = gate_changes(before, after), list(_moved_metrics(before, after))
        views.append(Note(f"{name}: {_state(before, after)}"))
        if gates:
            views.append(Table(f"{name}: gates that flipped", ["gate", "old", "new"], gates))
        if metrics:
            columns = ["metric", "old", "new", "change", "paired 95% interval", "verdict"]
            views.append(Table(f"{name}: metrics that moved", columns, metrics))
        worse |= any(state != "passed" for *_, state in gates) or any(row[-1] == "worse" for row in metrics)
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
    return "; ".join(parts)


def _moved_metrics(old: LaneEntry, new: LaneEntry) -> Iterator[list[Cell]]:
    # Clusters pair up only when both runs made them from the same seed and data.
    paired = (old.seed, old.inputs, old.method) == (new.seed, new.inputs, new.method)
    for name, before in old.metrics.items():
        after = new.metrics.get(name)
        if after is None:
            yield [name, _shown(before.value), "absent", None, None, "worse" if before.better else "changed"]
        elif (way := movement(before, after.value)) != "same":
            was, now = before.value, after.value
            change = (
                f"{now - was:+.4g}" if isinstance(was, int | float) and isinstance(now, int | float) else None
            )
            yield [name, _shown(was), _shown(now), change, _interval(before, after) if paired else None, way]


def _interval(old: MetricEntry, new: MetricEntry) -> str | None:
    interval = paired_difference(_clusters(new), _clusters(old)).interval
    return f"{interval[0]:+.4g} to {interval[1]:+.4g}" if interval else None


def _clusters(metric: MetricEntry) -> Clusters:
    return {name: (total, count) for name, (total, count) in (metric.clusters or {}).items()}


def _shown(value: Figure) -> Cell:
    """Every recorded digit, since a small move is still a move."""
    return repr(value) if isinstance(value, float) else value
