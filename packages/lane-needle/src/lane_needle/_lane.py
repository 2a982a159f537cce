"""The cases: one for each system and size, with the three probes."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, ClassVar

from core_lanes import Bench, Case, CaseResult, Evidence, Findings, Lane, Plan
from core_lanes.protocols.vector import VectorDriver
from core_lanes.seeded import Seeded
from core_lanes.vector_data import unit_vectors
from core_lanes.vectors import BruteForce, Rows, cga_queries, rows_digest
from lane_needle._haystacks import DIM, conformal_haystack, needle_rows, nudged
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

    def inputs(self, plan: Plan[NeedleSettings]) -> list[str]:
        return plan.settings.input_digests()

    def cases(self, plan: Plan[NeedleSettings]) -> list[Case]:
        own = plan.settings.own_vectors()
        available = len(own.rows) if own else None
        return [
            Case(
                f"{system.name}/n{size}",
                system,
                {"size": size, **({"available": available} if own else {})},
                own and (own.rows[:size], own.queries[: plan.settings.queries]),
            )
            for system in plan.systems
            for size in plan.settings.sizes_within([available])
        ]

    def run_case(self, case: Case, bench: Bench[NeedleSettings]) -> Evidence:
        settings, size = bench.settings, case.params["size"]
        by_depth = needle_rows(size, settings.depths, settings.needles)
        planted = [(depth, row) for depth, rows in by_depth.items() for row in rows]
        needles = [row for _, row in planted]
        rows, queries = case.payload or (
            unit_vectors(Seeded(bench.seed, label, size), count, settings.dim or DIM)
            for label, count in (("entries", size), ("queries", settings.queries))
        )
        facts: dict[str, Any] = {"entries_sha256": [rows_digest(rows)]}
        build = partial(VectorDriver, case.system, dim=rows.shape[1], multivectors=settings.multivectors)

        with build(folder=bench.folder / "vectors") as store:
            store.add(rows)
            if settings.multivectors:
                # Under cga a vector is not its own best match, so only a lookup can find it.
                findable = store.metric != "cga" or bool(store.attribute("exact_match"))
                facts["identical"] = _look_for(store, planted, rows[needles]) if findable else None
                queries = cga_queries(queries, store.metric)
            else:
                # A user's vectors may repeat or differ in length, so the needle need not be the true best.
                moved = nudged(Seeded(bench.seed, "nudges", size), rows[needles])
                for probe, asked in (("identical", rows[needles]), ("perturbed", moved)):
                    trials = zip(planted, _compare_top_k(store, rows, asked, 1)[0], strict=True)
                    facts[probe] = [{"depth": depth, **trial} for (depth, _), trial in trials]
            facts["top_k"], found = _compare_top_k(store, rows, queries, settings.top_k)
            facts["metric"], facts["guarantee"] = store.metric, store.guarantees_exact_scan
            info = store.info()
        if settings.multivectors:
            points, near = conformal_haystack(Seeded(bench.seed, "points", size), size, needles)
            facts["entries_sha256"].append(rows_digest(points))
            with build(folder=bench.folder / "points") as store:
                store.add(points)
                facts["perturbed"] = _look_for(store, planted, cga_queries(near, store.metric))

        scanned = BruteForce(rows, rows[needles], store.metric, 1).best
        facts["found_by_scan_alone"] = [
            best == [needle] for best, needle in zip(scanned, needles, strict=True)
        ]
        return Evidence(facts, {"info": info, "found": found})

    def judge(self, plan: Plan[NeedleSettings], results: Sequence[CaseResult]) -> Findings:
        return judge(plan, results)


def _look_for(store: VectorDriver, planted: Sequence[tuple[int, int]], queries: Rows) -> list[dict[str, Any]]:
    return [
        {"depth": depth, "expected": [row], "answer": store.search(query, 1)}
        for (depth, row), query in zip(planted, queries, strict=True)
    ]


def _compare_top_k(
    store: VectorDriver, rows: Rows, queries: Rows, top_k: int
) -> tuple[list[dict[str, Any]], list[int]]:
    """A trial for each query, and how many of its true top k were found."""
    truth, strict = BruteForce(rows, queries, store.metric, top_k), store.guarantees_exact_scan
    trials, found = [], []
    for number, query in enumerate(queries):
        answer = store.search(query, top_k)
        near_tie = truth.verdict(number, answer, strict=strict) == "near_tie"
        trials.append({"expected": truth.best[number], "answer": answer, "near_tie": near_tie})
        found.append(truth.found(number, answer, strict=strict))
    return trials, found
