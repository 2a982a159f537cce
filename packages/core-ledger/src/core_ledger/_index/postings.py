"""The inverted index: for each key, the passages that hold it. It is made in memory from the stored keys."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.records import Keys

_Integers = NDArray[np.intp]


class Segment(NamedTuple):
    """The posting lists of a run of passages. It is never changed, so readers can share it."""

    first: int
    """The number of its first passage."""
    keys: Keys
    """Distinct and ascending."""
    bounds: _Integers
    """Where each key's list starts in `numbers`, and where the last one ends."""
    numbers: NDArray[np.uint32]
    """Removed passages stay listed."""
    frequencies: _Integers
    """For each key, its holders that have not been removed."""

    @classmethod
    def of(cls, numbers: _Integers, keys: Keys, counts: _Integers) -> "Segment":
        """From some passages, their keys in turn, and how many each has."""
        pairs = np.empty((len(keys), 2), "<u4")
        pairs[:, 0], pairs[:, 1] = np.repeat(numbers.astype(np.uint32), counts), keys
        packed = pairs.view("<u8").ravel()
        packed.sort()
        if len(twice := np.flatnonzero(packed[1:] == packed[:-1])):
            pairs = np.delete(packed, twice).view("<u4").reshape(-1, 2)
        changes = np.flatnonzero(pairs[1:, 1] != pairs[:-1, 1]) + 1
        bounds = np.concatenate([[0], changes, [len(pairs)]]) if len(pairs) else np.zeros(1, np.intp)
        return cls(int(numbers[0]), pairs[bounds[:-1], 1], bounds, pairs[:, 0].copy(), np.diff(bounds))

    def holders(self, key: int) -> NDArray[np.uint32]:
        place = self.keys.searchsorted(np.uint32(key))
        if place == len(self.keys) or self.keys[place] != key:
            return self.numbers[:0]
        return self.numbers[self.bounds[place] : self.bounds[place + 1]]

    def all_holders(self, keys: Keys) -> tuple[_Integers, NDArray[np.uint32]]:
        """For many keys at once: the position of a key beside each of its passages."""
        if not len(self.keys):
            return np.empty(0, np.intp), self.numbers
        places = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        starts = self.bounds[places]
        counts = (self.bounds[places + 1] - starts) * (self.keys[places] == keys)
        which = np.repeat(np.arange(len(keys)), counts)
        return which, self.numbers[np.arange(len(which)) + (starts + counts - counts.cumsum())[which]]

    def frequency(self, keys: Keys) -> _Integers:
        if not len(self.keys):
            return np.zeros(len(keys), np.intp)
        places = self.keys.searchsorted(keys)
        found: _Integers = self.frequencies.take(places, mode="clip") * (
            self.keys.take(places, mode="clip") == keys
        )
        return found

    def without(self, removed: "Segment") -> "Segment":
        frequencies = self.frequencies.copy()
        frequencies[self.keys.searchsorted(removed.keys)] -= removed.frequencies
        return self._replace(frequencies=frequencies)
