"""The source stream, kept in SQLite by the baselines that index it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import apsw

from core_lanes.protocols.memory import Event
from core_lanes_systems.memory._packing import Excerpt
from core_lanes_systems.memory._text import day_of

# An id is a namespace's number followed by a count, so that a namespace is a range of row ids.
_COUNT_BITS = 32

_SCHEMA = """
CREATE TABLE IF NOT EXISTS namespaces (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY, source_id TEXT NOT NULL, text TEXT NOT NULL, speaker TEXT, session TEXT,
    occurred_at TEXT
);
CREATE INDEX IF NOT EXISTS events_by_source ON events (source_id);
"""


class Ids(NamedTuple):
    first: int
    last: int


class SourceStore:
    def __init__(self, folder: str | os.PathLike[str] | None, file_name: str) -> None:
        if folder is not None:
            Path(folder).mkdir(parents=True, exist_ok=True)
        self.db = apsw.Connection(":memory:" if folder is None else str(Path(folder) / file_name))
        self.db.pragma("journal_mode", "wal")
        self.db.execute(_SCHEMA)

    def namespaces(self) -> list[str]:
        return [name for (name,) in self.db.execute("SELECT name FROM namespaces ORDER BY id")]

    def ids(self, namespace: str) -> Ids:
        """The range of ids that the namespace owns; no row lies in that of an unknown one."""
        number = self.db.execute("SELECT id FROM namespaces WHERE name = ?", (namespace,)).get or 0
        return Ids(number << _COUNT_BITS, ((number + 1) << _COUNT_BITS) - 1)

    def append(self, namespace: str, events: Sequence[Event]) -> int:
        """Store events under consecutive ids, and return the first."""
        self.db.execute("INSERT OR IGNORE INTO namespaces (name) VALUES (?)", (namespace,))
        ids = self.ids(namespace)
        newest = self.db.execute("SELECT max(id) FROM events WHERE id BETWEEN ? AND ?", ids).get
        first: int = ids.first if newest is None else newest + 1
        self.db.executemany(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
            [
                (i, e.source_id, e.text, e.speaker, e.session, e.occurred_at)
                for i, e in enumerate(events, first)
            ],
        )
        return first

    def excerpts(self, first: int, last: int) -> list[Excerpt]:
        """The whole events with ids from `first` to `last`."""
        rows = self.db.execute(
            "SELECT id, text, source_id, speaker, occurred_at FROM events "
            "WHERE id BETWEEN ? AND ? ORDER BY id",
            (first, last),
        )
        return [Excerpt(i, 0, text, source, speaker, day_of(at)) for i, text, source, speaker, at in rows]

    def original(self, namespace: str, source_id: str) -> str | None:
        text: str | None = self.db.execute(
            "SELECT text FROM events WHERE source_id = ? AND id BETWEEN ? AND ? ORDER BY id LIMIT 1",
            (source_id, *self.ids(namespace)),
        ).get
        return text

    def close(self) -> None:
        self.db.close()
