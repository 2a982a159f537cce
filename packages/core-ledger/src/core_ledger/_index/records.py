"""One fixed-size record per passage, with the keys of its terms, in blocks so that a namespace loads quickly.

A block holds whole events, and its id is that of the first event that was put in it.
"""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._base.errors import DamageError
from core_ledger._store.evidence import Namespace

Keys: TypeAlias = NDArray[np.uint32]

BLOCK = 128
KEY = np.dtype("<u4")
RECORD = np.dtype(
    [
        ("number", "<u4"),
        ("sequence", "<u4"),
        ("start", "<u4"),
        ("end", "<u4"),
        ("session", "<i8"),
        ("speaker", "<i8"),
        ("occurred_at", "<i8"),
        ("recorded_at", "<i8"),
        ("expires_at", "<i8"),
        ("offset", "<i4"),
        ("terms", "<u2"),
        ("keys", "<u2"),
        ("traits", "<u2"),
    ]
)


class Passages(NamedTuple):
    records: NDArray[np.void]
    keys: Keys
    """Each record's keys in turn: those of its terms, and then all others by which it is found."""

    def where(self, chosen: NDArray[np.bool_]) -> "Passages":
        if chosen.all():
            return self
        return Passages(self.records[chosen], self.keys[np.repeat(chosen, self.records["keys"])])


@lru_cache(maxsize=1024)
def label_key(label: str | None) -> int:
    """A 64-bit stand-in for a speaker, session or metadata entry; 0 for none."""
    if label is None:
        return 0
    return int.from_bytes(hashlib.blake2b(label.encode(), digest_size=8).digest(), "little", signed=True)


def _unpack(blocks: Iterable[tuple[int, bytes, bytes]]) -> Passages:
    records, keys = bytearray(), bytearray()
    for checksum, packed, own_keys in blocks:
        if zlib.crc32(own_keys, zlib.crc32(packed)) != checksum:
            raise DamageError("the passage index is damaged; rebuild() makes it again")
        records += np.frombuffer(zlib.decompress(packed), np.uint8).reshape(RECORD.itemsize, -1).T.tobytes()
        keys += own_keys
    return Passages(np.frombuffer(records, RECORD), np.frombuffer(keys, KEY))


def _save(db: apsw.Connection, block_id: int, passages: Passages) -> None:
    if not len(passages.records):
        db.execute("DELETE FROM passage_blocks WHERE id = ?", (block_id,))
        return
    # Byte planes, rather than whole records, are what compresses well.
    packed = zlib.compress(passages.records.view(np.uint8).reshape(-1, RECORD.itemsize).T.tobytes(), 1)
    keys = passages.keys.tobytes()
    db.execute(
        "INSERT OR REPLACE INTO passage_blocks VALUES (?, ?, ?, ?, ?)",
        (block_id, len(passages.records), zlib.crc32(keys, zlib.crc32(packed)), packed, keys),
    )


def _read(db: apsw.Connection, first_id: int, last_id: int) -> Passages:
    query = "SELECT checksum, records, keys FROM passage_blocks WHERE id BETWEEN ? AND ? ORDER BY id"
    return _unpack(db.execute(query, (first_id, last_id)))


def _block_of(db: apsw.Connection, namespace: Namespace, sequence: int) -> tuple[int, int] | None:
    """The id and size of the block in which an event's passages would lie."""
    found: tuple[int, int] | None = db.execute(
        "SELECT id, passages FROM passage_blocks WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1",
        (namespace.first_id, namespace.first_id + sequence),
    ).get
    return found


def load(db: apsw.Connection, namespace: Namespace, after: int = 0) -> Passages:
    """The passages of the events that follow sequence number `after`, in order."""
    block = _block_of(db, namespace, after + 1)
    passages = _read(db, block[0] if block else namespace.first_id, namespace.last_id)
    return passages.where(passages.records["sequence"] > after)


def append(db: apsw.Connection, namespace: Namespace, passages: Passages) -> None:
    records, keys = passages
    last = _block_of(db, namespace, int(records["sequence"][0]))
    if last and last[1] < BLOCK:
        held = _read(db, last[0], last[0])
        db.execute("DELETE FROM passage_blocks WHERE id = ?", (last[0],))
        records = np.frombuffer(held.records.tobytes() + records.tobytes(), RECORD)
        keys = np.concatenate([held.keys, keys])
    sequences, bounds = records["sequence"].copy(), np.append(0, records["keys"].cumsum(dtype=np.int64))
    start = 0
    while start < len(records):
        end = int(sequences.searchsorted(sequences[start : start + BLOCK][-1], "right"))
        block = Passages(records[start:end], keys[bounds[start] : bounds[end]])
        _save(db, namespace.first_id + int(sequences[start]), block)
        start = end


def remove(db: apsw.Connection, namespace: Namespace, sequences: Sequence[int]) -> None:
    """Drop the passages of these events. Only their own blocks are read."""
    blocks: dict[int, list[int]] = {}
    for sequence in sequences:
        if block := _block_of(db, namespace, sequence):
            blocks.setdefault(block[0], []).append(sequence)
    for block_id, doomed in blocks.items():
        held = _read(db, block_id, block_id)
        _save(db, block_id, held.where(~np.isin(held.records["sequence"], doomed)))
