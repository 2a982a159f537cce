"""How often the extractor or a model has failed on the events that it has still to read."""

from collections.abc import Iterable
from typing import Any

import apsw

from core_ledger._store.evidence import Namespace

MOST_FAILURES = 3
"""After these, an event is tried again only on request."""


def record(db: apsw.Connection, event_ids: Iterable[int], origin: str) -> None:
    db.executemany(
        "INSERT INTO setbacks VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET failures = failures + 1",
        [(event_id, origin) for event_id in event_ids],
    )


def failures(db: apsw.Connection, namespace: Namespace, origin: str) -> dict[int, int]:
    query = "SELECT event, failures FROM setbacks WHERE event BETWEEN ? AND ? AND origin = ? ORDER BY event"
    rows: list[Any] = db.execute(query, (namespace.first_id, namespace.last_id, origin)).fetchall()
    return dict(rows)


def clear(db: apsw.Connection, event_ids: Iterable[int], origin: str | None = None) -> None:
    db.executemany(
        "DELETE FROM setbacks WHERE event = ?1 AND origin = coalesce(?2, origin)",
        [(event_id, origin) for event_id in event_ids],
    )


def has(db: apsw.Connection, event_id: int, origin: str) -> bool:
    return bool(db.execute("SELECT 1 FROM setbacks WHERE event = ? AND origin = ?", (event_id, origin)).get)
