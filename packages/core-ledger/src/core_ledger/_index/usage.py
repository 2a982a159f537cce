"""What the namespace's own use of words tells about a sentence, with no word list.

Many people state the same attribute, and their statements share values: "Porto" stands beside "live" more
often than chance has it, so "Ana decamped to Porto" bears on where Ana lives. And what everyone says, in the
same words, tells little of anyone.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import islice

import numpy as np

from core_ledger._index.layout import Rows, Scores, intersect
from core_ledger._index.view import View
from core_ledger._text.traits import Trait

_MOST_TERMS = 400
_SAMPLED_PASSAGES = 1000
_FEWEST_SPEAKERS = 4
# How many times as often as by chance a term must meet a topic, to hint at it and to belong to it.
_LEAST_LIFT, _SURE_LIFT = 1.5, 8.0


class Usage:
    """How the namespace uses some terms. Of too many, the first are looked up and the rest count as new."""

    def __init__(self, view: View, terms: Iterable[str]) -> None:
        self._view = view
        self._postings = {term: view.postings(term) for term in islice(dict.fromkeys(terms), _MOST_TERMS)}

    def holders(self, wording: Sequence[str]) -> int:
        """About how many passages are worded alike: those that hold its term of middling frequency."""
        counts = sorted(len(self._postings.get(term, ())) for term in wording)
        return counts[len(counts) // 2] if counts else len(self._view.layout)

    def is_stock(self, wording: Sequence[str]) -> bool:
        """Whether it is a set phrase: several people use its commoner terms together, and seldom apart."""
        lists = sorted((self._postings[term] for term in sorted(self._postings.keys() & wording)), key=len)
        if len(lists) < 2:
            return False
        frame = lists[min(len(lists) // 2, len(lists) - 2) :]
        together = reduce(intersect, frame)
        speakers = set(self._view.layout.speaker_key[together[-_SAMPLED_PASSAGES:]].tolist())
        return len(speakers) >= _FEWEST_SPEAKERS and 3 * len(together) >= len(frame[0])

    def has_rare_word(self, wording: Sequence[str]) -> bool:
        return any(term.isalpha() and len(self._postings.get(term, ())) <= 2 for term in wording)

    def closeness(self, wordings: Sequence[Sequence[str]], topics: Sequence[Rows]) -> Scores:
        """Wording by topic, from 0 to 1: how much its closest term keeps company with the topic."""
        layout = self._view.layout
        if not (topics and self._postings):
            return np.zeros((len(wordings), len(topics)))
        samples = [rows[-_SAMPLED_PASSAGES:] for rows in self._postings.values()]
        sampled, sizes = np.concatenate(samples), np.array([len(rows) for rows in samples])
        ends = sizes.cumsum()
        lift = np.zeros((len(samples) + 1, len(topics)))
        for column, rows in enumerate(topics):
            # A question has the topic's words, and its reply the value.
            replies = layout.following[rows[layout.traits[rows] & Trait.ENDS_ASKING > 0]]
            met = np.flatnonzero(self._view.mask(rows, replies)[sampled]).searchsorted(ends)
            met[1:] -= met[:-1].copy()
            # A standard error is taken off, so that a meeting or two count for little.
            lift[:-1, column] = (met - np.sqrt(met)) / (sizes * (len(rows) / len(layout)) + 0.5)
        position = {term: number for number, term in enumerate(self._postings)}
        held = [[-1, *(position.get(term, -1) for term in wording)] for wording in wordings]
        starts = np.cumsum([0, *map(len, held[:-1])])
        greatest = np.maximum.reduceat(lift[[number for own in held for number in own]], starts)
        closeness: Scores = np.sqrt(((greatest - _LEAST_LIFT) / (_SURE_LIFT - _LEAST_LIFT)).clip(0, 1))
        return closeness
