"""The lane: one case for each system and corpus size."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from core_lanes import Bench, Case, CaseResult, Evidence, Findings, Lane, Plan
from core_lanes.protocols.bounder import BounderDriver
from lane_context_bound._corpus import make_corpus
from lane_context_bound._judge import judge
from lane_context_bound._settings import Settings


class ContextBound(Lane[Settings]):
    name = "context-bound"
    summary = "What a large tool result costs the context"
    version = version("core-lanes-context-bound")
    kind = "bounder"
    settings_model = Settings
    profiles = {"full": {"corpus_tokens": (50_000, 130_000, 260_000, 2_600_000)}}  # noqa: RUF012

    def cases(self, plan: Plan[Settings]) -> list[Case]:
        return [
            Case(f"{system.name}/t{tokens}", system, {"tokens": tokens})
            for system in plan.systems
            for tokens in plan.settings.corpus_tokens
        ]

    def run_case(self, case: Case, bench: Bench[Settings]) -> Evidence:
        corpus = make_corpus(case.params["tokens"], bench.seed)
        with BounderDriver(case.system, folder=bench.folder) as bounder:
            shown = bounder.bound("service_log", corpus.text)
            bound_ms = bounder.elapsed_ns / 1e6
            facts: dict[str, Any] = {
                "source_characters": len(corpus.text),
                "source_sha256": _sha256(corpus.text.encode()),
                "bounded_characters": len(shown),
                "head_characters": _longest_start(corpus.text, shown),
                "tail_characters": _longest_start(corpus.text[::-1], shown[::-1]),
            }
            if bounder.can("restore"):
                facts["restored_sha256"] = _sha256(bounder.restore(shown))
            if bounder.can("search"):
                found = bounder.search(shown, corpus.query)
                facts |= {"search_characters": len(found), "fact_found": corpus.answer in found}
        return Evidence(facts, {"bound_ms": bound_ms})

    def judge(self, plan: Plan[Settings], results: Sequence[CaseResult]) -> Findings:
        return judge(plan, results)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _longest_start(source: str, shown: str) -> int:
    """How much of the start of `source` stands unbroken in `shown`."""
    fits, too_long = 0, min(len(source), len(shown)) + 1
    while too_long - fits > 1:
        middle = (fits + too_long) // 2
        fits, too_long = (middle, too_long) if source[:middle] in shown else (fits, middle)
    return fits
