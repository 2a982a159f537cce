"""Letting a passage borrow from its event, its session and its day."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._base.times import DAY
from core_ledger._index.layout import Layout, Scores
from core_ledger._recall.match import Match, Shortlist, idf, scaled
from core_ledger._recall.state import Product, RecallState

_LEAD = 2.3
_K1, _B = 1.2, 0.6
_ENOUGH_SESSIONS = 10
_LEADING = 10
_NEAR_IN_TIME = 4 * DAY


@dataclass(frozen=True, slots=True)
class Sessions:
    """Scores each session as one document, and lends that score to its passages."""

    name: str = "sessions"
    needs = frozenset({Product.MATCHES})
    gives = frozenset({Product.LEADS})

    def __call__(self, state: RecallState) -> None:
        layout, by_session = state.view.layout, dict[str, Scores]()
        for match in state.matches:
            by_session |= _scores(layout, match)
        if "sessions.terms.bm25" in by_session:
            state.leads[self.name] = np.append((_LEAD * by_session["sessions.terms.bm25"])[layout.session], 0)
        state.signals.append(partial(_signals, tuple(state.matches), by_session))


def _scores(layout: Layout, match: Match) -> dict[str, Scores]:
    count, sessions = len(layout.session_terms), layout.session[match.rows]
    cells, strengths = match.parts * count + sessions, np.minimum(match.strengths, 1)
    strongest, best = np.zeros((len(match.weights), count)), np.zeros(count)
    np.maximum.at(strongest.ravel(), cells, strengths)
    np.maximum.at(best, sessions, match.score[match.rows])
    weights, scores = match.weights, dict[str, Scores](best=best)
    if match.kind == "terms":
        if count >= _ENOUGH_SESSIONS:
            # A word said often in one session and nowhere else tells much.
            weights = np.sqrt(weights * idf((strongest > 0.6).sum(axis=1), count))
        frequency = np.bincount(cells, strengths, strongest.size).reshape(-1, count)
        length = 1 - _B + _B * layout.session_terms / max(1.0, layout.session_terms.mean())
        scores["bm25"] = scaled(weights @ (frequency / (frequency + _K1 * length)))
    if match.kind != "vector":
        scores["coverage"] = scaled(weights @ strongest)
    return {f"sessions.{match.kind}.{name}": values for name, values in scores.items()}


def _signals(matches: tuple[Match, ...], by_session: dict[str, Scores], best: Shortlist) -> dict[str, Scores]:
    layout, rows = best.layout, best.rows
    sessions, times = layout.session[rows], layout.occurred_at[rows]
    signals = {name: values[sessions] for name, values in by_session.items()}
    around = np.vstack([rows, best.before[:4], best.after[:4]])
    in_event = layout.sequence[around] == layout.sequence[rows]
    for match in matches:
        signals[f"sessions.{match.kind}.event"] = (match.score[around] * in_event).max(axis=0)
    leading = best.share[:_LEADING]
    near = np.exp(-np.abs(times - times[:_LEADING, None]) / _NEAR_IN_TIME)
    return signals | {
        "sessions.size": np.log(layout.session_passages[sessions]) / 3,
        "sessions.fellows": np.sqrt(best.share_of_fellows(sessions)),
        "sessions.same_day": np.sqrt(best.share_of_fellows(times // DAY)),
        "sessions.near_in_time": np.sqrt(leading @ near / leading.sum()),
    }
