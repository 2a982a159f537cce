"""From first-stage scores and features to one ranked list of candidates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from core_ledger._index.ids import Ids, Scores, among
from core_ledger._index.view import View
from core_ledger._ranking.match import best_places, first_equal, scaled
from core_ledger._ranking.portable import dot, log
from core_ledger._ranking.ranker import fitted_ranker
from core_ledger._ranking.shortlist import Shortlist
from core_ledger._recall.matched import matched
from core_ledger._recall.state import Candidate, Product, RecallState

SHORTLIST = 200

_LEADING = 8
_COPIES_SHORTLISTED = 3
# The network was fitted on full shortlists. Among a handful of passages, the first-stage scores know better.
_TRUSTED_SIZE = 100
_FEWEST_CANDIDATES = 24
_CHARACTERS_PER_TOKEN = 5
_LARGEST_BUDGET = 2**40
_RANK_OFFSET = 60
_LOG_RANKS = log(np.arange(SHORTLIST) + 1) / 3


@dataclass(frozen=True, slots=True)
class Fusion:
    """Adds up the first-stage scores, and has a fitted network look again at the best 200 passages."""

    ranker: Callable[[Mapping[str, Scores]], Scores] | None = None
    """From the shortlist's features to a correction for each of its passages; by default the fitted one."""
    name: str = "fusion"
    needs = frozenset({Product.SCORES})
    uses = frozenset({Product.PATHS})
    gives = frozenset({Product.CANDIDATES})

    def __call__(self, state: RecallState) -> None:
        ids, parts = _first_stage(state)
        if len(ids):
            best = Shortlist(state.view, ids[:SHORTLIST], sum(parts.values(), np.zeros(1))[:SHORTLIST])
            features, correction = _own_features(best), np.zeros(len(ids))
            for more in state.features:
                features |= more(best)
            found = (self.ranker or fitted_ranker(state.embedded is not None))(features)
            found = (found - found[:_LEADING].mean()) * min(1, len(ids) / _TRUSTED_SIZE)
            correction[:SHORTLIST], correction[SHORTLIST:] = found, found.min()
            _propose(state, ids, parts | {self.name: correction})
        _add_claims(state)


@dataclass(frozen=True, slots=True)
class RankFusion:
    """Reciprocal-rank fusion with equal weights: each stage ranks the passages by its first-stage score."""

    name: str = "fusion"
    needs = frozenset({Product.SCORES})
    uses = frozenset({Product.PATHS})
    gives = frozenset({Product.CANDIDATES})

    def __call__(self, state: RecallState) -> None:
        ids, parts = _first_stage(state)
        for name, scores in parts.items():
            better = first_equal(np.rint(scores * -1e6).astype(np.intp))
            parts[name] = (scores >= 1e-6) * 4 * _RANK_OFFSET / (_RANK_OFFSET + 1 + better)
        _propose(state, ids, parts)
        _add_claims(state)


def _first_stage(state: RecallState) -> tuple[Ids, dict[str, Scores]]:
    """The matching passages, best first, with each stage's scores. No budget changes the first 200."""
    view = state.view
    ids = matched(state) if state.scorers else np.empty(0, np.intp)
    parts = {name: score(ids) for name, score in state.scorers.items()}
    order = best_places(sum(parts.values(), np.zeros(len(ids))), len(ids))
    if (
        len(ids) >= SHORTLIST
        and 2 * np.count_nonzero(_earlier_copies(view, ids[order[:SHORTLIST]])) > SHORTLIST
    ):
        # Copies must not fill the shortlist.
        order = order[(_earlier_copies(view, ids[order]) >= _COPIES_SHORTLISTED).argsort(kind="stable")]
    if len(ids) > SHORTLIST and len(state.reserved):
        is_in = among(ids[order], state.reserved)
        is_in |= (~is_in).cumsum() <= SHORTLIST - is_in.sum()
        order = np.concatenate([order[is_in], order[~is_in]])
    order = order[: max(SHORTLIST, state.request.depth)]
    return ids[order], {name: scores[order] for name, scores in parts.items()}


def _earlier_copies(view: View, ids: Ids) -> Ids:
    """For each passage, how many before it seem to have the same words."""
    values = view.passages.length[ids] << 16 | view.passages.wording[ids]
    order, counts = values.argsort(kind="stable"), np.empty(len(values), np.intp)
    counts[order] = np.arange(len(values)) - values[order].searchsorted(values[order])
    return counts


def _own_features(best: Shortlist) -> dict[str, Scores]:
    """How a passage stands to the leading ones."""
    ids, sessions = best.ids, best.view.passages.session[best.ids]
    leading, share, likeness = ids[:_LEADING, None], best.share[:_LEADING], best.bags.likeness(_LEADING)
    elsewhere = likeness * (sessions != sessions[:_LEADING, None]) * (share / share[0])[:, None]
    order, later, recency = ids.argsort(), np.empty(len(ids)), np.empty(len(ids))
    later[order], recency[order] = 1 - best.share[order].cumsum(), np.arange(len(ids)) / len(ids)
    return {
        "fusion.margin": (best.scores - best.scores.max()) / 3,
        "fusion.rank": _LOG_RANKS[: len(ids)],
        "fusion.like_the_best": scaled(dot(share, likeness)),
        "fusion.follows_a_like": (elsewhere * (ids > leading)).max(axis=0),
        "fusion.precedes_a_like": (elsewhere * (ids < leading)).max(axis=0),
        "fusion.better_later": later,
        "fusion.recency": recency,
    }


def _propose(state: RecallState, ids: Ids, parts: Mapping[str, Scores]) -> None:
    """Make candidates of the best passages, enough to fill the budget."""
    view, request = state.view, state.request
    table = np.array(list(parts.values())).reshape(len(parts), len(ids)).round(6)
    total = table.sum(axis=0).round(6)
    order = np.lexsort((-ids, -total))
    if not request.hits:
        # Copies take no room: all but one will give way.
        sizes = view.passages.end[ids[order]] - view.passages.start[ids[order]]
        characters = np.cumsum(sizes * (_earlier_copies(view, ids[order]) == 0))
        to_fill = int(characters.searchsorted(_CHARACTERS_PER_TOKEN * min(request.budget, _LARGEST_BUDGET)))
        order = order[: _FEWEST_CANDIDATES + to_fill]
    event_ids = view.passages.sequence[ids[order]] + view.namespace.first_id
    own_parts = (dict(zip(parts, values, strict=True)) for values in table.T[order].tolist())
    state.candidates += map(
        Candidate, ids[order].tolist(), event_ids.tolist(), total[order].tolist(), own_parts
    )


def _add_claims(state: RecallState) -> None:
    if state.paths:
        best_of_text = max((candidate.score for candidate in state.candidates), default=0.0)
        for row, score, stage in state.claims.put_forward(state.paths, best_of_text):
            state.admit(row, score, stage)
