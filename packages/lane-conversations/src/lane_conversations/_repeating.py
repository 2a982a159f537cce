"""Finds out whether a system repeats itself, by building it twice on the start of a conversation."""

from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

from core_lanes import System
from core_lanes.protocols.memory import MemoryDriver
from core_lanes.seeded import Seeded
from lane_conversations._model import Conversation

_TOKENS_STORED = 3000
_QUERIES_OF_EACH_KIND = 8
_QUERY_CHARACTERS = 200


def repeats_itself(
    system: System | None,
    conversation: Conversation,
    folder: Path,
    budget: int,
    count_tokens: Callable[[str], int],
) -> bool:
    sizes = accumulate((count_tokens(event.text) for event in conversation.events), initial=0)
    events = [
        event for event, before in zip(conversation.events, sizes, strict=False) if before < _TOKENS_STORED
    ]
    draws, now = Seeded("repeats", conversation.id), conversation.questions[0].now
    # The questions may be about later turns, so some of the stored ones are asked for too.
    queries = [
        each.query or each.text for each in draws.sample(conversation.questions, _QUERIES_OF_EACH_KIND)
    ]
    queries += [event.text[:_QUERY_CHARACTERS] for event in draws.sample(events, _QUERIES_OF_EACH_KIND)]

    def contexts(build: Path) -> list[str]:
        build.mkdir(parents=True)
        with MemoryDriver(system, folder=build) as memory:
            memory.add("again", events)
            if memory.can("maintain"):
                memory.call("maintain")
            return [
                memory.context("again", each, budget, now=now, count_tokens=count_tokens).text
                for each in queries
            ]

    return contexts(folder / "first") == contexts(folder / "second")
