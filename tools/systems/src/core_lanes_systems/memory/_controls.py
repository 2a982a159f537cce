"""The controls: no memory at all, and the whole history."""

from collections.abc import Sequence

from core_lanes.protocols.memory import Context, Event
from core_lanes.tokens import estimate_tokens
from core_lanes_systems.memory._packing import CountTokens, Excerpt, Hit, excerpt_of, pack


class NoMemory:
    def add(self, namespace: str, events: Sequence[Event]) -> None:
        """Keep nothing."""

    def context(self, namespace: str, query: str, budget: int) -> Context:
        return Context("", [])


class FullHistory:
    """The whole history when it fits, and otherwise its newest events, as a chat window would hold them."""

    def __init__(self) -> None:
        self._histories: dict[str, list[Excerpt]] = {}

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        history = self._histories.setdefault(namespace, [])
        history += [excerpt_of(*numbered) for numbered in enumerate(events, len(history))]

    def context(
        self, namespace: str, query: str, budget: int, count_tokens: CountTokens = estimate_tokens
    ) -> Context:
        newest_first = self._histories.get(namespace, [])[::-1]
        return pack([Hit(newest_first, {"chosen_by": "recency"})], budget, count_tokens)
