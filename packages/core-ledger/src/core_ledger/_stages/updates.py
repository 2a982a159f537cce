"""Bringing along what was said later about the same thing."""

from dataclasses import dataclass

import numpy as np

from core_ledger._index.ids import NO_IDS, Ids, Mask, Scores, among, union
from core_ledger._index.terms import spelt
from core_ledger._ranking import gists
from core_ledger._ranking.bags import Bags
from core_ledger._ranking.gists import Space
from core_ledger._ranking.match import HELD, first_equal, summed
from core_ledger._ranking.portable import dot
from core_ledger._recall import speakers
from core_ledger._recall.claims import BACKGROUND, TEXT_CEILING
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text.traits import Trait

_STEP = 0.01
_CORRECTED, _CHAIN = 2, 2
_COMMONEST_TERM = 200
_LEAST_LINK, _WITHOUT_CHANGE = 0.08, 0.6
_RESTATED, _FOLLOWED, _PEOPLE = 8, 40, 2
_LIKE_THE_BEST, _LIKE_ANOTHER, _OF_NEWS = 0.35, 0.55, 0.2
_CHARACTERS_PER_TOKEN, _SHORTEST_LINE, _LARGEST_WHOLE = 4, 16, 500
_LEAST_LIKENESS, _LEAST_KEPT = 0.1, 0.8


@dataclass(frozen=True, slots=True)
class Updates:
    """The best passages bring their corrections, and for the present give way to restatements."""

    name: str = "updates"
    needs = frozenset({Product.CANDIDATES})
    gives = frozenset({Product.SELECTION})

    def __call__(self, state: RecallState) -> None:
        intent, ranked = state.question.time.intent, state.ranked()
        if intent == "historical" or not state.scorers:
            return
        if intent == "current":
            self._put_restatements_first(state, [c for c in ranked if c.score < TEXT_CEILING])
        for candidate in ranked[:_CORRECTED]:
            row, score = candidate.row, min(candidate.score, BACKGROUND + 1)
            for _ in range(_CHAIN):
                rows, links = _corrections(state, row)
                if links.max(initial=0) < _LEAST_LINK:
                    break
                row, score = int(rows[np.lexsort((rows, links))[-1]]), score - _STEP
                if candidate.score >= BACKGROUND and state.view.event(state.view.event_id(row)).claims:
                    break  # Between claims, their own times decide.
                state.admit(row, score, self.name, weighed_as=candidate.row)
        if ranked and not state.question.is_of_the_past and not state.claims.is_the_record:
            self._bring_like_statements(state, [c for c in ranked[:_FOLLOWED] if c.score < TEXT_CEILING])
            for place, row in enumerate(_last_words(state, ranked[0].row).tolist(), 1):
                state.admit(row, min(ranked[-1].score, BACKGROUND) - place * _STEP, self.name)

    def _bring_like_statements(self, state: RecallState, ranked: list[Candidate]) -> None:
        """Any passage that is shown may be outdated, so each brings its speaker's likest later statement."""
        view, rows = state.view, np.array([candidate.row for candidate in ranked], np.intp)
        people = speakers.labels_of(view, rows[~speakers.assistants(view).spoke(view, rows)])[:_PEOPLE]
        if not len(own := speakers.statements(view, people, of_oneself=True)):
            return
        ids = union(rows, own)
        places, is_news = ids.searchsorted(rows), view.passages.traits[ids] & Trait.CHANGE != 0
        likeness = Space(gists.of_passages(view, ids)).likeness(places) + _OF_NEWS * is_news
        likeness *= speakers.said_later(view, ids, places) & among(ids, own)
        needed = np.where(np.arange(len(rows)) < _CORRECTED, _LIKE_THE_BEST, _LIKE_ANOTHER)
        for place in np.flatnonzero(likeness.max(axis=1) >= needed).tolist():
            source, row = ranked[place], int(ids[likeness[place].argmax()])
            # A minor passage stands behind its successor, so that a full capsule never has it alone.
            step = -_STEP if place < _CORRECTED else _STEP
            state.admit(row, source.score + step, self.name, weighed_as=source.row)

    def _put_restatements_first(self, state: RecallState, ranked: list[Candidate]) -> None:
        """A restatement is worded alike, by the same speaker, and meets what the earlier passage met."""
        if len(ranked) < 2 or (match := state.match("terms")) is None:
            return
        passages, rows = state.view.passages, np.array([candidate.row for candidate in ranked])
        likeness = Bags(state.view, rows).likeness(_RESTATED)
        sources, holds = rows[: len(likeness), None], match.impacts_of(rows) >= HELD
        met = holds[:, : len(likeness)].T * match.weights
        again = (likeness >= _LEAST_LIKENESS) & (
            dot(met, holds) > _LEAST_KEPT * met.sum(axis=1, keepdims=True)
        )
        again &= (passages.speaker[rows] == passages.speaker[sources]) & _is_later(state, rows, sources)
        # Within a conversation, people go on about a thing rather than restate it.
        again &= (passages.session[rows] != passages.session[sources]) | (state.view.previous(rows) < 0)
        latest = np.lexsort((rows, passages.occurred_at[rows])).argsort()
        scores = [candidate.score for candidate in ranked]
        for place in np.flatnonzero(again.any(axis=1)).tolist():
            later = ranked[np.where(again[place], latest, -1).argmax()]
            # It may lead already, and yet be too long to be packed first.
            if later.weighed_as is None or later.score <= scores[place]:
                later.adjust(self.name, max(0.0, scores[place] + _STEP - later.score))
                later.weighed_as = ranked[place].row


def _last_words(state: RecallState, row: int) -> Ids:
    """In a memory that fits the budget whole, what a passage's speaker said later, the latest first.

    Anything may end a statement about oneself. Another may be ended by news of a change, or by "she" or "it".
    """
    view, passages, room = state.view, state.view.passages, _CHARACTERS_PER_TOKEN * state.request.budget
    if view.size > min(room // _SHORTEST_LINE, _LARGEST_WHOLE):
        return NO_IDS
    rows = view.latest(view.size)
    if int((passages.end[rows] - passages.start[rows]).sum()) > room:
        return NO_IDS
    rows = rows[(passages.speaker[rows] == passages.speaker[row]) & _is_later(state, rows, row)]
    is_personal = (
        bool(passages.traits[row] & (Trait.FIRST_PERSON | Trait.TELLS_OWN)) or state.question.is_personal
    )
    kept: Ids = rows[is_personal | (passages.traits[rows] & (Trait.CHANGE | Trait.REFERS_BACK) != 0)]
    return kept[::-1]


def _corrections(state: RecallState, row: int) -> tuple[Ids, Scores]:
    """A correction seldom repeats the question's words, but it does repeat the rare ones of what it corrects.

    Gives later passages, each with the chance of reaching it by picking a term and another passage with it.
    """
    passages = state.view.passages
    view = state.view
    terms, (size,) = view.passages.term_ids_of(np.array([row]))
    others = view.counts(terms) - 1
    shared = (others > 0) & (others < _COMMONEST_TERM)
    lists = view.postings(list(spelt(view.db, view.namespace, terms[shared].tolist()).values()))
    which, rows = (
        np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.intp)),
        np.concatenate([NO_IDS, *lists]),
    )
    later = _is_later(state, rows, row)
    rows = rows[later]
    places = first_equal(rows)
    links = summed(places, 1 / others[shared][which[later]], len(rows))[places]
    links /= np.sqrt(size * np.maximum(passages.length[rows], 1))
    return rows, (links * np.where(passages.traits[rows] & Trait.CHANGE, 1, _WITHOUT_CHANGE)).round(6)


def _is_later(state: RecallState, rows: Ids, than: Ids | int) -> Mask:
    passages = state.view.passages
    gaps = passages.occurred_at[rows] - passages.occurred_at[than]
    later: Mask = (gaps > 0) | ((gaps == 0) & (passages.sequence[rows] > passages.sequence[than]))
    later &= passages.traits[rows] & Trait.ONLY_ASKS == 0
    return later & state.view.is_eligible(rows)
