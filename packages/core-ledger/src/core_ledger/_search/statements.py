"""Reading, sentence by sentence, what the text says about one named thing."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from core_ledger._index.layout import Rows, intersect
from core_ledger._index.writer import Kind
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._search.lexical import Matches
from core_ledger._search.names import Name, name_terms
from core_ledger._text.passages import sentences
from core_ledger._text.traits import Trait
from core_ledger._text.words import stem, words
from core_ledger.pipeline._state import RecallState

_PASSAGES_READ = 80
_PASSAGES_SKIMMED = 600
_PASSAGES_BESIDE = 8
_ENOUGH_EXAMPLES = 20
_MOST_LEADING = 8
_RELATED, _LOOSE = 0.7, 0.5
_SHARED_START = 5
_FULL_NAME = re.compile(r"^[A-Z]\w+ [A-Z]\w|[A-Z]\w+['’]s\b")
FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me|mine)\b")


class Statement(NamedTuple):
    row: int
    sentence: str
    words: list[str]
    fit: tuple[float, ...]
    """How well it meets each term of the topic, from 0 to 1."""


class Topic:
    """What the question asks about the things that it names: its terms, less the names themselves."""

    def __init__(self, state: RecallState, matches: Matches, names: list[Name]) -> None:
        self._state, self._matches = state, matches
        self._named = {name.words for name in names}
        naming = name_terms(names)
        self._positions = [
            position
            for position, term in enumerate(matches.terms)
            if term.is_word and term.text not in naming
        ]
        self.terms = [matches.terms[position].text for position in self._positions]
        self._starts = [term[:_SHARED_START] for term in self.terms]
        self._fits: dict[str, tuple[float, ...] | None] = {}
        self._statements: dict[tuple[str, ...], list[Statement]] = {}

    @classmethod
    def of(cls, state: RecallState, matches: Matches, names: list[Name]) -> "Topic":
        """Stages that ask about the same names share what has been read."""
        topics: dict[tuple[tuple[str, ...], ...], Topic] = state.notes.setdefault("topics", {})
        return topics.setdefault(tuple(name.words for name in names), cls(state, matches, names))

    @cached_property
    def _accepted(self) -> list[dict[str, float]]:
        related = self._matches.related
        return [
            dict.fromkeys(related(term).loose, _LOOSE)
            | dict.fromkeys(related(term).synonyms | related(term).kinds, _RELATED)
            | {term: 1.0}
            for term in self.terms
        ]

    @cached_property
    def _any_accepted(self) -> set[str]:
        return set().union(*self._accepted)

    def _fit_of_word(self, word: str) -> tuple[float, ...] | None:
        if word not in self._fits:
            found, fit = stem(word), None
            if found in self._any_accepted or found[:_SHARED_START] in self._starts:
                fit = tuple(
                    accepted.get(found) or _RELATED * (found[:_SHARED_START] == start)
                    for start, accepted in zip(self._starts, self._accepted, strict=True)
                )
            self._fits[word] = fit
        return self._fits[word]

    @property
    def telling(self) -> list[bool]:
        """For each term, whether it says what is asked rather than just framing the question."""
        return [term not in lexicon().framing for term in self.terms]

    @cached_property
    def leading(self) -> list[int]:
        """The positions of the terms that matter most: telling ones first, and rare before common."""
        telling = self.telling
        return sorted(range(len(telling)), key=lambda position: not telling[position])[:_MOST_LEADING]

    @cached_property
    def passages(self) -> list[Rows]:
        """For each leading term, the passages that hold it or, if they are few, any word for it."""
        view, found = self._state.view, []
        for position in self.leading:
            own = view.postings(self.terms[position])
            found.append(own if len(own) >= _ENOUGH_EXAMPLES else view.any_of(self._accepted[position]))
        return found

    def statements(self, name: Name, most: int = _PASSAGES_READ) -> list[Statement]:
        """The sentences that hold the name, or in which its bearer says "I", in up to `most` passages.

        For a name in the question, also those on the topic that they said, or that follow on from their
        name, unless they name someone else. A sentence that was said again is given once.
        """
        if name.words not in self._statements:
            self._statements[name.words] = list(self._read(name, most))
        return self._statements[name.words]

    def _read(self, name: Name, most: int) -> Iterator[Statement]:
        view = self._state.view
        own = name.spoken[view.layout.traits[name.spoken] & Trait.FIRST_PERSON > 0]
        near = self._near_and_on_topic(name)
        rows = np.flatnonzero(view.mask(own, name.written, near))
        rows = self._in_order_of_use(self._worth_reading(rows, name, most))
        spoken, written, beside = set(own.tolist()), set(name.written.tolist()), set(near.tolist())
        parts = set(name.words)
        seen: set[tuple[str, bool]] = set()
        for row, text in zip(rows.tolist(), view.texts(rows), strict=True):
            for start, end in sentences(text):
                sentence = text[start:end]
                if (sentence, row in spoken) in seen:
                    continue
                seen.add((sentence, row in spoken))
                of_oneself = row in spoken and FIRST_PERSON.search(sentence)
                found = words(sentence) if of_oneself or row in written or row in beside else []
                if of_oneself or (parts.issubset(found) and _holds_in_one_piece(found, name)):
                    yield Statement(row, sentence, found, self._fit(found, parts))
                elif row in beside:
                    fit = self._fit(found, parts)
                    if max(fit) == 1 and not self._names_another(sentence, found):
                        yield Statement(row, sentence, found, fit)

    def _fit(self, sentence: list[str], name: set[str]) -> tuple[float, ...]:
        fits = [fit for word in sentence if word not in name and (fit := self._fit_of_word(word))]
        nothing = (0.0,) * len(self.terms)
        return tuple(map(max, nothing, *fits)) if fits else nothing

    def _near_and_on_topic(self, name: Name) -> Rows:
        """The passages that have most of the question's own terms, of those spoken by a name or beside it."""
        view = self._state.view
        asked = [view.postings(term) for term in compress(self.terms, self.telling)]
        if name.words not in self._named or not asked:
            return np.empty(0, np.intp)
        after = view.layout.following[name.written]
        rows = np.flatnonzero(view.mask(name.spoken, name.written, after)[:-1])
        held = np.concatenate([intersect(rows, holders) for holders in asked])
        rows, counts = np.unique(held, return_counts=True)
        enough = 2 * counts >= len(asked)
        return rows[enough][np.lexsort((-rows[enough], -counts[enough]))][:_PASSAGES_BESIDE]

    def _names_another(self, sentence: str, found: list[str]) -> bool:
        opens_with_a_speaker = len(self._state.view.postings(found[0], Kind.SPEAKER)) > 0
        return opens_with_a_speaker or bool(_FULL_NAME.search(sentence))

    def _in_order_of_use(self, rows: Rows) -> Rows:
        """Latest first; but what came after the period asked about goes last."""
        times, period = self._state.view.layout.occurred_at[rows], self._state.period
        return rows[np.lexsort((-rows, -times, times > period[1]) if period else (-rows, -times))]

    def _worth_reading(self, rows: Rows, name: Name, most: int) -> Rows:
        """Of too many passages: those that do not just end in the name, by topic, latest first."""
        view, eligible = self._state.view, self._state.eligible()
        rows = rows if eligible is None else rows[eligible[rows]]
        if len(rows) > most:
            match = np.minimum(self._matches.steps[:, rows][self._positions], 1).sum(axis=0, dtype=np.intp)
            rows = rows[np.lexsort((-rows, -match))[:_PASSAGES_SKIMMED]]
            if not len(name.spoken):
                ends = [text.rstrip(".!").lower().endswith(name.words[-1]) for text in view.texts(rows)]
                rows = rows[np.argsort(ends, kind="stable")]
        return rows[:most]


def _holds_in_one_piece(sentence: list[str], name: Name) -> bool:
    """The halves of a speaker's name may meet in a sentence as halves of two other names."""
    if len(name.words) < 2 or not len(name.spoken):
        return True
    parts, reach = set(name.words), len(name.words) + 1
    return any(parts.issubset(sentence[p : p + reach]) for p, word in enumerate(sentence) if word in parts)
