"""Choosing what fits the budget, and writing the capsule."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from core_ledger._base.capsule import CapsuleItem, Trace, estimate_tokens
from core_ledger._base.events import EventRow
from core_ledger._base.times import to_datetime
from core_ledger._index.view import View
from core_ledger._ranking.bm25 import idf
from core_ledger._ranking.portable import log
from core_ledger._recall.render import body, day_of, header, headers, line
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text.passages import sentences
from core_ledger._text.words import terms

_LINE_OVERHEAD = 16
_MISSES_BEFORE_GIVING_UP = 12
_LOADED_TOGETHER = 24
_SHORTEST_CUT = 20
_WORD = r"[^\s\u2e80-\U0010ffff]{1,40}|\S"
_READS = frozenset({Product.SELECTION, Product.STATUS, Product.SUPPORT})


class _Offer(NamedTuple):
    view: View
    candidate: Candidate
    start: int
    end: int
    turn: int


class _Excerpt(NamedTuple):
    offer: _Offer
    event: EventRow
    start: int
    end: int
    day: int
    said: str
    """With its speaker, and escaped."""
    header: str

    @classmethod
    def of(cls, offer: _Offer, start: int, end: int) -> "_Excerpt":
        event = offer.view.event(offer.candidate.event_id)
        day = day_of(event)
        return cls(offer, event, start, end, day, body(event, start, end), header(day))

    @property
    def repeats(self) -> list[EventRow]:
        view = self.offer.view
        return [view.event(view.event_id(row)) for row in self.offer.candidate.repeats]

    @property
    def text(self) -> str:
        return self.event.text[self.start : self.end]


@dataclass(frozen=True, slots=True)
class Packing:
    """Takes candidates by relevance per token, and prints them in order of time under date headers.

    `length_penalty` is the power of a passage's length that its odds are divided by; 0 packs by rank alone.
    """

    length_penalty: float = 0.8
    name: str = "packing"
    needs = frozenset({Product.CANDIDATES})
    uses = _READS
    gives = frozenset({Product.TEXT})

    def __call__(self, state: RecallState) -> None:
        chosen, request = _choose(state, _offers(state, self.length_penalty)), state.request
        # A token count need not add up line by line, so the whole text has the last word.
        while chosen:
            merged = _merge(chosen)
            used = request.count_tokens(_render(merged))
            if used <= request.budget:
                merged = _with_more_dates(state, merged)
                state.text, state.items = _render(merged), _items(merged)
                return
            surplus = len(chosen) * (used - request.budget) // (2 * used)
            del chosen[-max(1, int(surplus)) :]


@dataclass(frozen=True, slots=True)
class PlainPacking:
    """Whole passages in order of score, with no dates, citation marks or status: the usual RAG context."""

    name: str = "packing"
    needs = frozenset({Product.CANDIDATES})
    uses = _READS
    gives = frozenset({Product.TEXT})

    def __call__(self, state: RecallState) -> None:
        chosen: list[_Excerpt] = []
        for offer in _offers(state, 0):
            excerpt = _Excerpt.of(offer, offer.start, offer.end)
            text = f"{state.text}\n{excerpt.said}" if chosen else excerpt.said
            if state.request.count_tokens(text) > state.request.budget:
                break
            state.text = text
            chosen.append(excerpt)
        state.items = _items(chosen)


def _offers(state: RecallState, length_penalty: float) -> Iterator[_Offer]:
    """Every namespace's candidates, by their odds over their length. Events are read as needed."""
    valued = []
    for number, each in enumerate((state, *state.others)):
        passages, candidates = each.view.passages, [] if each.support == "none" else each.candidates
        rows = np.array([candidate.row for candidate in candidates], np.intp)
        weighed = np.array([c.row if c.weighed_as is None else c.weighed_as for c in candidates], np.intp)
        costs = length_penalty * log(passages.end[weighed] - passages.start[weighed] + _LINE_OVERHEAD)
        places = (column[rows].tolist() for column in (passages.start, passages.end, passages.turn))
        for candidate, cost, start, end, turn in zip(candidates, costs.tolist(), *places, strict=True):
            key = (round(cost - candidate.score, 6), number, -candidate.row)
            first, last = candidate.span or (start, end)
            valued.append((key, _Offer(each.view, candidate, first, last, turn)))
    offers = list({key[1:]: offer for key, offer in sorted(valued, key=itemgetter(0))}.values())
    for first in range(0, len(offers), _LOADED_TOGETHER):
        batch = offers[first : first + _LOADED_TOGETHER]
        for view in {offer.view for offer in batch}:
            view.load(offer.candidate.event_id for offer in batch if offer.view is view)
        yield from batch


def _choose(state: RecallState, offers: Iterator[_Offer]) -> list[_Excerpt]:
    measure, room = _meter(state)
    chosen: list[_Excerpt] = []
    written: set[str] = set()
    missed: list[_Offer] = []

    def cost(excerpt: _Excerpt) -> int:
        heading = "" if excerpt.header in written else excerpt.header + "\n"
        return measure(f"{heading}{line(len(chosen) + 1, excerpt.offer.candidate.status, excerpt.said)}\n")

    for offer in offers:
        if measure is not len or offer.end - offer.start <= room:
            excerpt = _Excerpt.of(offer, offer.start, offer.end)
            if offer.candidate.repeats:
                # The dates get half of the room at most, unless that leaves none of them.
                dated = [
                    excerpt._replace(header=h) for h in headers(excerpt.day, map(day_of, excerpt.repeats))
                ]
                fitting = (each for each in dated[:-1] if cost(each) <= room)
                excerpt = min(fitting, key=lambda each: max(measure(each.header), room // 2), default=excerpt)
            if (needed := cost(excerpt)) <= room:
                room -= needed
                chosen.append(excerpt)
                written.add(excerpt.header)
                continue
        missed.append(offer)
        if not chosen or len(missed) == _MISSES_BEFORE_GIVING_UP:
            break
    if missed and (measure is not len or room > _SHORTEST_CUT):
        chosen += filter(None, [_cut(state, missed[0], lambda part: cost(part) <= room, not chosen)])
    return chosen


def _meter(state: RecallState) -> tuple[Callable[[str], int], int]:
    """How to measure a line, and the room in that measure. The default count is exact in characters."""
    request = state.request
    if request.count_tokens is estimate_tokens:
        return len, 4 * request.budget + len("\n")
    overhead = request.count_tokens("")
    return lambda text: request.count_tokens(text) - overhead, request.budget - overhead


def _cut(state: RecallState, whole: _Offer, fits: Callable[[_Excerpt], bool], alone: bool) -> _Excerpt | None:
    """The best sentences of a passage that does not fit or, rather than an empty capsule, part of one."""
    text = whole.view.event(whole.candidate.event_id).text
    spans = [(whole.start + a, whole.start + b) for a, b in sentences(text[whole.start : whole.end])]
    first = _most_telling(state, [text[start:end] for start, end in spans])
    best = _Excerpt.of(whole, *spans[first])
    if fits(best):
        for start, end in [*spans[first + 1 :], *reversed(spans[:first])]:
            wider = _Excerpt.of(whole, min(best.start, start), max(best.end, end))
            best = wider if fits(wider) else best
        return best if alone or len(best.text) >= _SHORTEST_CUT else None
    return _around_match(state, best, fits) if alone else None


def _around_match(
    state: RecallState, sentence: _Excerpt, fits: Callable[[_Excerpt], bool]
) -> _Excerpt | None:
    """As many words as fit on both sides of the sentence's most telling word."""
    pieces = list(re.compile(_WORD).finditer(sentence.event.text, sentence.start, sentence.end))
    centre, best = _most_telling(state, [piece[0] for piece in pieces]), None
    for reach in range(len(pieces)):
        start, end = pieces[max(0, centre - reach)].start(), pieces[: centre + reach + 1][-1].end()
        if not fits(wider := _Excerpt.of(sentence.offer, start, end)):
            break
        best = wider
    return best if best and len(best.text) >= _SHORTEST_CUT else None


def _most_telling(state: RecallState, texts: list[str]) -> int:
    if len(texts) == 1:
        return 0
    asked = [term for token in state.question.tokens for term in token.terms]
    weights = dict(zip(asked, idf(state.view.frequencies(asked), state.view.size).tolist(), strict=True))
    matches = [math.fsum(weights.get(term, 0.0) for term in set(terms(text))) for text in texts]
    return matches.index(max(matches))


def _merge(chosen: list[_Excerpt]) -> list[_Excerpt]:
    """In order of time, with passages that touch within one event joined under one mark."""
    merged: list[_Excerpt] = []
    for excerpt in sorted(
        chosen, key=lambda e: (e.day, e.event.occurred_at, e.offer.view.namespace.name, e.offer.turn, e.start)
    ):
        if merged and _touch(merged[-1], excerpt):
            last = merged.pop()
            better = max(last.offer, excerpt.offer, key=lambda offer: round(offer.candidate.score, 6))
            excerpt = _Excerpt.of(better, last.start, excerpt.end)._replace(header=last.header)
        merged.append(excerpt)
    return merged


def _with_more_dates(state: RecallState, merged: list[_Excerpt]) -> list[_Excerpt]:
    """Room that no passage took goes to the dates that were only counted."""
    for place, excerpt in enumerate(merged):
        if not excerpt.offer.candidate.repeats:
            continue
        fuller = takewhile(excerpt.header.__ne__, headers(excerpt.day, map(day_of, excerpt.repeats)))
        for each in fuller:
            tried = [*merged[:place], excerpt._replace(header=each), *merged[place + 1 :]]
            if state.request.count_tokens(_render(tried)) <= state.request.budget:
                merged = tried
                break
    return merged


def _touch(first: _Excerpt, second: _Excerpt) -> bool:
    if len({(each.event.id, each.offer.candidate.status, each.header) for each in (first, second)}) > 1:
        return False
    return second.start - first.end < 8 and not first.event.text[first.end : second.start].strip()


def _render(merged: list[_Excerpt]) -> str:
    lines, current = [], None
    for mark, excerpt in enumerate(merged, 1):
        if excerpt.header != current:
            lines.append(current := excerpt.header)
        lines.append(line(mark, excerpt.offer.candidate.status, excerpt.said))
    return "\n".join(lines)


def _items(excerpts: list[_Excerpt]) -> list[CapsuleItem]:
    items = [_item(mark, excerpt) for mark, excerpt in enumerate(excerpts, 1)]
    return sorted(items, key=lambda item: (-item.trace.score, -item.mark))


def _item(mark: int, excerpt: _Excerpt) -> CapsuleItem:
    event, candidate = excerpt.event, excerpt.offer.candidate
    return CapsuleItem(
        mark=mark,
        source_id=event.source_id,
        span=(excerpt.start, excerpt.end),
        text=excerpt.text,
        speaker=event.speaker,
        session=event.session,
        occurred_at=to_datetime(event.occurred_at, event.offset),
        status=candidate.status,
        trace=_trace(candidate),
        namespace=excerpt.offer.view.namespace.name,
        version=event.version,
        repeats=tuple(dict.fromkeys(each.source_id for each in excerpt.repeats if each.id != event.id)),
    )


def _trace(candidate: Candidate) -> Trace:
    parts = {name: amount for name, amount in candidate.parts.items() if amount}
    strongest_first = sorted(parts or candidate.parts, key=candidate.parts.__getitem__, reverse=True)
    spoke_for = [name for name in strongest_first if candidate.parts[name] > 0] or strongest_first[:1]
    return Trace(round(candidate.score, 6), tuple(spoke_for), parts)
