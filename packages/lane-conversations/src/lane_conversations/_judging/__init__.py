"""From evidence to gates, figures and views."""

from collections.abc import Iterator, Sequence

from core_lanes import CaseResult, Findings, Plan
from core_lanes.tokens import ESTIMATE
from core_lanes.views import Note, Table
from lane_conversations._judging.answers import add_answers, official_gaps
from lane_conversations._judging.figures import add_figures, counts
from lane_conversations._judging.gates import add_gates
from lane_conversations._judging.tally import RECALL, Dataset, Entrant, tally
from lane_conversations._judging.views import dataset_views
from lane_conversations._settings import FULL_HISTORY, ORACLE, Settings

_SAMPLE_NOTE = (
    "No --data was given, so this ran on a small model-written sample. It shows that a system works, "
    "not how well: `core-lanes data fetch locomo` gets real conversations."
)
_BASIS_NOTES = {
    "cited": "it rewrites what it stores, so it is scored by the source ids that it cites: an upper bound",
    "uncited": "not comparable: it rewrites what it stores and cites no source ids",
    "undeclared": "not comparable: its contexts hold almost no source text",
}


def judge(plan: Plan[Settings], results: Sequence[CaseResult]) -> Findings:
    settings = plan.settings
    unit = "tokens_estimated" if settings.tokenizer == ESTIMATE else "tokens_exact"
    reproducible = {ORACLE, *(system.name for system in plan.systems if system.reproducible)}
    datasets = tally(results, [system.name for system in plan.systems])
    findings = Findings(not_covered=list(_not_covered(plan, datasets)))
    findings.info["data"] = {
        dataset.name: {
            "file": dataset.cases[0].params["file"],
            "format": dataset.format,
            "fitted_on_it": {each.name: each.fitted for each in dataset.systems if each.fitted is not None},
        }
        for dataset in datasets
    }
    if not plan.data:
        findings.info["note"] = _SAMPLE_NOTE
        findings.views.append(Note(_SAMPLE_NOTE, headline=True))
    add_gates(findings, datasets, settings)
    for dataset in datasets:
        add_figures(findings, dataset, settings, unit, reproducible)
        findings.views.extend(dataset_views(dataset, settings, unit))
    if settings.reader:
        add_answers(findings, datasets, plan, unit)
    findings.views.append(_data_table(datasets))
    return findings


def _not_covered(plan: Plan[Settings], datasets: Sequence[Dataset]) -> Iterator[str]:
    settings = plan.settings
    if not plan.data:
        yield "real conversations: no --data was given, so a model-written sample stands in"
    if not settings.reader:
        yield "answer quality: no reader is set (reader.url, reader.model)"
    if settings.max_conversations:
        yield f"conversations after the first {settings.max_conversations:,} of each file: max_conversations"
    if settings.max_questions:
        yield f"questions beyond {settings.max_questions:,} in each conversation: max_questions"
    if not any(name != ORACLE for dataset in datasets for name in dataset.entrants):
        yield "every gate of the lane: no system ran"
    for dataset in datasets:
        if not dataset.task.quoted:
            yield (
                f"recall on {dataset.name}, and the gates on it: it has no gold evidence and its answers "
                "do not stand in its text, so only a reader can score it"
            )
        elif RECALL not in dataset.measures:
            yield f"evidence recall on {dataset.name}: no question has gold evidence"
        yield from official_gaps(dataset, settings)
        for entrant in dataset.systems:
            yield from (f"{entrant.name} on {dataset.name}: {gap}" for gap in _gaps(dataset, entrant))


def _gaps(dataset: Dataset, entrant: Entrant) -> Iterator[str]:
    if RECALL in dataset.measures and entrant.basis in _BASIS_NOTES:
        yield _BASIS_NOTES[entrant.basis]
    longest = max(case.facts["ingested_tokens"] for case in entrant.cases)
    if entrant.name == FULL_HISTORY and longest > min(entrant.budgets):
        yield f"the whole history, of up to {longest:,} tokens; a smaller budget holds its newest part"
    if dataset.format in ("locomo", "longmemeval") and not entrant.control and not entrant.cites:
        yield "official retrieval metrics need a ranking; return a Context with items, best first"
    if left_out := entrant.official_left_out:
        yield f"{', '.join(left_out)}: its rankings in {entrant.budgets[-1]:,} tokens are too short"
    if entrant.is_held and entrant.stored and entrant.stored_bytes is None:
        yield "its size on disk: it left no file in `folder`"


def _data_table(datasets: Sequence[Dataset]) -> Table:
    rows = [
        [
            dataset.name,
            dataset.cases[0].params["file"],
            ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in counts(dataset)),
        ]
        for dataset in datasets
    ]
    return Table("Data", ["data set", "file", "what was read, repaired and left out"], rows)
