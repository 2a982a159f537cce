"""The lane: seven cases for each system."""

import sys
from collections.abc import Sequence
from importlib.metadata import version

from core_lanes import Bench, Case, CaseResult, Evidence, Findings, Lane, NotCoveredError, Plan
from lane_continuity._cases import CASES
from lane_continuity._figures import add_figures
from lane_continuity._life import Life
from lane_continuity._predicates import Lives, add_gates
from lane_continuity._settings import Settings


class Continuity(Lane[Settings]):
    name = "continuity"
    summary = "Whether a turn loop lives one life across reboots and kills"
    version = version("core-lanes-continuity")
    kind = "turn-loop"
    settings_model = Settings
    profiles = {"full": {"turns": 10_000, "kills": 200, "probes": 50}}  # noqa: RUF012

    def cases(self, plan: Plan[Settings]) -> list[Case]:
        return [
            Case(f"{system.name}/{name}", system, {"case": name}, timed=name == "soak")
            for system in plan.systems
            for name in CASES
        ]

    def run_case(self, case: Case, bench: Bench[Settings]) -> Evidence:
        if sys.platform == "win32":
            raise NotCoveredError("the lane needs SIGKILL, which Windows lacks")
        assert case.system
        life = Life(case.system, bench.settings, bench.seed, bench.folder / "life", bench.settings.turns)
        return CASES[case.params["case"]](life)

    def judge(self, plan: Plan[Settings], results: Sequence[CaseResult]) -> Findings:
        findings = Findings(
            not_covered=["power loss: a kill keeps the page cache, so it cannot show a missing fsync"]
        )
        for system in plan.systems:
            cases = {r.params["case"]: r.facts | r.measures for r in results if r.system == system.name}
            lives = Lives(system.name, plan.settings, cases)
            add_gates(lives, findings)
            if cases.keys() == CASES.keys():
                add_figures(lives, findings)
        return findings
