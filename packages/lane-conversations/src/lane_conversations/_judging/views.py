"""The tables, plots and misses of one data set."""

from collections.abc import Iterator
from itertools import chain

from core_lanes.stats import percentile
from core_lanes.views import Cell, Note, Plot, Series, Table, View
from lane_conversations._judging.cells import NOTHING, percent, with_interval
from lane_conversations._judging.figures import CONVERSATIONS_LISTED
from lane_conversations._judging.tally import (
    ANSWER,
    RECALL,
    STALE,
    STATED,
    TITLES,
    WHOLE_TURNS,
    WITH_DATE,
    WITH_SPEAKER,
    Dataset,
    Entrant,
    mean_of,
)
from lane_conversations._settings import FULL_HISTORY, NO_MEMORY, Settings

_UNITS = {"tokens_estimated": "estimated tokens (characters / 4)", "tokens_exact": "exact tokens"}
_INTERVALS = "Intervals are 95%, over whole conversations."


def dataset_views(dataset: Dataset, settings: Settings, unit: str) -> Iterator[View]:
    if not dataset.measures:
        return
    for measure in dataset.measures:
        yield _by_budget(dataset, measure, _UNITS[unit])
    if dataset.has_stale:
        yield _by_budget(dataset, STALE, _UNITS[unit])
    yield from _about_systems(dataset)
    if len(dataset.budgets) > 1:
        yield _plot(dataset, _UNITS[unit])
    tables = [
        _leads(dataset, settings),
        _leads_by_conversation(dataset, settings),
        _framing(dataset),
        _by_type(dataset),
        _tokens_needed(dataset, settings, _UNITS[unit]),
        _official(dataset),
        _ablations(dataset),
        _costs(dataset),
    ]
    yield from (table for table in tables if table.rows and len(table.columns) > 1)


def _label(entrant: Entrant, measure: str) -> str:
    if entrant.bounded(measure):
        return f"{entrant.label} (upper bound)"
    if measure != ANSWER and entrant.basis in ("uncited", "undeclared"):
        return f"{entrant.label} (not comparable)"
    return entrant.label


def _about_systems(dataset: Dataset) -> Iterator[Note]:
    systems = dataset.systems
    kinds = {
        f"Fitted on {dataset.name}, or on a part of it": [each for each in systems if each.fitted],
        f"Not fitted on {dataset.name}": [each for each in systems if each.fitted is False],
        "The same contexts from two builds": [each for each in systems if each.steady],
        "Different contexts from two builds": [each for each in systems if each.steady is False],
    }
    if said := [f"{kind}: {', '.join(each.name for each in own)}." for kind, own in kinds.items() if own]:
        yield Note(" ".join(said), headline=True)


def _by_budget(dataset: Dataset, measure: str, unit: str) -> Table:
    rows = [
        [
            _label(entrant, measure),
            *(
                with_interval(entrant.estimate(measure, budget))
                if budget == dataset.headline
                else percent(entrant.mean(measure, budget))
                for budget in dataset.budgets
            ),
        ]
        for entrant in dataset.systems
        if measure != STALE or not entrant.control
    ]
    return Table(
        f"{dataset.name}: {TITLES[measure]}, %{' (lower is better)' if measure == STALE else ''}",
        ["system", *(f"{budget:,}" for budget in dataset.budgets)],
        rows,
        f"{dataset.kinds(measure).total():,} questions, by budget in {unit}. {_INTERVALS}",
        headline=measure != WHOLE_TURNS,
    )


def _plot(dataset: Dataset, unit: str) -> Plot:
    measure, series = dataset.measures[0], []
    for entrant in dataset.systems:
        estimates = {budget: entrant.estimate(measure, budget) for budget in entrant.budgets}
        points = [(budget, 100 * each.value) for budget, each in estimates.items() if each.value is not None]
        band = [
            (100 * each.interval[0], 100 * each.interval[1]) for each in estimates.values() if each.interval
        ]
        # The other controls lie along the edges, and would only squeeze the curves.
        if points and entrant.name not in (NO_MEMORY, FULL_HISTORY):
            banded = len(band) == len(points) and not entrant.control
            series.append(Series(_label(entrant, measure), points, band if banded else None))
    title = f"{dataset.name}: {'recall' if measure == RECALL else 'answer in the context'} by budget"
    return Plot(title, f"budget, {unit}", f"{TITLES[measure]}, %", series, log_x=True, caption=_INTERVALS)


def _comparable_pairs(dataset: Dataset, settings: Settings) -> list[tuple[Entrant, Entrant]]:
    measure = dataset.measures[0]
    return [
        (entrant, other)
        for entrant, other in dataset.pairs(settings.baselines)
        if entrant.bounded(measure) == other.bounded(measure)
        and entrant.leads_by_conversation(other, measure, dataset.headline)
    ]


def _leads(dataset: Dataset, settings: Settings) -> Table:
    measure, rows = dataset.measures[0], []
    for entrant, other in _comparable_pairs(dataset, settings):
        leads = entrant.leads_by_conversation(other, measure, dataset.headline).values()
        ahead, behind = sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads)
        lead = with_interval(entrant.lead(other, measure, dataset.headline), signed=True)
        rows.append([entrant.label, other.label, lead, f"{ahead} / {len(leads) - ahead - behind} / {behind}"])
    title = f"{dataset.name}: lead at {dataset.headline:,} tokens, points"
    columns = ["system", "over", "paired lead", "conversations ahead / level / behind"]
    return Table(title, columns, rows, headline=True)


def _leads_by_conversation(dataset: Dataset, settings: Settings) -> Table:
    leads = {
        f"{entrant.label} over {other.label}": entrant.leads_by_conversation(
            other, dataset.measures[0], dataset.headline
        )
        for entrant, other in _comparable_pairs(dataset, settings)
    }
    names = sorted(set(chain.from_iterable(leads.values())))
    rows = [
        [name, *(f"{each[name] * 100:+.1f}" if name in each else NOTHING for each in leads.values())]
        for name in (names if len(names) <= CONVERSATIONS_LISTED else ())
    ]
    title = f"{dataset.name}: lead in each conversation at {dataset.headline:,} tokens, points"
    return Table(title, ["conversation", *leads], rows)


def _framing(dataset: Dataset) -> Table:
    entrants, budget = [each for each in dataset.systems if not each.control], dataset.headline
    measures = [
        each
        for each in (WITH_SPEAKER, WITH_DATE, STATED)
        if any(one.clusters(each, budget) for one in entrants)
    ]
    rows = [[one.label, *(percent(one.mean(each, budget)) for each in measures)] for one in entrants]
    title = f"{dataset.name}: what a reader can tell at {budget:,} tokens, %"
    return Table(title, ["system", *map(TITLES.__getitem__, measures)], rows, headline=True)


def _by_type(dataset: Dataset) -> Table:
    measure = dataset.measures[0]
    entrants = [entrant for entrant in dataset.systems if not entrant.control]
    rows = [
        [
            kind,
            f"{count:,}",
            *(with_interval(each.estimate(measure, dataset.headline, kind)) for each in entrants),
        ]
        for kind, count in dataset.kinds(measure).items()
    ]
    title = f"{dataset.name}: {TITLES[measure]} by type of question at {dataset.headline:,} tokens, %"
    return Table(title, ["type", "questions", *(_label(each, measure) for each in entrants)], rows)


def _tokens_needed(dataset: Dataset, settings: Settings, unit: str) -> Table:
    def cell(entrant: Entrant, target: float) -> str:
        tokens = entrant.tokens_to_reach(target)
        if tokens is None:
            return "not reached"
        return f"{'at most ' if (entrant.mean(RECALL, entrant.budgets[0]) or 0) >= target else ''}{tokens:,}"

    rows = [
        [entrant.label, *(cell(entrant, target) for target in settings.recall_targets)]
        for entrant in dataset.systems
        if RECALL in dataset.measures and entrant.basis == "verbatim" and not entrant.control
    ]
    columns = ["system", *(f"{target * 100:g}%" for target in settings.recall_targets)]
    caption = f"Mean size of context in {unit}, interpolated between the budgets."
    return Table(f"{dataset.name}: tokens to reach a recall", columns, rows, caption)


def _official(dataset: Dataset) -> Table:
    entrants = [entrant for entrant in dataset.systems if entrant.official]
    names = dict.fromkeys(name for entrant in entrants for name in entrant.official)
    rows = [[name, *(percent(mean_of(each.official.get(name, {}))) for each in entrants)] for name in names]
    caption = (
        f"Over the sources cited within {dataset.budgets[-1]:,} tokens, in the system's order. "
        "These credit a citation, however little of the turn is quoted. "
        "A k beyond a ranking's length is left out."
    )
    columns = ["metric", *(each.label for each in entrants)]
    return Table(f"{dataset.name}: official retrieval metrics, %", columns, rows, caption)


def _ablations(dataset: Dataset) -> Table:
    measure, budget = dataset.measures[0], dataset.headline
    rows = [
        [
            _label(variant, measure),
            percent(variant.mean(measure, budget)),
            with_interval(variant.lead(whole, measure, budget), signed=True),
        ]
        for variant, whole in dataset.ablations()
    ]
    columns = ["variant", f"{TITLES[measure]}, %", "paired change, points"]
    return Table(f"{dataset.name}: ablations at {budget:,} tokens", columns, rows, _INTERVALS)


def _costs(dataset: Dataset) -> Table:
    entrants = [each for each in dataset.systems if not each.control and each.latencies_ms]
    columns = ["system", "queries", "latency, median ms", "latency, p95 ms", "ingestion, s", "on disk, MB"]
    rows: list[list[Cell]] = [
        [
            each.name,
            len(each.latencies_ms),
            percentile(each.latencies_ms, 50),
            percentile(each.latencies_ms, 95),
            each.ingest_seconds,
            "unknown" if each.stored_bytes is None else each.stored_bytes / 1e6,
        ]
        for each in entrants
    ]
    for phase in ("ingestion", "maintenance", "retrieval"):
        if any(spent := [each.model_tokens(phase) for each in entrants]):
            columns.append(f"model tokens, {phase}")
            rows = [[*row, tokens] for row, tokens in zip(rows, spent, strict=True)]
    caption = f"Queries are at {dataset.headline:,} tokens; the rest is summed over conversations."
    return Table(f"{dataset.name}: cost", columns, rows, caption, headline=True)
