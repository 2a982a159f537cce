"""Cutting text into sentences and passages. Vectors follow these cuts, so they are part of the format."""

import math
import re
from collections.abc import Iterator
from typing import TypeAlias

Span: TypeAlias = tuple[int, int]

PASSAGE_CHARACTERS = 520

# A full stop after a lone capital or a list number does not end a sentence. The mark is matched first and its
# context after, which is eight times as fast as looking behind at every character.
_SENTENCE_END = re.compile(
    r"[.!?…。！？\n](?:"
    r"(?<=[.!?…])(?<!\b[A-Z].)(?<!^\d.)(?<!^\d\d.)(?<!\b[DMS]r.)(?<!\bM[rs]s.)(?<!\b[SM][ts].)"
    r"[\"'”’)\]]{0,3}(?=\s+[^\sa-z])"
    r"|(?<=[。！？])[”’」』）]{0,3}|(?<=\n))",
    re.MULTILINE,
)


def trimmed(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def sentences(text: str) -> Iterator[Span]:
    """The text's sentences and lines, without the white space around them."""
    start = 0
    for end in [*map(re.Match.end, _SENTENCE_END.finditer(text)), len(text)]:
        if piece := text[start:end].lstrip():
            yield end - len(piece), end - len(piece) + len(piece.rstrip())
        start = end


def passages(text: str) -> list[Span]:
    """Runs of whole sentences, of about equal length and none longer than `PASSAGE_CHARACTERS`."""
    if len(text) <= PASSAGE_CHARACTERS:
        start, end = trimmed(text, 0, len(text))
        return [(start, end)] if start < end else []
    target = len(text) / math.ceil(len(text) / PASSAGE_CHARACTERS)
    spans: list[Span] = []
    for sentence in sentences(text):
        is_short = sentence[1] - sentence[0] <= PASSAGE_CHARACTERS
        for start, end in (sentence,) if is_short else _within_limit(text, *sentence):
            if (
                spans
                and spans[-1][1] - (first := spans[-1][0]) < target
                and end - first <= PASSAGE_CHARACTERS
            ):
                spans[-1] = (first, end)
            else:
                spans.append((start, end))
    return spans


def _within_limit(text: str, start: int, end: int) -> Iterator[Span]:
    while end - start > PASSAGE_CHARACTERS:
        limit = start + PASSAGE_CHARACTERS
        space = text.rfind(" ", start + PASSAGE_CHARACTERS // 2, limit)
        cut = limit if space < 0 else space
        span = trimmed(text, start, cut)
        if span[0] < span[1]:
            yield span
        start = cut
    yield trimmed(text, start, end)


def embedded_text(speaker: str | None, passage: str) -> str:
    """What an embedder is shown. The speaker's name tells it who "I" is."""
    return f"{speaker[:40]}: {passage}" if speaker else passage
