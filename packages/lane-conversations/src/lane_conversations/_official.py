"""The benchmarks' own retrieval metrics, over the order in which a system cites its sources."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from core_lanes.protocols.memory import Event
from lane_conversations._model import Format, Question

Ranks = Sequence[int]
"""The rank of each gold item, from 1; 0 for one that was not retrieved."""

_LOCOMO_CUTS = (5, 10, 25, 50)
_LONGMEMEVAL_CUTS = {"turn": (5, 10, 50), "session": (5, 10)}


class Ranking(NamedTuple):
    """What a system cited for one question, at one level of retrieval."""

    gold: Ranks
    length: int
    cut: bool
    """The budget may have ended it."""
    whole: bool
    """It holds all that there is to rank."""


def rankings(
    data_format: Format, question: Question, cited: Sequence[str], events: Mapping[str, Event], *, cut: bool
) -> dict[str, Ranking]:
    """Per level of retrieval; empty where the benchmark does not score this question."""
    if data_format == "locomo":
        levels = {"turn": {turn: turn for turn in events}}
    elif data_format == "longmemeval":
        sessions = {turn: str(event.session) for turn, event in events.items() if event.speaker == "user"}
        levels = {"turn": {turn: turn for turn in sessions}, "session": sessions}
    else:
        return {}
    found = {}
    for level, item_of in levels.items():
        gold, items = (
            dict.fromkeys(item_of[turn] for turn in ids if turn in item_of)
            for ids in (question.evidence, cited)
        )
        places = {item: place for place, item in enumerate(items, 1)}
        if gold:
            whole = len(items) == len(set(item_of.values()))
            found[level] = Ranking([places.get(item, 0) for item in gold], len(items), cut, whole)
    return found


def official_scores(data_format: Format, level: str, ranks: Ranks) -> Iterator[tuple[str, int, float]]:
    """Each metric's name, its k and its value."""
    if data_format == "locomo":
        yield from ((f"{level}_recall@{k}", k, len(_top(ranks, k)) / len(ranks)) for k in _LOCOMO_CUTS)
        return
    for k in _LONGMEMEVAL_CUTS[level]:
        yield f"{level}_recall_all@{k}", k, float(len(_top(ranks, k)) == len(ranks))
        yield f"{level}_ndcg_any@{k}", k, _gain(_top(ranks, k)) / _gain(range(1, min(k, len(ranks)) + 1))


def deepest_k(found: Sequence[Ranking]) -> float:
    """Past this, a score would depend on the budget, or only repeat that of a smaller k."""
    longest = max(math.inf if each.whole else each.length for each in found)
    # Once all of its gold is ranked, a longer ranking would not change a question's score.
    return min([longest, *(each.length for each in found if each.cut and not each.whole and 0 in each.gold)])


def _top(ranks: Ranks, k: int) -> Ranks:
    return [rank for rank in ranks if 0 < rank <= k]


def _gain(ranks: Ranks) -> float:
    """LongMemEval's discount, which unlike the usual one weighs ranks 1 and 2 alike."""
    return math.fsum(1 / math.log2(max(rank, 2)) for rank in ranks)
