"""The vault's sketches of the vectors, in blocks, so that a new process reads few rows.

A block covers its namespace's events after the previous block's id, up to its own. A trigger empties it when
one of their vectors comes or goes. A reader sketches for itself what an empty or damaged block covers, and
the newest events, which are too few for a block. So blocks never change a result.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import apsw
import numpy as np

from core_ledger._base.errors import DamageError
from core_ledger._base.events import SEQUENCE_MASK
from core_ledger._index.ids import Ids
from core_ledger._index.vectors import stored
from core_ledger._store import evidence, settings

if TYPE_CHECKING:
    from core_vault import Sketches

# Larger blocks make a first recall quicker, and a forget slower.
BLOCK_PASSAGES = 256
_LIST = "SELECT id, checksum, coalesce(length(sketches), 0) FROM sketch_blocks"
_HEAD = "SELECT checksum, has_words, keys FROM sketch_blocks WHERE id = ?"
_NEXT = "SELECT min(id) FROM sketch_blocks WHERE id > ? AND id <= ?"
_PREVIOUS = "SELECT coalesce(max(id), ?1) FROM sketch_blocks WHERE id > ?1 AND id < ?2"


class Block(NamedTuple):
    keys: Ids
    """Ascending. A vector of zeros has no direction, and is left out."""
    sketches: "Sketches"
    has_words: bool

    def checksum(self, after: int, last: int) -> int:
        numbers = b"%d %d %d %d" % (after, last, self.has_words, self.sketches.checksum)
        return zlib.crc32(self.keys.data, zlib.crc32(numbers))


Blocks: TypeAlias = dict[tuple[int, int], Block]
"""By id and checksum. The checksum is -1 for a block that the reader had to sketch itself."""


def _sketch(db: apsw.Connection, after: int, last: int, width: int) -> Block:
    from core_vault import Sketches

    columns = f"id & {SEQUENCE_MASK}, words IS NULL AND {stored.passage_count(width)}"
    query = f"SELECT {columns} FROM vectors WHERE id > ? AND id <= ?"
    lacks_words: dict[int, int] = dict(db.execute(query, (after, last)))
    vectors = stored.read(db, last & ~SEQUENCE_MASK, list(lacks_words), "passages", width)
    matrix = stored.matrix_of(list(vectors.values()), width)
    kept, has_words = matrix.any(axis=1), not any(lacks_words.values())
    return Block(np.array(list(vectors), "<i8")[kept], Sketches.of(matrix[kept]), has_words)


def read(db: apsw.Connection, first_id: int, width: int, known: Blocks) -> Blocks:
    """A namespace's blocks, in order. Those that are `known` and unchanged are not read again."""
    found, after, end = {}, first_id, first_id | SEQUENCE_MASK
    listed: list[Any] = db.execute(f"{_LIST} WHERE id > ? AND id <= ?", (after, end)).fetchall()
    # One allocation can get huge pages, which spares a first recall most of its page faults.
    unread = sum(size for last, checksum, size in listed if (last, checksum) not in known)
    room = np.empty(unread, np.uint8).data
    for last, checksum, size in listed:
        if (block := known.get((last, checksum))) is None:
            block, room = _intact(db, after, last, room[:size]), room[size:]
        found[last, checksum if block else -1], after = block or _sketch(db, after, last, width), last
    return found | {(end, -1): _sketch(db, after, end, width)}


def _intact(db: apsw.Connection, after: int, last: int, room: memoryview) -> Block | None:
    from core_vault import Sketches, VaultError

    checksum, has_words, keys = db.execute(_HEAD, (last,)).get
    with suppress(VaultError, TypeError, ValueError, apsw.SQLError):
        with db.blob_open("main", "sketch_blocks", "sketches", last, False) as blob:
            blob.read_into(room)
        block = Block(np.frombuffer(keys, "<i8"), Sketches(room), bool(has_words))
        return block if block.checksum(after, last) == checksum else None
    return None


def refresh(db: apsw.Connection, first_id: int) -> None:
    """Fill a namespace's empty blocks, and add blocks for its newest events."""
    width, last, end = int(settings.get(db, "dimensions") or 0), first_id, first_id | SEQUENCE_MASK
    while width and last < end:
        last = db.execute(f"{_NEXT} AND checksum IS NULL", (last, end)).get or end
        after = db.execute(_PREVIOUS, (first_id, last)).get
        ends, rest = _cut(db, after, last, width)
        if last < end and (ends or rest):  # The block keeps its id, on which the next one's checksum depends.
            ends = [*ends, last] if rest else [*ends[:-1], last]
        elif last < end:  # Nothing is left of the block, so the next one takes over its range.
            db.execute("DELETE FROM sketch_blocks WHERE id = ?", (last,))
            db.execute(f"UPDATE sketch_blocks SET checksum = NULL WHERE id = ({_NEXT})", (last, end))
        for start, stop in pairwise([after, *ends]):
            _write(db, start, stop, width)


def _cut(db: apsw.Connection, after: int, last: int, width: int) -> tuple[list[int], int]:
    """The ids at which blocks end, and how many passages are left over."""
    query = f"SELECT id, {stored.passage_count(width)} FROM vectors WHERE id > ? AND id <= ?"
    ends, rest = [], 0
    for event_id, count in db.execute(query, (after, last)):
        # A long event gets a block of its own, or forgetting a short one beside it would be slow.
        if rest and count >= BLOCK_PASSAGES:
            ends.append(event_id - 1)
        if (rest := rest + count) >= BLOCK_PASSAGES:
            ends.append(event_id)
            rest = 0
    return ends, rest


def _write(db: apsw.Connection, after: int, last: int, width: int) -> None:
    values: tuple[apsw.SQLiteValue, ...] = (None,) * 4
    with suppress(DamageError):  # The block stays empty, so the next search meets the damage and reports it.
        block = _sketch(db, after, last, width)
        values = block.checksum(after, last), block.has_words, block.keys.tobytes(), block.sketches.data
    db.execute("INSERT OR REPLACE INTO sketch_blocks VALUES (?, ?, ?, ?, ?)", (last, *values))


def remove(db: apsw.Connection, event_ids: Sequence[int]) -> None:
    """Delete the vectors of some events of one namespace."""
    before = db.total_changes()
    db.executemany("DELETE FROM vectors WHERE id = ?", [(event_id,) for event_id in event_ids])
    if db.total_changes() > before:
        refresh(db, event_ids[0] & ~SEQUENCE_MASK)


def rebuild_sketches(db: apsw.Connection) -> None:
    db.execute("DELETE FROM sketch_blocks")
    for namespace in evidence.all_namespaces(db):
        refresh(db, namespace.first_id)


def damaged_sketches(db: apsw.Connection) -> Iterator[str]:
    after = 0
    listed: list[Any] = db.execute(_LIST).fetchall()
    for last, checksum, size in listed:
        room = memoryview(bytearray(size))
        if checksum is not None and not _intact(db, max(after, last & ~SEQUENCE_MASK), last, room):
            yield "a block of the vectors' sketches does not match its checksum"
        after = last
