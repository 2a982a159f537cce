"""Measures evidence recall on real conversations under a token budget."""

from collections.abc import Callable
from typing import Any

import click

from core_lanes import Lane, hookimpl
from lane_conversations._commands import data, review
from lane_conversations._formats import load
from lane_conversations._lane import ConversationsLane
from lane_conversations._model import Conversation, DataError, Question
from lane_conversations._scoring import Scorer

__all__ = ["Conversation", "DataError", "Question", "Scorer", "load"]


@hookimpl
def register_lanes(register: Callable[[Lane[Any]], None]) -> None:
    register(ConversationsLane())


@hookimpl
def register_commands(register: Callable[[click.Command], None]) -> None:
    register(data)
    register(review)
