"""The figures that hardware cannot change, each a ratio of sums over streams."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from core_lanes import Asked, Findings, Metric
from core_lanes.stats import Estimate, paired_difference, ratio
from core_lanes.tokens import token_counter
from lane_evidence._arms import Arm
from lane_evidence._scoring import Answer
from lane_evidence._settings import EvidenceSettings
from lane_evidence._stream import ABSTENTION_KINDS, WORKLOADS

Share = tuple[float, float]

_TOLERANCE = 0.02
_STEP = 0.45
_BUDGET_A_FORMAT_MAY_TAKE = 0.1
_QUESTIONS_A_FORMAT_MAY_COST = 2.5
_CITATION_TOLERANCE = 0.5


class Measure(NamedTuple):
    label: str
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
    return Measure(
        f"abstention on {kind.replace('_', ' ')}", "higher", lambda a: _if(a.kind == kind, a.abstained)
    )


MEASURES = {
    "supported_rate": Measure(
        "questions with all their evidence", "higher", lambda a: _if(a.gold, a.supported)
    ),
    "evidence_recall": Measure(
        "evidence recall", "higher", lambda a: _if(a.gold, len(a.ranks) / (a.gold or 1))
    ),
    "evidence_precision": Measure(
        "the gold's share of the quoted text",
        "higher",
        lambda a: (a.gold_characters, a.source_characters) if a.gold else (0, 0),
        True,
    ),
    "mrr": Measure("mean reciprocal rank", "higher", lambda a: _if(a.gold, 1 / a.ranks[0] if a.ranks else 0)),
    "ndcg": Measure("NDCG", "higher", _ndcg),
    "current_fact_accuracy": Measure(
        "changed facts shown as they now stand",
        "higher",
        lambda a: _if(a.workload == "knowledge_update", a.supported and not a.stale and not a.called_former),
        True,
    ),
    "newest_dated_rate": Measure(
        "newest statements shown with their date",
        "higher",
        lambda a: _if(a.workload == "knowledge_update", a.dated),
        True,
    ),
    "historical_fact_accuracy": Measure(
        "past facts that can be placed in time",
        "higher",
        lambda a: _if(a.workload == "historical", a.supported and a.placeable),
        True,
    ),
    "stale_leakage": Measure(
        "contexts with a stale value unmarked", "lower", lambda a: _if(a.had_obsolete, a.stale), True
    ),
    "stale_without_successor": Measure(
        "stale values without their successor",
        "lower",
        lambda a: _if(a.had_obsolete, a.stale and not a.successor),
        True,
    ),
    "abstention_accuracy": Measure(
        "unanswerable questions given nothing", "higher", lambda a: _if(not a.gold, a.abstained)
    ),
    **{f"abstention_{kind}": _abstention(kind) for kind in ABSTENTION_KINDS},
    "false_abstention": Measure(
        "answerable questions given nothing", "lower", lambda a: _if(a.gold, a.abstained)
    ),
    "context_tokens": Measure("tokens in a context", "lower", lambda a: _if(a.gold, a.tokens)),
    "duplicate_context_rate": Measure(
        "repeated text", "lower", lambda a: (a.repeated_characters, a.source_characters), True
    ),
    "formatting_overhead": Measure(
        "text that is not evidence",
        "lower",
        lambda a: (a.characters - a.source_characters, a.characters),
        True,
    ),
    "answer_in_context": Measure(
        "answers that stand in the context", "higher", lambda a: _if(a.stated is not None, bool(a.stated))
    ),
    "citations_per_token": Measure(
        "sources cited per token",
        "lower",
        lambda a: (a.cited, max(a.tokens, 1)) if a.cited else (0, 0),
    ),
}
COUNTS = ("context_tokens", "citations_per_token")
"""The measures that are no shares."""
# Per workload, only these are held by `--check`.
_LEADING = ("supported_rate", "evidence_recall", "abstention_accuracy")


def clusters(arm: Arm, name: str, workload: str | None = None) -> dict[str, Share]:
    """(total, count) for each stream on which the measure can be told."""
    measure = MEASURES[name]
    if (arm.basis == "not_comparable" and name not in ("context_tokens", "answer_in_context")) or (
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
    findings: Findings, arm: Arm, other: Arm | None, settings: EvidenceSettings, *, steady: bool
) -> None:
    """`other` is the arm's reference; `steady` says that the system repeats itself."""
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
        held = (scope is None or name in _LEADING) and not arm.parent
        estimate = ratio(streams, share=name not in COUNTS)
        metric = Metric(
            estimate.value,
            interval=estimate.interval,
            clusters=streams if scope is None and name in _LEADING else None,
            label=_label(arm, name, scope),
            percent=name not in COUNTS,
        )
        findings.metrics[key] = _held(metric, arm, name, scope, settings, steady=steady) if held else metric
        if other and (gap := difference(arm, other, name, scope)).value is not None:
            findings.metrics[f"{key}_minus_{'whole' if arm.parent else 'baseline'}"] = Metric(
                gap.value, interval=gap.interval
            )


def _held(
    metric: Metric, arm: Arm, name: str, scope: str | None, settings: EvidenceSettings, *, steady: bool
) -> Metric:
    measure = MEASURES[name]
    if name == "formatting_overhead":  # Any label moves it, and what labels cost shows in the other figures.
        return metric
    scores = _scores(arm, name, scope)
    metric = replace(metric, better=measure.better, scores=scores, tolerance=_TOLERANCE)
    if name == "context_tokens":
        return replace(metric, tolerance=settings.budget * _BUDGET_A_FORMAT_MAY_TAKE, spread=0)
    if name == "citations_per_token":
        return replace(metric, tolerance=(value(arm, name) or 0) * _CITATION_TOLERANCE, spread=0)
    # Over the few questions of a workload, a closer test would take a longer label for a loss.
    if steady and scope is None and name in _LEADING:
        return replace(
            metric, tolerance=max(_TOLERANCE, _QUESTIONS_A_FORMAT_MAY_COST / len(scores)), step=_STEP
        )
    return metric


def _scores(arm: Arm, name: str, workload: str | None) -> dict[str, float]:
    shares = (
        (key, MEASURES[name].share(each)) for key, each in _by_id(arm) if workload in (None, each.workload)
    )
    return {key: above / below for key, (above, below) in shares if below}


def _by_id(arm: Arm) -> Iterator[tuple[str, Answer]]:
    for stream, run in arm.runs.items():
        numbers = Counter[str]()
        for answer in run.answers:
            numbers[answer.workload] += 1
            yield f"n{arm.scale}/{stream}/{answer.workload}/{numbers[answer.workload]}", answer


def _label(arm: Arm, name: str, workload: str | None) -> str:
    among = f", {workload.replace('_', ' ')}" if workload else ""
    return f"{arm.label}, {arm.scale:,} events{among}: {MEASURES[name].label}"


def add_questions(findings: Findings, arm: Arm) -> None:
    texts = (each for run in arm.runs.values() for each in run.measures["asked"])
    for (key, answer), text in zip(_by_id(arm), texts, strict=True):
        score = len(answer.ranks) / answer.gold if answer.gold else float(answer.abstained)
        if arm.basis == "not_comparable" and answer.gold:
            score = float(bool(answer.stated))
        findings.questions.append(
            Asked(key, f"{arm.system}.{arm.mode}", type=answer.workload, score=score, **text)
        )


def _is_bound(arm: Arm, name: str) -> bool:
    return arm.basis == "cited_ids" and name in ("supported_rate", "evidence_recall", "mrr", "ndcg")
