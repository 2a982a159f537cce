"""The memory protocol."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from core_lanes.protocols._driver import Driver

__all__ = ["Context", "ContextItem", "Event", "EventClaim", "Memory", "MemoryDriver"]


@dataclass(frozen=True, slots=True)
class EventClaim:
    """A fact that an event states, for systems that take structured claims."""

    subject: str
    predicate: str
    value: str
    valid_from: str | None = None
    valid_to: str | None = None


@dataclass(frozen=True, slots=True)
class Event:
    source_id: str
    text: str
    speaker: str | None = None
    session: str | None = None
    occurred_at: str | None = None
    """ISO 8601."""
    claims: tuple[EventClaim, ...] = ()


@dataclass(frozen=True, slots=True)
class ContextItem:
    source_id: str
    span: tuple[int, int] | None = None
    """Character offsets into the event's text."""
    trace: Mapping[str, object] = field(default_factory=dict)
    """Why the item was chosen, as JSON."""


@dataclass(frozen=True, slots=True)
class Context:
    """Text for a model's context, with the sources that it cites, best first."""

    text: str
    items: Sequence[ContextItem] | None = None


class Memory(Protocol):
    """Its factory may name `folder`, where it should keep its files.

    Optional: `close()`; `rewrites = True` if it does not keep the source's own words.
    """

    def add(self, namespace: str, events: Sequence[Event], /) -> None:
        """Store events, in order."""

    def context(self, namespace: str, query: str, budget: int, /) -> str | Context:
        """At most `budget` tokens. It may also name the keywords `now` and `count_tokens`."""


class MemoryDriver(Driver):
    required = ("add", "context")

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        self.call("add", namespace, events)

    def context(
        self, namespace: str, query: str, budget: int, *, now: str | None, count_tokens: Callable[[str], int]
    ) -> Context:
        answer = self.call("context", namespace, query, budget, now=now, count_tokens=count_tokens)
        if isinstance(answer, str):
            return Context(answer)
        if not isinstance(answer, Context) or not isinstance(answer.text, str):
            raise self.nonsense("context", answer, "text or a Context")
        if answer.items is not None and not (
            isinstance(answer.items, Sequence) and all(isinstance(item, ContextItem) for item in answer.items)
        ):
            raise self.nonsense("context", answer.items, "a list of ContextItem as its items")
        return answer
