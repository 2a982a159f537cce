"""How much of a source really stands in a context, whatever the system says that it returned.

Text counts when it stands verbatim as a whole sentence or as a run of 20 characters or more. Case
is ignored, and white space is collapsed on both sides and not counted. A stretch of the context is
credited once, and not at all if it is only part of a longer quotation of another source: a stock
phrase in one turn earns nothing for every other turn that holds it.

>>> sources = Sources({"a": "Ana was born in the city of Porto.", "b": "Eva was born in the city of Porto."})
>>> sources.shares("[1] Eva was born in the city of Porto.", ["a", "b"])
{'a': 0.0, 'b': 1.0}
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

__all__ = ["ANSWERS_PER_CITED_RECALL", "MAX_CITATIONS_PER_TOKEN", "MIN_RUN", "Place", "Sources", "sentences"]

MIN_RUN = 20

ANSWERS_PER_CITED_RECALL = 0.25
"""A system that rewrites must show the answer more than this often, for each time that it cites the gold."""
MAX_CITATIONS_PER_TOKEN = 0.5
"""Beyond this its text is too short to carry what it cites."""

# Every run of MIN_RUN characters holds one of the source's aligned blocks of half that length.
_ANCHOR = MIN_RUN // 2
# Bounds the work on text such as "ha ha ha ...", where every block stands everywhere.
_MAX_PLACES = 256
_SENTENCE_BREAK = re.compile(r"(?<=[.!?…])\s+|(?<=[.!?…][\"'”’)\]])\s+|(?<=[。！？])|\n")


def sentences(text: str) -> list[str]:
    """The sentences and lines of `text`, with white space collapsed."""
    return [sentence for part in _SENTENCE_BREAK.split(text) if (sentence := " ".join(part.split()))]


class _Run(NamedTuple):
    length: int
    in_source: int
    in_context: int


class Place(NamedTuple):
    """Where a source stands in a context whose case is folded and whose white space is collapsed."""

    lines: list[str]
    """The context, down to the line on which the source begins."""
    column: int


class Sources:
    """All the texts that a system was given, by id. Build it once for each conversation."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._originals = dict(texts)
        self._texts = {source_id: _collapse(text) for source_id, text in texts.items()}
        self._whole_texts = frozenset(self._texts.values())
        self._joined = "\n".join(self._texts.values())  # Collapsed text has no newline to match across.

    def shares(self, context: str, source_ids: Iterable[str]) -> dict[str, float]:
        """For each source, the share of its characters that stand in `context`: exactly 1.0 if whole."""
        counts = self.counts(context, source_ids)
        return {source_id: found / total if total else 0.0 for source_id, (found, total) in counts.items()}

    def counts(self, context: str, source_ids: Iterable[str]) -> dict[str, tuple[int, int]]:
        """For each source, (characters that stand in `context`, all its characters)."""
        context = _collapse(context)
        return {source_id: self._count(source_id, context)[:2] for source_id in source_ids}

    def place(self, context: str, source_id: str) -> Place | None:
        """Where the first credited part of a source stands, if any does."""
        lines = [line for line in map(_collapse, context.splitlines()) if line]
        column = self._count(source_id, " ".join(lines))[2]
        for number, line in enumerate(lines if column >= 0 else (), 1):
            if column < len(line):
                return Place(lines[:number], column)
            column = max(0, column - len(line) - 1)
        return None

    def holds(self, text: str) -> bool:
        """Whether some source holds `text`."""
        return _collapse(text) in self._joined

    def _count(self, source_id: str, context: str) -> tuple[int, int, int]:
        """Characters found, characters in all, and where the first found one stands, or -1."""
        text = self._texts[source_id]
        total = len(text) - text.count(" ")
        for run in _whole_runs(text, 0, context):
            if not self._quotes_another(context, run, text):
                return total, total, run.in_context
        covered, spent = bytearray(len(text)), bytearray(len(context))
        runs = {*_long_runs(text, context), *self._sentence_runs(source_id, context)}
        for run in sorted(runs, reverse=True):
            here = slice(run.in_source, run.in_source + run.length)
            there = slice(run.in_context, run.in_context + run.length)
            if 0 in covered[here] and 0 in spent[there] and not self._quotes_another(context, run, text):
                covered[here] = spent[there] = b"\1" * run.length
        found = sum(flag for flag, char in zip(covered, text, strict=True) if char != " ")
        return found, total, spent.find(1)

    def _sentence_runs(self, source_id: str, context: str) -> Iterator[_Run]:
        text, start = self._texts[source_id], 0
        for sentence in map(_collapse, sentences(self._originals[source_id])):
            start = text.index(sentence, start)
            if len(sentence) < MIN_RUN:
                yield from (_extend(text, context, run) for run in _whole_runs(sentence, start, context))
            start += len(sentence)

    def _quotes_another(self, context: str, run: _Run, text: str) -> bool:
        """Whether the run is better explained by another source: a longer quotation, or a whole one."""
        start, end = run.in_context, run.in_context + run.length
        quoted = context[start:end].strip()
        if quoted != text and quoted in self._whole_texts:
            return True
        before = start - 2 if context[start - 1 : start] == " " else start - 1
        after = end + 2 if context[end : end + 1] == " " else end + 1
        return (before >= 0 and context[before:end] in self._joined) or (
            after <= len(context) and context[start:after] in self._joined
        )


def _collapse(text: str) -> str:
    return " ".join(text.casefold().split())


def _places(piece: str, context: str) -> Iterator[int]:
    place = context.find(piece) if piece else -1
    while place >= 0:
        yield place
        place = context.find(piece, place + 1)


def _whole_runs(piece: str, in_source: int, context: str) -> Iterator[_Run]:
    """Where `piece` stands whole; a short one must not be the inside of a word."""
    for place in islice(_places(piece, context), _MAX_PLACES):
        if len(piece) >= MIN_RUN or not (_in_word(context, place) or _in_word(context, place + len(piece))):
            yield _Run(len(piece), in_source, place)


def _in_word(text: str, place: int) -> bool:
    return 0 < place < len(text) and text[place - 1 : place + 1].isalnum()


def _long_runs(text: str, context: str) -> Iterator[_Run]:
    reached: dict[int, int] = {}  # By offset between the two texts: where its last run ended.
    for start in range(0, len(text) - _ANCHOR + 1, _ANCHOR):
        for place in islice(_places(text[start : start + _ANCHOR], context), _MAX_PLACES):
            if reached.get(place - start, 0) <= start:
                run = _extend(text, context, _Run(_ANCHOR, start, place))
                reached[place - start] = run.in_source + run.length
                if run.length >= MIN_RUN:
                    yield run


def _extend(text: str, context: str, run: _Run) -> _Run:
    """The longest run that contains `run`."""
    start, end, offset = run.in_source, run.in_source + run.length, run.in_context - run.in_source
    first, last = max(0, -offset), min(len(text), len(context) - offset)
    while start > first and text[start - 1] == context[start - 1 + offset]:
        start -= 1
    for step in (256, 16, 1):
        while end + step <= last and context.startswith(text[end : end + step], end + offset):
            end += step
    return _Run(end - start, start, start + offset)
