"""Favouring passages from, or about, the time that the question names."""

from dataclasses import dataclass

import numpy as np

from core_ledger._base.times import DAY
from core_ledger._index.layout import Rows, Scores
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._search.lexical import Matches
from core_ledger._search.names import Name, name_terms
from core_ledger._text.traits import Trait
from core_ledger._when import Reading, mentioned_periods
from core_ledger.pipeline._state import RecallState

_FADE = 14 * DAY
_ON_TOPIC = 0.3
_LONGEST_ATTRIBUTE = 2
_PASSAGES_READ = 24
_VAGUEST_MENTION = 8 * DAY


@dataclass(frozen=True, slots=True)
class Dates:
    """People tell of a day soon after it ("last Friday") or shortly before, so the period has soft edges."""

    name: str = "dates"

    def __call__(self, state: RecallState) -> None:
        if state.period is None or state.settled:
            return
        start, end = state.period
        times = state.view.layout.occurred_at
        inside = (times >= start) & (times <= end)
        matches: Matches | None = state.notes.get("lexical")
        match = matches.score[:-1] if matches else np.zeros(len(times))
        close = inside | ((times > end) & (times <= end + _FADE))
        nearby = state.best_rows(close * (match + 0.001))
        state.nominated.append(nearby)
        readable = [nearby, matches.seeds] if matches else [nearby]
        if on_topic := state.signals.get("subjects.on_topic"):
            # Among many people, only what was said of the one who is named is worth reading for its dates.
            readable = [state.best_rows(on_topic(np.arange(len(times))))]
        holding = inside * 1.0
        if matches and len(standing := _still_standing(state, matches, start, end)):
            holding[standing] = 1.0
            state.nominated.append(standing)
        state.signals["dates.within"] = holding.__getitem__
        state.signals["dates.soon_after"] = lambda rows: ~inside[rows] * _closeness(times[rows] - end)
        state.signals["dates.shortly_before"] = lambda rows: ~inside[rows] * _closeness(start - times[rows])
        reading: Reading | None = state.notes.get("time")
        if reading and reading.bound in ("after", "since"):
            state.signals["dates.right_side"] = lambda rows: (times[rows] >= start) * 1.0
        else:
            state.signals["dates.right_side"] = lambda rows: (times[rows] <= end) * 1.0
        state.signals["dates.mentioned"] = lambda rows: _mentioning(state, readable, start, end)[rows]


def _still_standing(state: RecallState, matches: Matches, start: int, end: int) -> Rows:
    """Where nothing was said of an attribute within a period, what was last said of it before held then."""
    view, times, eligible = state.view, state.view.layout.occurred_at, state.eligible()
    names: list[Name] = state.notes.get("names", [])
    naming = name_terms(names)
    topic = {p: term for p, term in enumerate(matches.terms) if term.is_word and term.text not in naming}
    telling = [term.text for term in topic.values() if term.text not in lexicon().framing]
    if not 0 < len(telling) <= _LONGEST_ATTRIBUTE or not all(map(lexicon().concepts, telling)):
        return np.empty(0, np.intp)  # it may ask what happened, which does not last
    rows = matches.seeds
    if names:
        rows = np.flatnonzero(view.mask(names[0].spoken, names[0].written))
        rows = rows if eligible is None else rows[eligible[rows]]
    match = np.zeros(len(rows))
    for position, term in topic.items():
        match += term.idf * matches.strength_of(position, rows)
    rows = rows[(match.round(6) > _ON_TOPIC * match.max(initial=0).round(6)) & (times[rows] <= end + _FADE)]
    latest: Rows = rows[np.lexsort((-rows, -times[rows]))[:1]]
    return latest[times[latest] < start]


def _closeness(gap: Rows) -> Scores:
    fading = _FADE / (_FADE + np.maximum(gap, 0))
    closeness: Scores = (gap > 0) * fading * fading * fading
    return closeness


def _mentioning(state: RecallState, rankings: list[Rows], start: int, end: int) -> Scores:
    """1 for the passages whose own words, read from the day they were said, point into the period."""
    view = state.view
    best_timed = (rows[view.layout.has(rows, Trait.TIME) > 0][:_PASSAGES_READ] for rows in rankings)
    timed = {row for rows in best_timed for row in rows.tolist()}
    view.load(map(view.event_id, timed))
    longest = max(4 * (end - start), _VAGUEST_MENTION)
    found = np.zeros(len(view.layout))
    for row in timed:
        periods = mentioned_periods(view.text(row), int(view.layout.occurred_at[row]))
        found[row] = any(p.start <= end and p.end > start and p.end - p.start < longest for p in periods)
    return found
