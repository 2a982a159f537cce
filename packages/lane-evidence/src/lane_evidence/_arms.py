"""Gathers the evidence into arms: one system, with or without claims, at one scale, over all streams."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from core_lanes import CaseResult
from lane_evidence._scoring import Answer, Basis


@dataclass(frozen=True)
class Run:
    """One arm on one stream."""

    answers: Sequence[Answer]
    facts: Mapping[str, Any]
    measures: Mapping[str, Any]
    source_bytes: int


@dataclass
class Arm:
    system: str
    mode: str
    """"claims" or "text"."""
    scale: int
    parent: str | None
    """For an ablation or a crossover: the system that it varies."""
    runs: dict[str, Run] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return f"{self.system}.{self.mode}.n{self.scale}"

    @property
    def basis(self) -> Basis:
        """The weakest on which any of its streams was scored."""
        bases = {run.facts["basis"] for run in self.runs.values()}
        return (
            "not_comparable" if "not_comparable" in bases else "cited_ids" if "cited_ids" in bases else "text"
        )

    @property
    def label(self) -> str:
        notes = ["claims"] if self.mode == "claims" else []
        notes += {"cited_ids": ["upper bound"], "not_comparable": ["not comparable"]}.get(self.basis, [])
        return f"{self.system} ({', '.join(notes)})" if notes else self.system


def gather(results: Sequence[CaseResult], systems: Sequence[str]) -> list[Arm]:
    """In order of scale, then of `systems`, with claims first."""
    arms: dict[tuple[str, str, int], Arm] = {}
    for result in results:
        system, scale = result.system or "", result.params["scale"]
        for mode, facts in result.facts["modes"].items():
            arm = arms.setdefault((system, mode, scale), Arm(system, mode, scale, result.params["parent"]))
            answers = [Answer(*row) for row in facts["answers"]]
            run = Run(answers, facts, result.measures["modes"][mode], result.facts["source_bytes"])
            arm.runs[f"stream-{result.params['stream']}"] = run
    places = {name: place for place, name in enumerate(systems)}
    return sorted(arms.values(), key=lambda arm: (arm.scale, places.get(arm.system, len(places)), arm.key))


def reference(arm: Arm, arms: Sequence[Arm], baseline: str) -> Arm | None:
    """What an arm is compared with: a variant with the system that it varies, a system with the baseline."""
    peers = [each for each in arms if each.scale == arm.scale and each.system == (arm.parent or baseline)]
    if not peers or arm.system == baseline:
        return None
    peer = next((each for each in peers if each.mode == arm.mode), peers[0])
    # Ablations may run on fewer streams than the whole.
    return replace(peer, runs={stream: run for stream, run in peer.runs.items() if stream in arm.runs})
