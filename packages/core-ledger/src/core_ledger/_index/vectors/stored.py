"""How an event's vectors lie in the file. Each blob starts with the CRC-32 of its rest.

`passages` holds a float32 vector for each passage. `words` holds each passage's count of words as a uint16,
and then one bit per dimension for each word; it is NULL where the embedder gave no word vectors.
"""

import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._base.errors import DamageError
from core_ledger._index.layout import Rows
from core_ledger._index.view import View

Matrix: TypeAlias = NDArray[np.float32]

MOST_WORDS = 2**16 - 1
_CHECKSUM_BYTES = 4
REMEDY = "embed(replace=True) makes them again"
_UNFIT = f"stored vectors do not fit their text; {REMEDY}"
_GRID = np.float32(2**26)


class EventVectors(NamedTuple):
    passages: Matrix
    words: Sequence[bytes] | None
    """For each passage, its words' signs, one after another."""


def bytes_per_word(dimensions: int) -> int:
    return -(-dimensions // 8)


def encode(vectors: EventVectors) -> tuple[bytes, bytes | None]:
    passages = _sealed(vectors.passages.tobytes())
    if vectors.words is None:
        return passages, None
    width = bytes_per_word(vectors.passages.shape[1])
    counts = np.array([len(signs) // width for signs in vectors.words], "<u2")
    return passages, _sealed(b"".join([counts.tobytes(), *vectors.words]))


def decode(passages: bytes, words: bytes | None, dimensions: int) -> EventVectors:
    if not (_is_intact(passages) and (words is None or _is_intact(words))):
        raise DamageError(f"stored vectors do not match their checksum; {REMEDY}")
    count, rest = divmod(len(passages) - _CHECKSUM_BYTES, 4 * dimensions)
    first = _CHECKSUM_BYTES + 2 * count
    if rest or (words is not None and len(words) < first):
        raise DamageError(_UNFIT)
    matrix: Matrix = np.ndarray((count, dimensions), "<f4", passages, _CHECKSUM_BYTES)
    if words is None:
        return EventVectors(matrix, None)
    width, signs = bytes_per_word(dimensions), []
    for each in struct.unpack_from(f"<{count}H", words, _CHECKSUM_BYTES):
        signs.append(words[first : (first := first + each * width)])
    if first != len(words):
        raise DamageError(_UNFIT)
    return EventVectors(matrix, signs)


def read(view: View, rows: Rows, dimensions: int) -> list[tuple[int, int, EventVectors]]:
    """For each event of those rows that has vectors: its id, its first row, and its vectors, checked."""
    column = view.layout.sequence
    sequences = np.array(sorted(set(column[rows].tolist())), np.intp)
    ids = (sequences + view.namespace.first_id).tolist()
    starts, stops = (column.searchsorted(sequences + after).tolist() for after in (0, 1))
    found = []
    stored: list[Any] = view.db.execute(
        "SELECT key, passages, words FROM json_each(?) CROSS JOIN vectors ON vectors.id = value", (str(ids),)
    ).fetchall()
    for place, passages, words in stored:
        each = decode(passages, words, dimensions)
        if len(each.passages) != stops[place] - starts[place]:
            raise DamageError(_UNFIT)
        found.append((ids[place], starts[place], each))
    return found


def on_the_grid(vectors: Matrix) -> Matrix:
    """Rounded to multiples of 2**-26. In float64, the product of two such unit vectors involves no rounding,
    so it is the same in whatever order a machine adds it up."""
    rounded: Matrix = np.rint(vectors * _GRID) / _GRID
    return rounded


def damaged_vectors(db: apsw.Connection) -> Iterator[str]:
    query = "SELECT source_id, passages, words FROM vectors LEFT JOIN events USING (id)"
    for source_id, *blobs in db.execute(query):
        if source_id is None:
            yield "there are vectors for an event that does not exist"
        elif any(blob is not None and not _is_intact(blob) for blob in blobs):
            yield f"the vectors of event {source_id!r} do not match their checksum"


def _is_intact(blob: bytes) -> bool:
    return zlib.crc32(blob[_CHECKSUM_BYTES:]).to_bytes(_CHECKSUM_BYTES, "little") == blob[:_CHECKSUM_BYTES]


def _sealed(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES, "little") + content
