"""The figures that depend on the machine: latency, ingestion, upkeep and size."""

import math
from collections.abc import Sequence
from itertools import chain

from core_lanes import Findings, Metric, Timing
from core_lanes.stats import jackknife, percentile, ratio
from lane_evidence._arms import Arm
from lane_evidence._stream import WORKLOADS

_NS_PER_MS = 1e6
_NS_PER_S = 1e9


def latencies_ms(arm: Arm, workload: str | None = None) -> dict[str, list[float]]:
    return {
        stream: [
            nanoseconds / _NS_PER_MS
            for nanoseconds, answer in zip(run.measures["latencies_ns"], run.answers, strict=True)
            if workload in (None, answer.workload)
        ]
        for stream, run in arm.runs.items()
    }


def latency_ms(arm: Arm, percent: int, workload: str | None = None) -> float:
    return percentile((each for stream in latencies_ms(arm, workload).values() for each in stream), percent)


def _log_latencies_without_each_stream(arm: Arm, percent: int) -> list[float]:
    streams = list(latencies_ms(arm).values())
    rests = (chain(*streams[:place], *streams[place + 1 :]) for place in range(len(streams)))
    return [_log(percentile(rest, percent)) for rest in rests] if len(streams) > 1 else []


def _log(time: float) -> float:
    return math.log(max(time, 1 / _NS_PER_MS))


def _interval(value: float, logs_left_out: Sequence[float]) -> tuple[float, float] | None:
    """On a logarithmic scale, since a time varies in proportion to its size."""
    bounds = jackknife(_log(value), logs_left_out).interval
    return (math.exp(bounds[0]), math.exp(bounds[1])) if bounds else None


def add_latency(findings: Findings, arm: Arm, other: Arm | None, *, by_workload: bool) -> None:
    queries = sum(len(run.answers) for run in arm.runs.values())
    for percent in (50, 95, 99):
        name = f"latency_p{percent}_ms"
        findings.timings[f"{arm.key}.{name}"] = Timing(
            latency_ms(arm, percent),
            queries,
            "lower" if percent == 95 and not arm.parent else None,
            _interval(latency_ms(arm, percent), _log_latencies_without_each_stream(arm, percent)),
        )
        for workload in WORKLOADS if by_workload else ():
            timing = Timing(latency_ms(arm, percent, workload), queries // len(WORKLOADS))
            findings.timings[f"{arm.key}.{workload}.{name}"] = timing
    if other and other.runs.keys() == arm.runs.keys():
        own, its = (_log_latencies_without_each_stream(each, 95) for each in (arm, other))
        times = latency_ms(arm, 95) / latency_ms(other, 95)
        interval = _interval(times, [a - b for a, b in zip(own, its, strict=True)])
        findings.timings[f"{arm.key}.latency_p95_ratio"] = Timing(times, queries, interval=interval)


def add_costs(findings: Findings, arm: Arm, reads_per_write: Sequence[float]) -> None:
    runs = arm.runs

    def add(name: str, shares: dict[str, tuple[float, float]], higher: bool = False) -> float:
        estimate = ratio(shares, share=False)
        timing = Timing(estimate.value, len(shares), "higher" if higher else None, estimate.interval)
        findings.timings[f"{arm.key}.{name}"] = timing
        return estimate.value or 0.0

    def per_event(measure: str, unit: float = 1) -> dict[str, tuple[float, float]]:
        return {stream: (run.measures[measure] / unit, arm.scale) for stream, run in runs.items()}

    def per_source_byte(measure: str) -> dict[str, tuple[float, float]]:
        return {stream: (run.measures[measure], run.source_bytes) for stream, run in runs.items()}

    add(
        "ingestion_events_per_s",
        {s: pair[::-1] for s, pair in per_event("ingestion_ns", _NS_PER_S).items()},
        True,
    )
    write = add("ingestion_ms_per_event", per_event("ingestion_ns", _NS_PER_MS))
    write += add("maintenance_ms_per_event", per_event("maintenance_ns", _NS_PER_MS))
    read = add("retrieval_ms_per_query", {s: (sum(each), len(each)) for s, each in latencies_ms(arm).items()})
    for reads in reads_per_write:
        name = f"{arm.key}.lifecycle_ms_per_event_at_{reads:g}_reads_per_write"
        findings.timings[name] = Timing(write + reads * read, len(runs))
    rebuilt = {stream: run.measures.get("rebuild_ns") for stream, run in runs.items()}
    if any(rebuilt.values()):
        add("rebuild_s", {stream: (took / _NS_PER_S, 1) for stream, took in rebuilt.items() if took})
    if not all(run.measures["stored_bytes"] for run in runs.values()):
        findings.not_covered.append(
            f"{arm.system}: size and write amplification; it left no file in `folder`"
        )
        return
    add("database_bytes_per_event", per_event("stored_bytes"))
    add("database_bytes_per_source_byte", per_source_byte("stored_bytes"))
    if any(run.measures["bytes_written"] is None for run in runs.values()):
        findings.not_covered.append("write amplification: it is counted on Linux only")
    else:
        add("write_amplification", per_source_byte("bytes_written"))
    for refusal in sorted({refusal for run in runs.values() for refusal in run.measures["not_vacuumed"]}):
        findings.not_covered.append(f"{arm.system}: its size is without a VACUUM of {refusal}")


def add_source_size(findings: Findings, arm: Arm) -> None:
    sizes = [run.source_bytes for run in arm.runs.values()]
    findings.metrics[f"n{arm.scale}.source_bytes_per_stream"] = Metric(sum(sizes) / len(sizes))
    findings.metrics[f"n{arm.scale}.questions"] = Metric(sum(len(run.answers) for run in arm.runs.values()))


def add_model_tokens(findings: Findings, arm: Arm) -> None:
    runs = [run for run in arm.runs.values() if "ingestion_model_tokens" in run.measures]
    for name, each, count in (
        ("ingestion_model_tokens", "event", arm.scale * len(runs)),
        ("maintenance_model_tokens", "event", arm.scale * len(runs)),
        ("retrieval_model_tokens", "query", sum(len(run.answers) for run in runs)),
    ):
        if count:
            spent = sum(run.measures.get(name, 0) for run in runs)
            findings.metrics[f"{arm.key}.{name}_per_{each}"] = Metric(spent / count)
