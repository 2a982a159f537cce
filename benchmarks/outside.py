"""Every outside memory that runs with no LLM, beside ours, on two sets that ours were not fitted on.

Each system's result is kept in `--work`, so naming some systems measures only those again.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from core_lanes import System
from core_lanes.stats import percentile
from core_lanes.testing import run_lane
from core_lanes_systems.memory import register_systems

SETS = ("carmem", "memsyco")
OURS = ("ledger-dense", "ledger", "hybrid-rag", "bm25-chunks")
OUTSIDE = ("lancedb", "langgraph", "mem0", "mem0/keywords", "mempalace", "mempalace/union")
BUDGET = 1000


def timed(system: System, spent_ms: dict[tuple[Path, str], float]) -> System:
    """Notes the processor time of each query's first asking, which a busy machine changes little."""

    def build(folder: Path) -> Any:
        memory = system.build(folder=folder)
        ask = memory.context

        def context(namespace: str, query: str, budget: int, **offered: Any) -> Any:
            taken = {name: each for name, each in offered.items() if name in ask.__code__.co_varnames}
            started = time.process_time()
            answer = ask(namespace, query, budget, **taken)
            spent_ms.setdefault((folder, query), (time.process_time() - started) * 1e3)
            return answer

        memory.context = context
        return memory

    # Marked reproducible only to spare the builds that find out whether it is.
    return replace(system, factory=build, options={}, reproducible=True)


def measure(name: str, data: Path, conversations: int | None) -> dict[str, Any]:
    registered: list[System] = []
    register_systems(registered.append)
    base, _, variant = name.partition("/")
    (system,) = (each.variant(variant) if variant else each for each in registered if each.name == base)
    spent_ms: dict[tuple[Path, str], float] = {}
    run = run_lane(
        "conversations",
        systems=[timed(system, spent_ms)],
        data=[data / f"{each}.jsonl.gz" for each in SETS],
        settings={"budgets": [BUDGET], "oracle": False, "max_conversations": conversations},
    )
    gates = {gate.name: gate for gate in run.findings.gates}
    if not gates["no_exception"].passed:
        raise SystemExit(gates["no_exception"].detail)
    metrics, described = run.findings.metrics, json.loads(json.dumps(run.findings.info["data"]))
    # The gates ask for other things too.
    questions = {each.question for each in run.findings.questions}
    latencies = [spent for (_, query), spent in spent_ms.items() if query in questions]
    return {
        "version": run.system_versions.get(name, ""),
        "fitted": [each for each in SETS if described[each]["fitted_on_it"].get(name)],
        "recall": [metrics[f"{name}.{each}.at{BUDGET}.evidence_recall"].value for each in SETS],
        "intervals": [metrics[f"{name}.{each}.at{BUDGET}.evidence_recall"].interval for each in SETS],
        "stale": [metrics[f"{name}.{each}.at{BUDGET}.stale_without_successor"].value for each in SETS],
        "forgets": gates["forgets"].passed if "forgets" in gates else None,
        "failed": {gate.name: gate.detail for gate in gates.values() if not gate.passed},
        "latency_ms": [percentile(latencies, 50), percentile(latencies, 95)],
        "bytes": sum(result.measures["stored_bytes"] for result in run.results),
    }


def with_interval(value: float, interval: list[float] | None) -> str:
    """One conversation has no interval."""
    bounds = f" [{100 * interval[0]:.0f}, {100 * interval[1]:.0f}]" if interval else ""
    return f"{100 * value:.1f}{bounds}"


def row(name: str, found: dict[str, Any]) -> list[str]:
    fitted = f" (fitted on {', '.join(found['fitted'])})" if found["fitted"] else ""
    recalls = zip(found["recall"], found["intervals"], strict=True)
    return [
        f"`{name}` {found['version']}".strip() + fitted,
        *(with_interval(value, interval) for value, interval in recalls),
        *(f"{100 * value:.1f}" for value in found["stale"]),
        {True: "yes", False: "no", None: "-"}[found["forgets"]],
        " / ".join(f"{each:.1f}" for each in found["latency_ms"]),
        f"{found['bytes'] / 1e6:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", help="systems, or `ours`, `outside` or `none`; all by default")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--work", type=Path, default=Path("core-lanes-out/outside"))
    parser.add_argument("--conversations", type=int, help="only the first so many of each set, for a trial")
    arguments = parser.parse_args()
    groups = {"ours": OURS, "outside": OUTSIDE, "none": ()}
    paths = {name: arguments.work / f"{name.replace('/', '.')}.json" for name in (*OURS, *OUTSIDE)}
    chosen = [name for each in arguments.systems or paths for name in groups.get(each, [each])]
    if unknown := [name for name in chosen if name not in paths]:
        parser.error(f"{unknown[0]!r} is not one of {', '.join(paths)}")
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in chosen:
        paths[name].write_text(
            json.dumps(measure(name, arguments.data, arguments.conversations)), encoding="utf-8"
        )
    kept = {name: json.loads(path.read_bytes()) for name, path in paths.items() if path.exists()}
    columns = [*(f"{what}, {each}" for what in ("Recall", "Stale") for each in SETS), "Forgets"]
    lines = [["System", *columns, "Median / p95, ms", "MB"], ["---", *["--:"] * (len(columns) + 2)]]
    for line in (*lines, *(row(name, found) for name, found in kept.items())):
        print(f"| {' | '.join(line)} |")
    for name, found in kept.items():
        for gate, detail in found["failed"].items():
            print(f"{name} fails {gate}: {detail}")


if __name__ == "__main__":
    main()
