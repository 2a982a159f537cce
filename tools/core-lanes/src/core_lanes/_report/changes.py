"""What `--check` found, in words: the table of changes, and the questions that moved."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from core_lanes._checking.changes import Change
from core_lanes._checking.questions import Moved
from core_lanes._model.findings import Asked, Figure, Metric, Timing
from core_lanes._report.text import cell_text, counted
from core_lanes._running.aggregate import Run
from core_lanes.views import Cell, Table

_COLUMNS = ["what", "old", "new", "change"]


def regressions(run: Run) -> Table:
    return Table("What got worse", _COLUMNS, _rows(run, (each for each in run.changes if each.fails)))


def others(run: Run) -> Table:
    """Leaves out the figures that are only reported, which the scorecard lists."""
    shown = (each for each in run.changes if each.held and not each.fails)
    return Table("Moved, without failing the check", _COLUMNS, _rows(run, shown))


def tally(moved: Sequence[Moved]) -> str:
    worse = sum(each.worse for each in moved)
    return f"{counted(worse, 'question')} got worse and {len(moved) - worse:,} better"


def outcome(moved: Moved, label_of: Callable[[Moved], str | None] = lambda moved: moved.metric) -> str:
    is_share = max(moved.old, moved.new) <= 1
    step = f"{moved.old:.0%} to {moved.new:.0%}" if is_share else f"{moved.old:g} to {moved.new:g}"
    if moved.metric:
        return f"{'Worse' if moved.worse else 'Better'}, {step}, in {label_of(moved)}"
    return f"{'Newly missed' if moved.worse else 'Newly found'}, {step}"


def losses_by_group(moved: Sequence[Moved], rows: int | None) -> Iterator[Table]:
    """By type of question and by session: the `rows` groups of each that lost most."""
    groupings: dict[str, Callable[[Asked], Sequence[str]]] = {
        "type": lambda asked: [asked.type],
        "session": lambda asked: asked.sessions,
    }
    for title, groups_of in groupings.items():
        counts: dict[tuple[str, str, str], list[int]] = {}
        for each in moved:
            for group in groups_of(each.asked) if each.asked else ():
                counts.setdefault((each.lane, each.system, group), [0, 0])[not each.worse] += 1
        losing = sorted((pair for pair in counts.items() if pair[1][0]), key=lambda pair: -pair[1][0])
        if losing:
            more = len(losing) - len(shown := losing[:rows])
            yield Table(
                f"Losses by {title}",
                ["lane", "system", title, "worse", "better"],
                [[*key, *count] for key, count in shown],
                f"And {more:,} more." if more else "",
            )


def outcome_in(run: Run, moved: Moved) -> str:
    return outcome(moved, lambda each: _label(run, each.lane, each.metric or ""))


def _figure(run: Run, lane: str, name: str) -> Metric | Timing | None:
    findings = run.lanes[lane].findings
    return findings.metrics.get(name) or findings.timings.get(name)


def _label(run: Run, lane: str, name: str) -> str:
    figure = _figure(run, lane, name)
    return (figure and figure.label) or name.replace("_", " ").replace(".", ", ")


def _rows(run: Run, changes: Iterable[Change]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for change in changes:
        figure = _figure(run, change.lane, change.name)
        percent = isinstance(figure, Metric) and figure.percent
        what = {"run": change.name, "gate": f"gate {change.name}"}.get(change.kind)
        what = f"{change.lane}: {what or _label(run, change.lane, change.name)}"
        rows.append([what, _value(change.old, percent), _value(change.new, percent), _step(change, percent)])
    return rows


def _value(value: Figure, percent: bool) -> str:
    return f"{value:.1%}" if percent and isinstance(value, int | float) else cell_text(value)


def _step(change: Change, percent: bool) -> str:
    old, new = change.old, change.new
    way = "known failure" if change.known and change.way == "worse" else change.way
    if isinstance(old, bool) or not isinstance(old, int | float) or not isinstance(new, int | float):
        return way
    size = abs(new - old)
    amount = f"{size * 100:{'.1f' if size >= 0.001 else '.1g'}} points" if percent else cell_text(size)
    return f"{'+' if new > old else '-'}{amount}, {'tolerated' if way == 'changed' else way}"
