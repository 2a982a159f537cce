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
_LABELS = {
    "identical": "identical needles found",
    "perturbed": "perturbed needles found",
    "top_k": "queries with exactly the true top k",
}


@dataclass(frozen=True)
class _Record:
    """One system's evidence."""

    system: str
    settings: NeedleSettings
    facts: Mapping[int, Mapping[str, Any]]
    found: Mapping[int, Sequence[int]]
    """Both by size. This is how many of its true top k each query got."""
    reproducible: bool

    @property
    def approximate(self) -> bool:
        """Whether it is held to `min_recall_at_k`. One that guarantees an exact scan never is."""
        guaranteed = any(facts["guarantee"] for facts in self.facts.values())
        return self.settings.min_recall_at_k is not None and not guaranteed

    @property
    def probes(self) -> list[str]:
        """Those that apply to the system. One with no evidence at all applies, and fails."""
        lacks_lookup = self.facts and all(facts["identical"] is None for facts in self.facts.values())
        return [probe for probe in _GATES if not (probe == "identical" and lacks_lookup)]

    def trials(self, probe: str, size: int) -> Sequence[Trial]:
        return self.facts.get(size, {}).get(probe) or []

    def share(self, probe: str, size: int) -> float | None:
        return _mean(map(_passed, self.trials(probe, size)))

    def recalls(self, size: int) -> list[float]:
        pairs = zip(self.found.get(size, []), self.trials("top_k", size), strict=True)
        return [found / len(trial["expected"]) for found, trial in pairs]

    def recall_at_k(self, size: int) -> float | None:
        return _mean(self.recalls(size))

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
    sizes = plan.settings.sizes_within(result.params.get("available") for result in results)
    settings = plan.settings.model_copy(update={"sizes": sizes})
    for system in plan.systems:
        own = [result for result in results if result.system == system.name]
        facts = {result.params["size"]: result.facts for result in own}
        found = {result.params["size"]: result.measures["found"] for result in own}
        record = _Record(system.name, settings, facts, found, system.reproducible)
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
    least, allowance = record.settings.min_share, "min_share"
    if record.approximate and (recall := record.settings.min_recall_at_k):
        if probe == "top_k":
            return _recall_gate(record, recall)
        least, allowance = min((least, allowance), (recall, "min_recall_at_k"))  # A needle is a top 1.
    checked, tolerated, faults = 0, 0, []
    for size in record.settings.sizes:
        trials, share = record.trials(probe, size), record.share(probe, size)
        missed = [trial for trial in trials if not _passed(trial)]
        checked += len(trials) or 1
        if share is None:
            faults.append(f"N={size:,}: no evidence")
        elif share < least:
            faults += [
                f"N={size:,}: got {miss['answer'][:10]}, expected {miss['expected'][:10]}" for miss in missed
            ]
        else:
            tolerated += len(missed)
    gate = Gate.over(_GATES[probe], checked=checked, faults=faults, unit="queries", system=record.system)
    return (
        replace(gate, detail=f"{gate.detail}; {tolerated:,} missed within {allowance}") if tolerated else gate
    )


def _recall_gate(record: _Record, least: float) -> Gate:
    recalls = {size: record.recall_at_k(size) for size in record.settings.sizes}
    faults = [
        f"N={size:,}: " + ("no evidence" if recall is None else f"{recall:.1%}, under {least:.1%}")
        for size, recall in recalls.items()
        if recall is None or round(recall, 12) < least
    ]
    return Gate.over(
        "min_recall_at_k", checked=len(recalls), faults=faults, unit="sizes", system=record.system
    )


def _metrics(record: _Record) -> dict[str, Metric]:
    def rate(size: int, probe: str, scores: Sequence[float], label: str) -> Metric:
        by_query = {f"n{size}/{probe}{number}": float(score) for number, score in enumerate(scores)}
        label = f"{record.system}: {label}, at N = {size:,}"
        paired = None if record.reproducible else by_query
        return Metric(_mean(scores), "higher", scores=paired, label=label, percent=True)

    # Where misses are allowed and vary from build to build, one of them is no regression.
    by_chance = not record.reproducible and (record.approximate or record.settings.min_share < 1)
    metrics = {
        "claim_supported": Metric(record.claim_supported, None if by_chance else "higher"),
        "recall_kind": Metric(record.recall_kind, "same" if record.recall_kind else None),
    }
    for size in record.settings.sizes:
        for probe in record.probes:
            passes = [_passed(trial) for trial in record.trials(probe, size)]
            metrics[f"n{size}.{_GATES[probe]}_rate"] = rate(size, probe, passes, _LABELS[probe])
        metrics[f"n{size}.recall_at_k"] = rate(size, "top_k", record.recalls(size), "share of the true top k")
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
    advice = hint if held_to_dot and not (record.claim_supported or record.approximate) else ""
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
