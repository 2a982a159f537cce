"""Arrays of passage ids, and sets of them.

A namespace numbers its passages as they arrive. A forgotten passage leaves a gap, and -1 stands for none.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ids: TypeAlias = NDArray[np.intp]
Scores: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

NO_IDS: Ids = np.empty(0, np.intp)


def union(*groups: Ids) -> Ids:
    """Each id once, ascending, and without -1."""
    ids = np.sort(np.concatenate([[-1], *groups], axis=None))
    distinct: Ids = ids[1:][ids[1:] != ids[:-1]]
    return distinct


def among(ids: Ids, ascending: Ids) -> Mask:
    if not len(ascending):
        return np.zeros(np.shape(ids), bool)
    found: Mask = ascending.take(ascending.searchsorted(ids), mode="clip") == ids
    return found


def spanned(starts: Ids, counts: Ids) -> Ids:
    """Several ranges, one after another."""
    ids: Ids = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
    return ids


def parsed(listed: str | None) -> Ids:
    """The numbers in a result of `group_concat`. That is several times as fast as a row for each."""
    return np.fromstring(listed or "", np.intp, sep=",")
