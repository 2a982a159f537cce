"""The cases: one for each system and size, with the three probes."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, ClassVar

from core_lanes import Bench, Case, CaseResult, Evidence, Findings, Lane, Plan
from core_lanes.protocols.vector import VectorDriver
from core_lanes.seeded import Seeded
from core_lanes.vectors import BruteForce, Rows, cga_queries, rows_digest
from lane_needle._haystacks import DIM, conformal_haystack, needle_rows, unit_vectors
from lane_needle._judge import judge
from lane_needle._settings import NeedleSettings


class NeedleLane(Lane[NeedleSettings]):
    name = "needle"
    summary = "Whether a vector store finds one planted vector among many"
    version = version("core-lanes-needle")
    kind = "vector-store"
    settings_model = NeedleSettings
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "full": {"depths": list(range(0, 101, 10)), "needles": 20, "queries": 1_000}
    }

    def cases(self, plan: Plan[NeedleSettings]) -> list[Case]:
        return [
            Case(f"{system.name}/n{size}", system, {"size": size})
            for system in plan.systems
            for size in plan.settings.sizes
        ]

    def run_case(self, case: Case, bench: Bench[NeedleSettings]) -> Evidence:
        settings, size = bench.settings, case.params["size"]
        by_depth = needle_rows(size, settings.depths, settings.needles)
        planted = [(depth, row) for depth, rows in by_depth.items() for row in rows]
        needles = [row for _, row in planted]
        rows = unit_vectors(Seeded(bench.seed, "entries", size), size)
        queries = unit_vectors(Seeded(bench.seed, "queries", size), settings.queries)
        points, nudged = conformal_haystack(Seeded(bench.seed, "points", size), size, needles)
        facts: dict[str, Any] = {"entries_sha256": [rows_digest(rows), rows_digest(points)]}

        with VectorDriver(case.system, dim=DIM, folder=bench.folder / "vectors") as store:
            store.add(rows)
            # Under cga a vector is not its own best match, so only a lookup can find it.
            findable = store.metric != "cga" or bool(store.attribute("exact_match"))
            facts["identical"] = _look_for(store, planted, rows[needles]) if findable else None
            facts["top_k"] = _compare_top_k(store, rows, cga_queries(queries, store.metric), settings.top_k)
            facts["metric"], facts["guarantee"] = store.metric, store.guarantees_exact_scan
            info = store.info()
        with VectorDriver(case.system, dim=DIM, folder=bench.folder / "points") as store:
            store.add(points)
            facts["perturbed"] = _look_for(store, planted, cga_queries(nudged, store.metric))

        scanned = BruteForce(rows, rows[needles], store.metric, 1).best
        facts["found_by_scan_alone"] = [
            best == [needle] for best, needle in zip(scanned, needles, strict=True)
        ]
        return Evidence(facts, {"info": info})

    def judge(self, plan: Plan[NeedleSettings], results: Sequence[CaseResult]) -> Findings:
        return judge(plan, results)


def _look_for(store: VectorDriver, planted: Sequence[tuple[int, int]], queries: Rows) -> list[dict[str, Any]]:
    return [
        {"depth": depth, "expected": [row], "answer": store.search(query, 1)}
        for (depth, row), query in zip(planted, queries, strict=True)
    ]


def _compare_top_k(store: VectorDriver, rows: Rows, queries: Rows, top_k: int) -> list[dict[str, Any]]:
    truth = BruteForce(rows, queries, store.metric, top_k)
    trials = []
    for number, query in enumerate(queries):
        answer = store.search(query, top_k)
        near_tie = truth.verdict(number, answer, strict=store.guarantees_exact_scan) == "near_tie"
        trials.append({"expected": truth.best[number], "answer": answer, "near_tie": near_tie})
    return trials
