"""Other words for a word, from `related_words.txt`."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from core_ledger._words import terms


class Related(NamedTuple):
    synonyms: frozenset[str] = frozenset()
    kinds: frozenset[str] = frozenset()


@cache
def _table() -> dict[str, Related]:
    synonyms: defaultdict[str, set[str]] = defaultdict(set)
    kinds: defaultdict[str, set[str]] = defaultdict(set)
    for line in Path(__file__).with_name("related_words.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            heads, _, members = map(terms, line.partition(">"))
            for head in heads:
                (kinds if members else synonyms)[head].update(members or heads)
    return {
        term: Related(frozenset(synonyms[term] - {term}), frozenset(kinds[term] - {term}))
        for term in {*synonyms, *kinds}
    }


def related(term: str) -> Related:
    """The stems of a stem's near-synonyms, and of the things that are kinds of it."""
    return _table().get(term, Related())
