"""The scorecard's metrics and timings, named SYSTEM.DATASET.atBUDGET.FIGURE."""

from collections.abc import Iterator

from core_lanes import Asked, Findings, Metric, Timing
from core_lanes.stats import percentile, ratio
from lane_conversations._judging.tally import (
    ANSWER,
    RECALL,
    STATED,
    TITLES,
    WHOLE_TURNS,
    WITH_DATE,
    WITH_SPEAKER,
    Dataset,
    Entrant,
)
from lane_conversations._settings import Settings

CONVERSATIONS_LISTED = 20
"""Leads are given conversation by conversation up to this many; past it, only counted."""

MODEL_TOLERANCE = 0.01
"""For a system that does not promise the same bits on every machine."""

_QUESTIONS_A_FORMAT_MAY_COST = 2.5
_WIDEST_TOLERANCE = 0.1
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
        exact = (entrant.ablation_of or entrant.name) in reproducible
        metrics.update((f"{prefix}.{name}", metric) for name, metric in _quality(dataset, entrant, exact))
        if not entrant.ablation_of and not entrant.control:
            metrics.update((f"{prefix}.{name}", metric) for name, metric in _framing(dataset, entrant, exact))
            findings.questions += _asked(dataset, entrant)
        if not entrant.ablation_of:
            metrics.update((f"{prefix}.{name}", metric) for name, metric in _tokens(entrant, settings, unit))
        if not entrant.ablation_of and not entrant.control:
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


def _quality(dataset: Dataset, entrant: Entrant, exact: bool) -> _Named:
    for budget in entrant.budgets:
        for measure in dataset.measures:
            bounded = entrant.bounded(measure)
            if bounded and measure == WHOLE_TURNS:
                continue
            name = f"{measure}_upper_bound" if bounded else measure
            yield f"at{budget}.{name}", _share(dataset, entrant, measure, budget, exact)
            if not entrant.ablation_of and not entrant.control and measure != WHOLE_TURNS:
                for kind in dataset.kinds(measure):
                    value, interval = entrant.estimate(measure, budget, kind)
                    yield f"at{budget}.by_type.{kind}.{name}", Metric(value, interval=interval)
    for name, clusters in entrant.official.items():
        value, interval = ratio(clusters)
        # The logarithm in NDCG may differ in its last bit between machines.
        tolerance = 2e-6 * ("ndcg" in name) if exact else MODEL_TOLERANCE
        scores = None if exact else entrant.official_scores[name]
        label = f"{entrant.name} on {dataset.name}: the official {name.replace('_', ' ')}"
        yield (
            f"official.{name}",
            Metric(value, "higher", tolerance, interval, scores=scores, label=label, percent=True),
        )


def _share(dataset: Dataset, entrant: Entrant, measure: str, budget: int, exact: bool) -> Metric:
    clusters = entrant.clusters(measure, budget)
    value, interval = ratio(clusters)
    if entrant.ablation_of:  # A variant that gets worse is no regression.
        return Metric(value, interval=interval)
    scores, tolerance = entrant.scores(measure, budget), 0.0 if exact else MODEL_TOLERANCE
    # Longer labels push a turn or two out of a tight budget, and hardly ever out of the largest.
    if entrant.steady and scores and not entrant.budgets[0] < budget == entrant.budgets[-1]:
        tolerance = max(tolerance, min(_QUESTIONS_A_FORMAT_MAY_COST / len(scores), _WIDEST_TOLERANCE))
    return Metric(
        value,
        "higher",
        tolerance,
        interval,
        clusters if clusters and budget == dataset.headline and measure in (RECALL, ANSWER) else None,
        scores=None if exact and (entrant.control or measure == WHOLE_TURNS) else scores,
        spread=0 if exact or entrant.steady else None,
        label=f"{entrant.name} on {dataset.name}, {budget:,} tokens: {TITLES[measure]}",
        percent=True,
    )


def _framing(dataset: Dataset, entrant: Entrant, exact: bool) -> _Named:
    """What recall alone cannot see: who said it and when, and whether a citation has text behind it."""
    budget = dataset.headline
    for measure in (WITH_SPEAKER, WITH_DATE, STATED):
        if entrant.clusters(measure, budget):
            yield f"at{budget}.{measure}", _share(dataset, entrant, measure, budget, exact)
    if density := entrant.citations_per_token(budget):
        label = f"{entrant.name} on {dataset.name}: sources cited per token"
        tolerance = 0 if exact else density * _CITATION_TOLERANCE
        yield f"at{budget}.citations_per_token", Metric(density, "lower", tolerance, label=label)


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
        yield "ingestion_model_tokens", Metric(entrant.model_tokens("ingestion"))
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
    yield "stored_bytes", Timing(entrant.stored_bytes, len(entrant.stored))
