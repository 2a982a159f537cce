"""From leads and signals to one ranked list of candidates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from core_ledger._index.layout import Layout, Rows, Scores
from core_ledger._recall.match import Shortlist, scaled
from core_ledger._recall.ranker import fitted_ranker
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._recall.ties import tied_rows

SHORTLIST = 200

_LEADING = 8
_COPIES_SHORTLISTED, _SEARCHED_FOR_COPIES = 3, 20_000
# The network was fitted on full shortlists. Among a handful of passages, the leads know better.
_TRUSTED_SIZE = 100
_FEWEST_CANDIDATES = 24
_CHARACTERS_PER_TOKEN = 5
_LARGEST_BUDGET = 2**40
_RANK_OFFSET = 60


@dataclass(frozen=True, slots=True)
class Fusion:
    """Adds up the leads, and has a fitted network take a second look at the best 200 passages."""

    ranker: Callable[[Mapping[str, Scores]], Scores] | None = None
    """From the shortlist's signals to a correction for each of its passages; by default the fitted one."""
    name: str = "fusion"
    needs = frozenset({Product.LEADS})
    uses = frozenset({Product.PATHS})
    gives = frozenset({Product.CANDIDATES})

    def __call__(self, state: RecallState) -> None:
        lead = state.total_lead()
        if len(rows := _best_tied(state, lead)):
            best, correction = (
                Shortlist(state.view.layout, rows[:SHORTLIST], lead[rows[:SHORTLIST]]),
                np.zeros(len(rows)),
            )
            signals = _own_signals(best)
            for more in state.signals:
                signals |= more(best)
            found = (self.ranker or fitted_ranker(state.embedded is not None))(signals)
            found = (found - found[:_LEADING].mean()) * min(1, len(rows) / _TRUSTED_SIZE)
            correction[:SHORTLIST], correction[SHORTLIST:] = found, found.min()
            parts = {name: values[rows] for name, values in state.leads.items()}
            _propose(state, rows, parts | {self.name: correction})
        _add_claims(state)


@dataclass(frozen=True, slots=True)
class RankFusion:
    """Reciprocal-rank fusion with equal weights: each stage ranks the passages by its lead."""

    name: str = "fusion"
    needs = frozenset({Product.LEADS})
    uses = frozenset({Product.PATHS})
    gives = frozenset({Product.CANDIDATES})

    def __call__(self, state: RecallState) -> None:
        rows, parts = _best_tied(state, state.total_lead()), {}
        for name, lead in state.leads.items():
            rounded = -lead[rows].round(6)
            better = np.sort(rounded).searchsorted(rounded)
            parts[name] = (rounded < 0) * 4 * _RANK_OFFSET / (_RANK_OFFSET + 1 + better)
        _propose(state, rows, parts)
        _add_claims(state)


def _best_tied(state: RecallState, lead: Scores) -> Rows:
    """The passages that are tied to the question, by their leads. No budget changes the shortlist."""
    if not state.leads:
        return np.empty(0, np.intp)
    request, layout = state.request, state.view.layout
    count = max(SHORTLIST, min(request.budget, _LARGEST_BUDGET) // 4, 8 * request.hits)
    scores = (lead + 100) * tied_rows(state)
    rows = state.best_rows(scores, count)
    if (
        len(rows) >= SHORTLIST
        and 2 * np.count_nonzero(_earlier_alike(_outlines(layout, rows[:SHORTLIST]))) > SHORTLIST
    ):
        # Copies must not fill the shortlist.
        rows = state.best_rows(scores, max(count, _SEARCHED_FOR_COPIES))
        keys, sizes = layout.term_keys(rows)
        copies = _earlier_alike(np.bincount(np.repeat(np.arange(len(rows)), sizes), keys, len(rows)))
        rows = rows[np.argsort(copies >= _COPIES_SHORTLISTED, kind="stable")][:count]
    return rows


def _outlines(layout: Layout, rows: Rows) -> Rows:
    """Equal for copies of a passage, and for few others."""
    return (layout.end[rows] - layout.start[rows]) * 1024 + layout.terms[rows]


def _earlier_alike(values: Rows) -> Rows:
    """For each value, how many before it are the same."""
    order, counts = values.argsort(kind="stable"), np.empty(len(values), np.intp)
    counts[order] = np.arange(len(values)) - values[order].searchsorted(values[order])
    return counts


def _own_signals(best: Shortlist) -> dict[str, Scores]:
    """How a passage stands to the leading ones."""
    rows, layout = best.rows, best.layout
    leading, share = rows[:_LEADING, None], best.share[:_LEADING]
    likeness = best.bags.likeness(_LEADING)
    elsewhere = likeness * (layout.session[rows] != layout.session[leading]) * (share / share[0])[:, None]
    order = rows.argsort()
    later = np.empty(len(rows))
    later[order] = 1 - best.share[order].cumsum()
    return {
        "fusion.margin": (best.lead - best.lead.max()) / 3,
        "fusion.rank": np.log1p(np.arange(len(rows))) / 3,
        "fusion.like_the_best": scaled(share @ likeness),
        "fusion.follows_a_like": (elsewhere * (rows > leading)).max(axis=0),
        "fusion.precedes_a_like": (elsewhere * (rows < leading)).max(axis=0),
        "fusion.better_later": later,
        "fusion.recency": rows / len(layout),
    }


def _propose(state: RecallState, rows: Rows, parts: Mapping[str, Scores]) -> None:
    """Make candidates of the best rows, enough to fill the budget."""
    layout, request = state.view.layout, state.request
    table = np.array(list(parts.values())).reshape(len(parts), len(rows)).round(6)
    total = table.sum(axis=0).round(6)
    order = np.lexsort((-rows, -total))
    if not request.hits:
        # Copies take no room: all but one will give way.
        lengths = layout.end[rows[order]] - layout.start[rows[order]]
        characters = np.cumsum(lengths * (_earlier_alike(_outlines(layout, rows[order])) == 0))
        to_fill = int(characters.searchsorted(_CHARACTERS_PER_TOKEN * min(request.budget, _LARGEST_BUDGET)))
        order = order[: _FEWEST_CANDIDATES + to_fill]
    event_ids = layout.sequence[rows[order]] + state.view.namespace.first_id
    own_parts = (dict(zip(parts, values, strict=True)) for values in table.T[order].tolist())
    state.candidates += map(
        Candidate, rows[order].tolist(), event_ids.tolist(), total[order].tolist(), own_parts
    )


def _add_claims(state: RecallState) -> None:
    if state.paths:
        best_of_text = max((candidate.score for candidate in state.candidates), default=0.0)
        for row, score, stage in state.claims.put_forward(state.paths, best_of_text):
            state.admit(row, score, stage)
