"""Scores a context against a question's gold."""

import math
import re
import string

from core_lanes.coverage import Sources
from lane_conversations._model import Conversation, Question

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


def normalise(text: str) -> str:
    """Lower case, with no punctuation or articles, as SQuAD and MemoryAgentBench compare answers."""
    return " ".join(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


class Scorer:
    """The lane's own scoring of one conversation, for scripts that tune a system."""

    def __init__(self, conversation: Conversation) -> None:
        self._sources = Sources({event.source_id: event.text for event in conversation.events})

    def shares(self, question: Question, context: str) -> dict[str, float]:
        """For each gold turn, the share of its characters that stand verbatim in `context`."""
        return self._sources.shares(context, question.evidence)

    def recall(self, question: Question, context: str) -> float:
        """The mean of `shares`, from 0 to 1."""
        if not question.evidence:
            raise ValueError(f"question {question.id!r} has no gold evidence, so it has no evidence recall")
        return math.fsum(self.shares(question, context).values()) / len(question.evidence)

    def answer_in_context(self, question: Question, context: str) -> bool:
        """Whether an accepted answer stands in `context` as whole words: a diagnostic, not accuracy."""
        words = f" {normalise(context)} "
        return any(f" {answer} " in words for answer in map(normalise, question.answers) if answer)
