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
    many: bool = False
    """True if the predicate's values add up, as languages spoken do, and none replaces another."""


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
    """Stores events, and gives context for a query. Its factory may name `folder`, for its files.

    >>> class Newest:
    ...     def __init__(self):
    ...         self.lines = {}
    ...
    ...     def add(self, namespace, events):
    ...         self.lines.setdefault(namespace, []).extend(f"{e.speaker}: {e.text}" for e in events)
    ...
    ...     def context(self, namespace, query, budget, count_tokens):
    ...         newest = self.lines[namespace][-1]
    ...         return newest if count_tokens(newest) <= budget else ""

    All the rest is optional. A gate that needs what a system lacks is listed as not covered.

    - `rewrites = True`: it does not keep the source's words, so it is scored by the ids that it cites.
    - `takes_claims = True`: it reads `Event.claims`, so it is measured with and without them.
    - `maintain()`: upkeep after a round of insertions, timed apart from them.
    - `rebuild()`: make every index again from what is stored.
    - `original(namespace, source_id) -> str | None`: an event's text as it was given.
    - `history(namespace, subject, predicate) -> Sequence[str]`: every value claimed, former ones too.
    - `reinforce(namespace, query, source_ids)`: learn that these sources answered this query.
    - `close()`.
    """

    def add(self, namespace: str, events: Sequence[Event], /) -> None:
        """Store events, in order."""

    def context(self, namespace: str, query: str, budget: int, /) -> str | Context:
        """At most `budget` tokens, or "" to abstain. It may name the keywords `now` and `count_tokens`."""


class MemoryDriver(Driver):
    required = ("add", "context")

    @property
    def rewrites(self) -> bool:
        return bool(self.attribute("rewrites"))

    @property
    def takes_claims(self) -> bool:
        return bool(self.attribute("takes_claims"))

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
        if answer.items is not None and not _is_list_of(answer.items, _is_item):
            raise self.nonsense("context", answer.items, "a list of ContextItem, each with a text source_id")
        return answer

    def original(self, namespace: str, source_id: str) -> str | None:
        answer = self.call("original", namespace, source_id)
        if answer is not None and not isinstance(answer, str):
            raise self.nonsense("original", answer, "the event's text, or None")
        return answer

    def history(self, namespace: str, subject: str, predicate: str) -> list[str]:
        answer = self.call("history", namespace, subject, predicate)
        if not _is_list_of(answer, lambda value: isinstance(value, str)):
            raise self.nonsense("history", answer, "a list of values, as text")
        return list(answer)


def _is_list_of(answer: object, fits: Callable[[object], bool]) -> bool:
    return isinstance(answer, Sequence) and not isinstance(answer, str) and all(map(fits, answer))


def _is_item(item: object) -> bool:
    return isinstance(item, ContextItem) and isinstance(item.source_id, str)
