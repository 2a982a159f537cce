"""Cuts a stream of events into chunks of a fixed size, between sentences."""

from collections.abc import Iterable, Iterator, Sequence

from core_lanes import UsageError
from core_lanes_systems.memory._packing import Excerpt
from core_lanes_systems.memory._text import CHARS_PER_TOKEN, day_in_words, sentence_spans

# A sentence up to this many characters stays whole, as a chunk of its own, however small the chunks are.
_LONGEST_SENTENCE = 512


class Chunker:
    def __init__(self, tokens: int, overlap: int) -> None:
        if tokens < 8 or not 0 <= overlap <= tokens // 2:
            raise UsageError(
                f"chunk_tokens must be 8 or more and overlap from 0 to half of it, not {tokens} and {overlap}"
            )
        self._size, self._overlap = tokens * CHARS_PER_TOKEN, overlap * CHARS_PER_TOKEN

    def cut(self, events: Iterable[Excerpt], start: int = 0) -> Iterator[list[Excerpt]]:
        """Chunks, from character `start` of the first event on. Each has one excerpt per event."""
        chunk: list[Excerpt] = []
        size = 0
        for piece in self._pieces(events, start):
            if chunk and size + len(piece.text) > self._size:
                yield _joined(chunk)
                while chunk and size > min(self._overlap, self._size - len(piece.text)):
                    size -= len(chunk.pop(0).text)
            chunk.append(piece)
            size += len(piece.text)
        if chunk:
            yield _joined(chunk)

    def _pieces(self, events: Iterable[Excerpt], start: int) -> Iterator[Excerpt]:
        limit = max(self._size, _LONGEST_SENTENCE)
        for event in events:
            whole = len(event.text) <= self._size
            for first, last in [(0, len(event.text))] if whole else sentence_spans(event.text, limit):
                if start <= first < last:
                    yield Excerpt(event.sequence, first, event.text[first:last], *event[3:])
            start = 0


def _joined(pieces: Sequence[Excerpt]) -> list[Excerpt]:
    joined: list[Excerpt] = []
    for piece in pieces:
        if joined and joined[-1].sequence == piece.sequence:
            joined[-1] = joined[-1]._replace(text=joined[-1].text + piece.text)
        else:
            joined.append(piece)
    return joined


def searchable(chunk: Sequence[Excerpt]) -> str:
    """What a text index sees of a chunk: its dates, speakers and words."""
    days = dict.fromkeys(excerpt.day for excerpt in chunk)
    return "\n".join([*map(day_in_words, days), *(excerpt.label + excerpt.text for excerpt in chunk)])
