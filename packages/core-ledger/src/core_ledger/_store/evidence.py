"""The evidence store: namespaces and their append-only events."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

import apsw

from core_ledger._base.events import SEQUENCE_BITS, SEQUENCE_MASK, Draft, EventRow, is_intact
from core_ledger._store.moment import UNEXPIRED, Moment

COLUMNS = ", ".join(EventRow._fields)
_TEXTUAL = ("source_id", "speaker", "session", "metadata", "claims", "text")
_TEXTUAL_PLACES = [EventRow._fields.index(name) for name in _TEXTUAL]
RAW_COLUMNS = ", ".join(f"CAST({name} AS BLOB)" if name in _TEXTUAL else name for name in EventRow._fields)
"""For `decoded`: a flipped bit may leave text that is not UTF-8, and that event must still be named."""
_Event = TypeVar("_Event", Draft, EventRow)
BATCH_EVENTS = 2000
_BATCH_CHARACTERS = 4_000_000


class Namespace(NamedTuple):
    """A row of the `namespaces` table, as one transaction saw it."""

    id: int
    name: str
    last_sequence: int
    events: int
    next_passage: int
    epoch: int
    """Raised by every change that is not an append."""
    generation: int
    """Raised, with the epoch, when passage or sequence numbers are given out anew."""

    @property
    def first_id(self) -> int:
        """With `last_id`, the range of row ids that belongs to this namespace."""
        return self.id << SEQUENCE_BITS

    @property
    def last_id(self) -> int:
        return self.first_id | SEQUENCE_MASK


_SELECT_NAMESPACES = f"SELECT {', '.join(Namespace._fields)} FROM namespaces"


def find_namespace(db: apsw.Connection, name: str) -> Namespace | None:
    rows = db.execute(f"{_SELECT_NAMESPACES} WHERE name = ?", (name,)).fetchall()
    return Namespace._make(rows[0]) if rows else None


def ensure_namespace(db: apsw.Connection, name: str) -> Namespace:
    found = find_namespace(db, name)
    if found is not None:
        return found
    db.execute("INSERT INTO namespaces (name) VALUES (?)", (name,))
    return Namespace(db.last_insert_rowid(), name, 0, 0, 0, 0, 0)


def all_namespaces(db: apsw.Connection) -> list[Namespace]:
    return [Namespace._make(row) for row in db.execute(f"{_SELECT_NAMESPACES} ORDER BY id")]


def names(db: apsw.Connection, prefix: str) -> list[str]:
    """Of the namespaces that hold events, sorted. No UTF-8 text has the byte that ends the range."""
    query = "SELECT name FROM namespaces WHERE name >= ?1 AND name < ?1 || x'ff' AND events ORDER BY name"
    return [name for (name,) in db.execute(query, (prefix,))]


def unchecked_row(db: apsw.Connection, event_id: int) -> EventRow:
    """Whatever its bytes are, since a damaged event must be forgettable too."""
    return decoded(db.execute(f"SELECT {RAW_COLUMNS} FROM events WHERE id = ?", (event_id,)).get)


def rows_by_id(db: apsw.Connection, ids: Iterable[int]) -> list[EventRow]:
    """The events with these ids, oldest first."""
    cursor = db.execute(
        f"SELECT {COLUMNS} FROM events WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
        (f"[{','.join(map(str, ids))}]",),
    )
    return [EventRow._make(row) for row in cursor]


def first_rows(db: apsw.Connection, ids: Sequence[int]) -> list[EventRow]:
    """The events with the first of these ids, in that order: as many as make a batch."""
    cursor = db.execute(
        f"SELECT {', '.join(f'events.{name}' for name in EventRow._fields)} "
        "FROM json_each(?) CROSS JOIN events ON events.id = value",
        (json.dumps(ids),),
    )
    with closing(cursor):
        return next(in_batches(map(EventRow._make, cursor)), [])


def row_by_source(
    db: apsw.Connection, namespace: Namespace, source_id: str, version: int | None = None
) -> EventRow | None:
    """A source's latest version, or the one asked for, though it be expired or retired."""
    found = db.execute(
        f"SELECT {COLUMNS} FROM events WHERE id >> 32 = ? AND source_id = ? AND version <= ? "
        "ORDER BY version DESC LIMIT 1",
        (namespace.id, source_id, SEQUENCE_MASK if version is None else min(version, SEQUENCE_MASK)),
    ).get
    row = EventRow._make(found) if found else None
    return row if row and version in (None, row.version) else None


def version_ids(db: apsw.Connection, namespace: Namespace, source_id: str) -> list[int]:
    query = "SELECT id FROM events WHERE id >> 32 = ? AND source_id = ? ORDER BY version"
    return [event_id for (event_id,) in db.execute(query, (namespace.id, source_id))]


def unexpired(db: apsw.Connection, ids: Sequence[int], now: int) -> list[int]:
    """Those of some versions that no expiry hides."""
    query = f"SELECT events.id FROM json_each(:ids) CROSS JOIN events ON events.id = value WHERE {UNEXPIRED}"
    return [event_id for (event_id,) in db.execute(query, {"ids": json.dumps(ids), "now": now})]


def among(db: apsw.Connection, namespace: Namespace, source_ids: Iterable[str]) -> set[str]:
    query = "SELECT source_id FROM events WHERE id >> 32 = ? AND source_id = ? LIMIT 1"
    return {found for (found,) in db.executemany(query, [(namespace.id, each) for each in source_ids])}


def batches(db: apsw.Connection, namespace: Namespace) -> Iterator[list[EventRow]]:
    """Every stored version, in order of arrival."""
    query = f"SELECT {COLUMNS} FROM events WHERE id BETWEEN ? AND ? ORDER BY id"
    with closing(db.execute(query, (namespace.first_id, namespace.last_id))) as cursor:
        yield from in_batches(map(EventRow._make, cursor))


def decoded(values: Sequence[Any]) -> EventRow:
    """A row that was selected as `RAW_COLUMNS`."""
    fields = list(values)
    for place in _TEXTUAL_PLACES:
        if fields[place] is not None:
            fields[place] = fields[place].decode(errors="replace")
    return EventRow._make(fields)


def intact_batches(db: apsw.Connection, namespace: Namespace) -> Iterator[list[EventRow]]:
    """A namespace's events, less those that do not match their digests."""
    query = f"SELECT {RAW_COLUMNS} FROM events WHERE id BETWEEN ? AND ? ORDER BY id"
    return in_batches(
        filter(is_intact, map(decoded, db.execute(query, (namespace.first_id, namespace.last_id))))
    )


def in_batches(drafts: Iterable[_Event]) -> Iterator[list[_Event]]:
    batch, characters = [], 0
    for draft in drafts:
        batch.append(draft)
        characters += len(draft.text)
        if len(batch) >= BATCH_EVENTS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def delete(db: apsw.Connection, namespace: Namespace, rows: Sequence[EventRow]) -> None:
    db.executemany("DELETE FROM events WHERE id = ?", [(row.id,) for row in rows])
    db.execute(
        "UPDATE namespaces SET events = events - ?, epoch = epoch + 1 WHERE id = ?", (len(rows), namespace.id)
    )


_NEXT_VERSION = """(
    SELECT later.id FROM events later WHERE later.id >> 32 = events.id >> 32
    AND later.source_id = events.source_id AND later.version > events.version ORDER BY later.version LIMIT 1
)"""


def has_wrong_successors(db: apsw.Connection) -> bool:
    return bool(db.execute(f"SELECT 1 FROM events WHERE successor IS NOT {_NEXT_VERSION} LIMIT 1").get)


def mend_successors(db: apsw.Connection) -> None:
    db.execute(f"UPDATE events SET successor = {_NEXT_VERSION} WHERE successor IS NOT {_NEXT_VERSION}")


def count(db: apsw.Connection, name: str | None, now: int) -> tuple[int, int, int, int, int, int]:
    """Namespaces; shown events, their sessions, bytes and those embedded; hidden events. In one or in all."""
    shown = f"FILTER (WHERE {Moment(now).shown})"
    totals = db.execute(
        f"""
        SELECT count(DISTINCT n.id), count(*) {shown}, count(DISTINCT n.id || ' ' || session) {shown},
               coalesce(sum(octet_length(text)) {shown}, 0), count(v.id) {shown}, count(*) - count(*) {shown}
        FROM namespaces n JOIN events ON events.id BETWEEN n.id << 32 AND (n.id << 32) + 0xffffffff
        LEFT JOIN vectors v ON v.id = events.id
        WHERE :name IS NULL OR n.name = :name
        """,
        {"name": name, **Moment(now).values},
    )
    counts: tuple[int, int, int, int, int, int] = totals.get
    return counts
