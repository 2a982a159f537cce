"""The figures, the table and the soak's timeline."""

import statistics
from collections.abc import Callable, Sequence

from core_lanes import Findings, Metric, Timing
from core_lanes.views import Cell, Plot, Series, Table
from lane_continuity._predicates import Lives, oldest_probe_cycles

_PLOTTED_POINTS = 200


def add_figures(lives: Lives, findings: Findings) -> None:
    metrics, timings = _metrics(lives), _timings(lives)
    findings.metrics |= {f"{lives.system}.{name}": metric for name, metric in metrics.items()}
    findings.timings |= {f"{lives.system}.{name}": timing for name, timing in timings.items()}
    cost = lives.cases["soak"]["cost"]
    rows: list[list[Cell]] = [
        [label, cost[key]["early"], cost[key]["late"], cost[key]["late"] / cost[key]["early"]]
        for key, label in (("turn_ms", "milliseconds"), ("turn_bytes", "bytes written"))
        if cost[key]
    ]
    if not cost["turn_bytes"]:
        findings.not_covered.append(
            f"{lives.system}: bytes written per turn, which are read from /proc/self/io"
        )
    columns = ["per turn", f"near turn {cost['window']:,}", f"after turn {lives.settings.turns:,}", "ratio"]
    caption = (
        f"Means of {cost['window']} turns, taken alternately. Reopening took {cost['reopen_ms']:.0f} ms."
    )
    findings.views += [
        Table(f"Cost of a turn: {lives.system}", columns, rows, caption, headline=True),
        *_timeline(lives),
    ]


def _metrics(lives: Lives) -> dict[str, Metric]:
    reboot, kills = lives.cases["reboot"], lives.cases["kills"]
    recalls = [found for probe in reboot["probes"] for found in probe["found"].values()]
    metrics = {
        "turns": Metric(lives.settings.turns),
        "first_divergence": Metric(lives.first_divergence(reboot["steps"])),
        "kills": Metric(kills["kills"]),
        "committed_turns_lost": Metric(
            sum(max(0, r["returned"] - r["recovered"]) for r in kills["restarts"]), "lower"
        ),
        "distinct_replies": Metric(
            len({step["reply"] for step in lives.unbroken.values() if "reply" in step})
        ),
    }
    if (tools := lives.cases["tools"])["tool_cut_points"]:
        turns = [*tools["cuts"].values(), *tools["turns"]]
        metrics["tool_calls_repeated"] = Metric(sum(turn["runs"] > 1 for turn in turns), "lower")
    if recalls:
        metrics["probe_recall"] = Metric(sum(recalls) / len(recalls), "higher")
        metrics["probe_reprojection_cycles_max"] = Metric(oldest_probe_cycles(lives))
    if "entries" in lives.cases["soak"]["can"]:
        metrics["vault_entries"] = Metric(lives.cases["soak"]["steps"][-1]["entries"])
    for name in ("anchor_distance", "movement"):
        if name in lives.series:
            metrics[f"{name}_median"] = Metric(statistics.median(lives.series[name]))
    return metrics


def _timings(lives: Lives) -> dict[str, Timing]:
    cost, kills, turns = lives.cases["soak"]["cost"], lives.cases["kills"], lives.settings.turns
    empty, _, end = lives.cases["reboot"]["disk_bytes"]
    timings = {
        "reopen_ms": Timing(cost["reopen_ms"], cost["reopenings"], "lower"),
        "recovery_after_last_kill_ms": Timing(kills["last_recovery_ms"], 1),
        "kills_between_commit_and_return": Timing(
            sum(restart["recovered"] > restart["returned"] for restart in kills["restarts"]), kills["kills"]
        ),
        "disk_bytes_per_turn": Timing((end - empty) / turns, turns, "lower"),
        "peak_memory_bytes": Timing(max(lives.series.get("peak_memory_bytes", ()), default=None), 1),
    }
    if "condition" in lives.series:
        # As text, since the scorecard rounds a float to six decimals.
        timings["versor_condition_max"] = Timing(f"{max(lives.series['condition']):.1e}", turns)
    for key, name in (("turn_ms", "turn_mean_ms"), ("turn_bytes", "turn_bytes_written")):
        if means := cost[key]:
            timings |= {f"{name}.{age}": Timing(mean, cost["window"], "lower") for age, mean in means.items()}
            timings[f"{name}.late_to_early"] = Timing(means["late"] / means["early"], cost["window"], "lower")
    return timings


def _timeline(lives: Lives) -> list[Plot]:
    def line(
        label: str, name: str, summary: Callable[[Sequence[float]], float], unit: float = 1
    ) -> list[Series]:
        if not (values := lives.series.get(name)):
            return []
        stride = -(-len(values) // _PLOTTED_POINTS)
        points = [
            (at + 1.0, summary(values[at : at + stride]) / unit) for at in range(0, len(values), stride)
        ]
        return [Series(label, points)]

    median = statistics.median
    charts = {
        ("field", "distance"): line("to the anchor", "anchor_distance", median)
        + line("moved", "movement", median),
        ("time", "milliseconds a turn"): line("median", "ms", median),
        ("memory", "peak MiB"): line("process", "peak_memory_bytes", max, 2**20),
    }
    marks = [(lives.settings.reboot, "reboot")]
    caption = "The unbroken life. The mark is where the life that is compared with it reboots."
    return [
        Plot(f"Soak timeline, {topic}: {lives.system}", "turn", unit, series, marks=marks, caption=caption)
        for (topic, unit), series in charts.items()
        if series
    ]
