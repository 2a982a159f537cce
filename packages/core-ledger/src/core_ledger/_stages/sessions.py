"""Letting a passage borrow from its event, its session and its day."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from core_ledger._base.times import DAY
from core_ledger._index.ids import Ids, Scores, union
from core_ledger._index.view import View
from core_ledger._ranking import bm25
from core_ledger._ranking.match import HELD, Match, places_in, scaled
from core_ledger._ranking.portable import dot, exp, log
from core_ledger._ranking.shortlist import Shortlist
from core_ledger._recall.state import Product, RecallState

_WEIGHT = 2.3
_ENOUGH_SESSIONS = 10
_LEADING = 10
_NEAR_IN_TIME = 4 * DAY


@dataclass(frozen=True, slots=True)
class Sessions:
    """Scores each session that has a match as one document, and lends that score to its passages."""

    name: str = "sessions"
    needs = frozenset({Product.MATCHES})
    gives = frozenset({Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        view = state.view
        scored = [_score(view, match) for match in state.matches]
        for each in (each for each in scored if "bm25" in each.scores):
            state.scorers[self.name] = partial(_lent, view, each)
        state.features.append(partial(_features, scored))


class _Scored(NamedTuple):
    match: Match
    sessions: Ids
    """Ascending. The first is 0, which is no session's."""
    scores: dict[str, Scores]
    """For each session, and a last 0 for those with no match."""


def _score(view: View, match: Match) -> _Scored:
    of_match = view.passages.session[match.ids]
    sessions = union(of_match, np.zeros(1, np.intp))
    count, owners = len(sessions) + 1, sessions.searchsorted(of_match)
    parts, places = match.impacts.nonzero()
    cells, impacts = parts * count + owners[places], np.minimum(match.impacts[parts, places], 1)
    strongest, best = np.zeros((len(match.weights), count)), np.zeros(count)
    np.maximum.at(strongest.ravel(), cells, impacts)
    np.maximum.at(best, owners, match.scores)
    weights, scores = match.weights, dict[str, Scores](best=best)
    if match.kind == "terms":
        if view.sessions >= _ENOUGH_SESSIONS:
            # A word said often in one session and nowhere else tells much.
            weights = np.sqrt(weights * bm25.idf((strongest > HELD).sum(axis=1), view.sessions))
        frequency = np.bincount(cells, impacts, strongest.size).reshape(-1, count)
        sizes = np.append(view.counts(sessions), 0)
        scores["bm25"] = scaled(
            dot(weights, bm25.impact(frequency, sizes, view.size / view.sessions, bm25.SESSION_B))
        )
    if match.kind != "vector":
        scores["coverage"] = scaled(dot(weights, strongest))
    return _Scored(match, sessions, scores)


def _lent(view: View, scored: _Scored, ids: Ids) -> Scores:
    return _WEIGHT * scored.scores["bm25"][places_in(scored.sessions, view.passages.session[ids])]


def _features(scored: list[_Scored], best: Shortlist) -> dict[str, Scores]:
    passages, ids, features = best.view.passages, best.ids, dict[str, Scores]()
    sessions, times = passages.session[ids], passages.occurred_at[ids]
    around = np.concatenate([ids[None], best.before[:4], best.after[:4]])
    around = np.where(passages.sequence[around] == passages.sequence[ids], around, -1)
    for match, known, scores in scored:
        places = places_in(known, sessions)
        features |= {f"sessions.{match.kind}.{name}": values[places] for name, values in scores.items()}
        features[f"sessions.{match.kind}.event"] = match.score(around).max(axis=0)
    leading = best.share[:_LEADING]
    near = exp(np.abs(times - times[:_LEADING, None]) * (-1 / _NEAR_IN_TIME))
    return features | {
        "sessions.size": log(best.view.counts(sessions)) / 3,
        "sessions.fellows": np.sqrt(best.share_of_fellows(sessions)),
        "sessions.same_day": np.sqrt(best.share_of_fellows(times // DAY)),
        "sessions.near_in_time": np.sqrt(dot(leading / leading.sum(), near)),
    }
