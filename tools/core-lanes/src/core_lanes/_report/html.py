"""`report.html`: one file, with nothing to fetch."""

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib import resources

import jinja2
from markupsafe import Markup

from core_lanes._report import changes, verdict
from core_lanes._report.browser import browser
from core_lanes._report.plots import Drawn
from core_lanes._report.text import cell_text, numeric_columns, printable
from core_lanes._running.aggregate import Run
from core_lanes._scorecard.format import LaneEntry
from core_lanes.views import Grid, Plot, Table, View


def render(run: Run, drawn: Mapping[int, Drawn]) -> str:
    def image(plot: Plot) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(drawn[id(plot)].svg.encode()).decode()

    before = {
        id(view): run.recorded.lanes[name].grids.get(view.title, {})
        for name, lane in run.lanes.items()
        for view in lane.findings.views
        if run.recorded and isinstance(view, Grid)
    }
    script = (resources.files(__package__) / "templates" / "report.js").read_text(encoding="utf-8")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    templates.filters |= {
        "cell": cell_text,
        "numeric_columns": numeric_columns,
        "image": image,
        "recorded": lambda grid, row, column: before.get(id(grid), {}).get(row, {}).get(column),
        "state": verdict.lane_state,
        "kind": lambda view: type(view).__name__,
        "reference_tables": _reference_tables,
        "pretty": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
        "headlines": lambda lane: verdict.headlines(run, lane),
        "rows_of_plots": _rows_of_plots,
    }
    return templates.get_template("report.html").render(
        run=run,
        card=run.scorecard,
        verdict=verdict.verdict(run),
        failures=verdict.failures(run),
        notes=verdict.notes(run),
        regressions=changes.regressions(run),
        others=changes.others(run),
        tally=changes.tally(run.moved),
        browser=browser(run),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _rows_of_plots(views: list[View]) -> list[list[View]]:
    """Views in order, with neighbouring plots grouped so that they can stand side by side."""
    groups: list[list[View]] = []
    for view in views:
        if groups and isinstance(view, Plot) and isinstance(groups[-1][-1], Plot):
            groups[-1].append(view)
        else:
            groups.append([view])
    return groups


def _reference_tables(entry: LaneEntry) -> list[Table]:
    tables = [
        Table(
            "Gates",
            ["gate", "result", "detail"],
            [
                [
                    gate.name,
                    "passed" if gate.passed else "known failure" if gate.known else "failed",
                    gate.detail,
                ]
                for gate in entry.gates
            ],
        ),
        Table(
            "Metrics",
            ["metric", "value", "95% interval", "better"],
            [
                [name, each.value, _interval(each.interval), each.better]
                for name, each in entry.metrics.items()
            ],
        ),
        Table(
            "Timings",
            ["timing", "value", "interval", "samples"],
            [
                [name, each.value, _interval(each.interval), each.samples]
                for name, each in entry.timings.items()
            ],
        ),
    ]
    return [table for table in tables if table.rows]


def _interval(bounds: list[float] | None) -> str | None:
    return " to ".join(map(cell_text, bounds)) if bounds else None
