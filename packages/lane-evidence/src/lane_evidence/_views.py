"""The lane's tables and plots."""

from collections.abc import Iterator, Mapping, Sequence

from core_lanes import Findings
from core_lanes.stats import Estimate, ratio
from core_lanes.views import Cell, Grid, Note, Plot, Series, Table, View
from lane_evidence._arms import Arm, reference
from lane_evidence._costs import latency_ms
from lane_evidence._hypothesis import Condition, verdict
from lane_evidence._quality import MEASURES, clusters, difference, leading_measure, value
from lane_evidence._settings import EvidenceSettings
from lane_evidence._stream import WORKLOADS

_COSTS = {
    "p50 ms": "latency_p50_ms",
    "p95 ms": "latency_p95_ms",
    "p99 ms": "latency_p99_ms",
    "events/s": "ingestion_events_per_s",
    "upkeep ms/event": "maintenance_ms_per_event",
    "rebuild s": "rebuild_s",
    "bytes/event": "database_bytes_per_event",
    "bytes/source byte": "database_bytes_per_source_byte",
    "written/source byte": "write_amplification",
}


def views(
    findings: Findings,
    settings: EvidenceSettings,
    arms: Sequence[Arm],
    hypotheses: Mapping[str, Sequence[Condition]],
) -> Iterator[View]:
    main = [arm for arm in arms if not arm.parent]
    yield _summary(settings, main)
    told = {arm.system: run.measures["fitted_on"] for arm in main for run in arm.runs.values()}
    for start, fitted in (("Fitted", True), ("Not fitted", False)):
        if names := [
            name for name, sets in told.items() if sets is not None and ("evidence" in sets) == fitted
        ]:
            yield Note(f"{start} on this lane's streams: {', '.join(names)}.", headline=True)
    if any(hypotheses.values()):
        yield from _hypotheses(settings, main, hypotheses)
    if any(arm.basis != "text" for arm in main):
        yield Note(
            "A system that rewrites what it stores is scored by the source ids that it cites, which is an "
            "upper bound, and by whether the answer stands in its context.",
            headline=True,
        )
    if len(settings.scales) > 1:
        yield from _plots(main)
    for scale in sorted({arm.scale for arm in main}):
        here = [arm for arm in main if arm.scale == scale]
        yield _workloads(f"Workloads at {scale:,} events", here)
        yield _measures(scale, here)
        if variants := [arm for arm in arms if arm.parent and arm.scale == scale]:
            yield _ablations(scale, variants, arms)
            yield _workloads(f"Ablations and crossovers by workload at {scale:,} events", variants)
    yield from _costs(findings, settings, main)


def _queries(arm: Arm) -> int:
    return sum(len(run.answers) for run in arm.runs.values())


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def _with_interval(estimate: Estimate, scale: float = 100, sign: str = "") -> str | None:
    if estimate.value is None:
        return None
    text = f"{estimate.value * scale:{sign}.1f}"
    low, high = (f"{end * scale:{sign}.1f}" for end in estimate.interval or (0, 0))
    return f"{text} [{low}, {high}]" if estimate.interval else text


def _summary(settings: EvidenceSettings, arms: Sequence[Arm]) -> Table:
    rates = ("stale_leakage", "abstention_accuracy")
    return Table(
        f"Evidence in {settings.budget} tokens, {settings.split} split",
        ["system", "events", "supported %", "stale", "abstains", "tokens", "p95 ms", "queries"],
        [
            [
                arm.label,
                arm.scale,
                _with_interval(ratio(clusters(arm, "supported_rate"))),
                *(_percent(value(arm, name)) for name in rates),
                round(value(arm, "context_tokens") or 0),
                latency_ms(arm, 95),
                _queries(arm),
            ]
            for arm in arms
        ],
        f"Supported: all the gold stands in the context. {settings.streams * settings.questions} questions "
        f"per workload; 95% intervals are over the {settings.streams} streams.",
        headline=True,
    )


def _hypotheses(
    settings: EvidenceSettings, arms: Sequence[Arm], hypotheses: Mapping[str, Sequence[Condition]]
) -> Iterator[Table]:
    judged = [(arm, hypotheses[arm.key]) for arm in arms if hypotheses.get(arm.key)]
    yield Table(
        f"Hypothesis: more evidence per token than {settings.baseline}",
        ["system", "events", "verdict"],
        [[arm.label, arm.scale, verdict(found, settings.split)] for arm, found in judged],
        "" if settings.split == "test" else "Only the test split decides it.",
        headline=True,
    )
    yield Table(
        "The conditions of the hypothesis",
        ["system", "events", "condition", "holds", "figures"],
        [[arm.label, arm.scale, *condition] for arm, found in judged for condition in found],
    )


def _plots(arms: Sequence[Arm]) -> Iterator[Plot]:
    lines = {label: [arm for arm in arms if arm.label == label] for label in (arm.label for arm in arms)}
    rates = []
    for label, line in lines.items():
        known = [(arm.scale, ratio(clusters(arm, "supported_rate"))) for arm in line]
        if points := [(scale, rate.value) for scale, rate in known if rate.value is not None]:
            band = [rate.interval for _, rate in known if rate.interval]
            rates.append(Series(label, points, band if len(band) == len(points) else None))
    if rates:
        yield Plot("Supported answers against N", "events", "supported-answer rate", rates, log_x=True)
    times = [
        Series(label, [(arm.scale, latency_ms(arm, 95)) for arm in line]) for label, line in lines.items()
    ]
    yield Plot("Latency against N", "events", "p95 latency (ms)", times, log_x=True, log_y=True)


def _workloads(title: str, arms: Sequence[Arm]) -> Grid:
    return Grid(
        title,
        [workload.replace("_", " ") for workload in WORKLOADS],
        [arm.label for arm in arms],
        [[value(arm, leading_measure(workload), workload) for arm in arms] for workload in WORKLOADS],
        "The supported-answer rate; for abstention, the share of questions that got no evidence.",
    )


def _measures(scale: int, arms: Sequence[Arm]) -> Table:
    return Table(
        f"All measures at {scale:,} events",
        ["measure", *(arm.label for arm in arms)],
        [
            [
                name.replace("_", " "),
                *(
                    _with_interval(ratio(clusters(arm, name)), 1 if name == "context_tokens" else 100)
                    for arm in arms
                ),
            ]
            for name in MEASURES
            if any(clusters(arm, name) for arm in arms)
        ],
        "In percent, apart from tokens, with 95% intervals.",
    )


def _ablations(scale: int, variants: Sequence[Arm], arms: Sequence[Arm]) -> Table:
    compared = [(arm, whole) for arm in variants if (whole := reference(arm, arms, ""))]
    rates = ("supported_rate", "stale_leakage", "abstention_accuracy")
    return Table(
        f"Ablations and crossovers at {scale:,} events",
        ["variant", "supported", "stale", "abstains", "tokens", "p95 ratio"],
        [
            [
                arm.label,
                *(_with_interval(difference(arm, whole, name), sign="+") for name in rates),
                _with_interval(difference(arm, whole, "context_tokens"), 1, "+"),
                latency_ms(arm, 95) / latency_ms(whole, 95),
            ]
            for arm, whole in compared
        ],
        "Each variant minus the whole system, in points and tokens, with paired 95% intervals.",
    )


def _costs(findings: Findings, settings: EvidenceSettings, arms: Sequence[Arm]) -> Iterator[Table]:
    lifecycle = {
        f"{r:g}": f"lifecycle_ms_per_event_at_{r:g}_reads_per_write" for r in settings.reads_per_write
    }
    for title, columns, caption in (
        ("Costs", _COSTS, "Sizes are taken after closing and a VACUUM, whose time is left out."),
        (
            "Lifecycle cost by reads per write",
            lifecycle,
            "Milliseconds per event: ingestion, upkeep and reads.",
        ),
    ):
        rows = []
        for arm in arms:
            timings = (findings.timings.get(f"{arm.key}.{name}") for name in columns.values())
            rows.append(
                [arm.label, arm.scale, _queries(arm), *(each.value if each else None for each in timings)]
            )
        yield Table(title, ["system", "events", "queries", *columns], rows, caption)
    names = (
        "ingestion_model_tokens_per_event",
        "maintenance_model_tokens_per_event",
        "retrieval_model_tokens_per_query",
    )
    spent: list[list[Cell]] = [
        [arm.label, arm.scale, *(findings.metrics[f"{arm.key}.{name}"].value for name in names)]
        for arm in arms
        if f"{arm.key}.{names[0]}" in findings.metrics
    ]
    if spent:
        titles = ["system", "events", "ingestion, per event", "maintenance, per event", "per query"]
        yield Table("Model tokens, as reported", titles, spent)
