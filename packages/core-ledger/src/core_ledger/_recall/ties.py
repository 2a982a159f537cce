"""Which passages something ties to the question. No other enters a capsule, however much room is left."""

from core_ledger._index.layout import Mask
from core_ledger._recall.match import REACH, best_rows, walk
from core_ledger._recall.state import RecallState
from core_ledger._text.traits import Trait

_SEEDS = 100
_FULL_COVERAGE = 0.85
# Beside a passage that meets the whole question, another must meet this much of it.
_LEAST_COVERAGE = 0.12


def tied_rows(state: RecallState) -> Mask:
    """By row, and one more for row -1."""
    view, layout = state.view, state.view.layout
    tied, coverage = view.mask(*state.ties), 0.0
    if match := state.match("terms"):
        seeds = best_rows(match.score, _SEEDS)
        coverage = float(match.coverage(seeds[:3]).max(initial=0))
        tied |= match.score > _LEAST_COVERAGE * coverage**2
        # News of a change is seldom in the question's words, so the faintest likeness will do.
        tied[match.rows[layout.traits[match.rows] & Trait.CHANGE != 0]] = True
        seeds = seeds[tied[seeds]]
        if "neighbours" in state.leads:
            replies = layout.following[seeds[layout.traits[seeds] & Trait.ASKS != 0]]
            asked = layout.previous[seeds]
            tied[replies] = tied[asked[layout.traits[asked] & Trait.ENDS_ASKING != 0]] = True
            # An answer may be spread over a conversation, unless it stands whole in one place.
            if coverage < _FULL_COVERAGE or len(seeds) == _SEEDS:
                for links in (layout.previous, layout.following):
                    tied[walk(links, seeds, REACH // 2)] = True
    if coverage < _FULL_COVERAGE:
        for speaker in state.question.speakers:
            tied[speaker.rows] = True
    tied[-1] = False
    return tied
