"""Favouring passages from, or about, the time that the question names."""

from dataclasses import dataclass

import numpy as np

from core_ledger._base.times import DAY, SECOND, UNDATED, WHOLE_DAY
from core_ledger._index.ids import Ids, Mask, Scores
from core_ledger._index.view import View
from core_ledger._ranking.match import Match
from core_ledger._ranking.portable import log
from core_ledger._ranking.shortlist import Shortlist
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.calendar import Period
from core_ledger._text.dates import mentioned_periods
from core_ledger._text.traits import Trait

_WITHIN, _SOON_AFTER = 3.0, 1.5
_FADE = 14 * DAY
_EVENTS_SOON_AFTER = 1000
_PASSAGES_READ = 10
_VAGUEST_MENTION = 8 * DAY


@dataclass(frozen=True, slots=True)
class Dates:
    """People tell of a day soon after it ("last Friday") or shortly before, so the period has soft edges."""

    name: str = "dates"
    uses = frozenset({Product.TERMS})
    gives = frozenset({Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        question, view = state.question, state.view
        if question.period is None or question.time.period is None:
            return
        when = _When(view, question.period, question.time.period, question.time.bound in ("after", "since"))
        near = np.concatenate(
            [
                state.in_period,
                view.between(question.period.end + DAY, question.period.end + _FADE, _EVENTS_SOON_AFTER),
            ]
        )
        early, late, dated = when.gaps(near)
        within = dated & (early <= 0) & (late <= 0)
        when.narrowness = -float(log(within.sum() / view.size + 0.001)) / 4
        tells_a_time = view.passages.traits[near] & Trait.TIME != 0
        state.matched.append(near[within | (dated & tells_a_time & (late > 0) & (late <= _FADE))])
        if match := state.match("terms"):
            state.matched.append(when.take_last_word(match))
        state.scorers[self.name] = when.score
        state.features.append(when.features)


@dataclass(slots=True)
class _When:
    view: View
    period: Period
    days: Period
    """The same period on the wall clock."""
    is_open_ended: bool
    narrowness: float = 0.0
    standing: int = -1
    """A passage from before the period that counts as in it."""

    def gaps(self, ids: Ids) -> tuple[Ids, Ids, Mask]:
        """How long before the period each passage was said, how long after it, and whether it is dated."""
        offsets, times = self.view.passages.offset[ids], self.view.passages.occurred_at[ids]
        floating = offsets == WHOLE_DAY  # A date with no time lies on the wall clock already.
        early = (np.where(floating, self.days.start, self.period.start) - times) * (ids != self.standing)
        return early, times + 1 - np.where(floating, self.days.end, self.period.end), offsets != UNDATED

    def take_last_word(self, match: Match) -> Ids:
        """Where nothing was said on the matter in or just after the period, the last word before it held."""
        early, late, _ = self.gaps(match.ids)
        if ((early <= 0) & (late <= _FADE)).any() or not (before := early > 0).any():
            return match.ids[:0]
        ids = match.ids[before]
        self.standing = int(ids[np.lexsort((-ids, early[before]))[0]])
        return np.array([self.standing])

    def score(self, ids: Ids) -> Scores:
        early, late, dated = self.gaps(ids)
        score: Scores = (_WITHIN * ((early <= 0) & (late <= 0)) + _SOON_AFTER * _closeness(late)) * dated
        return score

    def features(self, best: Shortlist) -> dict[str, Scores]:
        early, late, is_dated = self.gaps(best.ids)
        dated = is_dated * 1.0
        within = dated * (early <= 0) * (late <= 0)
        return {
            "dates.within": within,
            "dates.narrowly_within": within * self.narrowness,
            # Each counts the period itself too, so that what speaks for being near it speaks for being in it.
            "dates.soon_after": np.maximum(within, dated * _closeness(late)),
            "dates.shortly_before": np.maximum(within, dated * _closeness(early)),
            "dates.right_side": dated * ((early if self.is_open_ended else late) <= 0),
            "dates.mentioned": self._mentioning(best.ids, np.flatnonzero(best.has(Trait.TIME) * dated)),
        }

    def _mentioning(self, ids: Ids, timed: Ids) -> Scores:
        """1 for the passages whose own words, read from the day they were said, point into the period."""
        passages, days, timed = self.view.passages, self.days, timed[:_PASSAGES_READ]
        offsets = passages.offset[ids[timed]]
        said = passages.occurred_at[ids[timed]] + SECOND * offsets * (offsets != WHOLE_DAY)
        longest = max(4 * (days.end - days.start), _VAGUEST_MENTION)
        found = np.zeros(len(ids))
        found[timed] = [
            any(
                period.overlaps(days) and period.end - period.start < longest
                for period in mentioned_periods(*each)
            )
            for each in zip(self.view.texts(ids[timed]), said.tolist(), strict=True)
        ]
        return found


def _closeness(gap: Ids) -> Scores:
    fading = _FADE / (_FADE + np.maximum(gap, 0))
    closeness: Scores = (gap > 0) * fading * fading * fading
    return closeness
