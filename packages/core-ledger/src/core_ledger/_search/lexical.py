"""Matching the question's words, and other words for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.layout import Layout, Rows, Scores, intersect
from core_ledger._index.view import View, rarity
from core_ledger._index.writer import Kind
from core_ledger._search.names import Name
from core_ledger._search.related import Related, related
from core_ledger._search.scores import scaled
from core_ledger._text.words import stem, terms, words
from core_ledger.pipeline._state import RecallState

_K1, _B = 1.2, 0.4
_OTHER_WORD = 0.7
"""What a related word is worth beside the word itself."""
_SHORTEST_ROOT = 4
_MOST_WORDS_READ = 256
_MOST_TERMS = 32
_MOST_EXPANDED = 16
_PASSAGES_READ = 24
_EVENTS_SCANNED, _EVENTS_READ = 20_000, 500
_STEPS = 100


class Term(NamedTuple):
    """One thing to search for: a word's stem, or a whole name."""

    text: str
    idf: float
    rows: Rows
    is_word: bool = True

    def session_idf(self, layout: Layout) -> float:
        """Its rarity among sessions. A word said often in one session and nowhere else tells much."""
        return rarity(
            int(np.count_nonzero(np.bincount(layout.session[self.rows]))), len(layout.session_terms)
        )


@dataclass(frozen=True, slots=True)
class Matches:
    """How well each passage matches each term; later stages spread this over neighbours and sessions."""

    terms: list[Term]
    touched: list[Rows]
    """For each term, the rows that hold it or a related word."""
    steps: NDArray[np.uint8]
    """Term by row, in hundredths; a last column of zeros answers for row -1."""
    score: Scores
    """BM25 by row, scaled so that the best is 1, and likewise one entry longer."""
    seeds: Rows
    related: Callable[[str], Related]

    def strength_of(self, position: int, rows: Rows) -> Scores:
        strength: Scores = self.steps[position, rows] / _STEPS
        return strength


@dataclass(frozen=True, slots=True)
class Lexical:
    """BM25 over passages. A word also matches its longer and shorter forms, its synonyms and its kinds."""

    word_list: bool = True
    """Whether the search for text uses the list of related words."""
    attributes: bool = True
    """Whether it uses the lexicon of attributes."""
    name: str = "lexical"

    def __call__(self, state: RecallState) -> None:
        view = state.view
        wanted = [] if state.settled else _query_terms(state)
        if not wanted:
            return
        state.terms = {term.text: term.idf for term in wanted}
        steps = np.zeros((len(wanted), len(view.layout) + 1), np.uint8)
        score, kinds = np.zeros((2, len(view.layout) + 1))
        touched = []
        for position, term in enumerate(wanted):
            steps[position, term.rows] = _own_steps(view, term)
            if term.is_word and position < _MOST_EXPANDED:
                _add_related(state, term, self._related(term.text), steps[position], kinds)
            touched.append(np.flatnonzero(steps[position]))
            score[touched[-1]] += term.idf / _STEPS * steps[position, touched[-1]]
        if not score.any():
            return
        best = max(score.max(), kinds.max())
        matches = Matches(wanted, touched, steps, scaled(score), state.best_rows(score[:-1]), self._related)
        state.notes[self.name] = matches
        state.nominated.append(matches.seeds)
        known = [term for term in wanted if len(term.rows)]
        state.signals["lexical.bm25"] = matches.score.__getitem__
        state.signals["lexical.coverage"] = lambda rows: _coverage(view, known, rows)
        state.signals["lexical.kinds"] = lambda rows: kinds[rows] / best
        state.signals["lexical.phrase"] = lambda rows: _phrases(state, matches)[rows]

    def _related(self, term: str) -> Related:
        return related(term, self.word_list, self.attributes)


def _query_terms(state: RecallState) -> list[Term]:
    """The question's terms, rarest first. A speaker's name is one term, or none for a main participant."""
    view, text = state.view, state.search_text
    speakers: list[Name] = [name for name in state.notes.get("names", ()) if len(name.spoken)]
    # "rose" among capitalised words is the flower as well.
    as_names = {w for name in speakers for w in name.words if text.islower() or w not in text.split()}
    found = words(text)
    stems = list(dict.fromkeys(stem(word) for word in found if stem(word) and word not in as_names))
    if len(stems) > _MOST_WORDS_READ:
        stems = stems[: _MOST_WORDS_READ // 2] + stems[-_MOST_WORDS_READ // 2 :]
    wanted = [Term(term, view.idf(term), view.postings(term)) for term in stems]
    for name in speakers:
        if not name.participant or not stems:
            rows = np.union1d(name.spoken, name.written)
            wanted.append(Term(" ".join(name.words), view.rarity(len(rows)), rows, is_word=False))
    if found and not wanted:
        rows = _holding_stop_words(view, set(found))
        wanted = [Term(" ".join(found), view.rarity(len(rows)), rows, is_word=False)]
    return sorted(wanted, key=lambda term: (not len(term.rows), -term.idf))[:_MOST_TERMS]


def _holding_stop_words(view: View, wanted: set[str]) -> Rows:
    """Stop words are not indexed, so for a question that has no others the latest events are read."""
    namespace = view.namespace
    first = namespace.first_id + max(0, namespace.last_sequence - _EVENTS_SCANNED)
    if len(wanted) > _MOST_TERMS:
        return np.empty(0, np.intp)
    holds_all = " AND text LIKE ?" * len(wanted)
    cursor = view.db.execute(
        f"SELECT id FROM events WHERE id BETWEEN ? AND ?{holds_all} ORDER BY id DESC LIMIT {_EVENTS_READ}",
        (first, namespace.last_id, *(f"%{word}%" for word in wanted)),
    )
    events = [event_id for (event_id,) in cursor]
    view.load(events)
    rows = [row for event_id in events for row in view.rows_of_event(event_id)][:_EVENTS_READ]
    return np.array(sorted(row for row in rows if wanted.issubset(words(view.text(row)))), np.intp)


def _saturated(view: View, rows: Rows, count: Scores | float) -> Scores:
    """BM25's term-frequency factor, in hundredths. It stays under 220, so a byte holds it."""
    length = 1 - _B + _B * view.layout.terms[rows] / view.layout.mean_terms
    factor: Scores = _STEPS * count * (_K1 + 1) / (count + _K1 * length)
    return factor


def _own_steps(view: View, term: Term) -> Scores:
    count = np.ones(len(term.rows))
    if term.is_word and len(term.rows):
        count[np.searchsorted(term.rows, view.postings(term.text, Kind.REPEATED))] = 2
    return np.ceil(_saturated(view, term.rows, count))


def _add_related(
    state: RecallState, term: Term, known: Related, steps: NDArray[np.uint8], kinds: Scores
) -> None:
    view, word, asked = state.view, term.text, state.terms.keys()
    groups = [(view.any_of(known.synonyms - asked), False), (view.any_of(known.kinds - asked), True)]
    if len(word) >= _SHORTEST_ROOT and word.isalpha():
        shorter = {word[:length] for length in range(_SHORTEST_ROOT, len(word))}
        groups.append((view.any_of(shorter - asked, starting=word), False))
    for rows, narrower in groups:
        others = len(rows) and len(rows) - len(intersect(term.rows, rows))
        if others or (narrower and len(rows)):
            # A group of words is only as telling as it is rare, taken together.
            share = view.rarity(len(term.rows) + others) / term.idf
            strength = _saturated(view, rows, 1.0) * (math.sqrt(share) if narrower else share)
            steps[rows] = np.maximum(steps[rows], _OTHER_WORD * strength)
            if narrower:
                kinds[rows] += term.idf / _STEPS * strength


def _coverage(view: View, known: list[Term], rows: Rows) -> Scores:
    held = np.zeros(len(view.layout), np.uint8)
    for term in known:
        held[term.rows] += 1
    return held[rows] / max(1, len(known))


def _phrases(state: RecallState, matches: Matches) -> Scores:
    """For the best passages, how many of the question's pairs of words stand together there too."""
    view = state.view
    pairs = set(pairwise(terms(state.search_text)))
    best = matches.seeds[:_PASSAGES_READ]
    best = best[np.count_nonzero(matches.steps[:, best], axis=0) > 1].tolist()
    view.load(map(view.event_id, best))
    shared = np.zeros(len(view.layout))
    for row in best:
        count = len(pairs.intersection(pairwise(view.terms(row))))
        shared[row] = count / (count + 2)
    return shared
