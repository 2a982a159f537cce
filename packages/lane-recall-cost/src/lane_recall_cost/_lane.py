"""The cases: one for each system and size, with several runs on fresh stores."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from core_lanes import Bench, Case, CaseResult, Evidence, Findings, Lane, Plan
from core_lanes.protocols.vector import VectorDriver
from core_lanes.seeded import Seeded
from core_lanes.vector_data import OwnVectors, unit_vectors
from core_lanes.vectors import BruteForce, Rows, cga_queries, rows_digest
from lane_recall_cost._growth import skippable_shares
from lane_recall_cost._judge import judge
from lane_recall_cost._settings import RecallCostSettings
from lane_recall_cost._versors import versors

_WARM_UPS = 3
_SPIN_NS = 20_000_000  # Several of a scheduler's time slices.


class RecallCostLane(Lane[RecallCostSettings]):
    name = "recall-cost"
    summary = "How the cost of one recall grows with the size of a vector store"
    version = version("core-lanes-recall-cost")
    kind = "vector-store"
    settings_model = RecallCostSettings
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {"full": {"queries": 100, "repeats": 9}}

    def inputs(self, plan: Plan[RecallCostSettings]) -> list[str]:
        return plan.settings.input_digests()

    def cases(self, plan: Plan[RecallCostSettings]) -> list[Case]:
        own = plan.settings.own_vectors()
        available = len(own.rows) if own else None
        return [
            Case(
                f"{system.name}/n{size}",
                system,
                {"size": size, **({"available": available} if own else {})},
                own and own._replace(rows=own.rows[:size]),
                timed=True,
            )
            for system in plan.systems
            for size in plan.settings.sizes_within([available])
        ]

    def run_case(self, case: Case, bench: Bench[RecallCostSettings]) -> Evidence:
        # BLAS shares out only large products, and its threads spin while they wait for each other. On a
        # busy machine that bends the curve, and no clock can tell the spinning from work.
        with contextlib.suppress(Exception, SystemExit):  # The driver reports a store that cannot load.
            if case.system:
                case.system.load()  # It may bring a BLAS of its own, which must be there to be limited.
        with threadpool_limits(bench.settings.blas_threads, user_api="blas"):
            return self._measure(case, bench)

    def _measure(self, case: Case, bench: Bench[RecallCostSettings]) -> Evidence:
        settings, size, own = bench.settings, case.params["size"], case.payload
        rows = own.rows if own else _generated(Seeded(bench.seed, "entries", size), size, settings)
        asked, answers, latencies_ns, processor_ns, ingest_ns, slowdowns = [], [], [], [], [], []
        for run in range(settings.repeats):
            fresh = _queries(Seeded(bench.seed, "queries", size, run), run, settings, own)
            with VectorDriver(
                case.system,
                dim=rows.shape[1],
                folder=bench.folder / str(run),
                multivectors=settings.multivectors,
            ) as store:
                store.add(rows)
                ingest_ns.append(store.elapsed_ns)
                fresh = cga_queries(fresh, store.metric) if settings.multivectors else fresh
                timed = [_timed(store, query, settings.top_k) for query in fresh][_WARM_UPS:]
                slowdowns.append(_slowdown())
                strict, nbytes, info = store.guarantees_exact_scan, store.nbytes(), store.info()
            asked.append(fresh[_WARM_UPS:])
            answers += [answer for answer, _, _ in timed]
            latencies_ns.append([wall for _, wall, _ in timed])
            processor_ns.append([processor for _, _, processor in timed])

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
                "found": [truth.found(number, each, strict=strict) for number, each in enumerate(answers)],
                "guarantee": strict,
                "dim": rows.shape[1],
                "latencies_ns": latencies_ns,
                "processor_ns": processor_ns,
                "slowdown": max(slowdowns),
                "ingest_ns": ingest_ns,
                "nbytes": nbytes,
                "info": info,
                "skippable": skippable_shares(rows, queries, truth) if store.metric in ("cga", "dot") else {},
            },
        )

    def judge(self, plan: Plan[RecallCostSettings], results: Sequence[CaseResult]) -> Findings:
        return judge(plan, results)


def _generated(random: Seeded, count: int, settings: RecallCostSettings) -> Rows:
    return versors(random, count) if settings.dim is None else unit_vectors(random, count, settings.dim)


def _queries(random: Seeded, run: int, settings: RecallCostSettings, own: OwnVectors | None) -> Rows:
    """The warm-ups, then the run's own. A user's are taken in turn, and again if they are too few."""
    if own is None:
        return _generated(random, _WARM_UPS + settings.queries, settings)
    places = np.arange(-_WARM_UPS, settings.queries) + run * settings.queries
    return own.queries[places % len(own.queries)]


def _timed(store: VectorDriver, query: Rows, top_k: int) -> tuple[list[int], int, int]:
    """The answer, the time by the wall clock, and this process's processor time."""
    started = time.process_time_ns()
    answer = store.search(query, top_k)
    return answer, max(store.elapsed_ns, 1), time.process_time_ns() - started


def _slowdown() -> float:
    """By what factor other work on the machine now stretches a computation."""
    wall, processor = time.perf_counter_ns(), time.thread_time_ns()
    while (spent := time.thread_time_ns() - processor) < _SPIN_NS:
        pass
    return max(1.0, (time.perf_counter_ns() - wall) / spent)
