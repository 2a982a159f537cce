"""One fixed-size record per passage, stored in compressed blocks so that a namespace loads in few reads."""

import hashlib
import zlib
from functools import lru_cache
from typing import TypeAlias

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._base.errors import DamageError
from core_ledger._store.evidence import Namespace

Records: TypeAlias = NDArray[np.void]

BLOCK = 128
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
        ("terms", "<u2"),
        ("traits", "<u2"),
    ]
)


@lru_cache(maxsize=1024)
def label_key(label: str | None) -> int:
    """A 64-bit stand-in for a speaker, session or metadata entry; 0 for none."""
    if label is None:
        return 0
    return int.from_bytes(hashlib.blake2b(label.encode(), digest_size=8).digest(), "little", signed=True)


def _pack(records: Records) -> bytes:
    # Byte planes, rather than whole records, are what compresses well.
    return zlib.compress(records.view(np.uint8).reshape(-1, RECORD.itemsize).T.tobytes(), 1)


def _unpack(blob: bytes) -> bytes:
    try:
        planes = np.frombuffer(zlib.decompress(blob), np.uint8).reshape(RECORD.itemsize, -1)
    except (zlib.error, ValueError) as error:
        raise DamageError("the passage index is damaged; rebuild() makes it again") from error
    return planes.T.tobytes()


def load(db: apsw.Connection, namespace: Namespace, first_number: int = 0) -> Records:
    """The namespace's records from `first_number` on, in order."""
    blobs = db.execute(
        "SELECT records FROM passage_blocks WHERE id BETWEEN ? AND ? ORDER BY id",
        (namespace.first_id + first_number // BLOCK, namespace.last_id),
    )
    records = np.frombuffer(b"".join(_unpack(blob) for (blob,) in blobs), RECORD)
    return records[np.searchsorted(records["number"], first_number) :]


def _load_block(db: apsw.Connection, block_id: int) -> Records:
    blob = db.execute("SELECT records FROM passage_blocks WHERE id = ?", (block_id,)).get
    return np.frombuffer(b"" if blob is None else _unpack(blob), RECORD)


def _save_block(db: apsw.Connection, block_id: int, records: Records) -> None:
    if len(records):
        db.execute("INSERT OR REPLACE INTO passage_blocks VALUES (?, ?)", (block_id, _pack(records)))
    else:
        db.execute("DELETE FROM passage_blocks WHERE id = ?", (block_id,))


def append(db: apsw.Connection, namespace: Namespace, records: Records) -> None:
    blocks = records["number"] // BLOCK
    for part in np.split(records, np.flatnonzero(np.diff(blocks)) + 1):
        block_id = namespace.first_id + int(part["number"][0]) // BLOCK
        _save_block(db, block_id, np.frombuffer(_load_block(db, block_id).tobytes() + part.tobytes(), RECORD))


def remove(db: apsw.Connection, namespace: Namespace, sequences: list[int]) -> list[int]:
    """Drop the records of these events, and return their passage numbers."""
    records = load(db, namespace)
    doomed = records["number"][np.isin(records["sequence"], sequences)]
    for block in np.unique(doomed // BLOCK).tolist():
        held = _load_block(db, namespace.first_id + block)
        _save_block(db, namespace.first_id + block, held[~np.isin(held["number"], doomed)])
    numbers: list[int] = doomed.tolist()
    return numbers
