"""Comparing word vectors by their signs, in whole numbers, so that every machine agrees."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.layout import Scores


def closest_words(asked: NDArray[np.uint8], passages: Sequence[bytes], dimensions: int) -> Scores:
    """For each word asked and each passage, the cosine of signs with its closest word, and no less than 0.

    A passage is the bytes of its `EmbeddedText.signs`.
    """
    width = asked.shape[1]
    counts = np.fromiter(map(len, passages), np.intp, len(passages)) // width
    likeness = np.zeros((len(asked), len(passages)))
    if counts.any():
        held = _lanes(np.frombuffer(b"".join(passages), np.uint8).reshape(-1, width))
        starts = (np.cumsum(counts) - counts)[counts > 0]
        fewest = np.empty((len(asked), len(starts)), np.intp)
        for position, word in enumerate(_lanes(asked).T):
            differing = count_bits(held ^ word[:, None]).sum(axis=0, dtype=np.min_scalar_type(8 * width))
            fewest[position] = np.minimum.reduceat(differing, starts)
        likeness[:, counts > 0] = 1 - 2 * fewest / dimensions
    return np.maximum(likeness, 0)


def _lanes(signs: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """The same 64 bits of every word in one row, since numpy is fast along long rows alone."""
    spare = -signs.shape[1] % 8
    whole = np.pad(signs, ((0, 0), (0, spare))) if spare else np.ascontiguousarray(signs)
    return np.ascontiguousarray(whole.view(np.uint64).T)


def count_bits(values: NDArray[np.uint64]) -> NDArray[np.uint8]:
    if hasattr(np, "bitwise_count"):  # numpy 2
        counted: NDArray[np.uint8] = np.bitwise_count(values)
        return counted
    quarters = _bits_in_sixteen()[values.view(np.uint16)]
    return quarters[..., 0::4] + quarters[..., 1::4] + quarters[..., 2::4] + quarters[..., 3::4]


@cache
def _bits_in_sixteen() -> NDArray[np.uint8]:
    bits = np.unpackbits(np.arange(2**16, dtype=np.uint16).view(np.uint8))
    counts: NDArray[np.uint8] = bits.reshape(-1, 16).sum(axis=1, dtype=np.uint8)
    return counts
