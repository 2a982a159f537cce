"""From signals to one ranked list of candidates."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from core_ledger._index.layout import Rows, Scores
from core_ledger.pipeline._state import Candidate, RecallState

_FEWEST_CANDIDATES = 48
_TOKENS_PER_CANDIDATE = 16
_CHARACTERS_PER_TOKEN = 6
_LARGEST_BUDGET = 2**40
_RANK_OFFSET = 60
_RANK_SCALE = 4 * _RANK_OFFSET


@cache
def fitted_weights() -> dict[str, dict[str, float]]:
    """The signals' weights for a recall with word vectors, with passage vectors, and with neither."""
    weights: dict[str, dict[str, float]] = json.loads(Path(__file__).with_name("weights.json").read_bytes())
    return weights


def _finest_match(state: RecallState) -> str:
    return next((stage for stage in ("word-match", "dense") if stage in state.notes), "text")


@dataclass(frozen=True, slots=True)
class Fusion:
    """Scores each nominated row by a weighted sum of the signals, with the fitted weights by default.

    A signal that has no weight counts once.
    """

    weights: Mapping[str, float] | None = None
    name: str = "fusion"

    def __call__(self, state: RecallState) -> None:
        rows = state.pool()
        weights = self.weights or fitted_weights()[_finest_match(state)]
        signals = {name: signal for name, signal in state.signals.items() if weights.get(name) != 0}
        if len(rows):
            _propose(state, rows, {name: weights.get(name, 1.0) * s(rows) for name, s in signals.items()})


@dataclass(frozen=True, slots=True)
class RankFusion:
    """Reciprocal-rank fusion with equal weights: each stage ranks the rows by the sum of its signals."""

    name: str = "fusion"

    def __call__(self, state: RecallState) -> None:
        rows = state.pool()
        if not len(rows):
            return
        channels = _by_channel({name: signal(rows) for name, signal in state.signals.items()})
        parts = {}
        for channel, values in channels.items():
            rounded = -values.round(6)
            better = np.searchsorted(np.sort(rounded), rounded)
            parts[channel] = (values > 0) * _RANK_SCALE / (_RANK_OFFSET + 1 + better)
        _propose(state, rows, parts)


def _propose(state: RecallState, rows: Rows, parts: Mapping[str, Scores]) -> None:
    """Make candidates of the rows whose parts have the greatest sum, more than enough to fill the budget."""
    total = np.zeros(len(rows))
    for part in parts.values():
        total += part
    layout, budget = state.view.layout, min(state.request.budget, _LARGEST_BUDGET)
    order = np.lexsort((-rows, -total.round(6)))
    characters = np.cumsum(layout.end[rows[order]] - layout.start[rows[order]])
    to_fill = int(characters.searchsorted(_CHARACTERS_PER_TOKEN * budget))
    best = order[: max(_FEWEST_CANDIDATES, budget // _TOKENS_PER_CANDIDATE, to_fill)]
    event_ids = layout.sequence[rows[best]] + state.view.namespace.first_id
    state.candidates += map(Candidate, rows[best].tolist(), event_ids.tolist(), total[best].tolist())
    state.explain = _Explanation(rows[best].tolist(), {name: part[best] for name, part in parts.items()})


class _Explanation:
    def __init__(self, rows: list[int], parts: Mapping[str, Scores]) -> None:
        self._positions = {row: position for position, row in enumerate(rows)}
        self._parts, self._channels = _Table(parts), _Table(_by_channel(parts))

    def __call__(self, row: int) -> tuple[dict[str, float], dict[str, float]]:
        position = self._positions.get(row)
        return ({}, {}) if position is None else (self._parts[position], self._channels[position])


class _Table:
    def __init__(self, columns: Mapping[str, Scores]) -> None:
        self._names = list(columns)
        self._values = np.array(list(columns.values())).T.round(6)

    def __getitem__(self, position: int) -> dict[str, float]:
        values = self._values[position].tolist() if self._names else []
        return dict(compress(zip(self._names, values, strict=True), values))


def _by_channel(parts: Mapping[str, Scores]) -> dict[str, Scores]:
    """Sums by stage: a signal's name is its stage's, and then a dot and its own."""
    channels: dict[str, Scores] = {}
    for name, values in parts.items():
        channel = name.partition(".")[0]
        channels[channel] = channels[channel] + values if channel in channels else values
    return channels
