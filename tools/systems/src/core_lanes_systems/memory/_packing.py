"""Fits ranked excerpts into a token budget. Every baseline and outside system uses this one composer.

The context is in the order of the source, with one date line per day and one line per event:

    2026-04-18
    Ana: I moved to Porto.

Sources are cited in the context's items, so that they cost no tokens.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from core_lanes.protocols.memory import Context, ContextItem, Event
from core_lanes_systems.memory._text import day_of

CountTokens = Callable[[str], int]

# After this many hits in a row that do not fit, the budget is as good as full.
_PATIENCE = 12


class Excerpt(NamedTuple):
    sequence: int
    """The place of its event in the stream."""
    start: int
    text: str
    source_id: str
    speaker: str | None
    day: str
    superseded: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def label(self) -> str:
        return ("(superseded) " if self.superseded else "") + (f"{self.speaker}: " if self.speaker else "")


def excerpt_of(sequence: int, event: Event) -> Excerpt:
    return Excerpt(sequence, 0, event.text, event.source_id, event.speaker, day_of(event.occurred_at))


class Hit(NamedTuple):
    excerpts: Sequence[Excerpt]
    trace: Mapping[str, object]


def render(excerpts: Iterable[Excerpt]) -> str:
    """Excerpts of one event are joined, and what they share is printed once."""
    parts: list[str] = []
    sequence, reached, day = -1, 0, ""
    for excerpt in sorted(excerpts, key=lambda excerpt: excerpt[:2]):
        if excerpt.sequence != sequence:
            if excerpt.day != day:
                parts.append(f"\n{excerpt.day or 'undated'}")
            parts.append(f"\n{excerpt.label}")
            sequence, reached, day = excerpt.sequence, excerpt.start, excerpt.day
        elif excerpt.start > reached:
            parts.append(" … ")
        parts.append(excerpt.text[max(0, reached - excerpt.start) :])
        reached = max(reached, excerpt.end)
    return "".join(parts)[1:]


def pack(hits: Iterable[Hit], budget: int, count_tokens: CountTokens) -> Context:
    """Take hits, best first, while they fit; of one that does not, the leading excerpts that do."""
    packer, misses = _Packer(budget, count_tokens), 0
    for hit in hits:
        misses = 0 if all(packer.take(excerpt, hit.trace) for excerpt in hit.excerpts) else misses + 1
        if misses == _PATIENCE:
            break
    return packer.context()


class _Packer:
    """Adds up the cost of each new line, and counts the whole text only when that sum says it is full."""

    def __init__(self, budget: int, count_tokens: CountTokens) -> None:
        self._budget, self._count_tokens = budget, count_tokens
        self._taken: dict[Excerpt, Mapping[str, object]] = {}
        self._days = {""}
        self._used, self._counted = 0, True

    def take(self, excerpt: Excerpt, trace: Mapping[str, object]) -> bool:
        if excerpt in self._taken:
            return True
        header = "" if excerpt.day in self._days else f"{excerpt.day}\n"
        cost = self._count_tokens(f"{header}{excerpt.label}{excerpt.text}\n")
        if self._used + cost > self._budget and not self._counted:
            self._used, self._counted = self._count_tokens(render(self._taken)), True
        if self._used + cost > self._budget:
            return False
        self._taken[excerpt] = trace
        self._days.add(excerpt.day)
        self._used, self._counted = self._used + cost, False
        return True

    def context(self) -> Context:
        # A tokenizer may count the whole as more than its parts.
        while self._count_tokens(text := render(self._taken)) > self._budget and self._taken:
            self._taken.popitem()
        items = [ContextItem(e.source_id, (e.start, e.end), trace) for e, trace in self._taken.items()]
        return Context(text, items)
