"""Scores a context against a question's gold."""

import math
import re
import string
from collections.abc import Callable, Collection

from core_lanes.coverage import Sources
from lane_conversations._model import Conversation, Question

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
# A letter or digit of the scripts that put spaces between words: those before Thai, and Vietnamese.
_IN_WORD = r"[^\W\u0e00-\u1dff\u2000-\U0010ffff]"
_ARTICLES = re.compile(r"\b(a|an|the)\b")
_NOTHING_FOUND = "no information available"
_STANDING_SHARE = 0.5


def normalise(text: str) -> str:
    """Lower case, with no punctuation or articles, as SQuAD and MemoryAgentBench compare answers."""
    return " ".join(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def answer_stands_in(question: Question, context: str) -> bool:
    # A system's notice that it has nothing is not the answer "no".
    text, answers = (
        normalise(context).replace(_NOTHING_FOUND, " "),
        filter(None, map(normalise, question.answers)),
    )
    return any(re.search(f"(?<!{_IN_WORD}){re.escape(answer)}(?!{_IN_WORD})", text) for answer in answers)


def within_budget(text: str, budget: int, count_tokens: Callable[[str], int]) -> str:
    """`text`, or as much of its beginning as fits."""
    if count_tokens(text) <= budget:
        return text
    fits, too_long = 0, len(text)
    while too_long - fits > 1:
        middle = (fits + too_long) // 2
        fits, too_long = (middle, too_long) if count_tokens(text[:middle]) <= budget else (fits, middle)
    return text[:fits]


class Scorer:
    """The lane's own scoring of one conversation, for scripts that tune a system."""

    def __init__(self, conversation: Conversation) -> None:
        self.sources = Sources({event.source_id: event.text for event in conversation.events})
        self._order = {event.source_id: place for place, event in enumerate(conversation.events)}

    def shares(self, question: Question, context: str) -> dict[str, float]:
        """For each gold turn, the share of its characters that stand in `context`, in any case."""
        return self.sources.shares(context, question.evidence)

    def recall(self, question: Question, context: str) -> float:
        """The mean of `shares`, from 0 to 1."""
        if not question.evidence:
            raise ValueError(f"question {question.id!r} has no gold evidence, so it has no evidence recall")
        return math.fsum(self.shares(question, context).values()) / len(question.evidence)

    def standing(self, source_ids: Collection[str], context: str) -> set[str]:
        """Those of the turns of which half or more stands in `context`."""
        shares = self.sources.shares(context, source_ids)
        return {source_id for source_id, share in shares.items() if share >= _STANDING_SHARE}

    def stale_alone(self, question: Question, context: str) -> bool | None:
        """Whether a replaced turn stands in `context` and no later gold turn does.

        None for a question that has no `stale` turns.
        """
        if not question.stale:
            return None
        return self.stale_among(question, self.standing([*question.evidence, *question.stale], context))

    def stale_among(self, question: Question, shown: Collection[str]) -> bool:
        """The same, given the ids of the turns that are shown."""
        newest_gold = max((self._order[turn] for turn in question.evidence if turn in shown), default=-1)
        return any(self._order[turn] > newest_gold for turn in question.stale if turn in shown)

    def answer_in_context(self, question: Question, context: str) -> bool:
        """Whether an accepted answer stands in `context` as whole words: a diagnostic, not accuracy."""
        return answer_stands_in(question, context)
