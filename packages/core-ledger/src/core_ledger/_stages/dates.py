"""Favouring passages from, or about, the time that the question names."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._base.times import DAY, SECOND, UNDATED, WHOLE_DAY
from core_ledger._index.layout import Mask, Rows, Scores
from core_ledger._index.view import View
from core_ledger._recall.match import Shortlist
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.calendar import Period
from core_ledger._text.dates import mentioned_periods
from core_ledger._text.traits import Trait

_WITHIN, _SOON_AFTER = 3.0, 1.5
_FADE = 14 * DAY
_PASSAGES_READ = 10
_VAGUEST_MENTION = 8 * DAY


@dataclass(frozen=True, slots=True)
class Dates:
    """People tell of a day soon after it ("last Friday") or shortly before, so the period has soft edges."""

    name: str = "dates"
    uses = frozenset({Product.TERMS})
    gives = frozenset({Product.LEADS})

    def __call__(self, state: RecallState) -> None:
        question, layout = state.question, state.view.layout
        period, days = question.period, question.time.period
        if period is None or days is None:
            return
        # A date with no time lies on the wall clock already.
        floating, dated = layout.offset == WHOLE_DAY, layout.offset != UNDATED
        early = np.where(floating, days.start, period.start) - layout.occurred_at
        late = layout.occurred_at + 1 - np.where(floating, days.end, period.end)
        within = (early <= 0) & (late <= 0) & dated
        state.leads[self.name] = np.append(_WITHIN * within + _SOON_AFTER * _closeness(late) * dated, 0)
        state.ties.append(np.flatnonzero(within))
        state.ties.append(
            np.flatnonzero((late > 0) & (late <= _FADE) & dated & (layout.traits & Trait.TIME != 0))
        )
        for row in _still_standing(state, early, (early <= 0) & (late <= _FADE)):
            early[row] = 0
            state.leads[self.name][row] = _WITHIN
            state.ties.append(np.array([row]))
        narrowness = -math.log(int(within.sum()) / len(layout) + 0.001) / 4
        wrong_side = early if question.time.bound in ("after", "since") else late
        state.signals.append(partial(_signals, state.view, days, early, late, wrong_side, narrowness))


def _still_standing(state: RecallState, early: Rows, close: Mask) -> list[int]:
    """Where nothing was said on the matter in or just after the period, the last word before it held."""
    if (match := state.match("terms")) is None or close[match.rows].any():
        return []
    rows = match.rows[early[match.rows] > 0]
    return [int(rows[np.lexsort((-rows, early[rows]))[0]])] if len(rows) else []


def _closeness(gap: Rows) -> Scores:
    fading = _FADE / (_FADE + np.maximum(gap, 0))
    closeness: Scores = (gap > 0) * fading * fading * fading
    return closeness


def _signals(
    view: View, days: Period, early: Rows, late: Rows, wrong_side: Rows, narrowness: float, best: Shortlist
) -> dict[str, Scores]:
    rows = best.rows
    dated = (view.layout.offset[rows] != UNDATED) * 1.0
    within = dated * (early[rows] <= 0) * (late[rows] <= 0)
    return {
        "dates.within": within,
        "dates.narrowly_within": within * narrowness,
        # Each counts the period itself too, so that what speaks for being near it speaks for being in it.
        "dates.soon_after": np.maximum(within, dated * _closeness(late[rows])),
        "dates.shortly_before": np.maximum(within, dated * _closeness(early[rows])),
        "dates.right_side": dated * (wrong_side[rows] <= 0),
        "dates.mentioned": _mentioning(view, days, rows, np.flatnonzero(best.has(Trait.TIME) * dated)),
    }


def _mentioning(view: View, days: Period, rows: Rows, timed: Rows) -> Scores:
    """1 for the passages whose own words, read from the day they were said, point into the period."""
    layout, timed = view.layout, timed[:_PASSAGES_READ]
    offsets = layout.offset[rows[timed]]
    said = layout.occurred_at[rows[timed]] + SECOND * offsets * (offsets != WHOLE_DAY)
    longest = max(4 * (days.end - days.start), _VAGUEST_MENTION)
    found = np.zeros(len(rows))
    found[timed] = [
        any(
            period.overlaps(days) and period.end - period.start < longest
            for period in mentioned_periods(*each)
        )
        for each in zip(view.texts(rows[timed]), said.tolist(), strict=True)
    ]
    return found
