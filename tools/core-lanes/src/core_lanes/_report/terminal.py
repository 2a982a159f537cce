"""Progress bars and the summary in a terminal."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

import rich.progress
import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from core_lanes._checking.questions import Moved
from core_lanes._report import changes, verdict
from core_lanes._report.text import cell_text, first_rows, numeric_columns, one_line, printable
from core_lanes._running.aggregate import Run
from core_lanes.views import Note, Table

_PIPED_WIDTH = 120
_LOG_SECONDS = 30.0
_GROUPS_SHOWN = 6
_LINES_SHOWN = 20
_ROWS_SHOWN = 12
_QUESTIONS_SHOWN = 5
_GOLD_SHOWN = 3
_LINE_LENGTH = 200
_COLOURS = {
    "passed": "green",
    "failed": "red",
    "broke": "red",
    "regressed": "red",
    "worse": "red",
    "better": "green",
}


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPED_WIDTH)
    return console


class ProgressBars:
    """One bar per lane on a terminal. A log gets a line as each lane starts, and now and then after that."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._display = rich.progress.Progress(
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

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        ended = threading.Event()

        def log() -> None:
            while not self._console.is_terminal and not ended.wait(_LOG_SECONDS):
                for task in self._display.tasks[-1:]:
                    done = f"{task.completed:,.0f}" + (f" of {task.total:,.0f}" if task.total else "")
                    at = f"{task.elapsed or 0:,.0f} s; running {task.fields['case']}"
                    self._console.print(f"{task.description}: {done} cases done in {at}", soft_wrap=True)

        threading.Thread(target=log, daemon=True).start()
        try:
            with self._display:
                yield
        finally:
            ended.set()

    def begin(self, lane: str) -> "ProgressBars":
        if not self._console.is_terminal:
            self._console.print(f"running {lane}")
        for earlier in self._display.tasks:
            self._display.update(earlier.id, total=earlier.completed, case="")
        self._bar = self._display.add_task(lane, total=None, case="")
        return self

    def expect(self, total: int) -> None:
        self._display.update(self._bar, total=total)

    def started(self, case_id: str) -> None:
        self._display.update(self._bar, case=one_line(case_id))

    def finished(self) -> None:
        self._display.advance(self._bar)


def print_run(console: Console, run: Run, explain_command: str) -> None:
    """The verdict comes last, where the eye rests when a command ends."""
    for name, entry in run.scorecard.lanes.items():
        console.rule(Text(name, style="bold"), align="left", style="dim")
        for view in verdict.headlines(run, name):
            print_view(console, view)
        print_lines(console, "Not covered", entry.not_covered)
    console.rule(style="dim")
    print_view(console, verdict.overview(run))
    print_lines(console, "Notes", verdict.notes(run))
    for table, count in ((changes.others(run), _ROWS_SHOWN // 2), (changes.regressions(run), _ROWS_SHOWN)):
        if table.rows:
            print_view(console, first_rows(table, count))
    if run.moved:
        console.print(Text(f"{changes.tally(run.moved)}.", style="bold"))
        worse = [each for each in run.moved if each.worse and not run.scorecard.passed]
        for each in worse[:_QUESTIONS_SHOWN]:
            print_question(console, each, changes.outcome_in(run, each))
        console.print(f"More: {explain_command}", end="\n\n", soft_wrap=True)
    failures = verdict.failures(run)
    for failure in failures:
        if failure.traceback:
            console.print(Text(one_line(f"Stack of {failure.subject}:"), style="bold"))
            console.print(Text(printable(failure.traceback.strip()), style="dim"), end="\n\n", soft_wrap=True)
    print_lines(console, "What failed", [f"{each.subject}: {each.detail}" for each in failures], style="red")
    console.print(Text(verdict.verdict(run), style="bold green" if run.scorecard.passed else "bold red"))
    console.print(f"Digest {run.scorecard.digest}", soft_wrap=True)


def print_question(console: Console, moved: Moved, outcome: str, *, contexts: bool = False) -> None:
    heading = Text(one_line(outcome), style="red" if moved.worse else "green")
    about = one_line(f"{moved.system}, {moved.lane} {moved.id}")
    console.print(Text.assemble(heading, Text(f" ({about})", style="dim")), soft_wrap=True)
    if asked := moved.asked:
        length = None if contexts else _LINE_LENGTH
        console.print(Text(f"  {one_line(asked.question)[:length]}", style="bold"), soft_wrap=True)
        for gold in asked.gold if contexts else asked.gold[:_GOLD_SHOWN]:
            console.print(f"  gold: {one_line(gold)[:length]}", soft_wrap=True)
    if contexts:
        before, after, at = moved.context_in(moved.before), moved.context_in(moved.after), moved.context
        for title, own, other, mark in (("old", before, after, "-"), ("new", after, before, "+")):
            _print_context(console, f"{title} context{f' at {one_line(at)}' if at else ''}", own, other, mark)
        console.print()


def _print_context(console: Console, title: str, own: str | None, other: str | None, mark: str) -> None:
    """`mark` stands before each line that the other context lacks."""
    if own is None:
        return
    console.print(f"  {title}:{'' if own else ' empty'}")
    shared = set((own if other is None else other).splitlines())
    for line in own.splitlines():
        sign, style = (" ", "dim") if line in shared else (mark, "red" if mark == "-" else "green")
        console.print(Text(f"  {sign} {printable(line)}", style=style), soft_wrap=True)


def print_explanation(console: Console, moved: Sequence[Moved], *, every: bool, contexts: bool) -> None:
    for table in changes.losses_by_group(moved, None if every else _GROUPS_SHOWN):
        print_view(console, table)
    for each in moved if every else moved[:_QUESTIONS_SHOWN]:
        print_question(console, each, changes.outcome(each), contexts=contexts)
    if moved and not every:
        console.print("--brief lists every question, and --full adds the contexts.")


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
