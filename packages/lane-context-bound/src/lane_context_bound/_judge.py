"""From evidence to gates, figures and views."""

from collections.abc import Callable, Sequence
from typing import Any

from core_lanes import CaseResult, Findings, Gate, Metric, Plan, Timing
from core_lanes.views import Cell, Plot, Series, Table
from lane_context_bound._corpus import CHARACTERS_PER_TOKEN
from lane_context_bound._settings import Settings

MAX_GROWTH = 1.5
MIN_CHARACTERS = 500
MIN_TRUE_CHARACTERS = 200
"""How much of the corpus's start or end a true preview shows verbatim."""

Facts = dict[str, Any]


def judge(plan: Plan[Settings], results: Sequence[CaseResult]) -> Findings:
    findings = Findings(
        not_covered=["model-backed tasks: whether a model can work from the preview is not measured"]
    )
    rows: list[list[Cell]] = []
    series = []
    for system in plan.systems:
        own = sorted(
            (r for r in results if r.system == system.name), key=lambda result: result.params["tokens"]
        )
        _gates(system.name, [result.facts for result in own], plan.settings, findings)
        rows += [_figures(system.name, result, plan.settings, findings) for result in own]
        series.append(
            Series(system.name, [(_tokens(r.facts), max(1, r.facts["bounded_characters"])) for r in own])
        )
    unbounded = [(tokens, tokens * CHARACTERS_PER_TOKEN) for tokens in plan.settings.corpus_tokens]
    fits = f"unbounded fits {plan.settings.window_tokens:,}"
    columns = ["system", "tokens (est.)", "unbounded", "bounded", "ratio", fits]
    findings.views += [
        Table("Characters in the context", columns, rows, headline=True),
        Plot(
            "Context cost against output size",
            "tool output, estimated tokens",
            "characters in the context",
            [Series("unbounded", unbounded), *series],
            log_y=True,
        ),
    ]
    return findings


def _tokens(facts: Facts) -> int:
    return int(-(-facts["source_characters"] // CHARACTERS_PER_TOKEN))


def _figures(system: str, result: CaseResult, settings: Settings, findings: Findings) -> list[Cell]:
    facts, prefix = result.facts, f"{system}.t{result.params['tokens']}"
    source, bounded = facts["source_characters"], facts["bounded_characters"]
    ratio = source / bounded if bounded else None
    fits = _tokens(facts) <= settings.window_tokens
    figures = {
        "source_characters": Metric(source, "same"),
        "source_tokens_estimated": Metric(_tokens(facts), "same"),
        "unbounded_characters": Metric(source, "same"),
        "bounded_characters": Metric(bounded, "lower"),
        "ratio": Metric(ratio, "higher"),
        "unbounded_fits_window": Metric(fits),
    }
    if "search_characters" in facts:
        figures["search_characters"] = Metric(facts["search_characters"], "lower")
    findings.metrics |= {f"{prefix}.{name}": metric for name, metric in figures.items()}
    findings.timings[f"{prefix}.bound_ms"] = Timing(result.measures["bound_ms"], 1)
    return [system, _tokens(facts), source, bounded, ratio, fits]


def _gates(system: str, corpora: Sequence[Facts], settings: Settings, findings: Findings) -> None:
    limit = settings.max_characters

    def size_fault(facts: Facts) -> str | None:
        size = facts["bounded_characters"]
        return (
            None
            if MIN_CHARACTERS <= size <= limit
            else f"{size:,} characters, not {MIN_CHARACTERS} to {limit:,}"
        )

    def search_fault(facts: Facts) -> str | None:
        if facts["search_characters"] > limit:
            return f"the answer has {facts['search_characters']:,} characters, over {limit:,}"
        return None if facts["fact_found"] else "the answer lacks the planted fact"

    def gate(
        name: str, fault_of: Callable[[Facts], str | None], evidence: str = "", method: str = ""
    ) -> None:
        if evidence and corpora and not any(evidence in facts for facts in corpora):
            findings.not_covered.append(f"{system}.{name}: the system has no {method}()")
            return
        faults = [f"{_tokens(facts):,} tokens: {fault}" for facts in corpora if (fault := fault_of(facts))]
        findings.gates.append(
            Gate.over(name, checked=len(corpora), faults=faults, unit="corpora", system=system)
        )

    findings.gates.append(_flat_cost(system, corpora))
    gate("bounded_size", size_fault)
    gate("true_preview", _preview_fault)
    gate("exact_bytes", _bytes_fault, "restored_sha256", "restore")
    gate("fact_found", search_fault, "fact_found", "search")


def _flat_cost(system: str, corpora: Sequence[Facts]) -> Gate:
    if len(corpora) < 2:
        return Gate("flat_cost", False, "no evidence: fewer than two corpora ran", system)
    smallest, largest = corpora[0]["bounded_characters"], corpora[-1]["bounded_characters"]
    detail = f"the largest costs {largest:,} characters and the smallest {smallest:,}; at most {MAX_GROWTH}x"
    return Gate("flat_cost", 0 < largest <= MAX_GROWTH * smallest, detail, system)


def _preview_fault(facts: Facts) -> str | None:
    true = facts["head_characters"] + facts["tail_characters"]
    return None if true >= MIN_TRUE_CHARACTERS else f"only {true} characters of the start and end are shown"


def _bytes_fault(facts: Facts) -> str | None:
    return None if facts["restored_sha256"] == facts["source_sha256"] else "its path gives back other bytes"
