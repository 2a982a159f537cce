"""The nearest of some binary codes, by Hamming distance."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from core_vault._errors import InvalidInputError
from core_vault._inputs import MAX_DIM
from core_vault._kernel import kernel_name


def least_hamming(
    queries: NDArray[np.uint8], groups: Sequence[bytes], *, kernel: str | None = None
) -> NDArray[np.int32]:
    """For each query and each group, the fewest bits in which a code of the group differs from the query.

    A query is a row of bytes, as `numpy.packbits` makes it, and a group is such rows joined. An empty group
    differs in every bit.
    """
    asked, name = np.ascontiguousarray(queries), kernel_name(kernel)
    if asked.dtype != np.uint8 or asked.ndim != 2 or not 0 < asked.shape[1] <= MAX_DIM:
        raise InvalidInputError(f"queries must be rows of uint8; got {asked.dtype} of shape {asked.shape}")
    width = asked.shape[1]
    counts, spare = np.divmod(np.fromiter(map(len, groups), np.intp, len(groups)), width)
    if spare.any():
        raise InvalidInputError(f"each group must hold whole codes of {width} bytes, as the queries are")
    codes, fewest = b"".join(groups), np.full((len(asked), len(groups)), 8 * width, np.int32)
    if name != "numpy":
        from core_vault import _native

        _native.least_hamming(name, width, asked, codes, counts, fewest)
    elif codes:
        held = _by_word(np.frombuffer(codes, np.uint8).reshape(-1, width))
        starts = (counts.cumsum() - counts)[counts > 0]
        for row, query in zip(fewest, _by_word(asked).T, strict=True):
            differing = _count_bits(held ^ query[:, None]).sum(axis=0, dtype=np.int32)
            row[counts > 0] = np.minimum.reduceat(differing, starts)
    return fewest


def _by_word(codes: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """The same 64 bits of every code in one row, since numpy is fast only along long rows."""
    return np.ascontiguousarray(np.pad(codes, ((0, 0), (0, -codes.shape[1] % 8))).view(np.uint64).T)


def _count_bits(words: NDArray[np.uint64]) -> NDArray[np.uint8]:
    counts: NDArray[np.uint8]
    if hasattr(np, "bitwise_count"):  # From numpy 2.
        counts = np.bitwise_count(words)
    else:
        counts = np.unpackbits(words[..., None].view(np.uint8), axis=-1).sum(axis=-1, dtype=np.uint8)
    return counts
