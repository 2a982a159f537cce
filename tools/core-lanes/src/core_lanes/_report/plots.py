"""Draws the plots that lanes describe, as SVG."""

import io
import itertools
import re
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from core_lanes._report.text import one_line
from core_lanes._running.aggregate import Run
from core_lanes.views import Plot

# Okabe and Ito's palette, which survives the common kinds of colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "os^Dv"
_FEW_POINTS = 12

Recorded = Mapping[str, Sequence[Sequence[float]]]
"""The points of each line in the scorecard that the run was checked against."""


@dataclass(frozen=True)
class Drawn:
    file_name: str
    svg: str


def draw_all(run: Run) -> dict[int, Drawn]:
    """Each plot of the run, by the `id` of its description."""
    drawn: dict[int, Drawn] = {}
    for name, lane in run.lanes.items():
        recorded = run.recorded.lanes[name].plots if run.recorded else {}
        for view in lane.findings.views:
            if isinstance(view, Plot):
                stem = re.sub(r"[^a-z0-9]+", "-", f"{name} {view.title}".lower())[:100].strip("-")
                taken = {each.file_name for each in drawn.values()}
                names = (
                    f"{stem}-{number}.svg" if number > 1 else f"{stem}.svg" for number in itertools.count(1)
                )
                drawn[id(view)] = Drawn(
                    next(free for free in names if free not in taken),
                    draw(view, recorded.get(view.title, {})),
                )
    return drawn


def draw(plot: Plot, recorded: Recorded) -> str:
    style = {"svg.fonttype": "none", "svg.hashsalt": "core-lanes", "text.parse_math": False, "font.size": 10}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore", UserWarning)  # The browser has the glyphs that matplotlib lacks.
        figure = Figure(figsize=(5.8, 3.9), layout="constrained")
        axes = figure.subplots()
        _draw_series(figure, axes, plot, recorded)
        _draw_frame(axes, plot)
        output = io.StringIO()
        figure.savefig(output, format="svg", metadata={"Date": None, "Creator": None})
    return output.getvalue()


def _draw_series(figure: Figure, axes: Axes, plot: Plot, recorded: Recorded) -> None:
    lines, labels = [], []
    for number, series in enumerate(series for series in plot.series if series.points):
        xs, ys = zip(*series.points, strict=True)
        colour = _COLOURS[number % len(_COLOURS)]
        marker = _MARKERS[number % len(_MARKERS)] if len(xs) <= _FEW_POINTS else None
        lines += axes.plot(xs, ys, color=colour, marker=marker, markersize=4, linewidth=1.6 if marker else 1)
        labels.append(one_line(series.name))
        if series.band:
            lows, highs = zip(*series.band, strict=True)
            axes.fill_between(xs, lows, highs, color=colour, alpha=0.13, linewidth=0)
        if before := recorded.get(series.name):
            axes.plot(*zip(*before, strict=True), color=colour, linestyle="--", linewidth=1.1)
    if any(recorded.get(series.name) for series in plot.series):
        lines.append(Line2D([], [], color="#555555", linestyle="--", linewidth=1.1))
        labels.append("as recorded")
    if labels:
        columns = max(1, min(4, 64 // (max(map(len, labels)) + 6)))
        figure.legend(lines, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)


def _draw_frame(axes: Axes, plot: Plot) -> None:
    # Not `wrap=True`, which reads a title with two dollar signs as maths.
    axes.set_title(textwrap.fill(one_line(plot.title), 54), loc="left", fontsize=11, fontweight="bold")
    axes.set(xlabel=one_line(plot.x_label), ylabel=one_line(plot.y_label))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e4e4e4", linewidth=0.7)
    if plot.log_x:
        axes.set_xscale("log")
    if plot.log_y:
        axes.set_yscale("log")
    _label_plainly(axes.xaxis, logarithmic=plot.log_x)
    _label_plainly(axes.yaxis, logarithmic=plot.log_y)
    xs = sorted({x for series in plot.series for x, _ in series.points})
    if 0 < len(xs) <= 7:
        axes.set_xticks(xs)
        axes.set_xticks([], minor=True)
    for x, label in plot.marks:
        axes.axvline(x, color="#777777", linestyle=":", linewidth=1)
        place = axes.get_xaxis_transform()
        axes.text(x, 0.98, f" {one_line(label)}", transform=place, va="top", fontsize=8, color="#555555")


def _label_plainly(axis: Axis, *, logarithmic: bool) -> None:
    """The default labels of a log axis need maths text, which is off so that titles stay text."""
    if logarithmic:
        low, high = axis.get_view_interval()
        if high < low * 100:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_minor_formatter(ticker.NullFormatter())
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if abs(value) >= 1000 else f"{value:g}")
