"""Which passages match the question in some way. No other enters a capsule, however much room is left."""

from collections.abc import Iterator

import numpy as np

from core_ledger._index.ids import NO_IDS, Ids, union
from core_ledger._index.view import View
from core_ledger._ranking.match import HELD, Match
from core_ledger._ranking.shortlist import REACH
from core_ledger._recall.state import RecallState
from core_ledger._text.traits import Trait

_SEEDS, _GONE_ON_FROM = 100, 3
_FULL_COVERAGE, _LEAST_KNOWN = 0.9, 0.5
# Beside a passage that meets the whole question, another must meet this much of it.
_LEAST_COVERAGE = 0.12
_LATEST_OF_A_SPEAKER = 1000


def matched(state: RecallState) -> Ids:
    """Eligible passages, ascending."""
    view, found, seeds, is_whole = state.view, list(state.matched), NO_IDS, False
    if match := state.match("terms"):
        seeds = match.best(_SEEDS)
        coverage = float(match.coverage(seeds[:3]).max(initial=0))
        # Words that the namespace lacks cannot be met elsewhere either.
        known = float(match.weights[(match.impacts >= HELD).any(axis=1)].sum() / match.weights.sum())
        is_whole = coverage >= _FULL_COVERAGE * max(known, _LEAST_KNOWN)
        # News of a change is seldom in the question's words, so the faintest likeness will do.
        is_news = view.passages.traits[match.ids] & Trait.CHANGE != 0
        is_kept = is_news | (match.scores > _LEAST_COVERAGE * coverage * coverage)
        found.append(match.ids[is_kept])
        seeds = seeds[is_kept[match.places(seeds)]]
        if "neighbours" in state.scorers:
            found += _neighbours(view, match, seeds, spread=not is_whole or len(seeds) == _SEEDS)
    for speaker in () if is_whole else state.question.speakers:
        found.append(speaker.who.latest(view)[-_LATEST_OF_A_SPEAKER:])
        if speaker.who.passages > _LATEST_OF_A_SPEAKER:
            near = _around(view, seeds, REACH)
            found.append(near[speaker.who.spoke(view, near)])
    return view.eligible(union(*found))


def _neighbours(view: View, match: Match, seeds: Ids, spread: bool) -> Iterator[Ids]:
    """The other side of a question and its reply, and a turn that goes on with "it".

    With `spread`, also the dialogue around a match.
    """
    passages, asked = view.passages, view.previous(seeds)
    yield view.following(seeds[passages.traits[seeds] & Trait.ASKS != 0])
    yield asked[passages.traits[asked] & Trait.ENDS_ASKING != 0]
    after = view.walk("following", seeds[:_GONE_ON_FROM], 2)
    yield after[passages.traits[after] & Trait.REFERS_BACK != 0]
    if spread:
        seeds = seeds[match.impacts_of(seeds).max(axis=0) >= HELD]
        near = _around(view, seeds, REACH // 2)
        yield near[:, ((passages.speaker[near] != passages.speaker[seeds]) & (near >= 0)).any(axis=0)].ravel()


def _around(view: View, ids: Ids, reach: int) -> Ids:
    return np.concatenate([view.walk("previous", ids, reach), view.walk("following", ids, reach)])
