"""Sketches: vectors at a byte a dimension, from which a search tells the few that it must read in full.

They are derived from the vectors, and never change a result. One that is missing or damaged is made again.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, TypeAlias

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._base.errors import DamageError
from core_ledger._base.events import SEQUENCE_MASK
from core_ledger._index.vectors.stored import EventVectors, Matrix, decode
from core_ledger._store import settings

Sketches: TypeAlias = NDArray[Any]
"""Records of `record_type`, one a passage."""

_LARGEST_CODE = 127
_EVENTS_AT_ONCE = 512
# So many bytes of codes are scanned at a time, which as float32 still fit the processor's cache.
_SCANNED_AT_ONCE = 64 * 1024


@cache
def record_type(dimensions: int) -> np.dtype[Any]:
    """`scale * codes` lies within `error` of the vector. `position` is the passage's, in its event."""
    head = [("check", "<u8"), ("sequence", "<u4"), ("position", "<u4"), ("scale", "<f4"), ("error", "<f4")]
    spare = -(dimensions + 1) % 8
    return np.dtype([*head, ("codes", "i1", (dimensions,)), ("has_words", "u1"), ("spare", "u1", (spare,))])


def make(events: list[tuple[int, EventVectors]], dimensions: int) -> Sketches:
    """The sketches of some events' passages, one after another."""
    counts = np.array([len(each.passages) for _, each in events], np.intp)
    made = np.zeros(counts.sum(), record_type(dimensions))
    if len(made):
        matrix = np.concatenate([each.passages for _, each in events if len(each.passages)])
        made["sequence"] = np.repeat([event_id & SEQUENCE_MASK for event_id, _ in events], counts)
        made["position"] = np.arange(len(made)) - np.repeat(counts.cumsum() - counts, counts)
        made["has_words"] = np.repeat([each.words is not None for _, each in events], counts)
        made["scale"] = scales = np.abs(matrix).max(axis=1) / _LARGEST_CODE
        made["codes"] = codes = np.rint(matrix / np.where(scales > 0, scales, 1)[:, None])
        made["error"] = np.linalg.norm(matrix - codes * scales[:, None], axis=1)
        made["check"] = _checks(made)
    return made


def estimate(sketches: Sketches, query: Matrix) -> Matrix:
    """The product of each sketch with the query."""
    codes, step = sketches["codes"], _SCANNED_AT_ONCE // len(query) + 1
    products, floats = np.empty(len(codes), np.float32), np.empty((step, len(query)), np.float32)
    for start in range(0, len(codes), step):
        part = floats[: len(codes) - start]
        part[:] = codes[start : start + step]
        np.dot(part, query, out=products[start : start + step])
    products *= sketches["scale"]
    return products


def write(db: apsw.Connection, events: Iterable[tuple[int, EventVectors]], dimensions: int) -> None:
    events = iter(events)
    while batch := list(islice(events, _EVENTS_AT_ONCE)):
        made, size = make(batch, dimensions).tobytes(), record_type(dimensions).itemsize
        ends = np.cumsum([size * len(each.passages) for _, each in batch]).tolist()
        db.executemany(
            "INSERT OR REPLACE INTO sketches VALUES (?, ?)",
            [(event_id, made[a:b]) for (event_id, _), a, b in zip(batch, [0, *ends], ends, strict=False)],
        )


def read(db: apsw.Connection, first_id: int, last_id: int, dimensions: int) -> Sketches:
    """The intact sketches of a range of events."""
    joined = db.execute(
        "SELECT CAST(group_concat(passages, '') AS BLOB) FROM sketches WHERE id BETWEEN ? AND ?",
        (first_id, last_id),
    ).get
    return _intact(joined or b"", dimensions)


def rebuild_sketches(db: apsw.Connection) -> None:
    db.execute("DELETE FROM sketches")
    if dimensions := int(settings.get(db, "dimensions") or 0):
        write(db, _intact_vectors(db, dimensions), dimensions)


def damaged_sketches(db: apsw.Connection) -> Iterator[str]:
    dimensions = int(settings.get(db, "dimensions") or 0)
    cursor = db.execute("SELECT vectors.id, sketches.passages FROM sketches LEFT JOIN vectors USING (id)")
    while batch := list(islice(cursor, _EVENTS_AT_ONCE)):
        joined = b"".join(blob for _, blob in batch)
        if _intact(joined, dimensions).nbytes != len(joined) or any(found is None for found, _ in batch):
            yield "the sketches of the vectors do not match them"
            return


def _intact_vectors(db: apsw.Connection, dimensions: int) -> Iterator[tuple[int, EventVectors]]:
    for event_id, passages, words in db.execute("SELECT id, passages, words FROM vectors"):
        try:
            yield event_id, decode(passages, words, dimensions)
        except DamageError:
            continue  # With no sketch they are read by the next search, which reports them.


def _intact(joined: bytes, dimensions: int) -> Sketches:
    kind = record_type(dimensions)
    found = np.frombuffer(joined, kind, len(joined) // kind.itemsize)
    intact = _checks(found) == found["check"]
    return found if intact.all() else found[intact]


def _checks(sketches: Sketches) -> NDArray[np.uint64]:
    """A sum with odd weights, which any change to one word alters. A CRC would cost a call for each."""
    words = sketches.view("<u8").reshape(len(sketches), sketches.itemsize // 8)[:, 1:]
    weights = np.arange(1, 2 * words.shape[1], 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    checks: NDArray[np.uint64] = words @ weights + np.uint64(1)
    return checks
