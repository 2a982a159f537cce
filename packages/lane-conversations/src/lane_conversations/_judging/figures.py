"""The scorecard's metrics and timings, named SYSTEM.DATASET.atBUDGET.FIGURE."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from statistics import fmean
from typing import Literal

from core_lanes import Asked, Findings, Metric, Timing
from core_lanes.stats import percentile, ratio
from lane_conversations._judging.tally import (
    ANSWER,
    RECALL,
    STALE,
    STATED,
    TITLES,
    WHOLE_TURNS,
    WITH_DATE,
    WITH_SPEAKER,
    Dataset,
    Entrant,
)
from lane_conversations._settings import Settings, context_label

CONVERSATIONS_LISTED = 20
"""Leads are given conversation by conversation up to this many; past it, only counted."""

# Longer labels push a turn or two out of a context.
_TOLERANCE = 0.01
_QUESTIONS_A_FORMAT_MAY_COST = 1.5
_WIDEST_TOLERANCE = 0.1
# With one budget, a question at the edge of the context moves as far as one that is lost outright.
_WIDEST_STEP = 0.45
_CITATION_TOLERANCE = 0.5

_Named = Iterator[tuple[str, Metric]]


def add_figures(
    findings: Findings, dataset: Dataset, settings: Settings, unit: str, reproducible: set[str]
) -> None:
    metrics = findings.metrics
    metrics.update((f"data.{dataset.name}.{name}", Metric(count, "same")) for name, count in counts(dataset))
    if not dataset.kinds("tokens"):
        return
    for entrant in dataset.entrants.values():
        prefix = f"{entrant.name}.{dataset.name}"
        steady = entrant.name in reproducible or bool(entrant.steady)
        metrics.update((f"{prefix}.{name}", metric) for name, metric in _quality(dataset, entrant))
        if entrant.is_held:
            figures = [*_over_budgets(dataset, entrant, metrics, steady), *_framing(dataset, entrant)]
            metrics.update((f"{prefix}.{name}", metric) for name, metric in figures)
            findings.questions += _asked(dataset, entrant)
        if not entrant.ablation_of:
            metrics.update((f"{prefix}.{name}", metric) for name, metric in _tokens(entrant, settings, unit))
        if entrant.is_held:
            findings.timings.update((f"{prefix}.{name}", timing) for name, timing in _timings(entrant))
    if dataset.measures:
        for entrant, other in [*dataset.pairs(settings.baselines), *dataset.ablations()]:
            metrics.update(_leads(dataset, entrant, other))


def counts(dataset: Dataset) -> Iterator[tuple[str, int]]:
    yield "conversations", len(dataset.cases)
    yield "turns", sum(case.params["events"] for case in dataset.cases)
    yield "questions", sum(case.params["questions"] for case in dataset.cases)
    yield "questions_scored", sum(len(case.facts["questions"]) for case in dataset.cases)
    yield from dataset.repairs.items()


def _public(entrant: Entrant, measure: str) -> str:
    return f"{measure}_upper_bound" if entrant.bounded(measure) else measure


def _quality(dataset: Dataset, entrant: Entrant) -> _Named:
    for budget in entrant.budgets:
        for measure in dataset.measures:
            if entrant.bounded(measure) and measure == WHOLE_TURNS:
                continue
            name = _public(entrant, measure)
            yield f"at{budget}.{name}", _share(dataset, entrant, measure, budget)
            if entrant.is_held and measure != WHOLE_TURNS:
                for kind in dataset.kinds(measure):
                    value, interval = entrant.estimate(measure, budget, kind)
                    yield f"at{budget}.by_type.{kind}.{name}", Metric(value, interval=interval)
        if entrant.clusters(STALE, budget) and not entrant.control:
            yield f"at{budget}.{STALE}", _share(dataset, entrant, STALE, budget)
    for name, clusters in entrant.official.items():
        value, interval = ratio(clusters)
        metric = Metric(
            value,
            interval=interval,
            label=f"{entrant.name} on {dataset.name}: the official {name.replace('_', ' ')}",
            percent=True,
            optional=True,
        )
        yield f"official.{name}", _held(metric, entrant.official_scores[name]) if entrant.is_held else metric


def _held(
    metric: Metric, scores: Mapping[str, float], better: Literal["higher", "lower"] = "higher"
) -> Metric:
    few = min(_QUESTIONS_A_FORMAT_MAY_COST / max(len(scores), 1), _WIDEST_TOLERANCE)
    return replace(metric, better=better, tolerance=max(_TOLERANCE, few), scores=scores)


def _share(dataset: Dataset, entrant: Entrant, measure: str, budget: int) -> Metric:
    clusters = entrant.clusters(measure, budget)
    value, interval = ratio(clusters)
    if entrant.ablation_of:  # A variant that gets worse is no regression.
        return Metric(value, interval=interval)
    at_headline = budget == dataset.headline
    metric = Metric(
        value,
        interval=interval,
        clusters=clusters if clusters and at_headline and measure in (RECALL, ANSWER) else None,
        label=f"{entrant.name} on {dataset.name}, {budget:,} tokens: {TITLES[measure]}",
        percent=True,
    )
    if entrant.control:
        return metric
    metric = _held(metric, entrant.scores(measure, budget), "lower" if measure == STALE else "higher")
    return replace(metric, context=None if at_headline else context_label(budget))


def _over_budgets(dataset: Dataset, entrant: Entrant, metrics: Mapping[str, Metric], steady: bool) -> _Named:
    """Each question's mean over the budgets, by which a system that repeats itself is held closely.

    A new format or tie-break moves a question at one budget, where it lay at the edge of the context.
    A lost write moves it at all of them.
    """
    yield "repeats_itself", Metric(steady)
    for measure in (*dataset.measures, STALE):
        name = _public(entrant, measure)
        names = [f"{entrant.name}.{dataset.name}.at{budget}.{name}" for budget in entrant.budgets]
        parts = [metrics[each].scores for each in names if each in metrics]
        if measure == WHOLE_TURNS or not (by_budget := [each for each in parts if each]):
            continue
        scores = {question: fmean(each[question] for each in by_budget) for question in by_budget[0]}
        metric = Metric(
            fmean(scores.values()),
            label=f"{entrant.name} on {dataset.name}, mean over budgets: {TITLES[measure]}",
            percent=True,
            step=min(1 / len(by_budget), _WIDEST_STEP) if steady else None,
            mean_of=names,
        )
        yield f"over_budgets.{name}", _held(metric, scores, "lower" if measure == STALE else "higher")


def _framing(dataset: Dataset, entrant: Entrant) -> _Named:
    """What recall alone cannot see: who said it and when, and whether a citation has text behind it."""
    budget = dataset.headline
    for measure in (WITH_SPEAKER, WITH_DATE, STATED):
        if entrant.clusters(measure, budget):
            yield f"at{budget}.{measure}", _share(dataset, entrant, measure, budget)
    if density := entrant.citations_per_token(budget):
        cited, tokens = entrant.scores("cited", budget), entrant.scores("tokens", budget)
        yield (
            f"at{budget}.citations_per_token",
            Metric(
                density,
                "lower",
                density * _CITATION_TOLERANCE,
                scores={question: count / max(tokens[question], 1) for question, count in cited.items()},
                spread=0,
                label=f"{entrant.name} on {dataset.name}: sources cited per token",
            ),
        )


def _asked(dataset: Dataset, entrant: Entrant) -> Iterator[Asked]:
    scores: dict[str, float] = {}
    for measure in (STATED, ANSWER, RECALL):
        scores |= entrant.scores(measure, dataset.headline)
    kinds = (kind for _, kind, _ in entrant.rows(dataset.headline))
    texts = (each for case in entrant.cases for each in case.measures["asked"])
    for question, kind, text in zip(entrant.question_ids, kinds, texts, strict=True):
        if question in scores:
            yield Asked(question, entrant.name, type=kind, score=scores[question], **text)


def _tokens(entrant: Entrant, settings: Settings, unit: str) -> _Named:
    yield f"source_{unit}", Metric(entrant.ingested_tokens)
    if (spent := entrant.model_tokens("retrieval")) is not None:
        for phase in ("ingestion", "maintenance"):
            yield f"{phase}_model_tokens", Metric(entrant.model_tokens(phase))
        yield "retrieval_model_tokens_mean", Metric(spent / max(len(entrant.question_ids), 1))
    for budget in entrant.budgets:
        yield f"at{budget}.retrieval_{unit}_mean", Metric(entrant.mean("tokens", budget))
    if entrant.basis == "verbatim" and any(entrant.clusters(RECALL, budget) for budget in entrant.budgets):
        for target in settings.recall_targets:
            yield f"recall{target * 100:g}.{unit}_needed", Metric(entrant.tokens_to_reach(target))


def _leads(dataset: Dataset, entrant: Entrant, other: Entrant) -> _Named:
    measure = dataset.measures[0]
    if entrant.bounded(measure) != other.bounded(measure):
        return
    for budget in entrant.budgets:
        value, interval = entrant.lead(other, measure, budget)
        if value is None:
            continue
        name = f"{entrant.name}.{dataset.name}.at{budget}.lead_over.{other.name}"
        yield name, Metric(value, interval=interval)
        if budget == dataset.headline and not entrant.ablation_of:
            leads = entrant.leads_by_conversation(other, measure, budget)
            yield f"{name}.conversations_ahead", Metric(sum(lead > 0 for lead in leads.values()))
            yield f"{name}.conversations_behind", Metric(sum(lead < 0 for lead in leads.values()))
            if len(leads) <= CONVERSATIONS_LISTED:
                yield from (
                    (f"{name}.in.{conversation}", Metric(lead)) for conversation, lead in leads.items()
                )


def _timings(entrant: Entrant) -> Iterator[tuple[str, Timing]]:
    if latencies := entrant.latencies_ms:
        yield "latency_median_ms", Timing(percentile(latencies, 50), len(latencies), "lower")
        yield "latency_p95_ms", Timing(percentile(latencies, 95), len(latencies), "lower")
    yield "ingestion_total_s", Timing(entrant.ingest_seconds, len(entrant.stored), "lower")
    if entrant.stored_bytes is not None:
        yield "stored_bytes", Timing(entrant.stored_bytes, len(entrant.stored))
