"""The verdict on the claim under test: more of the needed evidence per token than fixed-chunk RAG.

It rests partly on a clock, and a system may be sound without winning, so it is a figure and not a gate.
"""

from collections.abc import Sequence
from typing import NamedTuple

from core_lanes import Findings, Metric, Timing
from lane_evidence._arms import Arm
from lane_evidence._costs import latency_ms
from lane_evidence._quality import value

_RATE_GAIN = 1.10
_TOKEN_SHARE = 0.80
_DIRECT_RECALL_LOSS = 0.02
_LATENCY_RATIO = 2.0
# So that a figure exactly on a threshold is not failed by the last bit of a division.
_ROUNDING = 1e-9


class Condition(NamedTuple):
    name: str
    holds: bool
    figures: str


def conditions(arm: Arm, baseline: Arm) -> list[Condition]:
    """Both arms must have been scored on their text. Latency comes last."""

    def both(name: str, workload: str | None = None) -> tuple[float, float]:
        return value(arm, name, workload) or 0.0, value(baseline, name, workload) or 0.0

    rate, its_rate = both("supported_rate")
    tokens, its_tokens = both("context_tokens")
    direct, its_direct = both("evidence_recall", "direct_recall")
    stale, its_stale = both("stale_leakage")
    past, its_past = both("historical_fact_accuracy")
    p95, its_p95 = latency_ms(arm, 95), latency_ms(baseline, 95)
    more_evidence = rate + _ROUNDING >= _RATE_GAIN * its_rate
    fewer_tokens = rate + _ROUNDING >= its_rate and tokens <= _TOKEN_SHARE * its_tokens + _ROUNDING
    return [
        Condition(
            "evidence per token",
            rate > 0 and (more_evidence or fewer_tokens),
            f"{rate:.1%} in {tokens:.0f} tokens, against {its_rate:.1%} in {its_tokens:.0f}",
        ),
        Condition(
            "direct recall",
            direct + _DIRECT_RECALL_LOSS + _ROUNDING >= its_direct,
            f"{direct:.1%} against {its_direct:.1%}",
        ),
        Condition("stale leakage", stale < its_stale, f"{stale:.1%} against {its_stale:.1%}"),
        Condition("historical accuracy", past + _ROUNDING >= its_past, f"{past:.1%} against {its_past:.1%}"),
        Condition("p95 latency", p95 <= _LATENCY_RATIO * its_p95, f"{p95:.2f} ms against {its_p95:.2f}"),
    ]


def verdict(found: Sequence[Condition], split: str) -> str:
    failed = ", ".join(condition.name for condition in found if not condition.holds)
    if split == "test":
        return f"fails on {failed}" if failed else "passes"
    return f"would fail on {failed}" if failed else "would pass"


def add_hypothesis(findings: Findings, arm: Arm, baseline: Arm, split: str) -> list[Condition]:
    """It is reported and not held, since one question can tip it over a threshold."""
    if arm.basis != "text" or baseline.basis != "text":
        findings.not_covered.append(f"{arm.system}: the hypothesis, which needs both sides to quote sources")
        return []
    found = conditions(arm, baseline)
    holds = all(condition.holds for condition in found[:-1])
    findings.metrics[f"{arm.key}.hypothesis_holds_apart_from_latency"] = Metric(holds)
    queries = sum(len(run.answers) for run in arm.runs.values())
    findings.timings[f"{arm.key}.hypothesis"] = Timing(verdict(found, split), queries)
    return found
