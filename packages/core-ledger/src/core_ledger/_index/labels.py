"""An index of metadata: for each top-level entry, by its hash, the events that have it."""

import json
from collections.abc import Sequence

import apsw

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


def events_with(db: apsw.Connection, key: int, first_id: int, last_id: int) -> list[int]:
    query = "SELECT event FROM labels WHERE key = ? AND event BETWEEN ? AND ?"
    return [event_id for (event_id,) in db.execute(query, (key, first_id, last_id))]
