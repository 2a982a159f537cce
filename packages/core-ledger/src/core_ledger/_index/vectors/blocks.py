"""The vault's sketches of the vectors, in blocks, so that a new process reads few rows.

A block covers its namespace's events after the previous block's id, up to its own. A trigger empties it when
one of their vectors comes or goes. A reader sketches for itself what an empty or damaged block covers, and
the newest events, which are too few for a block. So blocks never change a result.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import apsw
import numpy as np

from core_ledger._base.errors import DamageError
from core_ledger._base.events import SEQUENCE_MASK
from core_ledger._index.vectors import stored
from core_ledger._store import evidence, settings

if TYPE_CHECKING:
    from core_vault import Sketches

# Larger blocks make a first recall quicker, and a forget slower.
BLOCK_PASSAGES = 256
_EMPTY = "UPDATE sketch_blocks SET checksum = NULL, keys = NULL, sketches = NULL"


class Block(NamedTuple):
    keys: stored.Keys
    """Ascending. A vector of zeros has no direction, and is left out."""
    sketches: "Sketches"
    has_words: bool

    def checksum(self, after: int, last: int) -> int:
        return zlib.crc32(
            self.keys.data, zlib.crc32(b"%d %d %d %d" % (after, last, self.has_words, self.sketches.checksum))
        )


def _sketch(db: apsw.Connection, after: int, last: int, width: int) -> Block:
    from core_vault import Sketches

    columns = f"id & {SEQUENCE_MASK}, passages, {stored.passage_count(width)}, words IS NULL"
    keys: list[int] = []
    vectors, has_words = [], True
    query = f"SELECT {columns} FROM vectors WHERE id > ? AND id <= ?"
    for sequence, blob, count, lacks_words in db.execute(query, (after, last)).fetchall():
        vectors += stored.split_passages(blob, count, width)
        keys += range(sequence << stored.POSITION_BITS, (sequence << stored.POSITION_BITS) + count)
        has_words &= not (count and lacks_words)
    matrix = stored.matrix_of(vectors, width)
    kept = matrix.any(axis=1)
    return Block(np.array(keys, "<i8")[kept], Sketches.of(matrix[kept]), has_words)


def read(
    db: apsw.Connection, after: int, width: int, known: Mapping[tuple[int, int], Block]
) -> Iterator[tuple[tuple[int, int], Block]]:
    """The blocks of the namespace whose ids follow `after`, each under its id and checksum, or -1."""
    query = "SELECT id, checksum FROM sketch_blocks WHERE id > ? AND id <= ?"
    for last, checksum in db.execute(query, (after, after | SEQUENCE_MASK)).fetchall():
        block = known.get((last, checksum)) or _intact(db, after, last)
        yield ((last, checksum), block) if block else ((last, -1), _sketch(db, after, last, width))
        after = last
    yield (-1, -1), _sketch(db, after, after | SEQUENCE_MASK, width)


def _intact(db: apsw.Connection, after: int, last: int) -> Block | None:
    from core_vault import Sketches, VaultError

    query = "SELECT checksum, has_words, keys, sketches FROM sketch_blocks WHERE id = ?"
    checksum, has_words, keys, data = db.execute(query, (last,)).get
    with suppress(VaultError, TypeError, ValueError):
        block = Block(np.frombuffer(keys, "<i8"), Sketches(data), bool(has_words))
        if block.checksum(after, last) == checksum:
            return block
    return None


def refresh(db: apsw.Connection, event_id: int) -> None:
    """Fill the empty blocks of that event's namespace, and add blocks for its newest events."""
    width, first, end = (
        int(settings.get(db, "dimensions") or 0),
        event_id & ~SEQUENCE_MASK,
        event_id | SEQUENCE_MASK,
    )
    empty = "SELECT min(id) FROM sketch_blocks WHERE checksum IS NULL AND id > ? AND id <= ?"
    previous = "SELECT coalesce(max(id), ?1) FROM sketch_blocks WHERE id > ?1 AND id < ?2"
    last = first
    while width and last < end:
        last = db.execute(empty, (last, end)).get or end
        after = db.execute(previous, (first, last)).get
        ends, rest = _cut(db, after, last, width)
        if last < end and (ends or 4 * rest >= BLOCK_PASSAGES):
            ends[-1:] = [last]
        elif last < end:  # Too little is left of it, so the next block takes that over.
            db.execute("DELETE FROM sketch_blocks WHERE id = ?", (last,))
            db.execute(
                f"{_EMPTY} WHERE id = (SELECT min(id) FROM sketch_blocks WHERE id BETWEEN ? AND ?)",
                (last, end),
            )
        for start, stop in zip([after, *ends], ends, strict=False):
            _write(db, start, stop, width)


def _cut(db: apsw.Connection, after: int, last: int, width: int) -> tuple[list[int], int]:
    """The ids at which full blocks end, and how many passages are left over."""
    query = f"SELECT id, {stored.passage_count(width)} FROM vectors WHERE id > ? AND id <= ?"
    ends, rest = [], 0
    for event_id, count in db.execute(query, (after, last)):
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
        refresh(db, event_ids[0])


def rebuild_sketches(db: apsw.Connection) -> None:
    db.execute("DELETE FROM sketch_blocks")
    for namespace in evidence.all_namespaces(db):
        refresh(db, namespace.first_id)


def damaged_sketches(db: apsw.Connection) -> Iterator[str]:
    after = 0
    for last, checksum in db.execute("SELECT id, checksum FROM sketch_blocks").fetchall():
        if checksum is not None and not _intact(db, max(after, last & ~SEQUENCE_MASK), last):
            yield "a block of the vectors' sketches does not match its checksum"
        after = last
