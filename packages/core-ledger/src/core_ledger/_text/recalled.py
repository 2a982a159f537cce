"""Finding the capsules inside a text, as when a host stores the prompt that it put one into."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from core_ledger._text.passages import Span, passages, trimmed

_PREAMBLE_CHARACTERS = 600
_HOSTS = ("system", "developer", "tool", "assistant")

# Inside a JSON string, a line break is a backslash and an n.
_BREAK = r"(?:\r?\n|(?:\\+r)?\\+n)[ \t>]*+"
_MARK = r"\[(\d{1,6})(?: [a-z]+){0,3}\] "
_OPENING = re.compile(rf"# (?:\d{{4}}-\d\d-\d\d|undated)(?: \([^()\n]*\))?({_BREAK})(?={_MARK})")
_PLAIN_LIST = r"\s*# .*\n[ \t>]*\[\d+\] (?![^:\n]{1,32}: )"
_NEXT_MARK = re.compile(rf"(?:\n|\\n)[ \t>]*+(\\?){_MARK}")
_REST_OF_LINE = re.compile(r".*")
# Python prints a string in single quotes. What follows the last one tells it from an apostrophe.
_REST_OF_STRING = re.compile(r"""(?:(?!'(?:[}\])]|, ['"{]|,? \w+=))[^"\\\n]|\\[^n])*+""")
_OPEN_TAG = re.compile(r"<([A-Za-z][\w:-]*)[^<>]*>([^<>]*)\Z")
_BLANK_LINE = re.compile(r"\n\s*\n")


def recalled_spans(text: str) -> list[Span]:
    """The stretches of a text that are a capsule, each with the tags that a host put around it, in order.

    A capsule is a date header and then marks that count upwards. Without tags, nothing shows where the last
    excerpt ends. It is then taken to end with its line, so that the writer's own words are never lost.
    """
    spans: list[Span] = []
    position = 0
    while "# " in text and (opening := _OPENING.search(text, position)):
        rest = _REST_OF_LINE if "\n" in opening[1] else _REST_OF_STRING
        end = rest.match(text, _last_mark(text, opening)).end()  # type: ignore[union-attr]
        spans.append(_with_tags(text, position, opening.start(), end))
        position = spans[-1][1]
    return spans


def own_spans(text: str) -> Iterator[Span]:
    """What is left of a text without its capsules, and without the white space around the pieces."""
    edges = [0, *(edge for span in recalled_spans(text) for edge in span), len(text)]
    pieces = (trimmed(text, start, end) for start, end in zip(edges[::2], edges[1::2], strict=True))
    return (piece for piece in pieces if piece[0] < piece[1])


def own_passages(text: str, speaker: str | None) -> list[tuple[int, int, int]]:
    """The parts of a text's passages that are no capsule: each one's position, start and end.

    A text that is only a dated, numbered list is a person's own, unless it quotes someone or a host sent it.
    """
    cuts = passages(text)
    if "# " not in text or (
        speaker not in _HOSTS and re.match(_PLAIN_LIST, text) and not any(own_spans(text))
    ):
        return [(position, *span) for position, span in enumerate(cuts)]
    found, ends = [], [end for _, end in cuts]
    for start, end in own_spans(text):
        position = bisect_right(ends, start)
        while position < len(cuts) and cuts[position][0] < end:
            found.append((position, max(start, cuts[position][0]), min(end, cuts[position][1])))
            position += 1
    return found


def _last_mark(text: str, opening: re.Match[str]) -> int:
    last, number = opening.end(), int(opening[2])
    for mark in _NEXT_MARK.finditer(text, last):
        # An escaped mark is of an older capsule that this one quotes.
        if not mark[1]:
            if int(mark[2]) != number + 1:
                break
            number += 1
        last = mark.end()
    return last


def _with_tags(text: str, earliest: int, start: int, end: int) -> Span:
    if not (tag := _OPEN_TAG.search(text, max(earliest, start - _PREAMBLE_CHARACTERS), start)):
        return start, end
    closer, following = f"</{tag[1]}>", _OPENING.search(text, end)
    # The last, since an excerpt may quote an older pair of the same tags.
    close = text.rfind(closer, start, following.start() if following else len(text))
    # Tags that hold other text before the capsule may hold the writer's own after it.
    if close < 0 or (tag[2].strip() and _BLANK_LINE.search(text[end:close].rstrip())):
        return start, end
    return tag.start(), close + len(closer)
