"""From signals to one ranked list of candidates."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from core_ledger._index.layout import Rows
from core_ledger.pipeline._state import Candidate, RecallState

_FEWEST_CANDIDATES = 48
_TOKENS_PER_CANDIDATE = 12


@dataclass(frozen=True, slots=True)
class Fusion:
    """Scores every nominated row by a weighted sum of the signals. One with no weight of its own counts once."""

    weights: Mapping[str, float] | None = None
    name: str = "fusion"

    def __call__(self, state: RecallState) -> None:
        rows = state.pool()
        weights = self.weights or {}
        parts = {name: weights.get(name, 1.0) * signal(rows) for name, signal in state.signals.items()}
        propose(state, rows, parts)


def propose(state: RecallState, rows: Rows, parts: Mapping[str, np.ndarray]) -> None:
    """Make candidates of the rows whose parts have the greatest sum, enough to fill the budget twice over."""
    total = np.zeros(len(rows))
    for part in parts.values():
        total += part
    wanted = max(_FEWEST_CANDIDATES, state.request.budget // _TOKENS_PER_CANDIDATE)
    best = np.lexsort((-rows, -total.round(6)))[:wanted]
    event_ids = state.view.layout.sequence[rows[best]] + state.view.namespace.first_id
    state.candidates += map(Candidate, rows[best].tolist(), event_ids.tolist(), total[best].tolist())
    positions = dict(zip(rows[best].tolist(), range(len(best)), strict=True))
    table = np.array([part[best] for part in parts.values()]).T

    def explain(row: int) -> dict[str, float]:
        return (
            dict(zip(parts, table[positions[row]].tolist(), strict=True))
            if parts and row in positions
            else {}
        )

    state.explain = explain
