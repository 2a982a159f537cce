"""Finding speakers by the words of their names."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from core_ledger._base.times import SECOND
from core_ledger._index import terms as labels
from core_ledger._index.ids import Ids, Mask, among, union
from core_ledger._index.view import View
from core_ledger._text import english
from core_ledger._text.words import terms

PARTICIPANT_SHARE = 0.15
"""Whoever has said more of a namespace than this is a main participant in it."""

_MOST_LISTED, _MOST_TALKATIVE = 256, 16
_A_SITTING, _STATEMENTS_ON_A_TOPIC = 3 * 3600 * SECOND, 8
_OWN_STATEMENTS, _OTHER_STATEMENTS = 450, 150


class Speakers(NamedTuple):
    """Some of a namespace's speakers."""

    labels: list[str]
    """The index terms that their passages hold, the most talkative speaker's first."""
    ids: Ids
    """The ids of those terms, ascending."""
    passages: int

    @classmethod
    def of(cls, view: View, found: Iterable[str]) -> "Speakers":
        listed = sorted(found)
        ids = view.passages.term_ids(listed)
        counts = view.counts(ids)
        order = (-counts).argsort(kind="stable")[: (counts > 0).sum()]
        return cls([listed[place] for place in order.tolist()], union(ids[order]), int(counts.sum()))

    def spoke(self, view: View, ids: Ids) -> Mask:
        return among(view.passages.speaker[ids], self.ids)

    def latest(self, view: View) -> Ids:
        """Their passages, ascending; of very many, the latest."""
        return union(*view.postings(self.labels[:_MOST_LISTED]))


def _labels(view: View, prefix: str, limit: int = -1) -> frozenset[str]:
    def find() -> frozenset[str]:
        found = labels.starting(view.db, view.namespace, prefix, limit)
        return frozenset(labels.speaker_label("", term.rpartition(":")[2]) for term in found)

    return view.passages.memo(prefix, find)


def with_word(view: View, word: str) -> frozenset[str]:
    """The labels of the speakers whose name has a word."""
    return _labels(view, labels.speaker_label(word))


def with_opening(view: View, opening: str) -> frozenset[str]:
    return _labels(view, labels.speaker_label(opening)[:-1])


def named(view: View, words: Sequence[str]) -> Speakers:
    """Those whose name has all of some words."""
    return Speakers.of(view, frozenset.intersection(*map(partial(with_word, view), words)) if words else ())


def assistants(view: View) -> Speakers:
    return Speakers.of(view, frozenset().union(*(with_word(view, word) for word in english.ASSISTANTS)))


def is_a_crowd(view: View) -> bool:
    """Whether no speaker is a main participant."""
    talkative = _labels(view, labels.speaker_label(), _MOST_TALKATIVE) - {labels.speaker_label()}
    return bool(view.frequencies(list(talkative)).max(initial=0) <= PARTICIPANT_SHARE * view.size)


def people(view: View) -> list[str]:
    """The labels of the most talkative speakers who are no assistants, in that order."""
    talkative = _labels(view, labels.speaker_label(), _MOST_TALKATIVE)
    return Speakers.of(view, talkative.difference(assistants(view).labels)).labels


def labels_of(view: View, ids: Ids) -> list[str]:
    """Those of some passages' speakers, each once."""
    spoken_by = dict.fromkeys(view.passages.speaker[ids].tolist())
    return [view.passages.memo(("speaker", id_), partial(_label, view, id_)) for id_ in spoken_by]


def _label(view: View, speaker: int) -> str:
    return labels.spelt(view.db, view.namespace, [speaker]).get(speaker, "")


def statements(view: View, people: Sequence[str], of_oneself: bool) -> Ids:
    """The latest that some speakers made about themselves, or about anything else; ascending."""
    found = union(*view.postings([labels.statements_label(label, of_oneself) for label in people]))
    return found[-(_OWN_STATEMENTS if of_oneself else _OTHER_STATEMENTS) :]


def said_later(view: View, ids: Ids, places: Ids) -> Mask:
    """For each passage at `places`, those that its speaker said later, and not as the same talk went on."""
    passages = view.passages
    speaker, session, times = passages.speaker[ids], passages.session[ids], passages.occurred_at[ids]
    gaps, steps = times - times[places, None], np.arange(len(ids)) - places[:, None]
    apart = (session != session[places, None]) | (gaps > _A_SITTING) | (steps > _STATEMENTS_ON_A_TOPIC)
    later: Mask = (speaker == speaker[places, None]) & ((gaps > 0) | ((gaps == 0) & (steps > 0))) & apart
    return later


def about(view: View, name: str) -> Ids:
    """The passages that hold all the words of a name, or that someone of that name spoke."""
    return union(view.all_of(terms(name)), named(view, labels.speaker_words(name)).latest(view))
