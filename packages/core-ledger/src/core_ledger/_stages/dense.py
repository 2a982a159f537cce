"""Matching by meaning, through the embedder."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._index.ids import Ids, Scores
from core_ledger._ranking.match import Match, scaled
from core_ledger._ranking.shortlist import Shortlist
from core_ledger._recall.question import Question
from core_ledger._recall.state import Product, RecallState

_WEIGHT = 2.0
_NEAREST = 300
_SAMPLED, _SAMPLED_PER_SPEAKER, _SAMPLED_AMONG = 128, 16, 4096
# A passage matches once its cosine has gone this share of the way from the usual one to 1.
_MATCH, _MATCH_BESIDE_THE_BEST = 0.12, 0.7
# In a small namespace every passage may be on the topic, so the usual cosine is drawn towards zero.
_UNRELATED_PASSAGES = 3


@dataclass(frozen=True, slots=True)
class DenseSearch:
    """Finds the passages nearest to the question, exactly. It needs an embedder that reads its language."""

    name: str = "dense"
    gives = frozenset({Product.EMBEDDED, Product.MATCHES, Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        dense, question, view = state.dense, state.question, state.view
        if dense is None or not dense.reads(question.language) or not any(t.terms for t in question.tokens):
            return
        query = dense.query(_in_first_person(question))
        index = dense.index(view.db, view.namespace, len(query.vector))
        keys, cosines = index.nearest(
            query.vector, max(_NEAREST, state.request.hits), without=view.ineligible_events
        )
        ids, places = view.of_vector_keys(keys)
        if not len(ids):
            return
        latest, speaker = view.latest(_SAMPLED_AMONG), view.passages.speaker
        sample = latest[:: len(latest) // _SAMPLED | 1]  # An odd stride meets both speakers.
        sample = sample[index.embedded(view.vector_keys(sample))]
        usual = _usual(speaker[ids], speaker[sample], index.cosines(query.vector, view.vector_keys(sample)))
        excess = (cosines[places] - usual) / np.maximum(1 - usual, 1e-6)
        match = Match("vector", np.ones(1), ids, 2 * scaled(np.maximum(excess, 0))[None])
        state.embedded = query, index
        state.matches.append(match)
        state.scorers[self.name] = lambda asked: _WEIGHT * match.score(asked)
        state.nearness = nearness = float(excess.max())
        state.matched.append(ids[excess >= max(_MATCH, _MATCH_BESIDE_THE_BEST * nearness * nearness)])
        state.features.append(partial(_features, match, nearness))


def _features(match: Match, nearness: float, best: Shortlist) -> dict[str, Scores]:
    score = match.score(best.ids)
    return {"vector.score": score, "vector.excess": nearness * score}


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


def _usual(speakers: Ids, sampled: Ids, cosines: Scores) -> Scores:
    """For each passage, the mean cosine of its speaker's, or of all where the sample has too few."""
    usual = np.full(len(speakers), cosines.sum() / (len(cosines) + _UNRELATED_PASSAGES))
    keys, counts = np.unique(sampled, return_counts=True)
    for key in keys[counts >= _SAMPLED_PER_SPEAKER]:
        usual[speakers == key] = cosines[sampled == key].mean()
    return usual
