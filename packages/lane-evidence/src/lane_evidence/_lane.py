"""The lane: one case for each system, scale and stream."""

import contextlib
import functools
import gc
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any, ClassVar

from core_lanes import Bench, Case, CaseResult, Evidence, Findings, Lane, Plan, System, digest
from core_lanes.protocols.memory import MemoryDriver
from core_lanes.tokens import token_counter
from lane_evidence._arms import gather, reference
from lane_evidence._costs import add_costs, add_latency, add_model_tokens, add_source_size
from lane_evidence._gates import add_gates
from lane_evidence._generator import generate
from lane_evidence._hypothesis import add_hypothesis
from lane_evidence._quality import add_quality, add_questions
from lane_evidence._scoring import Scorer
from lane_evidence._settings import BASELINE, EvidenceSettings
from lane_evidence._storage import compacted_size
from lane_evidence._stream import Stream
from lane_evidence._trial import Trial
from lane_evidence._views import views
from lane_evidence._wording import Split, load_wording

_ABLATIONS = ("no-", "with-", "cross-")
_GETS_FEEDBACK = "/with-reinforcement"


class EvidenceLane(Lane[EvidenceSettings]):
    name = "evidence"
    summary = "Evidence per token, on memory that streams in and changes"
    version = version("core-lanes-evidence")
    method = 2
    kind = "memory"
    settings_model = EvidenceSettings
    profiles: ClassVar[dict[str, dict[str, Any]]] = {
        "full": {
            "systems": ["ledger", BASELINE, "bm25-chunks"],
            "split": "test",
            "scales": [1_000, 10_000, 100_000],
            "streams": 10,
            "ablations": [10_000],
            "every_measure": True,
        }
    }

    def inputs(self, plan: Plan[EvidenceSettings]) -> list[str]:
        wording = load_wording(plan.settings.split).model_dump(mode="json")
        return [digest(wording), token_counter(plan.settings.tokenizer).fingerprint]

    def cases(self, plan: Plan[EvidenceSettings]) -> list[Case]:
        settings = plan.settings
        # Systems take turns on each stream, so that a busy spell on the machine falls on all of them.
        return [
            Case(
                f"{system.name}/n{scale}/stream-{stream}",
                system,
                {
                    "scale": scale,
                    "stream": stream,
                    "parent": parent,
                    "again": not (stream or parent or system.reproducible),
                },
                timed=True,
            )
            for scale in settings.scales
            for stream in range(settings.streams)
            for system, parent in _contenders(
                plan.systems, ablations=scale in settings.ablations and stream < settings.ablation_streams
            )
        ]

    def run_case(self, case: Case, bench: Bench[EvidenceSettings]) -> Evidence:
        settings, scale, number = bench.settings, case.params["scale"], case.params["stream"]
        stream = _stream(settings.split, bench.seed, number, scale, settings.questions)
        counter = token_counter(settings.tokenizer)
        scorer = Scorer(stream, counter, settings.former_mark)
        facts: dict[str, Any] = {}
        measures: dict[str, Any] = {}
        for claims in settings.claims:
            folder = bench.folder / f"run-{len(facts)}"
            folder.mkdir()
            with _heap_frozen(), MemoryDriver(case.system, folder=folder) as memory:
                takes_claims = memory.takes_claims
                mode = "claims" if claims and takes_claims else "text"
                trial = Trial(memory, stream, scorer, settings.budget, counter)
                trial.run(claims=mode == "claims", feedback=memory.name.endswith(_GETS_FEEDBACK))
                if number < settings.rebuilds and not case.params["parent"]:
                    trial.rebuild()
                facts[mode], measures[mode] = trial.evidence()
                measures[mode]["fitted_on"] = memory.fitted_on
            if case.params["parent"]:
                del measures[mode]["asked"]
            measures[mode]["stored_bytes"], measures[mode]["not_vacuumed"] = compacted_size(folder)
            if case.params["again"]:
                (folder := bench.folder / f"again-{mode}").mkdir()
                with MemoryDriver(case.system, folder=folder) as memory:
                    again = Trial(memory, stream, scorer, settings.budget, counter)
                    measures[mode]["steady"] = again.repeats(trial, claims=mode == "claims")
            if case.params["parent"] or not takes_claims:
                break
        source_bytes = sum(len(event.text.encode()) for _, event in stream.events())
        return Evidence({"source_bytes": source_bytes, "modes": facts}, {"modes": measures})

    def judge(self, plan: Plan[EvidenceSettings], results: Sequence[CaseResult]) -> Findings:
        settings, findings = plan.settings, Findings()
        systems = {system.name: system for system in plan.systems}
        arms = gather(results, list(systems))
        for name in systems:
            add_gates(findings, name, arms)
        hypotheses = {}
        for arm in arms:
            other = reference(arm, arms, settings.baseline)
            system = systems.get(arm.parent or arm.system)
            steady = bool(system and system.reproducible) or any(
                run.measures.get("steady") for run in arm.runs.values()
            )
            if not arm.parent:
                add_source_size(findings, arm)
                add_model_tokens(findings, arm)
                add_questions(findings, arm)
            add_quality(findings, arm, other, settings, steady=steady)
            add_latency(findings, arm, other, by_workload=settings.every_measure and not arm.parent)
            add_costs(findings, arm, settings.reads_per_write)
            if other and not arm.parent:
                hypotheses[arm.key] = add_hypothesis(findings, arm, other, settings.split)
        findings.not_covered += _left_out(plan)
        findings.views = list(views(findings, settings, arms, hypotheses))
        return findings


def _contenders(systems: Sequence[System], *, ablations: bool) -> Iterator[tuple[System, str | None]]:
    """Each system, then its ablations and crossovers, each of those with the system's name."""
    named = {system.name for system in systems}
    for system in systems:
        yield system, None
        for name in system.variants if ablations else ():
            if name.startswith(_ABLATIONS) and f"{system.name}/{name}" not in named:
                yield system.variant(name), system.name


def _left_out(plan: Plan[EvidenceSettings]) -> Iterator[str]:
    settings = plan.settings
    if settings.baseline not in (system.name for system in plan.systems):
        yield f"the hypothesis and paired differences: the baseline, {settings.baseline}, was not measured"
    elif settings.split != "test":
        yield "the verdict on the hypothesis: it needs split=test, as in the full profile"
    has_variants = any(parent for _, parent in _contenders(plan.systems, ablations=True))
    if has_variants and not set(settings.ablations) & set(settings.scales):
        yield "ablations and crossovers: `ablations` names none of the scales"


@functools.lru_cache(maxsize=1)
def _stream(split: Split, seed: int, number: int, events: int, questions: int) -> Stream:
    return generate(split, seed=seed, number=number, events=events, questions=questions)


@contextlib.contextmanager
def _heap_frozen() -> Iterator[None]:
    """Keeps the collector from walking the lane's own objects on a system's time."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
