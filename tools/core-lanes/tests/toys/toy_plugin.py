"""A small lane and system for the aggregator's tests."""

import os
import time
from pathlib import Path
from typing import Annotated

from core_lanes import (
    Asked,
    Case,
    Evidence,
    Findings,
    Gate,
    Lane,
    LaneSettings,
    Local,
    Metric,
    System,
    Timing,
    hookimpl,
    stats,
)
from core_lanes.protocols.memory import Event, MemoryDriver
from core_lanes.seeded import Seeded
from core_lanes.views import Grid, Miss, Misses, Note, Plot, Series, Table


class Notebook:
    def __init__(self, forgets=0):
        self.lines = []
        self.forgets = forgets + int(os.environ.get("TOY_FORGETS", "0"))

    def add(self, namespace, events):
        self.lines += [event.text for event in events]

    def context(self, namespace, query, budget):
        return "\n".join(self.lines[self.forgets :])


class EchoSettings(LaneSettings):
    systems: tuple[str, ...] = ("notebook",)
    streams: tuple[int, ...] = (1, 2, 3)
    min_recall: float = 0.5
    label: str = "plain"
    timed: tuple[int, ...] = ()
    pause: Annotated[float, Local] = 0.0
    log: Annotated[Path | None, Local] = None


class Echo(Lane):
    name = "echo"
    summary = "whether a memory gives back what it was told"
    kind = "memory"
    takes_data = True
    settings_model = EchoSettings
    profiles = {"full": {"streams": [1, 2, 3, 4]}}  # noqa: RUF012

    def cases(self, plan):
        return [
            Case(f"{system.name}/s{stream}", system, {"stream": stream}, timed=stream in plan.settings.timed)
            for system in plan.systems
            for stream in plan.settings.streams
        ]

    def run_case(self, case, bench):
        started = time.time()
        if bench.settings.log:
            with bench.settings.log.open("a") as log:
                log.write(f"{case.id} {os.getppid()}\n")
        time.sleep(bench.settings.pause)
        draws = Seeded(bench.seed, case.params["stream"])
        words = [f"w{draws.below(10**9)}" for _ in range(4)]
        with MemoryDriver(case.system, folder=bench.folder) as memory:
            memory.add("n", [Event(str(number), word) for number, word in enumerate(words)])
            text = memory.context("n", "words", 100, now=None, count_tokens=len).text
        found = [word for word in words if word in text]
        return Evidence(
            {"found": found},
            {"span": [started, time.time()], "pid": os.getpid(), "words": words, "context": text},
        )

    def judge(self, plan, results):
        findings, label = Findings(), plan.settings.label
        for system in plan.systems:
            own = [result for result in results if result.system == system.name]
            clusters = {str(result.params["stream"]): (len(result.facts["found"]), 4) for result in own}
            recall = stats.ratio(clusters)
            holds = recall.value >= plan.settings.min_recall
            findings.gates.append(Gate("recall", holds, f"{label} {recall.value}", system.name))
            asked = [
                Asked(
                    f"s{result.params['stream']}/w{number}",
                    system.name,
                    f"{label} word {number}?",
                    "odd" if number % 2 else "even",
                    [word],
                    float(word in result.facts["found"]),
                    result.measures["context"],
                )
                for result in own
                for number, word in enumerate(result.measures["words"])
            ]
            findings.questions += asked
            findings.metrics[f"{system.name}.recall"] = Metric(
                recall.value,
                "higher",
                0,
                recall.interval,
                clusters,
                scores={each.id: each.score for each in asked},
                spread=0 if system.reproducible else None,
                label=f"words that {system.name} gave back",
                percent=True,
            )
        findings.timings["latency_ms"] = Timing(
            float(os.environ.get("TOY_LATENCY", "1")), len(results), "lower"
        )
        findings.info["runs"] = {result.id: result.measures for result in results}
        findings.not_covered.append(f"{label}: speech")
        findings.views += [
            Note(label, headline=True),
            Table(label, [label, "n"], [[label, 1234], [label, 0.5]], label, headline=True),
            Grid(label, [label], [label, "b"], [[0.5, None]]),
            Misses(label, [Miss(label, label, ["the gold"], "the context", "the trace")], 7),
        ]
        if len(plan.systems) > 1 and plan.systems[1].name == "notebook/leaky":  # Drawing is slow.
            line = Series(label, [(1, 2), (10, 3)], band=[(1, 3), (2, 4)])
            findings.views.append(
                Plot(label, label, label, [line], log_x=True, log_y=True, marks=[(2, label)])
            )
        return findings


@hookimpl
def register_lanes(register):
    register(Echo())


@hookimpl
def register_systems(register):
    variants = {"leaky": {"forgets": 3}}
    register(System("notebook", "memory", "toy_plugin:Notebook", reproducible=True, variants=variants))
    register(System("modelled", "memory", "toy_plugin:Notebook"))
    register(System("absent", "memory", "nowhere:Thing", needs=("nowhere",), install="pip install somewhere"))
    register(System("store", "vector-store", "toy_adapters:Store"))
    register(System("sleeper", "memory", "toy_adapters:Hangs"))
