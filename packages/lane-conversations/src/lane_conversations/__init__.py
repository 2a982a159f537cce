"""Measures evidence recall on real conversations under a token budget."""

from lane_conversations._formats import load
from lane_conversations._model import Conversation, DataError, Question
from lane_conversations._scoring import Scorer

__all__ = ["Conversation", "DataError", "Question", "Scorer", "load"]
