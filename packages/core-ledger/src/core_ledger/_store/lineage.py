"""Which sources each reply was shown. Forgetting edits these links, so they are under no event's digest."""

import json
from collections.abc import Iterable, Sequence

import apsw

from core_ledger._base.events import EventRow
from core_ledger._base.records import Event
from core_ledger._store.evidence import Namespace


def add(db: apsw.Connection, event_id: int, source_ids: Iterable[str]) -> None:
    links = [(event_id, place, source_id) for place, source_id in enumerate(source_ids)]
    db.executemany("INSERT INTO derivations VALUES (?, ?, ?)", links)


def drop(db: apsw.Connection, event_ids: Iterable[int]) -> None:
    query = "DELETE FROM derivations WHERE event IN (SELECT value FROM json_each(?))"
    db.execute(query, (json.dumps(list(event_ids)),))


def shown(db: apsw.Connection, event_ids: Iterable[int]) -> dict[int, list[str]]:
    """By event id, its `derived_from`. Events that have none are left out."""
    cursor = db.execute(
        "SELECT event, CAST(source AS BLOB) FROM derivations "
        "WHERE event IN (SELECT value FROM json_each(?)) ORDER BY event, place",
        (json.dumps(list(event_ids)),),
    )
    found: dict[int, list[str]] = {}
    for event_id, source_id in cursor:
        found.setdefault(event_id, []).append(source_id.decode(errors="replace"))
    return found


def replies_to(db: apsw.Connection, namespace: Namespace, source_ids: Iterable[str]) -> set[str]:
    """The sources that have a version which was derived from any of these."""
    cursor = db.executemany(
        "SELECT CAST(source_id AS BLOB) FROM derivations CROSS JOIN events ON id = event "
        "WHERE source = ? AND event BETWEEN ? AND ?",
        [(source_id, namespace.first_id, namespace.last_id) for source_id in source_ids],
    )
    return {source_id.decode(errors="replace") for (source_id,) in cursor}


def events_of(db: apsw.Connection, rows: Sequence[EventRow]) -> list[Event]:
    """Rows as the public record, with their links."""
    links = shown(db, (row.id for row in rows))
    return [Event._from_row(row, links.get(row.id, ())) for row in rows]
