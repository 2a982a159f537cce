"""How an event's vectors lie in the file. Each blob starts with the CRC-32 of its rest.

`passages` holds a float32 vector for each passage. `words` holds each passage's count of words as a uint16,
and then one bit per dimension for each word; it is NULL where the embedder gave no word vectors.
"""

import zlib
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._base.errors import DamageError

Matrix: TypeAlias = NDArray[np.float32]

MOST_WORDS = 2**16 - 1
_CHECKSUM_BYTES = 4
_UNFIT = "stored vectors do not fit their text; embed(replace=True) remakes them"


class EventVectors(NamedTuple):
    passages: Matrix
    words: Sequence[bytes] | None
    """For each passage, its words' signs, one after another."""


def setting(db: apsw.Connection, name: str) -> str | None:
    value: str | None = db.execute("SELECT value FROM settings WHERE name = ?", (name,)).get
    return value


def bytes_per_word(dimensions: int) -> int:
    return -(-dimensions // 8)


def encode(vectors: EventVectors) -> tuple[bytes, bytes | None]:
    passages = _sealed(vectors.passages.tobytes())
    if vectors.words is None:
        return passages, None
    width = bytes_per_word(vectors.passages.shape[1])
    counts = np.array([len(signs) // width for signs in vectors.words], "<u2")
    return passages, _sealed(b"".join([counts.tobytes(), *vectors.words]))


def decode(passages: bytes, words: bytes | None, count: int, dimensions: int) -> EventVectors:
    if len(passages) != _CHECKSUM_BYTES + 4 * count * dimensions:
        raise DamageError(_UNFIT)
    matrix = np.frombuffer(passages, "<f4", offset=_CHECKSUM_BYTES).reshape(-1, dimensions)
    if words is None:
        return EventVectors(matrix, None)
    first = _CHECKSUM_BYTES + 2 * count
    if len(words) < first:
        raise DamageError(_UNFIT)
    counts = np.frombuffer(words, "<u2", count, _CHECKSUM_BYTES).tolist()
    bounds = list(accumulate((each * bytes_per_word(dimensions) for each in counts), initial=first))
    if bounds[-1] != len(words):
        raise DamageError(_UNFIT)
    return EventVectors(matrix, [words[start:end] for start, end in pairwise(bounds)])


def damaged_vectors(db: apsw.Connection) -> Iterator[str]:
    query = "SELECT source_id, passages, words FROM vectors LEFT JOIN events USING (id)"
    for source_id, *blobs in db.execute(query):
        if source_id is None:
            yield "there are vectors for an event that does not exist"
        elif any(blob is not None and _sealed(blob[_CHECKSUM_BYTES:]) != blob for blob in blobs):
            yield f"the vectors of event {source_id!r} do not match their checksum"


def _sealed(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES, "little") + content
