"""A speaker's turn: one passage, or a burst of short messages that are read as one."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Rows = NDArray[np.intp]
_Value = TypeVar("_Value", bound=np.generic)

_SHORT_MESSAGE = 200
# A longer run is a monologue or a diary, whose entries are turns of their own.
_LONGEST_BURST = 8


class Turns:
    """A turn goes by its first row. Each array has one entry more than there are rows, so -1 leads to -1."""

    def __init__(self, previous: _Rows, following: _Rows, speakers: _Rows, lengths: _Rows) -> None:
        self._later, heads = _bursts(previous, speakers, lengths)
        self.first = np.append(np.arange(len(speakers)), -1)
        self.previous, self.following = previous, following
        if len(heads):
            last = self.first.copy()
            np.maximum.at(last, heads, self._later)
            self.first[self._later] = heads
            self.previous, self.following = self.first[previous[self.first]], following[last[self.first]]

    def best(self, values: NDArray[_Value]) -> NDArray[_Value]:
        """Values by row, along the last axis, with each turn's greatest at its first row."""
        if not len(self._later):
            return values
        best = values.copy()
        for own, of_turns in zip(np.atleast_2d(values), np.atleast_2d(best), strict=True):
            rows = self._later[np.flatnonzero(own[self._later])]
            np.maximum.at(of_turns, self.first[rows], own[rows])
        return best

    def rows(self, turns: _Rows) -> _Rows:
        """Every row of some turns."""
        chosen = np.zeros(len(self.first), bool)
        chosen[turns] = True
        return np.concatenate([turns, self._later[chosen[self.first[self._later]]]])


def _bursts(previous: _Rows, speakers: _Rows, lengths: _Rows) -> tuple[_Rows, _Rows]:
    """The rows that carry on a burst, and for each the row that began it."""
    voices = np.append(speakers * (lengths <= _SHORT_MESSAGE), 0)
    goes_on = (voices != 0) & (voices == voices[previous])
    heads = later = np.flatnonzero(goes_on)
    for _ in range(_LONGEST_BURST if len(later) else 0):
        heads = np.where(goes_on[heads], previous[heads], heads)
    in_burst = ~goes_on[heads] & (np.bincount(heads)[heads] < _LONGEST_BURST)
    return later[in_burst], heads[in_burst]
