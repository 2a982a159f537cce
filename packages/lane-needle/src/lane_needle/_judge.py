"""From evidence to gates, figures and the needle grid."""

import json
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from core_lanes import CaseResult, Findings, Gate, Metric, Plan
from core_lanes.protocols.vector import EXACT_CGA_SCAN
from core_lanes.views import Cell, Grid, Note, Table, View
from lane_needle._settings import NeedleSettings

Trial = Mapping[str, Any]

_GATES = {"identical": "identical_needle", "perturbed": "perturbed_needle", "top_k": "top_k_equality"}


@dataclass(frozen=True)
class _Record:
    """One system's evidence."""

    system: str
    settings: NeedleSettings
    facts: Mapping[int, Mapping[str, Any]]
    """By size."""

    @property
    def probes(self) -> list[str]:
        """Those that apply to the system. One with no evidence at all applies, and fails."""
        lacks_lookup = self.facts and all(facts["identical"] is None for facts in self.facts.values())
        return [probe for probe in _GATES if not (probe == "identical" and lacks_lookup)]

    def trials(self, probe: str, size: int) -> Sequence[Trial]:
        return self.facts.get(size, {}).get(probe) or []

    def share(self, probe: str, size: int) -> float | None:
        return _mean(map(_passed, self.trials(probe, size)))

    def recall_at_k(self, size: int) -> float | None:
        return _mean(
            _passed(trial) or len({*trial["answer"]} & {*trial["expected"]}) / len(trial["expected"])
            for trial in self.trials("top_k", size)
        )

    def scan_alone(self, size: int) -> float | None:
        return _mean(self.facts.get(size, {}).get("found_by_scan_alone", []))

    @property
    def claim_supported(self) -> bool:
        return all(self.share(probe, size) == 1 for probe in _GATES for size in self.settings.sizes)

    @property
    def recall_kind(self) -> str | None:
        """Stated only for a system that makes the guarantee and has not been seen to break it."""
        kept = all(self.share(probe, size) == 1 for probe in self.probes for size in self.settings.sizes)
        return EXACT_CGA_SCAN if kept and all(facts["guarantee"] for facts in self.facts.values()) else None


def judge(plan: Plan[NeedleSettings], results: Sequence[CaseResult]) -> Findings:
    findings, records = Findings(), []
    for system in plan.systems:
        own = [result for result in results if result.system == system.name]
        record = _Record(system.name, plan.settings, {result.params["size"]: result.facts for result in own})
        records.append(record)
        findings.gates += [_gate(record, probe) for probe in record.probes]
        findings.metrics |= _metrics(record)
        findings.not_covered += _not_covered(record)
        findings.info[system.name] = own[0].measures["info"] if own else {}

    published = json.loads(files("lane_needle").joinpath("published.json").read_text(encoding="utf-8"))
    findings.info["cited_not_measured"] = published
    findings.views += [_summary(records), *map(_verdict, records)] if records else []
    for record in records:
        findings.views += [
            _grid(record, probe) for probe in ("perturbed", "identical") if probe in record.probes
        ]
    findings.views += _cited(published)
    return findings


def _passed(trial: Trial) -> bool:
    return bool(trial["answer"] == trial["expected"] or trial.get("near_tie"))


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return statistics.fmean(listed) if listed else None


def _gate(record: _Record, probe: str) -> Gate:
    checked, tolerated, faults = 0, 0, []
    for size in record.settings.sizes:
        trials, share = record.trials(probe, size), record.share(probe, size)
        missed = [trial for trial in trials if not _passed(trial)]
        checked += len(trials) or 1
        if share is None:
            faults.append(f"N={size:,}: no evidence")
        elif share < record.settings.min_share:
            faults += [
                f"N={size:,}: got {miss['answer'][:10]}, expected {miss['expected'][:10]}" for miss in missed
            ]
        else:
            tolerated += len(missed)
    gate = Gate.over(_GATES[probe], checked=checked, faults=faults, unit="queries", system=record.system)
    return (
        replace(gate, detail=f"{gate.detail}; {tolerated:,} missed within min_share") if tolerated else gate
    )


def _metrics(record: _Record) -> dict[str, Metric]:
    metrics = {
        "claim_supported": Metric(record.claim_supported, "higher"),
        "recall_kind": Metric(record.recall_kind, "same" if record.recall_kind else None),
    }
    for size in record.settings.sizes:
        for probe in record.probes:
            metrics[f"n{size}.{_GATES[probe]}_rate"] = Metric(record.share(probe, size), "higher")
        metrics[f"n{size}.recall_at_k"] = Metric(record.recall_at_k(size), "higher")
        metrics[f"n{size}.identical_by_scan_alone_rate"] = Metric(record.scan_alone(size))
    return {f"{record.system}.{name}": metric for name, metric in metrics.items()}


def _not_covered(record: _Record) -> list[str]:
    gaps = []
    if "identical" not in record.probes:
        gaps.append("identical_needle, since it ranks by cga and has no exact-match lookup")
    for metric in sorted({facts["metric"] for facts in record.facts.values()} - {"cga"}):
        gaps.append(f"the exact-match lookup, since under {metric} a scan finds the identical needle")
    return [f"{record.system}: {gap}" for gap in gaps]


def _summary(records: Sequence[_Record]) -> Table:
    def percent(share: float | None) -> Cell:
        return None if share is None else f"{share:.1%}"

    rows: list[list[Cell]] = []
    for record in records:
        for size in record.settings.sizes:
            shares = [record.share(probe, size) for probe in _GATES]
            shares += [record.recall_at_k(size), record.scan_alone(size)]
            rows.append([record.system, size, *map(percent, shares)])
    top_k = records[0].settings.top_k
    return Table(
        "Needles found",
        ["system", "N", "identical", "perturbed", f"top-{top_k} equal", f"recall@{top_k}", "scan alone"],
        rows,
        "Scan alone: how often brute force, with no exact-match lookup, finds the identical needle.",
        headline=True,
    )


def _verdict(record: _Record) -> Note:
    claim = "100% on all three probes at every N" if record.claim_supported else "the claim is not supported"
    guarantee = f"; recall_kind: {record.recall_kind}" if record.recall_kind else ""
    # Dot is also what a store gets that names no metric, so it may have been held to the wrong one.
    held_to_dot = any(facts["metric"] == "dot" for facts in record.facts.values())
    hint = " It was held to the dot product; `metrics` on its factory names another."
    advice = hint if held_to_dot and not record.claim_supported else ""
    return Note(f"{record.system}: {claim}{guarantee}.{advice}", headline=True)


def _grid(record: _Record, probe: str) -> Grid:
    sizes, depths = record.settings.sizes, record.settings.depths
    return Grid(
        f"{record.system}: {probe} needle by depth",
        [f"N = {size:,}" for size in sizes],
        [f"{depth}%" for depth in depths],
        [
            [
                _mean(_passed(each) for each in record.trials(probe, size) if each["depth"] == depth)
                for depth in depths
            ]
            for size in sizes
        ],
        "The share of needles that came first, by their place in the order of arrival.",
    )


def _cited(published: Mapping[str, Any]) -> list[View]:
    entries = published["entries"]
    return [
        Table(
            "Published transformer figures: cited, not measured",
            ["model", "tokens", "figure", "source"],
            [
                [entry["model"], f"{entry['context_tokens']:,}", entry["figure"], entry["source"]]
                for entry in entries
            ],
            published["caveat"],
            headline=True,
        ),
        Note("Sources: " + " ".join(entry["url"] for entry in entries), headline=True),
    ]
