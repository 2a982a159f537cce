"""The figures that hardware cannot change, each a ratio of sums over streams."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from core_lanes import Findings, Metric
from core_lanes.stats import Estimate, paired_difference, ratio
from core_lanes.tokens import token_counter
from lane_evidence._arms import Arm
from lane_evidence._scoring import Answer
from lane_evidence._settings import EvidenceSettings
from lane_evidence._stream import ABSTENTION_KINDS, WORKLOADS

Share = tuple[float, float]

_NOISE_OF_A_MODEL = 0.02


class Measure(NamedTuple):
    better: Literal["higher", "lower"]
    share: Callable[[Answer], Share]
    """What one answer adds above and below the line; (0, 0) where the measure does not apply."""
    needs_text: bool = False
    """It cannot be told from cited ids."""


def _if(applies: object, value: float) -> Share:
    return (value, 1) if applies else (0, 0)


def _ndcg(answer: Answer) -> Share:
    if not answer.gold:
        return 0, 0
    gain, ideal = (
        math.fsum(1 / math.log2(rank + 1) for rank in ranks)
        for ranks in (answer.ranks, range(1, answer.gold + 1))
    )
    return gain / ideal, 1


def _abstention(kind: str) -> Measure:
    return Measure("higher", lambda a: _if(a.kind == kind, a.abstained))


MEASURES = {
    "supported_rate": Measure("higher", lambda a: _if(a.gold, a.supported)),
    "evidence_recall": Measure("higher", lambda a: _if(a.gold, len(a.ranks) / (a.gold or 1))),
    "evidence_precision": Measure(
        "higher", lambda a: (a.gold_characters, a.source_characters) if a.gold else (0, 0), True
    ),
    "mrr": Measure("higher", lambda a: _if(a.gold, 1 / a.ranks[0] if a.ranks else 0)),
    "ndcg": Measure("higher", _ndcg),
    "current_fact_accuracy": Measure(
        "higher",
        lambda a: _if(a.workload == "knowledge_update", a.supported and not a.stale and not a.called_former),
        True,
    ),
    "newest_dated_rate": Measure("higher", lambda a: _if(a.workload == "knowledge_update", a.dated), True),
    "historical_fact_accuracy": Measure(
        "higher", lambda a: _if(a.workload == "historical", a.supported and a.placeable), True
    ),
    "stale_leakage": Measure("lower", lambda a: _if(a.had_obsolete, a.stale), True),
    "stale_without_successor": Measure(
        "lower", lambda a: _if(a.had_obsolete, a.stale and not a.successor), True
    ),
    "abstention_accuracy": Measure("higher", lambda a: _if(not a.gold, a.abstained)),
    **{f"abstention_{kind}": _abstention(kind) for kind in ABSTENTION_KINDS},
    "false_abstention": Measure("lower", lambda a: _if(a.gold, a.abstained)),
    "context_tokens": Measure("lower", lambda a: _if(a.gold, a.tokens)),
    "duplicate_context_rate": Measure("lower", lambda a: (a.repeated_characters, a.source_characters), True),
    "formatting_overhead": Measure(
        "lower", lambda a: (a.characters - a.source_characters, a.characters), True
    ),
}
# Per workload, only these are held by `--check`.
_LEADING = ("supported_rate", "evidence_recall", "abstention_accuracy")


def clusters(arm: Arm, name: str, workload: str | None = None) -> dict[str, Share]:
    """(total, count) for each stream on which the measure can be told."""
    measure = MEASURES[name]
    if (arm.basis == "not_comparable" and name != "context_tokens") or (
        measure.needs_text and arm.basis != "text"
    ):
        return {}
    totals = {}
    for stream, run in arm.runs.items():
        shares = [measure.share(answer) for answer in run.answers if workload in (None, answer.workload)]
        if count := math.fsum(below for _, below in shares):
            totals[stream] = (math.fsum(above for above, _ in shares), count)
    return totals


def value(arm: Arm, name: str, workload: str | None = None) -> float | None:
    shares = clusters(arm, name, workload).values()
    return (
        math.fsum(total for total, _ in shares) / math.fsum(count for _, count in shares) if shares else None
    )


def difference(arm: Arm, other: Arm, name: str, workload: str | None = None) -> Estimate:
    return paired_difference(clusters(arm, name, workload), clusters(other, name, workload))


def leading_measure(workload: str) -> str:
    return "abstention_accuracy" if workload == "abstention" else "supported_rate"


def add_quality(
    findings: Findings, arm: Arm, other: Arm | None, settings: EvidenceSettings, *, exact: bool
) -> None:
    """`other` is the arm's reference; `exact` says that the system gives the same bits everywhere."""
    findings.metrics[f"{arm.key}.scored_by"] = Metric(arm.basis, "same")
    in_full = settings.every_measure and not arm.parent
    wanted: list[tuple[str | None, str]] = [(None, name) for name in MEASURES]
    for workload in WORKLOADS:
        wanted += [(workload, name) for name in (MEASURES if in_full else [leading_measure(workload)])]
    unit = token_counter(settings.tokenizer).unit
    for scope, name in wanted:
        if not (streams := clusters(arm, name, scope)):
            continue
        public = name.replace("tokens", unit) + ("_upper_bound" if _is_bound(arm, name) else "")
        key = ".".join(filter(None, (arm.key, scope, public)))
        leads = scope is None or name in _LEADING
        estimate = ratio(streams)
        size = (estimate.value or 0) if name == "context_tokens" else 1
        findings.metrics[key] = Metric(
            estimate.value,
            MEASURES[name].better if leads and not arm.parent else None,
            0 if exact else _NOISE_OF_A_MODEL * size,
            estimate.interval,
            streams if scope is None and name in _LEADING else None,
        )
        if other and (gap := difference(arm, other, name, scope)).value is not None:
            findings.metrics[f"{key}_minus_{'whole' if arm.parent else 'baseline'}"] = Metric(
                gap.value, interval=gap.interval
            )


def _is_bound(arm: Arm, name: str) -> bool:
    return arm.basis == "cited_ids" and name in ("supported_rate", "evidence_recall", "mrr", "ndcg")
