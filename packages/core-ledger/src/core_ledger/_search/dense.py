"""Matching by meaning, through the embedder."""

import re
from dataclasses import dataclass

import numpy as np

from core_ledger._index.layout import Rows, Scores
from core_ledger._index.vectors import Query, VectorIndex
from core_ledger._search.names import Name
from core_ledger._search.scores import scaled
from core_ledger.pipeline._state import RecallState

_SAMPLED = 256
_SAMPLED_PER_SPEAKER = 16


@dataclass(frozen=True, slots=True)
class Likeness:
    score: Scores
    """By row, how far its cosine exceeds the usual one, scaled so that the best is 1; one entry longer."""
    seeds: Rows
    query: Query
    index: VectorIndex


@dataclass(frozen=True, slots=True)
class DenseSearch:
    """Finds the passages nearest to the question, exactly. Does nothing in a ledger with no embedder."""

    name: str = "dense"

    def __call__(self, state: RecallState) -> None:
        text = "" if state.dense is None or state.settled else _in_first_person(state)
        if state.dense is None or not any(map(str.isalnum, text)):
            return
        layout = state.view.layout
        query = state.dense.query(text)
        index = state.dense.index(state.view, len(query.vector))
        eligible = state.eligible()
        eligible = np.ones(len(layout), bool) if eligible is None else eligible
        rows, cosines = index.nearest(query.vector, state.breadth, eligible)
        if not len(rows):
            return
        sample = np.zeros(len(layout), bool)
        sample[:: len(layout) // _SAMPLED | 1] = True  # an odd stride meets both sides of a dialogue
        usual = _usual(layout.speaker_key, rows, *index.nearest(query.vector, 2 * _SAMPLED, sample))
        score = np.zeros(len(layout) + 1)
        score[rows] = np.maximum(cosines - usual, 0) if len(rows) > 1 else 1
        likeness = state.notes[self.name] = Likeness(scaled(score), rows, query, index)
        state.nominated.append(rows)
        state.signals["dense.cosine"] = likeness.score.__getitem__


def _in_first_person(state: RecallState) -> str:
    """The question as a main speaker would ask it of themselves.

    People say "I", not their own name; left in, the name would draw the question to every greeting.
    """
    text = state.search_text
    names: list[Name] = state.notes.get("names", [])
    participants = [r"\W+".join(map(re.escape, name.words)) for name in names if name.participant]
    if participants:
        pattern = rf"\b(?:(?:{'|'.join(participants)})(['’]s)?|(his|her|their)|s?he)\b"
        text = re.sub(pattern, lambda match: "my" if match.lastindex else "I", text, flags=re.IGNORECASE)
    return " ".join(text.replace("I and I", "we").split())


def _usual(speakers: Rows, rows: Rows, sampled: Rows, cosines: Scores) -> Scores:
    """For each row, the mean cosine of its speaker's passages, or of all where the sample has too few."""
    usual = np.full(len(rows), cosines.mean() if len(cosines) else 0.0)
    keys, counts = np.unique(speakers[sampled], return_counts=True)
    for key in keys[counts >= _SAMPLED_PER_SPEAKER]:
        usual[speakers[rows] == key] = cosines[speakers[sampled] == key].mean()
    return usual
