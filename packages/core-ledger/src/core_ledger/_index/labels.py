"""An index of metadata: for each top-level entry, by its hash, the events that have it."""

import json
from collections.abc import Sequence

import apsw

from core_ledger._base.conditions import Condition
from core_ledger._base.events import Row, canonical_json
from core_ledger._index.records import label_key


def metadata_key(name: str, value: object) -> int:
    return label_key(canonical_json([name, value]))


def entries(rows: Sequence[Row]) -> list[tuple[int, int]]:
    """Each entry's key, with its event's id."""
    keys = {
        stored: {metadata_key(*entry) for entry in json.loads(stored).items()}
        for stored in {row.metadata for row in rows}
        if stored
    }
    return sorted((key, row.id) for row in rows if row.metadata for key in keys[row.metadata])


def add(db: apsw.Connection, rows: Sequence[Row]) -> None:
    db.executemany("INSERT INTO labels VALUES (?, ?)", entries(rows))


def remove(db: apsw.Connection, rows: Sequence[Row]) -> None:
    db.executemany("DELETE FROM labels WHERE key = ? AND event = ?", entries(rows))


def keys_for(conditions: Sequence[Condition]) -> set[int] | None:
    """Keys of which an event that meets the conditions must have one; None if the index cannot tell."""
    listed = (condition for condition in conditions if condition.choices is not None)
    return next(({metadata_key(c.key, value) for value in c.choices or ()} for c in listed), None)
