"""The memory protocol."""

import bisect
import numbers
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from core_lanes._base import activity
from core_lanes._base.canonical import digest
from core_lanes._model.system import System
from core_lanes.protocols._driver import Driver

__all__ = ["Context", "ContextItem", "Event", "EventClaim", "Memory", "MemoryDriver"]

_NAMESPACED = ("add", "context", "original", "history", "reinforce", "forget")
_SUFFIX_DIGITS = 11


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
    - `forget(namespace, source_ids)`: erase these events, and leave the others.
    - `fitted_on`: the names of the data sets that its weights were fitted on.
    - `model_tokens`: how many tokens it has spent on models so far; a number, or a method that gives it.
    - `reset()`: drop all that is stored. It is called before each case, unless others run beside it.
    - `close()`.
    - `reproducible = True`, on the factory: its results are the same on every run and machine.
    - `public_options`, on the factory: the names of the options that are no secret, and are recorded.
    - `version`: text that is recorded, and reported when it changes.
    """

    def add(self, namespace: str, events: Sequence[Event], /) -> None:
        """Store events, in order."""

    def context(self, namespace: str, query: str, budget: int, /) -> str | Context | Mapping[str, Any]:
        """At most `budget` tokens, or "" to abstain. It may name the keywords `now` and `count_tokens`.

        A dict will do for a `Context`, and a dict or a source id for each of its items. Or return
        `{"passages": [...]}`, best first, each text or a dict with `text` and any of an item's keys. They are
        taken while they fit.
        """


class MemoryDriver(Driver):
    """Gives each `folder` namespaces that were never used, so that a server may keep its old data."""

    required = ("add", "context")
    resets = True

    def __init__(self, system: System | None, **offered: object) -> None:
        self._suffix = "-" + digest(str(offered.get("folder") or uuid.uuid4()))[:_SUFFIX_DIGITS]
        self.model_tokens: int | None = None
        """What the last call spent, if the system tells."""
        super().__init__(system, **offered)
        self._spent = self._spent_so_far()

    def call(self, method: str, /, *args: object, **offered: object) -> Any:
        if method in _NAMESPACED:
            args = (f"{args[0]}{self._suffix}", *args[1:])
        answer = super().call(method, *args, **offered)
        if method not in ("reset", "close") and self._spent is not None:
            before, self._spent = self._spent, self._spent_so_far() or 0
            self.model_tokens = self._spent - before
        return answer

    def _spent_so_far(self) -> int | None:
        total, elapsed = self.attribute("model_tokens"), self.elapsed_ns
        if callable(total):
            total, self.elapsed_ns = super().call("model_tokens"), elapsed
        if total is not None and not isinstance(total, numbers.Integral):
            raise self.nonsense("model_tokens", total, "a whole number")
        return None if total is None else int(total)

    def _reset(self) -> None:
        if activity.alone.get():  # It would empty the other cases too, and fresh namespaces will do.
            self.call("reset")

    def _place(self, method: str, args: Sequence[Any]) -> str:
        if method == "context":
            return f"context() for the question {args[1]!r:.300}"
        if method == "add" and args[1]:
            return f"add() of the events {args[1][0].source_id!r} to {args[1][-1].source_id!r}"
        return super()._place(method, args)

    @property
    def rewrites(self) -> bool:
        return bool(self.attribute("rewrites"))

    @property
    def takes_claims(self) -> bool:
        return bool(self.attribute("takes_claims"))

    @property
    def fitted_on(self) -> list[str] | None:
        """None if it does not say."""
        names = self.declared("fitted_on")
        if names is not None and not _is_list_of(names, lambda name: isinstance(name, str)):
            raise self.nonsense("fitted_on", names, "a list of names of data sets")
        return None if names is None else list(names)

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        self.call("add", namespace, events)

    def context(
        self, namespace: str, query: str, budget: int, *, now: str | None, count_tokens: Callable[[str], int]
    ) -> Context:
        answer = self.call("context", namespace, query, budget, now=now, count_tokens=count_tokens)
        place = self._place("context", (namespace, query))
        if isinstance(answer, Mapping) and "passages" in answer:
            if not _is_list_of(answer["passages"], lambda each: isinstance(_text_of(each), str)):
                raise self.nonsense(place, answer["passages"], 'a list of texts, or of dicts with "text"')
            answer = _packed(answer["passages"], budget, count_tokens)
        if isinstance(answer, Mapping):
            text, cited = answer.get("text"), answer.get("items")
        else:
            text, cited = (answer.text, answer.items) if isinstance(answer, Context) else (answer, None)
        if not isinstance(text, str):
            raise self.nonsense(place, answer, 'text, a Context, or a dict with "text" or "passages"')
        if cited is not None and not _is_list_of(cited, _as_item):
            raise self.nonsense(place, cited, "a list of source ids, or of items with a text source_id")
        # A system may print its namespace, and no digest may depend on that.
        text = text.replace(self._suffix, "-" + "0" * _SUFFIX_DIGITS)
        return Context(text, None if cited is None else [item for each in cited if (item := _as_item(each))])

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


def _text_of(passage: Any) -> Any:
    return passage.get("text") if isinstance(passage, Mapping) else passage


def _packed(passages: Sequence[Any], budget: int, count_tokens: Callable[[str], int]) -> dict[str, Any]:
    """The longest run of leading passages that fits."""
    texts = [_text_of(passage) for passage in passages]
    counts = range(1, len(texts) + 1)
    taken = bisect.bisect_right(counts, budget, key=lambda count: count_tokens("\n".join(texts[:count])))
    items = [each for each in passages[:taken] if isinstance(each, Mapping) and "source_id" in each]
    return {"text": "\n".join(texts[:taken]), "items": items or None}


def _is_list_of(answer: object, fits: Callable[[object], object]) -> bool:
    return isinstance(answer, Sequence) and not isinstance(answer, str) and all(map(fits, answer))


def _as_item(item: object) -> ContextItem | None:
    if isinstance(item, Mapping):
        item = ContextItem(item.get("source_id"), item.get("span"), item.get("trace") or {})  # type: ignore[arg-type]
    elif isinstance(item, str):
        item = ContextItem(item)
    return item if isinstance(item, ContextItem) and isinstance(item.source_id, str) else None
