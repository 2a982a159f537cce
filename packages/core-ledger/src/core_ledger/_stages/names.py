"""Who is speaking."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._index.ids import NO_IDS, Ids, Mask, Scores, among, union
from core_ledger._index.view import View
from core_ledger._ranking.shortlist import Shortlist
from core_ledger._recall import speakers
from core_ledger._recall.question import Question
from core_ledger._recall.state import Product, RecallState
from core_ledger._text import english
from core_ledger._text.traits import Trait

_NAMED, _FIRST_NAMED = 1.5, 0.3
_ASSISTANT, _ASSISTANT_ASKED = -1.5, -0.7
_ABOUT = 6.0


@dataclass(frozen=True, slots=True)
class Names:
    """Favours the speakers that the question names. An assistant gives way unless asked what "you" said."""

    name: str = "names"
    gives = frozenset({Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        cast = _Cast(state.view, state.question)
        state.scorers[self.name] = cast.score
        state.features.append(cast.features)


class _Cast:
    def __init__(self, view: View, question: Question) -> None:
        self._view, self._question = view, question
        self._named = union(*(speaker.who.ids for speaker in question.speakers))
        self._assistants = speakers.assistants(view).ids
        self._asked = not question.words.isdisjoint(english.SECOND_PERSON | english.ASSISTANTS)
        self._about = NO_IDS
        if question.speakers and speakers.is_a_crowd(view):
            # A question about one person among many is about few passages: theirs, and those that name them.
            self._about = union(*map(partial(speakers.about, view), map(question.name_of, question.speakers)))

    def _roles(self, spoken_by: Ids) -> tuple[Mask, Mask]:
        named = among(spoken_by, self._named)
        return named, among(spoken_by, self._assistants) & ~named

    def score(self, ids: Ids) -> Scores:
        spoken_by = self._view.passages.speaker[ids]
        named, assistant = self._roles(spoken_by)
        score: Scores = _NAMED * named + (_ASSISTANT_ASKED if self._asked else _ASSISTANT) * assistant
        if self._question.speakers:
            score += _FIRST_NAMED * among(spoken_by, self._question.speakers[0].who.ids)
            score += _ABOUT * among(ids, self._about)
        return score

    def features(self, best: Shortlist) -> dict[str, Scores]:
        view, question, asked = self._view, self._question, self._asked
        spoken_by = view.passages.speaker[best.ids]
        named, assistant = np.multiply(self._roles(spoken_by), 1.0)
        participant = any(speaker.participant for speaker in question.speakers)
        of_the_asker = not asked and not question.words.isdisjoint(english.FIRST_PERSON)
        return {
            "names.named": named,
            "names.other": (1 - named) * (1 - assistant) * participant,
            "names.of_themselves": named * best.has(Trait.FIRST_PERSON),
            "names.assistant": assistant * (not asked),
            "names.assistant_asked": assistant * asked,
            "names.assistant_on_the_asker": assistant * of_the_asker,
            "names.talkative": view.counts(spoken_by) / view.size,
            "names.fellows": best.share_of_fellows(spoken_by),
        }
