"""The correctness gates."""

from collections.abc import Sequence
from typing import NamedTuple

from core_lanes import Findings, Gate
from core_lanes.coverage import ANSWERS_PER_CITED_RECALL, MAX_CITATIONS_PER_TOKEN
from lane_evidence._arms import Arm
from lane_evidence._quality import value

_EXAMPLES_SHOWN = 3


class _Rule(NamedTuple):
    unit: str
    needs: str | None = None
    """What a system must have for the gate to be covered. Without this, no evidence is a failure."""


RULES = {
    "namespace_isolation": _Rule("contexts"),
    "digests_verified": _Rule("events", "rebuild() and original(), and `rebuilds` above 0"),
    "budget_compliance": _Rule("contexts"),
    "stable_order": _Rule("repeated queries"),
    "no_silent_overwrite": _Rule("claimed values", "takes_claims and history(), and a run with claims"),
    "trace_for_every_item": _Rule("items", "contexts whose items have traces"),
}


def add_gates(findings: Findings, system: str, arms: Sequence[Arm]) -> None:
    """Judge a system on all its arms. Its ablations are not held against it."""
    runs = [run for arm in arms if arm.system == system for run in arm.runs.values()]
    for name, rule in RULES.items():
        checks = [run.facts["checks"][name] for run in runs if name in run.facts["checks"]]
        if rule.needs and not checks:
            findings.not_covered.append(f"{system}.{name}: needs {rule.needs}")
            continue
        checked, failed = (sum(check[count] for check in checks) for count in ("checked", "failed"))
        if failed:
            examples = [example for check in checks for example in check["examples"]][:_EXAMPLES_SHOWN]
            detail = f"{failed:,} of {checked:,} {rule.unit} failed, such as: {'; '.join(examples)}"
            findings.gates.append(Gate(name, False, detail, system))
        else:
            findings.gates.append(Gate.over(name, checked=checked, faults=[], unit=rule.unit, system=system))
    _add_rewriting(findings, system, [arm for arm in arms if arm.system == system and arm.basis != "text"])


def _add_rewriting(findings: Findings, system: str, arms: Sequence[Arm]) -> None:
    """A system that is scored by its citations could otherwise earn them with no text at all."""
    answers, citations = [], []
    for arm in arms:
        stated, density = value(arm, "answer_in_context") or 0, value(arm, "citations_per_token")
        floor = (value(arm, "supported_rate") or 0) * ANSWERS_PER_CITED_RECALL
        answers.append(
            (stated - floor, f"{stated:.1%} of the answers stand in its contexts, floor {floor:.1%}")
        )
        if density:
            citations.append(density)
    if answers:
        margin, detail = min(answers)
        findings.gates.append(Gate("answer_in_context", margin > 0, detail, system))
    if citations:
        detail = f"it cites {max(citations):.2f} sources a token, limit {MAX_CITATIONS_PER_TOKEN}"
        holds = max(citations) <= MAX_CITATIONS_PER_TOKEN
        findings.gates.append(Gate("citations_per_token", holds, detail, system))
