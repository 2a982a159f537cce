"""The controls: no memory at all, and the whole history."""

from collections.abc import Sequence

from core_lanes.protocols.memory import Context, Event
from core_lanes.tokens import estimate_tokens
from core_lanes_systems.memory._packing import CountTokens, Excerpt, Hit, pack
from core_lanes_systems.memory._text import day_of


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
        for event in events:
            day = day_of(event.occurred_at)
            history.append(Excerpt(len(history), 0, event.text, event.source_id, event.speaker, day))

    def context(
        self, namespace: str, query: str, budget: int, count_tokens: CountTokens = estimate_tokens
    ) -> Context:
        newest_first = self._histories.get(namespace, [])[::-1]
        return pack([Hit(newest_first, {"chosen_by": "recency"})], budget, count_tokens)
