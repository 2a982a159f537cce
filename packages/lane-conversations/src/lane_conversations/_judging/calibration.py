"""The judge's review sample, and its agreement with the labels that people give back."""

from collections.abc import Sequence
from statistics import fmean

from core_lanes import Findings, Metric
from core_lanes.views import Note
from lane_conversations._judging.tally import Dataset
from lane_conversations._reader.review import Item, stratified_sample
from lane_conversations._settings import Judge

MIN_LABELS = 20


def add_judge(findings: Findings, datasets: Sequence[Dataset], judge: Judge, seed: int) -> bool:
    """Describe the judge, set its review sample aside, and say whether it is calibrated."""
    strata: dict[str, list[Item]] = {}
    for dataset in datasets:
        for entrant in dataset.systems:
            for row in (row for case in entrant.cases for row in case.measures["answers"]):
                if "item" in row:
                    kind = row["kind"], row["official_type"]
                    stratum = repr((dataset.name, kind, entrant.name, row["verdict"]))
                    strata.setdefault(stratum, []).append(Item(*row["item"]))
    cases = (case for dataset in datasets for entrant in dataset.entrants.values() for case in entrant.cases)
    graded = [row for case in cases for row in case.measures["calibration"]]
    # The judged figure leaves out an answer that has no verdict, so its calibration does too.
    pairs = [(row["person"], row["judge"]) for row in graded if row["judge"] is not None]
    if unclear := len(graded) - len(pairs):
        findings.not_covered.append(
            f"the judge gave no yes or no on {unclear:,} labelled answers, which are left out"
        )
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


def _kappa(pairs: Sequence[tuple[bool, bool]], agreement: float) -> float | None:
    """Cohen's: agreement beyond what the two sides' rates of yes and no give by chance."""
    chance = sum(
        fmean(person is label for person, _ in pairs) * fmean(verdict is label for _, verdict in pairs)
        for label in (True, False)
    )
    return (agreement - chance) / (1 - chance) if chance < 1 else None
