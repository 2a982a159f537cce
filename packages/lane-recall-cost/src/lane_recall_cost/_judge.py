"""From evidence to gates, figures, tables and plots. No gate reads a clock, but `--check` holds the slope."""

import statistics
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise

from core_lanes import CaseResult, Findings, Gate, Metric, Plan, System, Timing, stats
from core_lanes.views import Cell, Note, Plot, Series, Table
from lane_recall_cost import _growth
from lane_recall_cost._settings import RecallCostSettings

BySize = Mapping[int, CaseResult]

_COST_COLUMNS = {
    "latency_median_ms": "median ms",
    "latency_p95_ms": "p95 ms",
    "latency_max_ms": "max ms",
    "latency_mean_ms": "mean ms",
    "ns_per_entry": "ns/entry",
}


def judge(plan: Plan[RecallCostSettings], results: Sequence[CaseResult]) -> Findings:
    findings = Findings()
    measured: dict[str, BySize] = {}
    notes: list[Note] = []
    sizes = plan.settings.sizes_within(result.params.get("available") for result in results)
    settings = plan.settings.model_copy(update={"sizes": sizes})
    for system in plan.systems:
        own = {result.params["size"]: result for result in results if result.system == system.name}
        by_size = dict(sorted(own.items()))
        gates = _gates(system.name, by_size, settings)
        findings.gates += gates
        if by_size:
            measured[system.name] = by_size
            _add_costs(findings, system.name, by_size)
            _add_recall(findings, system, by_size)
            _add_growth(findings, system.name, by_size)
            exact = all(gate.passed for gate in gates) and not any(map(_wrong_answers, by_size.values()))
            notes.append(_add_advice(findings, system.name, by_size, settings, exact=exact))
    if measured:
        _add_views(findings, measured, settings)
    findings.views += notes
    return findings


def _gates(system: str, by_size: BySize, settings: RecallCostSettings) -> list[Gate]:
    each_size = settings.queries * settings.repeats
    short, wrong, low = [], [], []
    for size in settings.sizes:
        result = by_size.get(size)
        lacking = [f"N={size:,}: no evidence"] * (each_size - (len(result.facts["answers"]) if result else 0))
        short += lacking
        wrong += lacking
        low += lacking[:1]
        if result and not lacking:
            wanted = min(size, settings.top_k)
            lengths = map(len, result.facts["answers"])
            short += [f"N={size:,}: {length} of {wanted} results" for length in lengths if length < wanted]
            wrong += _wrong_answers(result)
            if (recall := _recall(result)) < (settings.min_recall_at_k or 0):
                low.append(f"N={size:,}: {recall:.1%}, under {settings.min_recall_at_k:.1%}")
    checked = each_size * len(settings.sizes)
    full = Gate.over("full_results", checked=checked, faults=short, unit="queries", system=system)
    if settings.min_recall_at_k and not any(result.measures["guarantee"] for result in by_size.values()):
        sizes = len(settings.sizes)
        return [full, Gate.over("min_recall_at_k", checked=sizes, faults=low, unit="sizes", system=system)]
    exact = Gate.over("agrees_with_brute_force", checked=checked, faults=wrong, unit="queries", system=system)
    return [full, exact]


def _wrong_answers(result: CaseResult) -> list[str]:
    facts = result.facts
    return [
        f"N={result.params['size']:,}: got {answer[:10]}, expected {expected[:10]}"
        for answer, expected, verdict in zip(
            facts["answers"], facts["expected"], facts["verdicts"], strict=True
        )
        if answer != expected and verdict != "near_tie"
    ]


def _recall(result: CaseResult) -> float:
    return float(sum(result.measures["found"]) / sum(map(len, result.facts["expected"])))


def _add_recall(findings: Findings, system: System, by_size: BySize) -> None:
    for size, result in by_size.items():
        pairs = enumerate(zip(result.measures["found"], result.facts["expected"], strict=True))
        scores = {f"n{size}/q{number}": found / len(expected) for number, (found, expected) in pairs}
        findings.metrics[f"{system.name}.n{size}.recall_at_k"] = Metric(
            _recall(result),
            "higher",
            scores=None if system.reproducible else scores,
            label=f"{system.name}: share of the true top k, at N = {size:,}",
            percent=True,
        )


def _runs_ms(result: CaseResult) -> list[list[float]]:
    return [[elapsed / 1e6 for elapsed in run] for run in result.measures["latencies_ns"]]


def _median_range(result: CaseResult) -> tuple[float, float]:
    medians = [statistics.median(run) for run in _runs_ms(result)]
    return min(medians), max(medians)


def _add_costs(findings: Findings, system: str, by_size: BySize) -> None:
    for size, result in by_size.items():
        samples, ingest_ns = list(chain.from_iterable(_runs_ms(result))), result.measures["ingest_ns"]
        median, count = statistics.median(samples), len(samples)
        timings = {
            "latency_median_ms": Timing(median, count, "lower", _median_range(result)),
            "latency_p95_ms": Timing(stats.percentile(samples, 95), count, "lower"),
            "latency_max_ms": Timing(max(samples), count),
            "latency_mean_ms": Timing(statistics.fmean(samples), count),
            "ns_per_entry": Timing(median * 1e6 / size, count),
            "ingest_ms": Timing(statistics.median(ingest_ns) / 1e6, len(ingest_ns)),
            "size_bytes": Timing(result.measures["nbytes"], 1),
        }
        findings.timings |= {f"{system}.n{size}.{name}": timing for name, timing in timings.items()}


def _add_growth(findings: Findings, system: str, by_size: BySize) -> None:
    runs = {
        size: _growth.undisturbed(
            *(result.measures[key] for key in ("latencies_ns", "processor_ns", "slowdown"))
        )
        for size, result in by_size.items()
    }
    counts = {size: sum(map(len, result.measures["latencies_ns"])) for size, result in by_size.items()}
    overall, total = _growth.slope(runs), sum(counts.values())
    held = overall.interval is not None
    findings.timings[f"{system}.slope"] = Timing(
        overall.value,
        total,
        "lower" if held else None,
        overall.interval,
        _growth.tolerance(list(runs)) if held else None,
        f"{system}: the power of N by which a search's cost grows",
    )
    findings.timings[f"{system}.asymptotic_class"] = Timing(_growth.asymptotic_class(overall.value), total)
    if overall.value is None:
        findings.not_covered.append(f"{system}: the slope, which needs two sizes or more")
    elif overall.interval is None:
        findings.not_covered.append(
            f"{system}: the slope's interval and its check, which needs two repeats or more"
        )
    for low, high in pairwise(runs):
        step = _growth.slope({low: runs[low], high: runs[high]})
        timing = Timing(step.value, counts[low] + counts[high], interval=step.interval)
        findings.timings[f"{system}.slope_n{low}_to_n{high}"] = timing


def _add_advice(
    findings: Findings, system: str, by_size: BySize, settings: RecallCostSettings, *, exact: bool
) -> Note:
    largest = by_size[max(by_size)]
    samples, info = list(chain.from_iterable(_runs_ms(largest))), largest.measures["info"]
    advice, reason = None, "its answers are not those of an exact scan"
    slope = findings.timings[f"{system}.slope"].value
    growth = slope if isinstance(slope, float) else None
    if exact or _growth.asymptotic_class(growth) == _growth.SUPER_LINEAR:
        p95_ms, skippable = stats.percentile(samples, 95), largest.measures["skippable"]
        advice, reason = _growth.recommend(p95_ms, settings.latency_budget_ms, skippable, growth)
    findings.timings[f"{system}.recommendation"] = Timing(advice, len(samples))
    findings.info[system] = {**info, "recommendation_basis": reason}
    setup = ", ".join(f"{key} {value}" for key, value in info.items())
    return Note(f"{system} ({setup}): {advice or 'no recommendation'}; {reason}.", headline=True)


def _add_views(findings: Findings, measured: Mapping[str, BySize], settings: RecallCostSettings) -> None:
    def value(name: str) -> Cell:
        return findings.timings[name].value

    dim = next(result.measures["dim"] for by_size in measured.values() for result in by_size.values())
    cells = [(system, size, f"{system}.n{size}") for system, by_size in measured.items() for size in by_size]
    series = [
        Series(
            system,
            [(size, _growth.median(_runs_ms(result))) for size, result in by_size.items()],
            [_median_range(result) for result in by_size.values()],
        )
        for system, by_size in measured.items()
    ]
    findings.views += [
        Table(
            f"Cost of one top-{settings.top_k} recall",
            ["system", "N", *_COST_COLUMNS.values()],
            [
                [system, size, *(value(f"{key}.{name}") for name in _COST_COLUMNS)]
                for system, size, key in cells
            ],
            f"{settings.repeats} runs of {settings.queries} queries at each size, with a warm cache.",
            headline=True,
        ),
        Plot(
            "Latency against N",
            "entries",
            "median latency (ms)",
            series,
            log_x=True,
            log_y=True,
            caption="The band spans the medians of the separate runs.",
        ),
        Table(
            "Growth",
            ["system", "N", "slope", "95% interval", "class"],
            [
                row
                for system, by_size in measured.items()
                for row in _growth_rows(findings, system, list(by_size))
            ],
            "Log median on log N. Call overhead flattens the curve, and outgrowing a cache steepens it.",
            headline=True,
        ),
        Table(
            "Quality, ingestion and size",
            ["system", "N", f"recall@{settings.top_k}", "ingestion ms", "size in bytes"],
            [
                [
                    system,
                    size,
                    _percent(findings.metrics[f"{key}.recall_at_k"].value),
                    value(f"{key}.ingest_ms"),
                    value(f"{key}.size_bytes"),
                ]
                for system, size, key in cells
            ],
            f"The size is what the system reports of itself; the raw float32 is {4 * dim:,} bytes an entry.",
        ),
    ]


def _percent(share: Cell) -> Cell:
    """With enough digits that one miss does not round to 100%."""
    return f"{share:.3%}" if isinstance(share, float) else None


def _growth_rows(findings: Findings, system: str, sizes: Sequence[int]) -> list[list[Cell]]:
    spans = {f"{low:,} to {high:,}": f"slope_n{low}_to_n{high}" for low, high in pairwise(sizes)}
    rows: list[list[Cell]] = []
    for label, name in {"all": "slope", **spans}.items():
        timing = findings.timings[f"{system}.{name}"]
        slope = timing.value if isinstance(timing.value, float) else None
        interval = "{:.2f} to {:.2f}".format(*timing.interval) if timing.interval else None
        rows.append([system, label, slope, interval, _growth.asymptotic_class(slope)])
    return rows
