"""The scorecard's metrics and timings, named SYSTEM.DATASET.atBUDGET.FIGURE."""

from collections.abc import Iterator

from core_lanes import Findings, Metric, Timing
from core_lanes.stats import percentile, ratio
from lane_conversations._judging.tally import RECALL, WHOLE_TURNS, Dataset, Entrant
from lane_conversations._settings import Settings

CONVERSATIONS_LISTED = 20
"""Leads are given conversation by conversation up to this many; past it, only counted."""

MODEL_TOLERANCE = 0.01
"""For a system that does not promise the same bits on every machine."""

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
        tolerance = 0.0 if (entrant.ablation_of or entrant.name) in reproducible else MODEL_TOLERANCE
        metrics.update((f"{prefix}.{name}", metric) for name, metric in _quality(dataset, entrant, tolerance))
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


def _quality(dataset: Dataset, entrant: Entrant, tolerance: float) -> _Named:
    # Only the systems themselves are held by --check: a variant that gets worse is no regression.
    held = not entrant.ablation_of
    for budget in entrant.budgets:
        for measure in dataset.measures:
            bounded = entrant.bounded(measure)
            if bounded and measure == WHOLE_TURNS:
                continue
            name = f"{measure}_upper_bound" if bounded else measure
            clusters = entrant.clusters(measure, budget)
            value, interval = ratio(clusters)
            kept = clusters if held and budget == dataset.headline and measure != WHOLE_TURNS else None
            yield (
                f"at{budget}.{name}",
                Metric(value, "higher" if held else None, tolerance, interval, kept or None),
            )
            if held and not entrant.control and measure != WHOLE_TURNS:
                for kind in dataset.kinds(measure):
                    value, interval = entrant.estimate(measure, budget, kind)
                    yield f"at{budget}.by_type.{kind}.{name}", Metric(value, interval=interval)
    for name, clusters in entrant.official.items():
        value, interval = ratio(clusters)
        # The logarithm in NDCG may differ in its last bit between machines.
        yield f"official.{name}", Metric(value, "higher", max(tolerance, 2e-6 * ("ndcg" in name)), interval)


def _tokens(entrant: Entrant, settings: Settings, unit: str) -> _Named:
    yield f"ingestion_{unit}", Metric(entrant.ingested_tokens)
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
