"""Figures from the reader and the judge. They are reported with their variance, and never held."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from core_lanes import Findings, Metric, Plan
from core_lanes.stats import Clusters, cluster, paired_difference, ratio
from core_lanes.views import Note, Table
from lane_conversations._judging.cells import NOTHING, with_interval
from lane_conversations._judging.tally import Dataset, Entrant
from lane_conversations._reader.review import Item, stratified_sample
from lane_conversations._settings import Judge, Settings

MIN_LABELS = 20

_Row = tuple[str, Mapping[str, Any]]
"""A conversation, and one answer in it."""


def add_answers(findings: Findings, datasets: Sequence[Dataset], plan: Plan[Settings], unit: str) -> None:
    reader, judge = plan.settings.reader, plan.settings.judge
    if reader is None:
        return
    findings.info["reader"] = {
        "model": reader.model,
        "questions": reader.questions,
        "repeats": reader.repeats,
    }
    calibrated = judge is not None and _add_judge(findings, datasets, judge, plan.seed)
    judged = "judged_correct" if calibrated else "judged_correct_uncalibrated"
    for dataset in datasets:
        scores = {entrant.name: _scores(entrant, judged) for entrant in dataset.systems if _answers(entrant)}
        for name, its_scores in scores.items():
            figures = _figures(dataset.entrants[name], its_scores)
            findings.metrics.update((f"{name}.{dataset.name}.reader.{key}", each) for key, each in figures)
        for entrant, other in dataset.pairs(plan.settings.baselines):
            mine, theirs = scores.get(entrant.name, {}), scores.get(other.name, {})
            for score in (score for score in mine if score in theirs):
                value, interval = paired_difference(_clusters(mine[score]), _clusters(theirs[score]))
                name = f"{entrant.name}.{dataset.name}.reader.{score}.lead_over.{other.name}"
                findings.metrics[name] = Metric(value, interval=interval)
        findings.not_covered.extend(_gaps(dataset, judged=judge is not None))
        if scores:
            findings.views += [_quality_table(dataset, scores, reader.model), _token_table(dataset, unit)]


def _rows(entrant: Entrant) -> list[_Row]:
    return [(case.params["conversation"], row) for case in entrant.cases for row in case.measures["answers"]]


def _answers(entrant: Entrant) -> list[_Row]:
    return [(name, row) for name, row in _rows(entrant) if "error" not in row]


_Scores = dict[str, list[tuple[str, int, float]]]
"""By name of score: (conversation, repeat, value)."""


def _scores(entrant: Entrant, judged: str) -> _Scores:
    scores: _Scores = {}
    for conversation, row in _answers(entrant):
        verdict = {} if row["verdict"] is None else {judged: float(row["verdict"])}
        for name, value in {**row["scores"], **verdict}.items():
            scores.setdefault(name, []).append((conversation, row["repeat"], value))
    return scores


def _clusters(values: Sequence[tuple[str, int, float]]) -> Clusters:
    return cluster((conversation, value) for conversation, _, value in values)


def _figures(entrant: Entrant, scores: _Scores) -> Iterator[tuple[str, Metric]]:
    yield "answers", Metric(len(_answers(entrant)))
    for name, values in scores.items():
        value, interval = ratio(_clusters(values))
        yield name, Metric(value, interval=interval)
        repeats = cluster((str(repeat), value) for _, repeat, value in values).values()
        if len(repeats) > 1:
            yield f"{name}_sd_over_repeats", Metric(stdev(total / count for total, count in repeats))
    by_type = cluster((row["kind"], row["scores"]["f1"]) for _, row in _answers(entrant))
    yield from ((f"by_type.{kind}.f1", Metric(total / count)) for kind, (total, count) in by_type.items())
    for part in ("prompt", "completion", "judge"):
        if (mean := _mean_tokens(entrant, part)) is not None:
            yield f"{part}_tokens_reported_mean", Metric(mean)


def _mean_tokens(entrant: Entrant, part: str) -> float | None:
    counts = [row["tokens"][part] for _, row in _answers(entrant) if row["tokens"][part] is not None]
    return fmean(counts) if counts else None


def _gaps(dataset: Dataset, *, judged: bool) -> Iterator[str]:
    if dataset.format == "longmemeval" and not judged:
        yield f"official answer accuracy on {dataset.name}: it is judged by a model, and no judge is set"
    for entrant in dataset.systems:
        place = f"{entrant.name} on {dataset.name}"
        if errors := [row["error"] for _, row in _rows(entrant) if "error" in row]:
            yield f"{place}: {len(errors):,} of {len(_rows(entrant)):,} prompts got no answer ({errors[0]})"
        if judged and (unclear := sum(row["verdict"] is None for _, row in _answers(entrant))):
            yield f"{place}: the judge gave no yes or no on {unclear:,} answers, which are left out"


def _quality_table(dataset: Dataset, scores: Mapping[str, _Scores], model: str) -> Table:
    names = list(dict.fromkeys(name for each in scores.values() for name in each))
    rows = [
        [system, *(with_interval(ratio(_clusters(each.get(name, ())))) for name in names)]
        for system, each in scores.items()
    ]
    answers = max(len(each["f1"]) for each in scores.values())
    return Table(
        f"{dataset.name}: answers by {model} from {dataset.headline:,} tokens, %",
        ["system", *(name.replace("_", " ") for name in names)],
        rows,
        f"{answers:,} answers a system, with 95% intervals over conversations. In no gate and no digest.",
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


def _add_judge(findings: Findings, datasets: Sequence[Dataset], judge: Judge, seed: int) -> bool:
    """Describe the judge, set its review sample aside, and say whether it is calibrated."""
    strata: dict[str, list[Item]] = {}
    for dataset in datasets:
        for entrant in dataset.systems:
            for _, row in _answers(entrant):
                stratum = repr((dataset.name, row["kind"], entrant.name, row["verdict"]))
                strata.setdefault(stratum, []).append(Item(*row["item"]))
    cases = (case for dataset in datasets for entrant in dataset.entrants.values() for case in entrant.cases)
    pairs = [(row["person"], row["judge"]) for case in cases for row in case.measures["calibration"]]
    calibrated = len(pairs) >= MIN_LABELS
    findings.info["judge"] = {
        "model": judge.model,
        "status": "calibrated" if calibrated else "uncalibrated",
        "review_sample": [item._asdict() for item in stratified_sample(strata, judge.sample, seed)],
    }
    note = (
        f"The judge is uncalibrated: it needs {MIN_LABELS} labels from people, and has {len(pairs)}. "
        "`core-lanes review SCORECARD FILE.csv` writes a sample to label; give it back as judge.labels."
    )
    if pairs:
        agreement = fmean(person == verdict for person, verdict in pairs)
        kappa = _kappa(pairs, agreement)
        findings.metrics["judge.labels"] = Metric(len(pairs))
        findings.metrics["judge.agreement"] = Metric(agreement)
        findings.metrics["judge.kappa"] = Metric(kappa)
        if calibrated:
            said = "undefined" if kappa is None else f"{kappa:.2f}"
            note = f"The judge agrees with {agreement:.0%} of {len(pairs):,} labels; Cohen's kappa is {said}."
    findings.views.append(Note(note, headline=True))
    return calibrated


def _kappa(pairs: Sequence[tuple[bool, bool | None]], agreement: float) -> float | None:
    """Cohen's: agreement beyond what the two sides' rates of yes and no give by chance."""
    chance = sum(
        fmean(person is label for person, _ in pairs) * fmean(verdict is label for _, verdict in pairs)
        for label in (True, False)
    )
    return (agreement - chance) / (1 - chance) if chance < 1 else None
