"""A query over any number of namespaces, of which the ledger's search is given only some at a time."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from core_ledger import Hit, Ledger
from core_ledger.pipeline import related_terms, terms

AT_ONCE = 200
_SMALL = 50
"""A namespace of fewer items is read faster than it is searched."""


def ranked(
    ledger: Ledger, names: list[str], query: str, metadata: dict[str, Any], limit: int
) -> Iterator[Hit]:
    """Hits come again whenever the caller wants more than were fetched."""
    for group in _groups(ledger, names, query, metadata):
        wanted = limit
        while True:
            hits: list[Hit] = []
            for start in range(0, len(group), AT_ONCE):
                hits += ledger.search(group[start : start + AT_ONCE], query, wanted, metadata=metadata)
                hits = heapq.nlargest(wanted, hits, key=lambda hit: hit.score)
            yield from hits
            if len(hits) < wanted or not wanted:
                break
            wanted *= 8


def _groups(ledger: Ledger, names: list[str], query: str, metadata: dict[str, Any]) -> list[list[str]]:
    """The namespaces worth searching, the likeliest first. With an embedder, their words do not tell."""
    asked = dict.fromkeys(terms(query), 1.0)
    if len(names) <= AT_ONCE or not asked or ledger.stats(names[0]).embedder:
        return [names]
    worth = {near: likeness / 2 for term in asked for near, likeness in related_terms(term).items()} | asked
    large: list[str] = []
    held: dict[str, set[str]] = {}
    for name in names:
        events = list(ledger.events(name, metadata=metadata, limit=_SMALL))
        if len(events) == _SMALL:
            large.append(name)
        elif shared := worth.keys() & terms("\n".join(event.text for event in events)):
            held[name] = shared
    holders = Counter(term for shared in held.values() for term in shared)
    weight = {term: worth[term] * math.log(1 + len(names) / count) for term, count in holders.items()}
    likeliest = sorted(held, key=lambda name: -math.fsum(map(weight.__getitem__, held[name])))
    later = (likeliest[start : start + AT_ONCE] for start in range(AT_ONCE, len(likeliest), AT_ONCE))
    return [large + likeliest[:AT_ONCE], *later]
