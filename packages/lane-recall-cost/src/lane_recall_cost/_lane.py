"""The cases: one for each system and size, with several runs on fresh stores."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, ClassVar

import numpy as np

from core_lanes import Bench, Case, CaseResult, Evidence, Findings, Lane, Plan
from core_lanes.protocols.vector import VectorDriver
from core_lanes.seeded import Seeded
from core_lanes.vectors import BruteForce, cga_queries, rows_digest
from lane_recall_cost._growth import skippable_shares
from lane_recall_cost._judge import judge
from lane_recall_cost._settings import RecallCostSettings
from lane_recall_cost._versors import versors

_WARM_UPS = 3


class RecallCostLane(Lane[RecallCostSettings]):
    name = "recall-cost"
    summary = "How the cost of one recall grows with the size of a vector store"
    version = version("core-lanes-recall-cost")
    kind = "vector-store"
    settings_model = RecallCostSettings
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {"full": {"queries": 100, "repeats": 9}}

    def cases(self, plan: Plan[RecallCostSettings]) -> list[Case]:
        return [
            Case(f"{system.name}/n{size}", system, {"size": size}, timed=True)
            for system in plan.systems
            for size in plan.settings.sizes
        ]

    def run_case(self, case: Case, bench: Bench[RecallCostSettings]) -> Evidence:
        settings, size = bench.settings, case.params["size"]
        rows = versors(Seeded(bench.seed, "entries", size), size)
        asked, answers, latencies_ns, ingest_ns = [], [], [], []
        for run in range(settings.repeats):
            fresh = versors(Seeded(bench.seed, "queries", size, run), _WARM_UPS + settings.queries)
            with VectorDriver(case.system, dim=rows.shape[1], folder=bench.folder / str(run)) as store:
                store.add(rows)
                ingest_ns.append(store.elapsed_ns)
                fresh = cga_queries(fresh, store.metric)
                timed = [(store.search(query, settings.top_k), store.elapsed_ns) for query in fresh]
                strict, nbytes, info = store.guarantees_exact_scan, store.nbytes(), store.info()
            asked.append(fresh[_WARM_UPS:])
            answers += [answer for answer, _ in timed[_WARM_UPS:]]
            latencies_ns.append([max(elapsed, 1) for _, elapsed in timed[_WARM_UPS:]])

        queries = np.concatenate(asked)
        truth = BruteForce(rows, queries, store.metric, settings.top_k)
        return Evidence(
            facts={
                "entries_sha256": rows_digest(rows),
                "answers": answers,
                "expected": truth.best,
                "verdicts": [
                    truth.verdict(number, each, strict=strict) for number, each in enumerate(answers)
                ],
            },
            measures={
                "latencies_ns": latencies_ns,
                "ingest_ns": ingest_ns,
                "nbytes": nbytes,
                "info": info,
                "skippable": skippable_shares(rows, queries, truth) if store.metric in ("cga", "dot") else {},
            },
        )

    def judge(self, plan: Plan[RecallCostSettings], results: Sequence[CaseResult]) -> Findings:
        return judge(plan, results)
