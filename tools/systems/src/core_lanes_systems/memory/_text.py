"""Sentences, search words and dates, as every baseline reads them."""

import re
from collections.abc import Iterator
from datetime import date
from itertools import pairwise

Span = tuple[int, int]

CHARS_PER_TOKEN = 4
# Not from `calendar`, whose names follow the locale.
MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)

_SENTENCE_END = re.compile(r"[.!?…]+[\"'”’)\]]*\s+|[。！？]\s*|\n\s*")
_WORD = re.compile(r"[^\W_]+")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_STOP_LIST = """
a about after again all also am an and any are as at be because been before being both but by can could d did
do does doing during each for from had has have having he her here hers herself him himself his how i if in
into is it its itself just ll m many me more most much my myself no nor not now of on once only or other our
ours out over own re s she should so some such t than that the their theirs them themselves then there these
they this those through to too up us ve very was we were what when where which while who whom whose why will
with would you your yours
"""
STOP_WORDS = frozenset(_STOP_LIST.split())


def spaced(text: str) -> str:
    """With Chinese and the like split into characters and their pairs, as the ledger splits them."""
    return text if text.isascii() else _UNSPACED.sub(lambda run: f" {' '.join(_pieces(run[0]))} ", text)


def _pieces(run: str) -> list[str]:
    return [*run, *map("".join, pairwise(run))]


def words(text: str) -> list[str]:
    return _WORD.findall(spaced(text).lower())


def search_words(query: str) -> list[str]:
    """The distinct words of a query, without its stop words unless it has no others."""
    distinct = list(dict.fromkeys(words(query)))
    return [word for word in distinct if word not in STOP_WORDS] or distinct


def sentence_spans(text: str, limit: int) -> Iterator[Span]:
    """Spans that tile `text`: its sentences, those over `limit` characters cut at a space."""
    start = 0
    for end in (*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)):
        while end - start > limit:
            cut = text.rfind(" ", start + limit // 2, start + limit) + 1 or start + limit
            yield start, cut
            start = cut
        if end > start:
            yield start, end
        start = end


def day_of(occurred_at: str | None) -> str:
    """The date of an ISO 8601 time, as its source wrote it."""
    return occurred_at[:10] if occurred_at else ""


def day_in_words(day: str) -> str:
    """A date as questions spell it, for a text index."""
    if not day:
        return ""
    parsed = date.fromisoformat(day)
    return f"{parsed.day} {MONTHS[parsed.month - 1]} {parsed.year}"
