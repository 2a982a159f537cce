"""Which of people's statements about themselves are worth knowing, whatever is asked."""

from collections.abc import Iterator

import numpy as np

from core_ledger._index.ids import Ids, Scores, union
from core_ledger._index.postings import phrase
from core_ledger._index.terms import statements_label
from core_ledger._index.view import View
from core_ledger._ranking import gists
from core_ledger._ranking.bags import Bags
from core_ledger._ranking.gists import Gists, Space
from core_ledger._ranking.match import best_places, summed
from core_ledger._ranking.portable import log
from core_ledger._recall import speakers
from core_ledger._recall.state import RecallState
from core_ledger._text import english
from core_ledger._text.languages import ENGLISH
from core_ledger._text.traits import Trait
from core_ledger._text.words import terms

_PEOPLE, _LATEST_SPEAKING, _OLDER_OF_A_KIND = 8, 200, 20
_TRAITS = {
    Trait.OF_ONESELF: 0.5,
    Trait.LASTING: 0.5,
    Trait.TELLS_PAST: 0.5,
    Trait.TELLS_TIME: 0.5,
    Trait.REACTS: -1.0,
}
_RARITY, _RECENCY, _ESSENTIAL, _BEST_OF_ITS_KIND, _TAKEN_UP_LATER = 0.8, 1.0, 2.5, 0.6, 2.0
_COMPARED = 120


def self_portrait(state: RecallState) -> Ids:
    """Best first: what is specific, short and recent, and near one of the essentials of a life.

    A statement gives way if its speaker took the matter up again later, for it may no longer hold.
    """
    view, passages = state.view, state.view.passages
    if not len(ids := _statements(view)):
        return ids
    bags, traits = Bags(view, ids), passages.traits[ids]
    scores = _RARITY * summed(bags.owners, bags.idf, len(ids)) / (bags.sizes + 2)
    scores += _RECENCY * np.lexsort((ids, passages.occurred_at[ids])).argsort() / len(ids)
    scores -= log(passages.end[ids] - passages.start[ids] + 40)
    for trait, weight in _TRAITS.items():
        scores += weight * (traits & trait != 0)
    spaces = list(_spaces(state, ids))
    for space, essentials in spaces:
        nearness = space.nearness(essentials)
        places = (-nearness).argsort(kind="stable").argsort().min(axis=0)
        scores += _ESSENTIAL * nearness.max(axis=0) + _BEST_OF_ITS_KIND * 3 / (3 + places)
    best = best_places(scores, _COMPARED)
    later = speakers.said_later(view, ids, best) & (traits & Trait.OF_ONESELF != 0)
    taken_up: Scores = (spaces[-1][0].likeness(best) * later).max(axis=1)
    scores[best] += _TAKEN_UP_LATER * (1 - taken_up)
    return ids[best_places(scores, len(ids))]


def _statements(view: View) -> Ids:
    """The latest, and older ones that have a word for an essential."""
    latest = view.latest(_LATEST_SPEAKING)[::-1]
    speaking = speakers.labels_of(view, latest[~speakers.assistants(view).spoke(view, latest)])
    people = list(dict.fromkeys([*speakers.people(view)[:2], *speaking]))[:_PEOPLE]
    if not people:
        return latest[:0]
    own = " OR ".join(phrase(statements_label(label, True)) for label in people)
    kinds = (" OR ".join(map(phrase, terms(line))) for line in english.ESSENTIALS)
    older = (view.matching(f"({own}) AND ({kind})", _OLDER_OF_A_KIND) for kind in kinds)
    return union(speakers.statements(view, people, True), speakers.statements(view, people, False), *older)


def _spaces(state: RecallState, ids: Ids) -> Iterator[tuple[Space, Gists]]:
    """The statements and the essentials by their words, and by the model if there is one."""
    view, dense = state.view, state.dense
    essentials = np.concatenate([gists.of_terms(terms(line)) for line in english.ESSENTIALS])
    yield Space(gists.of_passages(view, ids)), essentials
    if dense is not None and dense.reads(ENGLISH):
        vectors = np.array([dense.constant(f"my {line}") for line in english.ESSENTIALS])
        own = dense.index(view.db, view.namespace, vectors.shape[1]).vectors(view.vector_keys(ids))
        yield Space(gists.of_unit_vectors(own)), gists.of_unit_vectors(vectors)
