"""In a chat with an assistant, whose words a question is after."""

import re

import numpy as np

from core_ledger._index.layout import Rows, Scores
from core_ledger._index.writer import Kind
from core_ledger.pipeline._state import RecallState

ASSISTANTS = ("assistant", "ai", "bot", "chatbot", "model", "system", "tool")

_ASKS_WHAT_YOU_SAID = re.compile(
    r"\b(?:you(?:['’]ve| have| had)?(?: \w+ly| just| once)? (?:\w+ed|said|told|gave|wrote|made|sent|drew)"
    r"|did you|your|assistant|we (?:\w+ed|were|spoke)|(?:previous|earlier|last|our) (?:chat|conversation))\b",
    re.IGNORECASE,
)
_ABOUT_THE_USER = re.compile(r"\b(?:I|my|mine|myself|user|(?<!remind )(?<!tell )me)\b", re.IGNORECASE)


def favour_user(state: RecallState) -> None:
    """An assistant says far more than its user, mostly in general terms, and would crowd them out."""
    assistant = state.view.any_of(ASSISTANTS, Kind.SPEAKER)
    if not len(assistant) or _ASKS_WHAT_YOU_SAID.search(state.request.query):
        return

    def favoured(rows: Rows) -> Scores:
        held_back = state.view.mask(assistant)
        if matches := state.notes.get("lexical"):
            # The answer may still be the assistant's: its best matches compete if the user's are no better.
            count, margin = (2, 1.5) if _ABOUT_THE_USER.search(state.request.query) else (5, 0.8)
            scores, theirs = matches.score[matches.seeds], held_back[matches.seeds]
            rivals = matches.seeds[theirs & (scores > margin * scores[~theirs].max(initial=0.0))]
            held_back[rivals[:count]] = False
        return np.where(held_back[rows], 0.0, 1.0)

    state.signals["names.user"] = favoured
