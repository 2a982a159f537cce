"""The statements about one name, each weighed against the question and against the others."""

from typing import NamedTuple

import numpy as np

from core_ledger._index.layout import Rows, Scores
from core_ledger._index.usage import Usage
from core_ledger._search.names import Name
from core_ledger._search.statements import Statement, Topic
from core_ledger._text.words import stem
from core_ledger.pipeline._state import RecallState

_FRAMING = 0.4
"""What a term such as "start" or "place" is worth beside one that says what is asked."""


class Profile(NamedTuple):
    """Each array has an entry for each statement, and its values run from 0 to 1."""

    statements: list[Statement]
    rows: Rows
    fit: Scores
    """Statement by leading term: it holds the term, or a word that a list gives for it."""
    closeness: Scores
    """Likewise: it holds a word that this namespace uses beside the term."""
    particular: Scores
    """How much rarer its wording is than is usual among these statements."""

    @classmethod
    def of(cls, state: RecallState, topic: Topic, name: Name, most: int) -> "Profile | None":
        """From up to `most` passages, unless an earlier stage has read more. None if nothing is said."""
        profiles: dict[tuple[Topic, tuple[str, ...]], Profile | None] = state.notes.setdefault("profiles", {})
        if (topic, name.words) not in profiles:
            profiles[topic, name.words] = cls._read(state, topic, name, most)
        return profiles[topic, name.words]

    @classmethod
    def _read(cls, state: RecallState, topic: Topic, name: Name, most: int) -> "Profile | None":
        view, statements = state.view, topic.statements(name, most)
        if not statements:
            return None
        own = {"", *map(stem, name.words)}
        wordings = [[term for term in map(stem, s.words) if term not in own] for s in statements]
        usage = Usage(view, (term for wording in wordings for term in wording))
        rarity = np.array([view.rarity(usage.holders(wording)) for wording in wordings])
        usual = np.sort(rarity)[len(rarity) // 2]
        weights = np.where(topic.telling, 1.0, _FRAMING)[topic.leading]
        return cls(
            statements,
            np.array([statement.row for statement in statements]),
            np.array([statement.fit for statement in statements])[:, topic.leading] * weights,
            usage.closeness(wordings, topic.passages) * weights,
            ((rarity - usual + 1) / 2).clip(0, 1),
        )

    @property
    def bearing(self) -> Scores:
        """Statement by leading term, by either measure."""
        bearing: Scores = np.maximum(self.fit, self.closeness)
        return bearing


def overall(by_term: Scores) -> Scores:
    """One value for each statement: half for its best term, and half for all of them."""
    if not by_term.shape[1]:
        return np.zeros(len(by_term))
    total: Scores = (by_term.max(axis=1) + sum(by_term.T) / by_term.shape[1]) / 2
    return total
