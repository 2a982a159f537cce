"""How a lane describes its tables and plots. The aggregator draws them, and escapes all text.

A view with `headline=True` is also printed in the terminal and in `summary.md`; keep those few and
at most 100 columns wide.
"""

from collections.abc import Sequence
from dataclasses import dataclass

__all__ = ["Grid", "Miss", "Misses", "Note", "Plot", "Series", "Table", "View"]

Cell = str | int | float | bool | None


@dataclass(frozen=True)
class Note:
    text: str
    headline: bool = False


@dataclass(frozen=True)
class Table:
    """Floats are shown to three significant digits or more; pass text to choose the format."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    headline: bool = False


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    band: Sequence[tuple[float, float]] | None = None
    """(low, high) for each point."""


@dataclass(frozen=True)
class Plot:
    """Lines on shared axes. Each plot is also written to `plots/LANE-TITLE.svg`."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_x: bool = False
    log_y: bool = False
    marks: Sequence[tuple[float, str]] = ()
    """Labelled vertical lines, such as a reboot on a timeline."""
    caption: str = ""


@dataclass(frozen=True)
class Grid:
    """A heat map of shares from 0 (bad) to 1 (good), one row of `values` per row label."""

    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]
    caption: str = ""


@dataclass(frozen=True)
class Miss:
    question: str
    system: str
    gold: Sequence[str]
    context: str
    trace: str = ""
    label: str = ""
    """Where it belongs: a workload, a conversation, a budget."""


@dataclass(frozen=True)
class Misses:
    """Missed questions that a reader can open. Give some tens; `total` says how many there were."""

    title: str
    misses: Sequence[Miss]
    total: int


View = Note | Table | Plot | Grid | Misses
