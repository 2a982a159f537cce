"""The lane's gates. None rests on a reader, a judge or a clock."""

from collections.abc import Sequence

from core_lanes import Findings, Gate
from core_lanes.coverage import ANSWERS_PER_CITED_RECALL, MAX_CITATIONS_PER_TOKEN
from lane_conversations._judging.tally import RECALL, STATED, Dataset, Entrant
from lane_conversations._settings import NO_MEMORY, ORACLE, Settings

_Standing = list[tuple[Dataset, Entrant]]

_UNDECLARED = (
    "its contexts hold almost no source text; if it paraphrases, set `rewrites = True` on its adapter"
)


def add_gates(findings: Findings, datasets: Sequence[Dataset], settings: Settings) -> None:
    standings: dict[str, _Standing] = {}
    for dataset in datasets:
        for name, entrant in dataset.entrants.items():
            standings.setdefault(name, []).append((dataset, entrant))
    standings.pop(ORACLE, None)  # The lane's own: its gates would pass a run in which no system ran.
    measured = [name for name, [(_, each), *_] in standings.items() if each.is_held]
    # A floor is for the systems under test, and not for the baselines that stand beside them.
    floored = [name for name in measured if name not in settings.baselines] or measured
    for name, standing in standings.items():
        findings.gates.append(_clean(name, standing, "budget", "over_budget"))
        findings.gates.append(_clean(name, standing, "no_foreign_text", "leaks"))
        if name in measured:
            _add_above_no_memory(findings, name, standing)
            _add_rewriting(findings, name, standing)
            _add_forgets(findings, name, standing)
        if name in floored and settings.min_recall is not None:
            _add_min_recall(findings, name, standing, settings.min_recall)


def _clean(system: str, standing: _Standing, gate: str, fact: str) -> Gate:
    cases = [case for _, entrant in standing for case in entrant.cases]
    faults = [f"{case.params['conversation']}: {fault}" for case in cases for fault in case.facts[fact]]
    checked = sum(case.facts["asked"] for case in cases)
    return Gate.over(gate, checked=checked, faults=faults, unit="contexts", system=system)


def _add_forgets(findings: Findings, system: str, standing: _Standing) -> None:
    cases = [case for _, entrant in standing for case in entrant.cases if "forgetting" in case.facts]
    probes = [(case.params["conversation"], case.facts["forgetting"]) for case in cases]
    if checked := sum(probe["checked"] for _, probe in probes):
        faults = [f"{conversation}: {fault}" for conversation, probe in probes for fault in probe["faults"]]
        findings.gates.append(
            Gate.over("forgets", checked=checked, faults=faults, unit="turns", system=system)
        )
    else:
        reason = (
            "it showed no turn when asked by that turn's words"
            if cases
            else "needs forget(namespace, source_ids)"
        )
        findings.not_covered.append(f"{system}.forgets: {reason}")


def _add_above_no_memory(findings: Findings, system: str, standing: _Standing) -> None:
    verdicts = []
    for dataset, entrant, value in _headlines(standing):
        control = dataset.entrants.get(NO_MEMORY)
        # An empty context earns nothing, whether or not the control was run to show it.
        floor = (control and control.mean(dataset.measures[0], dataset.headline)) or 0.0
        if value is not None:
            verdicts.append((value > floor, f"{_said(dataset, entrant, value)}, no memory {floor:.1%}"))
        elif entrant.basis == "undeclared":
            verdicts.append((False, f"{dataset.name}: {_UNDECLARED}"))
        else:
            findings.not_covered.append(f"{system}.above_no_memory on {dataset.name}: it has no recall")
    _add(findings, "above_no_memory", system, verdicts)


def _add_rewriting(findings: Findings, system: str, standing: _Standing) -> None:
    """A system that is scored by its citations could otherwise earn them with no text at all."""
    answers, citations = [], []
    for dataset, entrant in standing:
        if entrant.basis not in ("cited", "uncited") or RECALL not in dataset.measures:
            continue
        if (stated := entrant.mean(STATED, dataset.headline)) is None:
            reason = "no question has an answer that stands in its gold turns"
            findings.not_covered.append(f"{system}.answer_in_context on {dataset.name}: {reason}")
        else:
            floor = (entrant.mean(RECALL, dataset.headline) or 0) * ANSWERS_PER_CITED_RECALL
            said = f"{dataset.name}: {stated:.1%} of the answers stand in its contexts, floor {floor:.1%}"
            answers.append((stated > floor, said))
        if density := entrant.citations_per_token(dataset.headline):
            said = f"{dataset.name}: it cites {density:.2f} sources a token, limit {MAX_CITATIONS_PER_TOKEN}"
            citations.append((density <= MAX_CITATIONS_PER_TOKEN, said))
    _add(findings, "answer_in_context", system, answers)
    _add(findings, "citations_per_token", system, citations)


def _add_min_recall(findings: Findings, system: str, standing: _Standing, floor: float) -> None:
    verdicts = []
    for dataset, entrant, value in _headlines(standing):
        if value is None or (value >= floor and entrant.bounded(dataset.measures[0])):
            reason = "it has no recall" if value is None else "an upper bound cannot show that it is met"
            findings.not_covered.append(f"{system}.min_recall on {dataset.name}: {reason}")
        else:
            verdicts.append(
                (round(value, 9) >= floor, f"{_said(dataset, entrant, value)}, floor {floor:.1%}")
            )
    _add(findings, "min_recall", system, verdicts)


def _headlines(standing: _Standing) -> list[tuple[Dataset, Entrant, float | None]]:
    return [
        (dataset, entrant, entrant.mean(dataset.measures[0], dataset.headline))
        for dataset, entrant in standing
        if dataset.measures
    ]


def _said(dataset: Dataset, entrant: Entrant, value: float) -> str:
    bound = " (upper bound)" if entrant.bounded(dataset.measures[0]) else ""
    return f"{dataset.name} at {dataset.headline:,} tokens: {value:.1%}{bound}"


def _add(findings: Findings, gate: str, system: str, verdicts: Sequence[tuple[bool, str]]) -> None:
    if verdicts:
        failed = [detail for passed, detail in verdicts if not passed]
        detail = "; ".join(failed or [detail for _, detail in verdicts])
        findings.gates.append(Gate(gate, not failed, detail, system))
