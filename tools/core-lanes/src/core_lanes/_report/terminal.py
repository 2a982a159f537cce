"""Progress bars and the summary in a terminal."""

import rich.progress
import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from core_lanes._aggregate import Run
from core_lanes._report import verdict
from core_lanes._report.text import cell_text, numeric_columns, one_line, printable
from core_lanes.views import Note, Table

_PIPED_WIDTH = 120
_LINES_SHOWN = 20
_COLOURS = {"passed": "green", "failed": "red", "broke": "red", "worse": "red", "better": "green"}


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPED_WIDTH)
    return console


class ProgressBars:
    """One bar per lane on a terminal; in a log, one line as each lane starts."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.display = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(bar_width=24),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TextColumn("{task.fields[case]}", style="dim", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,  # Drawing takes CPU time from timed cases.
            disable=not console.is_terminal,
        )
        self._bar = rich.progress.TaskID(0)

    def begin(self, lane: str) -> "ProgressBars":
        if not self._console.is_terminal:
            self._console.print(f"running {lane}")
        for earlier in self.display.tasks:
            self.display.update(earlier.id, total=earlier.completed, case="")
        self._bar = self.display.add_task(lane, total=None, case="")
        return self

    def expect(self, total: int) -> None:
        self.display.update(self._bar, total=total)

    def started(self, case_id: str) -> None:
        self.display.update(self._bar, case=one_line(case_id))

    def finished(self) -> None:
        self.display.advance(self._bar)


def print_run(console: Console, run: Run) -> None:
    """The verdict comes last, where the eye rests when a command ends."""
    for name, entry in run.scorecard.lanes.items():
        console.rule(Text(name, style="bold"), align="left", style="dim")
        for view in verdict.headlines(run, name):
            print_view(console, view)
        print_lines(console, "Not covered", entry.not_covered)
    console.rule(style="dim")
    print_view(console, verdict.overview(run))
    print_lines(console, "Moved, without failing the check", verdict.changes(run))
    failed = [f"{failure.subject}: {failure.detail}" for failure in verdict.failures(run)]
    print_lines(console, "What failed", failed, style="red")
    console.print(Text(verdict.verdict(run), style="bold green" if run.scorecard.passed else "bold red"))
    console.print(f"Digest {run.scorecard.digest}", soft_wrap=True)


def print_lines(console: Console, title: str, lines: list[str], style: str = "") -> None:
    if not lines:
        return
    console.print(Text(f"{title}:", style=f"bold {style}"))
    for line in lines[:_LINES_SHOWN]:
        console.print(f"  - {one_line(line)}", soft_wrap=True)
    if len(lines) > _LINES_SHOWN:
        console.print(f"  and {len(lines) - _LINES_SHOWN} more, in the scorecard and the report")
    console.print()


def print_view(console: Console, view: Note | Table) -> None:
    if isinstance(view, Note):
        console.print(printable(view.text), end="\n\n", soft_wrap=True)
        return
    table = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column, numeric in zip(view.columns, numeric_columns(view), strict=True):
        table.add_column(Text(one_line(column)), justify="right" if numeric else "left", overflow="fold")
    for row in view.rows:
        table.add_row(*(Text(text, style=_COLOURS.get(text, "")) for text in map(cell_text, row)))
    if view.title:
        console.print(Text(one_line(view.title), style="bold"))
    console.print(table)
    if view.caption:
        console.print(Text(one_line(view.caption), style="dim"), soft_wrap=True)
    console.print()
