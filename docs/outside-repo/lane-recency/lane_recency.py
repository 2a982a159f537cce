"""A lane of your own: after many updates to one fact, is the newest value in the context?"""

from collections.abc import Callable, Sequence

from core_lanes import (
    Bench,
    Case,
    CaseResult,
    Evidence,
    Findings,
    Gate,
    Lane,
    LaneSettings,
    Metric,
    Plan,
    hookimpl,
)
from core_lanes.protocols.memory import Event, MemoryDriver
from core_lanes.seeded import Seeded
from core_lanes.tokens import estimate_tokens
from core_lanes.views import Plot, Series


class Settings(LaneSettings):
    updates: tuple[int, ...] = (2, 20, 200)
    budget: int = 64


class Recency(Lane[Settings]):
    name = "recency"
    summary = "Whether the newest of many values reaches the context"
    kind = "memory"
    settings_model = Settings

    def cases(self, plan: Plan[Settings]) -> list[Case]:
        return [
            Case(f"{system.name}/{updates:05}", system, {"updates": updates})
            for system in plan.systems
            for updates in plan.settings.updates
        ]

    def run_case(self, case: Case, bench: Bench[Settings]) -> Evidence:
        codes = Seeded(bench.seed).sample(range(10_000, 100_000), case.params["updates"])
        events = [Event(str(code), f"The door code is now {code}.", speaker="user") for code in codes]
        with MemoryDriver(case.system, folder=bench.folder) as memory:
            memory.add("home", events)
            context = memory.context(
                "home",
                "What is the door code?",
                bench.settings.budget,
                now=None,
                count_tokens=estimate_tokens,
            )
        shown = [code for code in codes if str(code) in context.text]
        return Evidence(facts={"newest": codes[-1] in shown, "stale": len(set(shown) - {codes[-1]})})

    def judge(self, plan: Plan[Settings], results: Sequence[CaseResult]) -> Findings:
        findings, lines = Findings(), []
        for system in plan.systems:
            own = [result for result in results if result.system == system.name]
            missed = [result.id for result in own if not result.facts["newest"]]
            stale = [(result.params["updates"], result.facts["stale"]) for result in own]
            findings.gates.append(
                Gate.over("newest_shown", checked=len(own), faults=missed, unit="cases", system=system.name)
            )
            findings.metrics[f"{system.name}.stale_values"] = Metric(sum(n for _, n in stale), better="lower")
            lines.append(Series(system.name, stale))
        findings.views.append(Plot("Stale values shown", "updates", "stale values", lines, log_x=True))
        return findings


@hookimpl
def register_lanes(register: Callable[[Lane[Settings]], None]) -> None:
    register(Recency())
