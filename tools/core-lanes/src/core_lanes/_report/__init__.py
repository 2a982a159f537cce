"""A run as people read it: the terminal, `summary.md`, `junit.xml` and `report.html`."""

from pathlib import Path

from core_lanes._base.files import write_atomically
from core_lanes._checking import questions as _questions
from core_lanes._running.aggregate import Run

OUTPUTS = ("scorecard.json", _questions.FILE, "report.html", "summary.md", "junit.xml")


def write_reports(run: Run, folder: Path) -> None:
    # Imported here because matplotlib alone takes half a second.
    from core_lanes._report import html, junit, markdown, plots

    write_atomically(folder / _questions.FILE, _questions.lines(run.questions))
    write_atomically(folder / "summary.md", markdown.render(run))
    write_atomically(folder / "junit.xml", junit.render(run))
    drawn = plots.draw_all(run)
    for plot in drawn.values():
        write_atomically(folder / "plots" / plot.file_name, plot.svg)
    write_atomically(folder / "report.html", html.render(run, drawn))
