"""How an event's vectors lie in the `vectors` table. Each blob starts with the CRC-32 of its rest.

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

Matrix: TypeAlias = NDArray[np.float32]

POSITION_BITS = 18
"""A passage's key is its event's sequence number, and then so many bits for its place in the event."""
_CHECKSUM_BYTES = 4


class EventVectors(NamedTuple):
    passages: Matrix
    words: Sequence[bytes] | None
    """For each passage, its words' signs, one after another."""

    def encoded(self) -> tuple[bytes, bytes | None]:
        if self.words is None:
            return _sealed(self.passages.tobytes()), None
        counts = np.array([len(signs) // -(-self.passages.shape[1] // 8) for signs in self.words], "<u2")
        return _sealed(self.passages.tobytes()), _sealed(b"".join([counts.tobytes(), *self.words]))


def passage_count(width: int) -> str:
    """SQL for the number of an event's passages."""
    return f"(length(passages) - {_CHECKSUM_BYTES}) / {4 * width}"


def read(
    db: apsw.Connection, first_id: int, sequences: list[int], column: str, width: int
) -> dict[int, bytes]:
    """By key, each passage's part of a column, for some events of a namespace. Checksums are verified."""
    split = _split_words if column == "words" else _split_passages
    rows: list[Any] = db.execute(
        f"SELECT value << {POSITION_BITS}, {column}, {passage_count(width)} FROM json_each(?) "
        "CROSS JOIN vectors ON vectors.id = ? + value",
        (str(sequences), first_id),
    ).fetchall()
    return {
        key: part for first, blob, count in rows for key, part in enumerate(split(blob, count, width), first)
    }


def _split_passages(blob: bytes, count: int, width: int) -> list[bytes]:
    require(_is_intact(blob) and len(blob) == _CHECKSUM_BYTES + 4 * width * count)
    return [blob[at : at + 4 * width] for at in range(_CHECKSUM_BYTES, len(blob), 4 * width)]


def _split_words(blob: bytes | None, count: int, width: int) -> list[bytes]:
    if blob is None:
        return [b""] * count
    at, size = _CHECKSUM_BYTES + 2 * count, -(-width // 8)
    require(_is_intact(blob) and len(blob) >= at)
    signs = [
        blob[at : (at := at + size * n)] for n in struct.unpack_from(f"<{count}H", blob, _CHECKSUM_BYTES)
    ]
    require(at == len(blob))
    return signs


def matrix_of(vectors: Sequence[bytes], width: int) -> Matrix:
    return np.frombuffer(bytearray().join(vectors), "<f4").reshape(len(vectors), width)


def damaged_vectors(db: apsw.Connection) -> Iterator[str]:
    query = "SELECT source_id, passages, words FROM vectors LEFT JOIN events USING (id)"
    for source_id, *blobs in db.execute(query):
        if source_id is None:
            yield "there are vectors for an event that does not exist"
        elif any(blob is not None and not _is_intact(blob) for blob in blobs):
            yield f"the vectors of event {source_id!r} do not match their checksum"


def require(sound: bool) -> None:
    if not sound:
        raise DamageError("stored vectors are damaged or missing; embed(replace=True) makes them again")


def _is_intact(blob: bytes) -> bool:
    return zlib.crc32(blob[_CHECKSUM_BYTES:]).to_bytes(_CHECKSUM_BYTES, "little") == blob[:_CHECKSUM_BYTES]


def _sealed(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES, "little") + content
