"""Figures from the reader and the judge. They are reported with their variance, and never held."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from core_lanes import Findings, Metric, Plan
from core_lanes.stats import Clusters, cluster, paired_difference, ratio
from core_lanes.views import Table
from lane_conversations._judging.calibration import add_judge
from lane_conversations._judging.cells import NOTHING, with_interval
from lane_conversations._judging.tally import Dataset, Entrant
from lane_conversations._settings import Settings
from lane_conversations._tasks import JUDGED, MOVIE_RECALL, SUMMARY_F1

_UNCALIBRATED = "_uncalibrated"

_Row = tuple[str, Mapping[str, Any]]
"""A conversation, and one answer in it."""

_Values = list[tuple[str, Mapping[str, Any], float]]
"""(conversation, answer, its score)"""

_Scores = dict[str, _Values]


def add_answers(findings: Findings, datasets: Sequence[Dataset], plan: Plan[Settings], unit: str) -> None:
    reader, judge = plan.settings.reader, plan.settings.judge
    if reader is None:
        return
    official: dict[str, str] = {}
    findings.info["reader"] = {
        "model": reader.model,
        "questions": reader.questions,
        "repeats": reader.repeats,
        "official_score": official,
    }
    calibrated = judge is not None and add_judge(findings, datasets, judge, plan.seed)
    judged = JUDGED if calibrated else JUDGED + _UNCALIBRATED
    for dataset in datasets:
        scores = {entrant.name: _scores(entrant, judged) for entrant in dataset.systems if _answers(entrant)}
        for name, its_scores in scores.items():
            figures = [*_figures(dataset.entrants[name], its_scores), *_by_official_type(its_scores, judged)]
            findings.metrics.update((f"{name}.{dataset.name}.reader.{key}", each) for key, each in figures)
        for entrant, other in dataset.pairs(plan.settings.baselines):
            mine, theirs = scores.get(entrant.name, {}), scores.get(other.name, {})
            for score in (score for score in mine if score in theirs):
                value, interval = paired_difference(_clusters(mine[score]), _clusters(theirs[score]))
                name = f"{entrant.name}.{dataset.name}.reader.{score}.lead_over.{other.name}"
                findings.metrics[name] = Metric(value, interval=interval)
        for name in (name for each in scores.values() for name in each):
            if name.removesuffix(_UNCALIBRATED) == dataset.task.official:
                official[dataset.name] = name
        findings.not_covered.extend(_gaps(dataset, judged=judge is not None))
        if scores:
            quality = _quality_table(dataset, scores, reader.model, official.get(dataset.name))
            findings.views += [quality, _token_table(dataset, unit)]


def official_gaps(dataset: Dataset, settings: Settings) -> Iterator[str]:
    """Why the benchmark's own score of answers is missing, or is not as its authors compute it."""
    score, start = dataset.task.official, f"the official answer score on {dataset.name}"
    if not settings.reader:
        return
    if score is None and dataset.format == "memoryagentbench":
        yield f"{start}: this lane knows no task of that name, so it gives the usual three scores"
    elif score == MOVIE_RECALL and not settings.reader.movies:
        yield f"{start}: its answers are ids of films; give the data set's entity2id.json as reader.movies"
    elif score in (JUDGED, SUMMARY_F1) and not settings.judge:
        yield f"{start}: it is judged by a model, and no judge is set (judge.url, judge.model)"
    elif score in (JUDGED, SUMMARY_F1):
        yield f"{start}, as published: the judge follows its rules, but with this lane's own prompts"


def _rows(entrant: Entrant) -> list[_Row]:
    return [(case.params["conversation"], row) for case in entrant.cases for row in case.measures["answers"]]


def _answers(entrant: Entrant) -> list[_Row]:
    return [(name, row) for name, row in _rows(entrant) if "error" not in row]


def _scores(entrant: Entrant, judged: str) -> _Scores:
    scores: _Scores = {}
    for conversation, row in _answers(entrant):
        verdict = {} if row.get("verdict") is None else {judged: float(row["verdict"])}
        # People's labels are on yes-or-no verdicts, so they never calibrate these.
        summary = {name + _UNCALIBRATED: value for name, value in row.get("summary", {}).items()}
        for name, value in {**row["scores"], **verdict, **summary}.items():
            scores.setdefault(name, []).append((conversation, row, value))
    # An empty context earns every abstention, which can lift it over a memory that works.
    answerable = [each for each in scores.get("f1", ()) if not each[1]["unanswerable"]]
    if 0 < len(answerable) < len(scores.get("f1", ())):
        scores["f1_answerable"] = answerable
    return scores


def _clusters(values: _Values) -> Clusters:
    return cluster((conversation, value) for conversation, _, value in values)


def _grouped(values: _Values, key: str) -> dict[str, _Values]:
    groups: dict[str, _Values] = {}
    for each in values:
        if each[1][key] is not None:
            groups.setdefault(str(each[1][key]), []).append(each)
    return dict(sorted(groups.items()))


def _mean(values: _Values) -> float:
    return fmean(value for _, _, value in values)


def _with_interval(values: _Values) -> Metric:
    value, interval = ratio(_clusters(values))
    return Metric(value, interval=interval)


def _figures(entrant: Entrant, scores: _Scores) -> Iterator[tuple[str, Metric]]:
    yield "answers", Metric(len(_answers(entrant)))
    for name, values in scores.items():
        yield name, _with_interval(values)
        if len(repeats := _grouped(values, "repeat")) > 1:
            yield f"{name}_sd_over_repeats", Metric(stdev(map(_mean, repeats.values())))
        if name != "f1_answerable":
            for kind, its in _grouped(values, "kind").items():
                yield f"by_type.{kind}.{name}", _with_interval(its)
    for part in ("prompt", "completion", "judge"):
        if (mean := _mean_tokens(entrant, part)) is not None:
            yield f"{part}_tokens_reported_mean", Metric(mean)


def _by_official_type(scores: _Scores, judged: str) -> Iterator[tuple[str, Metric]]:
    """LongMemEval's breakdown, in which an abstention also counts under the type that it imitates."""
    types = _grouped(scores.get(judged, []), "official_type")
    yield from ((f"by_official_type.{name}.{judged}", _with_interval(its)) for name, its in types.items())
    if types:
        yield f"task_averaged.{judged}", Metric(fmean(map(_mean, types.values())))


def _mean_tokens(entrant: Entrant, part: str) -> float | None:
    counts = [row["tokens"][part] for _, row in _answers(entrant) if row["tokens"][part] is not None]
    return fmean(counts) if counts else None


def _gaps(dataset: Dataset, *, judged: bool) -> Iterator[str]:
    rows = (row for entrant in dataset.systems for _, row in _answers(entrant))
    for departure in sorted({note for row in rows for note in row["departures"]}):
        yield f"the benchmark's way of asking, on {dataset.name}: {departure}"
    for entrant in dataset.systems:
        place, answers = f"{entrant.name} on {dataset.name}", [row for _, row in _answers(entrant)]
        if errors := [row["error"] for _, row in _rows(entrant) if "error" in row]:
            yield f"{place}: {len(errors):,} of {len(_rows(entrant)):,} prompts got no answer ({errors[0]})"
        if unclear := sum("verdict" in row and row["verdict"] is None for row in answers):
            yield f"{place}: the judge gave no yes or no on {unclear:,} answers, which are left out"
        if unclear := sum(row.get("summary") == {} for row in answers):
            yield f"{place}: the judge gave no usable grade on {unclear:,} summaries, which are left out"
        needs_points = judged and dataset.task.official == SUMMARY_F1
        if needs_points and (bare := sum("summary" not in row for row in answers)):
            yield f"{place}: {bare:,} summaries are not judged, as their rows lack metadata.keypoints"


def _quality_table(
    dataset: Dataset, scores: Mapping[str, _Scores], model: str, official: str | None
) -> Table:
    names = list(dict.fromkeys(name for each in scores.values() for name in each))
    rows = [
        [
            dataset.entrants[system].label,
            *(with_interval(ratio(_clusters(each.get(name, [])))) for name in names),
        ]
        for system, each in scores.items()
    ]
    answers = max(len(_answers(entrant)) for entrant in dataset.systems)
    reported = f" The benchmark's score is '{official.replace('_', ' ')}'." if official else ""
    return Table(
        f"{dataset.name}: answers by {model} from {dataset.headline:,} tokens, %",
        ["system", *(name.replace("_", " ") for name in names)],
        rows,
        f"{answers:,} answers a system, with 95% intervals over conversations. "
        f"In no gate and no digest.{reported}",
        headline=True,
    )


def _token_table(dataset: Dataset, unit: str) -> Table:
    def cell(mean: float | None) -> str:
        return NOTHING if mean is None else f"{mean:,.0f}"

    rows = [
        [
            entrant.name,
            cell(entrant.ingested_tokens),
            cell(entrant.mean("tokens", dataset.headline)),
            *(cell(_mean_tokens(entrant, part)) for part in ("prompt", "completion", "judge")),
        ]
        for entrant in dataset.systems
        if _answers(entrant)
    ]
    columns = ["system", "ingestion, in all", "retrieval", "reader prompt", "reader reply", "judge"]
    caption = (
        f"Means per question. The first two are the lane's {unit}; the rest are as the endpoints report."
    )
    return Table(f"{dataset.name}: tokens, counted apart", columns, rows, caption)
