"""Choosing what fits the budget, and writing the capsule."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from core_ledger._base.capsule import CapsuleItem, Trace, estimate_tokens
from core_ledger._base.times import to_datetime
from core_ledger._text.passages import sentences
from core_ledger._text.words import terms
from core_ledger.pipeline._render import Excerpt, body, header, line, render
from core_ledger.pipeline._state import Candidate, RecallState

_LINE_OVERHEAD = 16
_MISSES_BEFORE_GIVING_UP = 12
_LOADED_TOGETHER = 32
_SHORTEST_CUT = 20
_WORD = re.compile(r"[^\s\u2e80-\U0010ffff]{1,40}|\S")


class _Choice(NamedTuple):
    candidate: Candidate
    excerpt: Excerpt


@dataclass(frozen=True, slots=True)
class Packing:
    """Takes candidates by relevance per token, and prints them in order of time under date headers.

    `length_penalty` is the power of a passage's length that its odds are divided by; 0 packs by rank alone.
    """

    length_penalty: float = 0.8
    name: str = "packing"

    def __call__(self, state: RecallState) -> None:
        chosen = _choose(state, self._by_value(state))
        request = state.request
        # A token count need not add up line by line, so the whole text has the last word.
        while chosen:
            merged = _merge(chosen)
            text = render(choice.excerpt for choice in merged)
            used = request.count_tokens(text)
            if used <= request.budget:
                state.text, state.items = text, _items(state, merged)
                return
            surplus = len(chosen) * (used - request.budget) // (2 * used)
            del chosen[-max(1, int(surplus)) :]

    def _by_value(self, state: RecallState) -> list[Candidate]:
        layout = state.view.layout
        rows = [candidate.row for candidate in state.candidates]
        lengths = dict(zip(rows, (layout.end[rows] - layout.start[rows]).tolist(), strict=True))

        def cost_first(candidate: Candidate) -> tuple[float, int]:
            penalty = self.length_penalty * math.log(lengths[candidate.row] + _LINE_OVERHEAD)
            return round(penalty - candidate.score, 6), -candidate.row

        return sorted(state.candidates, key=cost_first)


@dataclass(frozen=True, slots=True)
class PlainPacking:
    """Whole passages in order of score, with no dates, citation marks or status: the usual RAG context."""

    name: str = "packing"

    def __call__(self, state: RecallState) -> None:
        request = state.request
        chosen: list[_Choice] = []
        for choice in _choices(state, state.ranked()):
            text = f"{state.text}\n{body(choice.excerpt)}" if chosen else body(choice.excerpt)
            if request.count_tokens(text) > request.budget:
                break
            state.text = text
            chosen.append(choice)
        state.items = _items(state, chosen)


def _choose(state: RecallState, candidates: list[Candidate]) -> list[_Choice]:
    measure, room = _meter(state)
    chosen: list[_Choice] = []
    days: set[int] = set()
    rows: set[int] = set()
    missed: list[_Choice] = []

    def cost(excerpt: Excerpt) -> int:
        heading = "" if excerpt.day in days else header(excerpt.day) + "\n"
        return measure(f"{heading}{line(len(chosen) + 1, excerpt)}\n")

    for choice in _choices(state, candidates):
        if choice.candidate.row in rows:
            continue
        length = choice.excerpt.end - choice.excerpt.start
        needed = length if measure is len and length > room else cost(choice.excerpt)
        if needed <= room:
            room -= needed
            chosen.append(choice)
            days.add(choice.excerpt.day)
            rows.add(choice.candidate.row)
            continue
        missed.append(choice)
        if not chosen or len(missed) == _MISSES_BEFORE_GIVING_UP:
            break
    if missed and (part := _cut(state, missed[0].excerpt, lambda excerpt: cost(excerpt) <= room, not chosen)):
        chosen.append(_Choice(missed[0].candidate, part))
    return chosen


def _meter(state: RecallState) -> tuple[Callable[[str], int], int]:
    """How to measure a line, and the room in that measure. The default count is exact in characters."""
    request = state.request
    if request.count_tokens is estimate_tokens:
        return len, 4 * request.budget + len("\n")
    overhead = request.count_tokens("")
    return lambda text: request.count_tokens(text) - overhead, request.budget - overhead


def _choices(state: RecallState, candidates: list[Candidate]) -> Iterator[_Choice]:
    view = state.view
    for position, candidate in enumerate(candidates):
        if position % _LOADED_TOGETHER == 0:
            view.load(other.event_id for other in candidates[position : position + _LOADED_TOGETHER])
        start, end = int(view.layout.start[candidate.row]), int(view.layout.end[candidate.row])
        yield _Choice(candidate, Excerpt(view.event(candidate.event_id), start, end, candidate.status))


def _cut(state: RecallState, whole: Excerpt, fits: Callable[[Excerpt], bool], alone: bool) -> Excerpt | None:
    """The best sentences of a passage that does not fit or, rather than an empty capsule, part of one."""
    parts = [whole._replace(start=whole.start + a, end=whole.start + b) for a, b in sentences(whole.text)]
    matches = [_match(state, part.text) for part in parts]
    first = matches.index(max(matches))
    best = parts[first]
    if fits(best):
        for part in [*parts[first + 1 :], *reversed(parts[:first])]:
            wider = best._replace(start=min(best.start, part.start), end=max(best.end, part.end))
            best = wider if fits(wider) else best
        return best if alone or len(best.text) >= _SHORTEST_CUT else None
    return _around_match(state, best, fits) if alone else None


def _around_match(state: RecallState, sentence: Excerpt, fits: Callable[[Excerpt], bool]) -> Excerpt | None:
    """As many words as fit on both sides of the sentence's most telling word."""
    pieces = list(_WORD.finditer(sentence.event.text, sentence.start, sentence.end))
    matches = [_match(state, piece[0]) for piece in pieces]
    centre = matches.index(max(matches))
    best = None
    for reach in range(len(pieces)):
        start, end = pieces[max(0, centre - reach)].start(), pieces[: centre + reach + 1][-1].end()
        if not fits(wider := sentence._replace(start=start, end=end)):
            break
        best = wider
    return best if best and len(best.text) >= _SHORTEST_CUT else None


def _match(state: RecallState, text: str) -> float:
    return math.fsum(state.terms.get(term, 0.0) for term in set(terms(text)))


def _merge(chosen: list[_Choice]) -> list[_Choice]:
    """In order of time, with passages that touch within one event joined under one mark."""
    merged: list[_Choice] = []
    for choice in sorted(chosen, key=lambda choice: choice.excerpt.position):
        if merged and _touch(merged[-1].excerpt, choice.excerpt):
            last = merged.pop()
            better = max(last.candidate, choice.candidate, key=lambda candidate: round(candidate.score, 6))
            choice = _Choice(better, last.excerpt._replace(end=choice.excerpt.end))
        merged.append(choice)
    return merged


def _touch(first: Excerpt, second: Excerpt) -> bool:
    if (first.event.id, first.status) != (second.event.id, second.status):
        return False
    return second.start - first.end < 8 and not first.event.text[first.end : second.start].strip()


def _items(state: RecallState, merged: list[_Choice]) -> list[CapsuleItem]:
    items = [
        CapsuleItem(
            mark=mark,
            source_id=excerpt.event.source_id,
            span=(excerpt.start, excerpt.end),
            text=excerpt.text,
            speaker=excerpt.event.speaker,
            session=excerpt.event.session,
            occurred_at=to_datetime(excerpt.event.occurred_at),
            status=excerpt.status,
            trace=_trace(state, candidate),
        )
        for mark, (candidate, excerpt) in enumerate(merged, 1)
    ]
    return sorted(items, key=lambda item: (-item.trace.score, -item.mark))


def _trace(state: RecallState, candidate: Candidate) -> Trace:
    parts, channels = state.explain(candidate.row)
    for name, amount in candidate.parts.items():
        parts[name] = round(parts.get(name, 0.0) + amount, 6)
        channels[name] = channels.get(name, 0.0) + amount
    strongest_first = sorted(channels, key=channels.__getitem__, reverse=True)
    spoke_for = [channel for channel in strongest_first if channels[channel] > 0] or strongest_first[:1]
    return Trace(round(candidate.score, 6), tuple(spoke_for), parts)
