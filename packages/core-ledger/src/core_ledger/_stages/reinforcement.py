"""Bringing up what proved useful together."""

from dataclasses import dataclass

import numpy as np

from core_ledger._claims.associations import associates
from core_ledger._recall.state import Product, RecallState


@dataclass(frozen=True, slots=True)
class Reinforcement:
    """Brings up the events that `Ledger.reinforce` has linked to the best candidates."""

    seeds: int = 5
    name: str = "reinforcement"
    needs = frozenset({Product.CANDIDATES})
    gives = frozenset({Product.SELECTION})

    def __call__(self, state: RecallState) -> None:
        for event_id, score in [(best.event_id, best.score) for best in state.ranked()[: self.seeds]]:
            for other, weight in associates(state.view.db, event_id):
                for row in state.view.eligible(np.array(state.view.rows_of_event(other), np.intp)).tolist():
                    # The stronger the link, the closer behind its partner an event comes.
                    state.admit(row, score - 2 / (1 + weight), self.name)
