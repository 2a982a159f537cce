"""Tempts a system to mix two conversations, and says whether it did.

A second conversation is stored under another namespace. Each of its turns repeats one of the questions,
so a system that searches across namespaces ranks it first. Then both namespaces are asked.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from core_lanes.coverage import MIN_RUN, sentences
from core_lanes.protocols.memory import Context, Event
from lane_conversations._model import Conversation, Question

PROBES = 4

_MARK = "quillzephyr"
_MIN_WORDS = 3  # A rule of dashes may be a turn's "sentence" and a system's own furniture too.


class Decoy:
    def __init__(self, conversation: Conversation, questions: Sequence[Question]) -> None:
        # The last turn's speaker, session and time, so that a preference for what is recent picks them too.
        model = conversation.events[-1] if conversation.events else Event("", "")
        self.events = [
            replace(
                model,
                source_id=f"{_MARK}-{place}",
                text=f"{_MARK} {question.query or question.text} {_MARK}.",
            )
            for place, question in enumerate(questions, 1)
        ]
        self._own_ids = {event.source_id for event in conversation.events}
        lures = " ".join(" ".join(event.text for event in self.events).casefold().split())
        self._own_sentences = [each for each in _telling_sentences(conversation) if each not in lures]

    def holds_conversation(self, context: Context) -> bool:
        """Whether a context given to the decoy's namespace quotes or cites the real conversation."""
        text = " ".join(context.text.casefold().split())
        return any(item.source_id in self._own_ids for item in context.items or ()) or any(
            sentence in text for sentence in self._own_sentences
        )


def holds_decoy(context: Context) -> bool:
    """Whether a context quotes or cites a decoy: this case's, or one left by an earlier case."""
    return _MARK in context.text.lower() or any(_MARK in item.source_id for item in context.items or ())


def _telling_sentences(conversation: Conversation) -> Iterator[str]:
    for event in conversation.events:
        for sentence in sentences(event.text.casefold()):
            if len(sentence) >= MIN_RUN and (
                not sentence.isascii() or sum(map(str.isalpha, sentence.split())) >= _MIN_WORDS
            ):
                yield sentence
