"""Reading, sentence by sentence, what the text says about one named thing."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core_ledger._index.layout import Rows
from core_ledger._index.traits import Trait
from core_ledger._passages import sentences
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._search.lexical import Matches
from core_ledger._search.names import Name
from core_ledger._words import stem, words
from core_ledger.pipeline._state import RecallState

_PASSAGES_READ = 80
_PASSAGES_SKIMMED = 600
_RELATED, _LOOSE = 0.7, 0.5
_SHARED_START = 5
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me|mine)\b")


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
        naming = {stem(word) for name in names for word in name.words}
        self._positions = [
            position
            for position, term in enumerate(matches.terms)
            if term.is_word and term.text not in naming
        ]
        self.terms = [matches.terms[position].text for position in self._positions]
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

    def _fit_of_word(self, word: str) -> tuple[float, ...] | None:
        if word not in self._fits:
            found = stem(word)
            fit = tuple(
                accepted.get(found) or _RELATED * (found[:_SHARED_START] == term[:_SHARED_START])
                for term, accepted in zip(self.terms, self._accepted, strict=True)
            )
            self._fits[word] = fit if any(fit) else None
        return self._fits[word]

    @property
    def telling(self) -> list[bool]:
        """For each term, whether it says what is asked rather than just framing the question."""
        return [term not in lexicon().framing for term in self.terms]

    def statements(self, name: Name) -> list[Statement]:
        """The sentences that hold the name, or in which its bearer says "I"."""
        if name.words not in self._statements:
            self._statements[name.words] = list(self._read(name))
        return self._statements[name.words]

    def _read(self, name: Name) -> Iterator[Statement]:
        view = self._state.view
        own = name.spoken[view.layout.has(name.spoken, Trait.FIRST_PERSON) > 0]
        rows = self._worth_reading(np.union1d(own, name.written) if len(own) else name.written, name)
        view.load(map(view.event_id, rows))
        spoken, parts, nothing = set(own.tolist()), set(name.words), (0.0,) * len(self.terms)
        for row in rows:
            text = view.text(row)
            for start, end in sentences(text):
                sentence = text[start:end]
                found = words(sentence)
                if parts.issubset(found) or (row in spoken and _FIRST_PERSON.search(sentence)):
                    fits = [fit for word in found if word not in parts and (fit := self._fit_of_word(word))]
                    fit = tuple(map(max, zip(*fits, strict=True))) if fits else nothing
                    yield Statement(row, sentence, found, fit)

    def _worth_reading(self, rows: Rows, name: Name) -> list[int]:
        """Of too many passages: those that do not just end in the name, by topic, latest first."""
        view, eligible = self._state.view, self._state.eligible()
        rows = rows if eligible is None else rows[eligible[rows]]
        chosen: list[int] = rows.tolist()
        if len(chosen) > _PASSAGES_READ:
            match = np.minimum(self._matches.steps[:, rows][self._positions], 1).sum(axis=0, dtype=np.intp)
            chosen = rows[np.lexsort((-rows, -match))[:_PASSAGES_SKIMMED]].tolist()
            if not len(name.spoken):
                view.load(map(view.event_id, chosen))
                chosen.sort(key=lambda row: view.text(row).rstrip(".!").lower().endswith(name.words[-1]))
        return chosen[:_PASSAGES_READ]
