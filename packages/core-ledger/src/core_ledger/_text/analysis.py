"""What the index keeps of a passage."""

from collections import Counter
from typing import NamedTuple

from core_ledger._text.traits import traits
from core_ledger._text.words import stem, words


class Analysis(NamedTuple):
    terms: list[str]
    """Each term once, in order."""
    repeated: list[str]
    """Those that stand twice or more: all that BM25 needs of term frequency in so short a text."""
    forms: list[str]
    """Further terms that find the passage and do not count towards its length."""
    traits: int
    """Sixteen bits."""


def analyse(passage: str) -> Analysis:
    found = words(passage)
    counts = Counter(filter(None, map(stem, found)))
    repeated = [term for term, count in counts.items() if count > 1]
    return Analysis(list(counts), repeated, [], traits(passage, found))
