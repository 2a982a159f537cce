"""Who is speaking."""

from dataclasses import dataclass
from functools import partial

from core_ledger._index.layout import Mask, Scores
from core_ledger._index.writer import Kind
from core_ledger._recall.match import Shortlist
from core_ledger._recall.question import Question, is_a_crowd, speakers_share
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
    gives = frozenset({Product.LEADS})

    def __call__(self, state: RecallState) -> None:
        view, question = state.view, state.question
        named = view.mask(*(speaker.rows for speaker in question.speakers))
        assistant = view.mask(view.any_of(english.ASSISTANTS, Kind.SPEAKER)) & ~named
        asked = not question.words.isdisjoint(english.SECOND_PERSON | english.ASSISTANTS)
        lead = state.leads[self.name] = (
            _NAMED * named + (_ASSISTANT_ASKED if asked else _ASSISTANT) * assistant
        )
        if question.speakers and is_a_crowd(view.layout):
            # A question about one person among many is about few passages: theirs, and those that name them.
            lead += _ABOUT * view.mask(
                *(view.about(question.name_of(speaker)) for speaker in question.speakers)
            )
        if question.speakers:
            lead[question.speakers[0].rows] += _FIRST_NAMED
        state.signals.append(partial(_signals, question, named, assistant, asked))


def _signals(
    question: Question, named: Mask, assistant: Mask, asked: bool, best: Shortlist
) -> dict[str, Scores]:
    layout, own, by_assistant = best.layout, named[best.rows] * 1.0, assistant[best.rows] * 1.0
    speakers = layout.speaker_key[best.rows]
    participant = any(speaker.participant for speaker in question.speakers)
    of_the_asker = not asked and not question.words.isdisjoint(english.FIRST_PERSON)
    return {
        "names.named": own,
        "names.other": (1 - own) * (1 - by_assistant) * participant,
        "names.of_themselves": own * best.has(Trait.FIRST_PERSON),
        "names.assistant": by_assistant * (not asked),
        "names.assistant_asked": by_assistant * asked,
        "names.assistant_on_the_asker": by_assistant * of_the_asker,
        "names.talkative": speakers_share(layout, speakers),
        "names.fellows": best.share_of_fellows(speakers),
    }
