"""What the namespace's own use of words tells about a statement, with no word list.

Many people state the same attribute, and their statements share values: "Porto" stands beside "live" more
often than chance has it, so "Ana decamped to Porto" bears on where Ana lives.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from statistics import median_high

import numpy as np

from core_ledger._index.layout import Rows, intersect
from core_ledger._index.traits import Trait
from core_ledger._index.view import View

_MOST_TERMS = 400
_SAMPLED_PASSAGES = 1000
_FEWEST_COPIES = 4
_SURE_LIFT = 8.0
"""A word that meets a topic this many times as often as chance has it belongs to that topic."""


class Usage:
    """How the namespace uses some terms. Of too many terms, the first are looked up."""

    def __init__(self, view: View, terms: Iterable[str]) -> None:
        self._view = view
        self._postings = {term: view.postings(term) for term in list(dict.fromkeys(terms))[:_MOST_TERMS]}

    def holders(self, wording: Sequence[str]) -> int:
        """About how many passages are worded alike: those that hold its term of middling frequency."""
        counts = [len(self._postings[term]) for term in wording if term in self._postings]
        return median_high(counts) if counts else 0

    def is_stock(self, wording: Sequence[str]) -> bool:
        """Whether it is a set phrase: several people use its commoner terms together, and seldom apart."""
        lists = sorted((self._postings[term] for term in sorted(self._postings.keys() & wording)), key=len)
        frame = lists[min(len(lists) // 2, len(lists) - 2) :]
        if len(frame) < 2:
            return False
        together = reduce(intersect, frame)
        speakers = set(self._view.layout.speaker_key[together[-_SAMPLED_PASSAGES:]].tolist())
        return len(speakers) >= _FEWEST_COPIES and 3 * len(together) >= len(frame[0])

    def has_rare_word(self, wording: Sequence[str]) -> bool:
        return any(term.isalpha() and len(self._postings.get(term, ())) in (1, 2) for term in wording)

    def closeness(self, topic: Rows) -> dict[str, float]:
        """For the terms that keep company with the passages of a topic, how much so, from 0 to 1."""
        layout = self._view.layout
        if not (len(topic) and self._postings):
            return {}
        # A question has the topic's words, and its reply the value.
        on_topic = self._view.mask(topic, layout.following[topic[layout.traits[topic] & Trait.ENDS_ASKING > 0]])
        samples = [rows[-_SAMPLED_PASSAGES:] for rows in self._postings.values()]
        sizes = np.array([len(rows) for rows in samples])
        hits = np.flatnonzero(on_topic[np.concatenate(samples)])
        met = np.diff(hits.searchsorted(sizes.cumsum()), prepend=0)
        by_chance = sizes * (len(topic) / len(layout))
        # A standard error is taken off, so that a meeting or two count for little.
        lift = (met - np.sqrt(met)) / (by_chance + 0.5)
        closeness = ((lift - 1) / (_SURE_LIFT - 1)).clip(0, 1) ** 0.5
        return {term: value for term, value in zip(self._postings, closeness.tolist(), strict=True) if value}
