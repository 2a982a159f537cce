"""Matching by meaning, through the embedder."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._index.layout import Rows, Scores
from core_ledger._recall.match import STEPS, Match, Shortlist, scaled
from core_ledger._recall.question import Question
from core_ledger._recall.state import Product, RecallState

_LEAD = 2.0
_NEAREST = 300
_SAMPLED, _SAMPLED_PER_SPEAKER = 128, 16
# How far a cosine must go, from the usual one towards 1, to tie a passage to the question.
_TIE, _TIE_BESIDE_THE_BEST = 0.12, 0.7
# In a small namespace every passage may be on the topic, so the usual cosine is drawn towards zero.
_UNRELATED_PASSAGES = 3


@dataclass(frozen=True, slots=True)
class DenseSearch:
    """Finds the passages nearest to the question, exactly. It needs an embedder that reads its language."""

    name: str = "dense"
    gives = frozenset({Product.EMBEDDED, Product.MATCHES, Product.LEADS})

    def __call__(self, state: RecallState) -> None:
        dense, question, layout = state.dense, state.question, state.view.layout
        if dense is None or not dense.reads(question.language) or not any(t.terms for t in question.tokens):
            return
        query = dense.query(_in_first_person(question))
        view, eligible = state.view, state.eligible
        index = dense.index(view.db, view.namespace, len(query.vector))
        only = None if eligible is None else layout.sequence[eligible[: len(layout)]]
        keys, cosines = index.nearest(query.vector, max(_NEAREST, state.request.hits), only=only)
        rows = view.rows_of_keys(keys)
        rows, cosines = rows[rows >= 0], cosines[rows >= 0]
        if not len(rows):
            return
        sample = np.arange(0, len(layout), len(layout) // _SAMPLED | 1)  # an odd stride meets both speakers
        sample = sample[index.embedded(view.keys(sample))]
        usual = _usual(
            layout.speaker_key[rows],
            layout.speaker_key[sample],
            index.cosines(query.vector, view.keys(sample)),
        )
        excess = (cosines - usual) / np.maximum(1 - usual, 1e-6)
        steps = np.zeros((1, len(layout) + 1), np.uint8)
        steps[0, rows] = 2 * STEPS * scaled(np.maximum(excess, 0))
        match = Match("vector", np.ones(1), steps)
        state.embedded = query, index
        state.matches.append(match)
        state.leads[self.name] = _LEAD * match.score
        state.nearness = float(excess.max())
        state.ties.append(rows[excess >= max(_TIE, _TIE_BESIDE_THE_BEST * state.nearness**2)])
        state.signals.append(partial(_signals, match, state.nearness))


def _signals(match: Match, nearness: float, best: Shortlist) -> dict[str, Scores]:
    return {"vector.score": match.score[best.rows], "vector.excess": nearness * match.score[best.rows]}


def _in_first_person(question: Question) -> str:
    """The question as a main speaker would ask it of themselves.

    People say "I", not their own name; left in, the name would draw the question to every greeting.
    """
    names = [
        r"\W+".join(re.escape(question.tokens[position].written) for position in speaker.positions)
        for speaker in question.speakers
        if speaker.participant
    ]
    if not names:
        return question.text
    pattern = rf"\b(?:(?:{'|'.join(names)})(['’]s)?|(his|her|their)|s?he)\b"
    return re.sub(pattern, lambda match: "my" if match.lastindex else "I", question.text).replace(
        "I and I", "we"
    )


def _usual(speakers: Rows, sampled: Rows, cosines: Scores) -> Scores:
    """For each passage, the mean cosine of its speaker's, or of all where the sample has too few."""
    usual = np.full(len(speakers), cosines.sum() / (len(cosines) + _UNRELATED_PASSAGES))
    keys, counts = np.unique(sampled, return_counts=True)
    for key in keys[counts >= _SAMPLED_PER_SPEAKER]:
        usual[speakers == key] = cosines[sampled == key].mean()
    return usual
