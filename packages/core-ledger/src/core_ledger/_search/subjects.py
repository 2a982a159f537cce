"""Questions about one person among many."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from core_ledger._index.layout import Scores
from core_ledger._search.lexical import Matches
from core_ledger._search.names import Name
from core_ledger._search.profiles import Profile, overall
from core_ledger._search.statements import FIRST_PERSON, Topic
from core_ledger._text.traits import Trait
from core_ledger.pipeline._state import RecallState

_MOST_SUBJECTS = 3
_PASSAGES_READ = 500
_OPENING_WORDS = 3
_TYPICAL_NARROWING = 3.0
"""The rarity of a name that has one passage in twenty."""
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

    So few passages are left that looser words for the topic can be trusted, whether a list gives them or
    the namespace uses them so. What is particular to the person goes before what everyone says.
    """

    name: str = "subjects"

    def __call__(self, state: RecallState) -> None:
        matches: Matches | None = state.notes.get("lexical")
        subjects = subjects_of(state)[:_MOST_SUBJECTS]
        if not matches or not subjects:
            return
        view, topic = state.view, Topic.of(state, matches, subjects)
        signals: defaultdict[str, Scores] = defaultdict(lambda: np.zeros(len(view.layout) + 1))
        for subject in subjects:
            if profile := Profile.of(state, topic, subject, _PASSAGES_READ):
                # The reply to a question about someone is about them too, though it seldom names them.
                asks = view.layout.has(profile.rows, Trait.ENDS_ASKING) > 0
                asks &= [statement.sentence.endswith("?") for statement in profile.statements]
                rows = np.concatenate([profile.rows, view.layout.following[profile.rows[asks]]])
                state.nominated.append(rows)
                narrowing = view.rarity(len(subject.spoken) or len(subject.written)) / _TYPICAL_NARROWING
                for name, values in _qualities(state, subject, profile):
                    np.maximum.at(signals[name], rows, narrowing * np.concatenate([values, values[asks]]))
        state.signals.update({f"subjects.{name}": values.__getitem__ for name, values in signals.items()})
        if signals:
            previous, on_topic = view.layout.previous, signals["on_topic"]
            state.signals["subjects.reply"] = lambda rows: (
                on_topic[previous[rows]] * view.layout.has(previous[rows], Trait.ASKS)
            )


def subjects_of(state: RecallState) -> list[Name]:
    """The speakers that a question names or, in notes that are about no one in particular, its first name."""
    names: list[Name] = state.notes.get("names", [])
    if any(len(name.spoken) for name in names) or state.view.layout.has_main_speaker:
        return [name for name in names if len(name.spoken) and not name.participant]
    return [] if FIRST_PERSON.search(state.request.query) else names[:1]


def _qualities(state: RecallState, subject: Name, profile: Profile) -> Iterator[tuple[str, Scores]]:
    statements, on_topic = profile.statements, overall(profile.bearing)
    changes = np.array([not _CHANGE_WORDS.isdisjoint(statement.words) for statement in statements], float)
    yield "about", np.ones(len(statements))
    yield "leads", np.array([subject.words[0] in s.words[:_OPENING_WORDS] for s in statements], float)
    yield "on_topic", on_topic
    yield "near_topic", overall(profile.closeness)
    yield "particular", profile.particular
    yield "particular_on_topic", profile.particular * on_topic
    yield "change", changes
    if state.intent == "current":
        order = np.argsort(state.view.layout.occurred_at[profile.rows], kind="stable").argsort()
        yield "recent", on_topic * (order + 1) / len(order)
        yield "recent_change", changes * (order + 1) / len(order)
