"""Each question's score, as a scorecard keeps it.

A lane lists its question ids once, and each row of scores follows that order: `1*12 0.5 -*3` is twelve
ones, a half, and three questions that have no such score.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

ROW = r"^(?:(?:-|-?[0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?)(?:\*[0-9]{1,9})?(?: |$))*$"

_NONE = "-"


def grouped(ids: Iterable[str]) -> dict[str, list[str]]:
    """Each id once, under its part up to the last slash."""
    groups: dict[str, list[str]] = {}
    for question in dict.fromkeys(ids):
        cut = question.rfind("/") + 1
        groups.setdefault(question[:cut], []).append(question[cut:])
    return groups


def ungrouped(groups: Mapping[str, Sequence[str]]) -> list[str]:
    return [start + end for start, ends in groups.items() for end in ends]


def pack(scores: Mapping[str, float], ids: Sequence[str]) -> str:
    words = (f"{round(float(scores[each]), 3):g}" if each in scores else _NONE for each in ids)
    runs = ((word, len(list(run))) for word, run in groupby(words))
    return " ".join(word if count == 1 else f"{word}*{count}" for word, count in runs)


def unpack(row: str, ids: Sequence[str]) -> dict[str, float]:
    scores: dict[str, float] = {}
    place = 0
    for word, count in _runs(row):
        if word != _NONE:
            scores |= dict.fromkeys(ids[place : place + count], float(word))
        place += count
    return scores


def length(row: str) -> int:
    return sum(count for _, count in _runs(row))


def _runs(row: str) -> list[tuple[str, int]]:
    return [(word, int(count or 1)) for word, _, count in (run.partition("*") for run in row.split())]
