"""Questions about one person among many."""

from dataclasses import dataclass

import numpy as np

from core_ledger._index.layout import Layout, Rows, Scores
from core_ledger._index.traits import Trait
from core_ledger._search.lexical import Matches
from core_ledger._search.names import Name
from core_ledger._search.statements import Topic
from core_ledger.pipeline._state import RecallState

_MOST_SUBJECTS = 3
_CHANGE_WORDS = frozenset(
    """
    now nowadays new newly just today recently finally anymore longer instead since changed switched swapped
    replaced moved relocated transferred joined started began became quit left stopped upgraded updated
    promoted
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class Subjects:
    """Favours the sentences that are about a named speaker, as far as the name narrows the search.

    So few passages are left that looser words for the topic can be trusted, and that for a question about
    the present, the ones which report a change can all be shown.
    """

    name: str = "subjects"

    def __call__(self, state: RecallState) -> None:
        matches: Matches | None = state.notes.get("lexical")
        names: list[Name] = state.notes.get("names", [])
        subjects = [name for name in names if len(name.spoken) and not name.participant][:_MOST_SUBJECTS]
        if not matches or not subjects:
            return
        view, topic = state.view, Topic.of(state, matches, subjects)
        about, on_topic, changes = np.zeros((3, len(view.layout)))
        for subject in subjects:
            narrowing = view.rarity(len(subject.spoken)) / view.rarity(1)
            for statement in topic.statements(subject):
                about[statement.row] = narrowing
                if not _CHANGE_WORDS.isdisjoint(statement.words):
                    changes[statement.row] = narrowing
                fit = (max(statement.fit) + sum(statement.fit) / len(topic.terms)) / 2 if topic.terms else 0
                on_topic[statement.row] = max(on_topic[statement.row], narrowing * fit)
        state.nominated.append(np.flatnonzero(about))

        def beside(rows: Rows) -> Scores:
            padded, before = np.append(on_topic, 0), view.layout.previous[rows]
            borrowed: Scores = padded[before] * view.layout.has(before, Trait.ASKS)
            return borrowed

        state.signals["subjects.about"] = about.__getitem__
        state.signals["subjects.on_topic"] = on_topic.__getitem__
        state.signals["subjects.touches_topic"] = lambda rows: about[rows] * (on_topic[rows] > 0)
        state.signals["subjects.reply"] = beside
        state.signals["subjects.change"] = lambda rows: changes[rows]
        if state.intent == "current":
            recent = _by_recency(view.layout, changes)
            state.signals["subjects.recent_change"] = recent.__getitem__


def _by_recency(layout: Layout, values: Scores) -> Scores:
    """The values scaled by their order in time: the earliest keeps little and the latest all."""
    rows = np.flatnonzero(values)
    rows = rows[np.argsort(layout.occurred_at[rows], kind="stable")]
    scaled = np.zeros(len(values))
    scaled[rows] = values[rows] * np.arange(1, len(rows) + 1) / max(1, len(rows))
    return scaled
