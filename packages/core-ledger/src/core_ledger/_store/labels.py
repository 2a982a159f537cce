"""An index of metadata: for each top-level entry, by its hash, the events that have it."""

import hashlib
import json
from collections.abc import Sequence
from functools import lru_cache

import apsw

from core_ledger._base.conditions import Condition
from core_ledger._base.events import EventRow, canonical_json


@lru_cache(maxsize=1024)
def name_key(name: str) -> bytes:
    return hashlib.blake2b(name.encode(), digest_size=4).digest()


def metadata_key(name: str, value: object) -> bytes:
    """It begins with the name's key, so that the events with any value of that name lie together."""
    return name_key(name) + hashlib.blake2b(canonical_json([name, value]).encode(), digest_size=8).digest()


def entries(rows: Sequence[EventRow]) -> list[tuple[bytes, int]]:
    """Each entry's key, with its event's id."""
    keys = {
        stored: {metadata_key(*entry) for entry in json.loads(stored).items()}
        for stored in {row.metadata for row in rows}
        if stored
    }
    return sorted((key, row.id) for row in rows if row.metadata for key in keys[row.metadata])


def add(db: apsw.Connection, rows: Sequence[EventRow]) -> None:
    db.executemany("INSERT INTO labels VALUES (?, ?)", entries(rows))


def remove(db: apsw.Connection, rows: Sequence[EventRow]) -> None:
    db.executemany("DELETE FROM labels WHERE key = ? AND event = ?", entries(rows))


def keys_for(conditions: Sequence[Condition]) -> set[bytes] | None:
    """Keys of which an event that meets the conditions must have one; None if the index cannot tell."""
    listed = (each for each in conditions if each.choices is not None and not each.holds({}))
    return next(({metadata_key(c.key, value) for value in c.choices or ()} for c in listed), None)
