"""The benchmarks' own retrieval metrics, over the order in which a system cites its sources."""

import math
from collections.abc import Mapping, Sequence

from core_lanes.protocols.memory import Event
from lane_conversations._model import Format, Question

Ranks = Sequence[int]
"""The rank of each gold item, from 1; 0 for one that was not retrieved."""

_LOCOMO_CUTS = (5, 10, 25, 50)
_LONGMEMEVAL_CUTS = {"turn": (5, 10, 50), "session": (5, 10)}


def gold_ranks(
    data_format: Format, question: Question, cited: Sequence[str], events: Mapping[str, Event]
) -> dict[str, Ranks]:
    """Per level of retrieval; empty where the benchmark does not score this question."""
    turns = [source_id for source_id in cited if source_id in events]
    if data_format == "locomo":
        return {"turn": _ranks(question.evidence, turns)}
    gold = [source_id for source_id in question.evidence if events[source_id].speaker == "user"]
    if data_format != "longmemeval" or not gold:
        return {}
    turns = [source_id for source_id in turns if events[source_id].speaker == "user"]
    gold_sessions, sessions = ([str(events[each].session) for each in ids] for ids in (gold, turns))
    return {"turn": _ranks(gold, turns), "session": _ranks(gold_sessions, sessions)}


def official_scores(data_format: Format, levels: Mapping[str, Ranks]) -> dict[str, float]:
    scores = {}
    for level, ranks in levels.items():
        if data_format == "locomo":
            scores.update({f"{level}_recall@{k}": len(_top(ranks, k)) / len(ranks) for k in _LOCOMO_CUTS})
            continue
        for k in _LONGMEMEVAL_CUTS[level]:
            scores[f"{level}_recall_all@{k}"] = float(len(_top(ranks, k)) == len(ranks))
            scores[f"{level}_ndcg_any@{k}"] = _gain(_top(ranks, k)) / _gain(range(1, min(k, len(ranks)) + 1))
    return scores


def _ranks(gold: Sequence[str], retrieved: Sequence[str]) -> Ranks:
    places = {item: place for place, item in enumerate(dict.fromkeys(retrieved), 1)}
    return [places.get(item, 0) for item in dict.fromkeys(gold)]


def _top(ranks: Ranks, k: int) -> Ranks:
    return [rank for rank in ranks if 0 < rank <= k]


def _gain(ranks: Ranks) -> float:
    """LongMemEval's discount, which unlike the usual one weighs ranks 1 and 2 alike."""
    return math.fsum(1 / math.log2(max(rank, 2)) for rank in ranks)
