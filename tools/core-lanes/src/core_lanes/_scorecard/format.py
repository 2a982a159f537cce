"""The scorecard's format: building one from lane runs, and reading one back."""

import json
import math
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from core_lanes._base.canonical import digest
from core_lanes._base.errors import UsageError
from core_lanes._base.files import read_text
from core_lanes._base.secrets import recordable
from core_lanes._execution.lane_run import LaneRun
from core_lanes._model.findings import Direction, Figure, Metric
from core_lanes._scorecard import scores as _scores
from core_lanes._setup.config import CheckSettings
from core_lanes._setup.settings import explain
from core_lanes.views import Grid, Plot

SCHEMA = 3
"""Earlier schemas lack some of the keys that have defaults, and schema 1 has every option's value."""

_POINTS_KEPT = 100

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Scores = Annotated[str, StringConstraints(pattern=_scores.ROW)]


class _Entry(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, serialize_by_alias=True)


class GateEntry(_Entry):
    name: str
    passed: bool
    detail: str
    known: bool = False
    """It failed, as `known_failures` expects."""


class MetricEntry(_Entry):
    value: Figure
    better: Direction | None
    tolerance: float = Field(ge=0)
    interval: Pair | None = None
    clusters: dict[str, Pair] | None = None
    spread: float | None = Field(default=None, ge=0)
    scores: Scores | None = None
    step: float | None = Field(default=None, gt=0)
    context: str | None = None
    mean_of: list[str] = []
    optional: bool = False


class TimingEntry(_Entry):
    value: Figure
    samples: int
    better: Literal["higher", "lower"] | None = None
    interval: Pair | None = None
    tolerance: float | None = Field(default=None, ge=0)


class Counts(_Entry):
    """What the entry held when it was written, so that one that has lost a part is noticed."""

    settings: int
    gates: int
    metrics: int
    cases: int


class LaneEntry(_Entry):
    version: str
    method: int
    passed: bool
    regressed: bool = False
    error: str | None = None
    digest: Digest
    seed: int
    settings: dict[str, Any]
    system_versions: dict[str, str] = {}
    inputs: list[str]
    counts: Counts
    gates: list[GateEntry]
    metrics: dict[str, MetricEntry]
    timings: dict[str, TimingEntry]
    not_covered: list[str]
    info: dict[str, Any]
    cases: dict[str, Digest | None]
    questions: dict[str, list[str]] = {}
    scores: dict[str, Scores] = {}
    """Each system's main score on each question."""
    plots: dict[str, dict[str, list[Pair]]] = {}
    grids: dict[str, dict[str, dict[str, float | None]]] = {}

    @model_validator(mode="after")
    def _has_a_score_for_each_question(self) -> Self:
        count = sum(map(len, self.questions.values()))
        for row in (*self.scores.values(), *(metric.scores for metric in self.metrics.values())):
            if row is not None and (found := _scores.length(row)) != count:
                raise ValueError(f"a row has {found} scores for {count} questions")
        return self

    def scores_in(self, row: str | None) -> dict[str, float]:
        return _scores.unpack(row, _scores.ungrouped(self.questions)) if row else {}


class CheckEntry(_Entry):
    """What `--check` found."""

    against: Digest
    regressions: list[str]
    changes: list[str]


class Scorecard(_Entry):
    schema_version: int = Field(alias="schema")
    passed: bool
    digest: Digest
    errors: list[str] = []
    """Plugins that failed, and a `--check` that had to be refused."""
    check: CheckEntry | None = None
    provenance: dict[str, Any]
    lanes: dict[str, LaneEntry]

    def to_json(self) -> str:
        return _layout(self.model_dump(exclude_defaults=True), depth=0) + "\n"


def build_scorecard(
    lanes: Mapping[str, LaneEntry], provenance: dict[str, Any], errors: list[str], check: CheckEntry | None
) -> Scorecard:
    ordered = dict(sorted(lanes.items()))
    gates_hold = bool(lanes) and all(entry.passed for entry in lanes.values())
    return Scorecard(
        schema=SCHEMA,
        passed=gates_hold and not errors and not (check and check.regressions),
        digest=digest([[name, entry.digest] for name, entry in ordered.items()]),
        errors=errors,
        check=check,
        provenance=provenance,
        lanes=ordered,
    )


def lane_entry(run: LaneRun, check: CheckSettings | None = None) -> LaneEntry:
    """Raises ValidationError if the lane's findings are not fit for a scorecard."""
    findings, cases, settings = run.findings, run.case_digests, run.plan.settings.comparable()
    parts = {"settings": settings, "gates": findings.gates, "metrics": findings.metrics, "cases": cases}
    known = {name for name in run.failed_gates if check and check.knows(run.lane.name, name)}
    scored = (question for metric in findings.metrics.values() for question in metric.scores or ())
    questions = _scores.grouped([*(asked.id for asked in findings.questions), *scored])
    ids = _scores.ungrouped(questions)
    by_system: dict[str, dict[str, float]] = {}
    for asked in findings.questions:
        by_system.setdefault(asked.system, {})[asked.id] = asked.score
    return LaneEntry.model_validate(
        {
            "version": run.lane.version,
            "method": run.lane.method,
            "passed": run.passed or (bool(known) and known == set(run.failed_gates)),
            "error": run.fault.message if run.fault else None,
            "digest": run.digest,
            "seed": run.plan.seed,
            "settings": settings,
            "system_versions": run.system_versions,
            "inputs": list(run.inputs),
            "counts": {name: len(part) for name, part in parts.items()},
            "gates": [
                {
                    "name": gate.full_name,
                    "passed": _plain(gate.passed),
                    "detail": gate.detail,
                    "known": gate.full_name in known,
                }
                for gate in findings.gates
            ],
            "metrics": {name: _metric(metric, ids) for name, metric in findings.metrics.items()},
            "timings": {name: _plain(vars(timing)) for name, timing in findings.timings.items()},
            "not_covered": findings.not_covered,
            "info": findings.info,
            "cases": cases,
            "questions": questions,
            "scores": {system: _scores.pack(scores, ids) for system, scores in by_system.items()},
            "plots": {view.title: _points(view) for view in findings.views if isinstance(view, Plot)},
            "grids": {view.title: _cells(view) for view in findings.views if isinstance(view, Grid)},
        }
    )


def _metric(metric: Metric, ids: Sequence[str]) -> Any:
    return _plain(vars(metric) | {"scores": _scores.pack(metric.scores, ids) if metric.scores else None})


def _points(plot: Plot) -> Any:
    """Enough of each line to draw it behind a later run's."""
    kept = {}
    for series in plot.series:
        points = [point for point in series.points if all(map(math.isfinite, point))]
        kept[series.name] = points[:: len(points) // _POINTS_KEPT + 1]
    return _plain(kept)


def _cells(grid: Grid) -> Any:
    rows = zip(grid.rows, grid.values, strict=True)
    return _plain({str(row): dict(zip(map(str, grid.columns), values, strict=True)) for row, values in rows})


def read_scorecard(path: Path) -> Scorecard:
    """Read a scorecard, or the one in a run's folder."""
    path = scorecard_path(path)
    remedy = "Record a new one with a run that has no --check."
    text = read_text(path, "scorecard")
    if not text.strip():
        raise UsageError(f"scorecard {path} is empty. {remedy}")
    try:
        document = json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"scorecard {path} is not valid JSON: {error}. {remedy}") from None
    schema = document.get("schema") if isinstance(document, dict) else None
    if type(schema) is not int:
        raise UsageError(f'{path} is not a scorecard: it has no "schema" number. {remedy}')
    if not 1 <= schema <= SCHEMA:
        advice = "Upgrade core-lanes to read it." if schema > SCHEMA else remedy
        raise UsageError(
            f"scorecard {path} has schema {schema}, and this release reads 1 to {SCHEMA}. {advice}"
        )
    try:
        card = Scorecard.model_validate(document)
    except ValidationError as error:
        raise UsageError(f"scorecard {path} is incomplete or damaged: {explain(error)}. {remedy}") from None
    for entry in card.lanes.values() if schema == 1 else ():
        options = entry.settings.get("options")
        if isinstance(options, dict) and all(isinstance(own, dict) for own in options.values()):
            entry.settings["options"] = {system: recordable(own) for system, own in options.items()}
    return card


def scorecard_path(path: Path) -> Path:
    return path / "scorecard.json" if path.is_dir() else path


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it holds {name}")


def _plain(value: Any) -> Any:
    """Built-in types for numpy's, lists for tuples, and floats rounded past the reach of noise."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return round(float(value), 6) + 0.0 if math.isfinite(value) else value
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _layout(value: object, depth: int) -> str:
    """JSON with one gate, metric or case to a line, so that a committed scorecard diffs well."""
    if depth >= 4 or not value or not isinstance(value, dict | list):
        return json.dumps(value, allow_nan=False)
    pad = "  " * (depth + 1)
    if isinstance(value, dict):
        lines = [f"{pad}{json.dumps(key)}: {_layout(item, depth + 1)}" for key, item in value.items()]
    else:
        lines = [pad + _layout(item, depth + 1) for item in value]
    opening, closing = ("{", "}") if isinstance(value, dict) else ("[", "]")
    return f"{opening}\n" + ",\n".join(lines) + f"\n{pad[2:]}{closing}"
