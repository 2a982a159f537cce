"""The control that is handed each question's gold turns: what a perfect retriever would earn."""

from collections.abc import Callable, Sequence

from core_lanes import System
from core_lanes.protocols.memory import Context, ContextItem, Event
from lane_conversations._scoring import within_budget
from lane_conversations._settings import ORACLE


class Oracle:
    def __init__(self) -> None:
        self._events: dict[tuple[str, str], Event] = {}
        self._gold: Sequence[str] = ()

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        self._events.update({(namespace, event.source_id): event for event in events})

    def reveal(self, gold: Sequence[str]) -> None:
        """The gold turns of the next question. No other system is told them."""
        self._gold = gold

    def context(self, namespace: str, query: str, budget: int, count_tokens: Callable[[str], int]) -> Context:
        found = (self._events.get((namespace, source_id)) for source_id in self._gold)
        # Shortest first: each turn counts the same, so that order earns most where not all fit.
        events = sorted(filter(None, found), key=lambda event: len(event.text))
        text = within_budget("\n".join(map(line_of, events)), budget, count_tokens)
        return Context(text, [ContextItem(event.source_id) for event in events])


def line_of(event: Event) -> str:
    label = " ".join(filter(None, [(event.occurred_at or "")[:10], event.speaker]))
    return f"{label}: {event.text}" if label else event.text


SYSTEM = System(ORACLE, "memory", Oracle, "The gold turns themselves", reproducible=True)
