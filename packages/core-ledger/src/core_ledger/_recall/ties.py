"""Which passages something ties to the question. No other enters a capsule, however much room is left."""

import numpy as np

from core_ledger._index.layout import Mask
from core_ledger._recall.match import HELD, REACH, STEPS, best_rows, walk
from core_ledger._recall.state import RecallState
from core_ledger._text.traits import Trait

_SEEDS = 100
_FULL_COVERAGE, _LEAST_KNOWN = 0.9, 0.5
# Beside a passage that meets the whole question, another must meet this much of it.
_LEAST_COVERAGE = 0.12


def tied_rows(state: RecallState) -> Mask:
    """By row, and one more for row -1."""
    view, layout = state.view, state.view.layout
    tied, is_whole = view.mask(*state.ties), False
    if match := state.match("terms"):
        seeds = best_rows(match.score, _SEEDS)
        coverage = float(match.coverage(seeds[:3]).max(initial=0))
        # Words that the namespace lacks cannot be met elsewhere either.
        held = np.bincount(match.parts, match.strengths * STEPS >= HELD, len(match.weights)) > 0
        known = float(match.weights @ held / match.weights.sum())
        is_whole = coverage >= _FULL_COVERAGE * max(known, _LEAST_KNOWN)
        tied |= match.score > _LEAST_COVERAGE * coverage**2
        # News of a change is seldom in the question's words, so the faintest likeness will do.
        tied[match.rows[layout.traits[match.rows] & Trait.CHANGE != 0]] = True
        seeds = seeds[tied[seeds]]
        if "neighbours" in state.leads:
            replies = layout.following[seeds[layout.traits[seeds] & Trait.ASKS != 0]]
            asked = layout.previous[seeds]
            tied[replies] = tied[asked[layout.traits[asked] & Trait.ENDS_ASKING != 0]] = True
            # An answer may be spread over a conversation, unless it stands whole in one place.
            if not is_whole or len(seeds) == _SEEDS:
                near = np.vstack(
                    [walk(links, seeds, REACH // 2) for links in (layout.previous, layout.following)]
                )
                in_dialogue = ((layout.speaker_key[near] != layout.speaker_key[seeds]) & (near >= 0)).any(
                    axis=0
                )
                tied[near[:, in_dialogue & (match.steps[:, seeds].max(axis=0) >= HELD)]] = True
    if not is_whole:
        for speaker in state.question.speakers:
            tied[speaker.rows] = True
    tied[-1] = False
    return tied
