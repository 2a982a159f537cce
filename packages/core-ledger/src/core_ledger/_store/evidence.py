"""The evidence store: namespaces and their append-only events."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import apsw

from core_ledger._base.errors import ConflictError
from core_ledger._base.events import SEQUENCE_BITS, SEQUENCE_MASK, Draft, Row, digest, is_intact

COLUMNS = ", ".join(Row._fields)
_TEXTUAL = ("source_id", "speaker", "session", "metadata", "claims", "text")
RAW_COLUMNS = ", ".join(f"CAST({name} AS BLOB)" if name in _TEXTUAL else name for name in Row._fields)
"""For `decoded`: a flipped bit may leave text that is not UTF-8, and that event must still be named."""
_LOGGED_EPOCHS = 1000
_Event = TypeVar("_Event", Draft, Row)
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


def rows_by_id(db: apsw.Connection, ids: Iterable[int]) -> list[Row]:
    """The events with these ids, oldest first."""
    cursor = db.execute(
        f"SELECT {COLUMNS} FROM events WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
        (f"[{','.join(map(str, ids))}]",),
    )
    return [Row._make(row) for row in cursor]


def row_by_source(db: apsw.Connection, namespace: Namespace, source_id: str) -> Row | None:
    rows = db.execute(
        f"SELECT {COLUMNS} FROM events WHERE id >> 32 = ? AND source_id = ?", (namespace.id, source_id)
    ).fetchall()
    return Row._make(rows[0]) if rows else None


def next_batch(db: apsw.Connection, namespace: Namespace, after: int, size: int = BATCH_EVENTS) -> list[Row]:
    """A bounded run of the events that follow sequence number `after`."""
    cursor = db.execute(
        f"SELECT {COLUMNS} FROM events WHERE id > ? AND id <= ? ORDER BY id LIMIT ?",
        (namespace.first_id + after, namespace.last_id, size),
    )
    batch, characters = [], 0
    for values in cursor:
        batch.append(Row._make(values))
        characters += len(batch[-1].text)
        if characters >= _BATCH_CHARACTERS:
            break
    cursor.close()
    return batch


def batches(db: apsw.Connection, namespace: Namespace, after: int = 0) -> Iterator[list[Row]]:
    while batch := next_batch(db, namespace, after):
        yield batch
        after = batch[-1].id & SEQUENCE_MASK


def decoded(values: Sequence[Any]) -> Row:
    """A row that was selected as `RAW_COLUMNS`."""
    return Row._make(
        value.decode(errors="replace") if name in _TEXTUAL and value is not None else value
        for name, value in zip(Row._fields, values, strict=True)
    )


def intact_batches(db: apsw.Connection, namespace: Namespace) -> Iterator[list[Row]]:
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


def append(
    db: apsw.Connection, namespace: Namespace, drafts: Sequence[Draft], now: int
) -> tuple[list[str], list[Row]]:
    """Store the drafts that are new. Returns every draft's source id, and the rows that were added.

    Events with no time get `now` and the microseconds after it, so that a later one supersedes an earlier.
    """
    source_ids: list[str] = []
    added: dict[str, Row] = {}

    def stored(source_id: str) -> Row | None:
        return added.get(source_id) or row_by_source(db, namespace, source_id)

    for draft in drafts:
        sequence = namespace.last_sequence + len(added) + 1
        source_id = draft.source_id
        if source_id is None:
            source_id = f"event-{sequence}"
            while stored(source_id):
                source_id += "+"
        elif existing := stored(source_id):
            _require_same(draft, existing, namespace)
            source_ids.append(source_id)
            continue
        source_ids.append(source_id)
        added[source_id] = _make_row(namespace.first_id + sequence, source_id, draft, now + len(added))

    rows = list(added.values())
    if rows:
        db.executemany(f"INSERT INTO events ({COLUMNS}) VALUES ({','.join('?' * len(Row._fields))})", rows)
        db.execute(
            "UPDATE namespaces SET last_sequence = last_sequence + ?1, events = events + ?1 WHERE id = ?2",
            (len(rows), namespace.id),
        )
    return source_ids, rows


def _make_row(event_id: int, source_id: str, draft: Draft, now: int) -> Row:
    recorded_at = now if draft.recorded_at is None else draft.recorded_at
    occurred_at = recorded_at if draft.occurred_at is None else draft.occurred_at
    head = (source_id, draft.speaker, draft.session, occurred_at, recorded_at, draft.metadata, draft.claims)
    flags = (int(draft.pinned), draft.expires_at, int(draft.searchable), int(draft.retired))
    fields = (*head, draft.offset, draft.version or 1, *flags)
    return Row(event_id, *fields, digest(fields, draft.text), draft.text)


def _require_same(draft: Draft, existing: Row, namespace: Namespace) -> None:
    if field := draft.differs_from(existing):
        raise ConflictError(
            f"source id {existing.source_id[:100]!r} in namespace {namespace.name[:100]!r} is already stored "
            f"with other {field}; evidence is never overwritten, so use a new id or forget the old event"
        )


def delete(db: apsw.Connection, namespace: Namespace, rows: Sequence[Row]) -> None:
    db.executemany("DELETE FROM events WHERE id = ?", [(row.id,) for row in rows])
    epoch = db.execute(
        "UPDATE namespaces SET events = events - ?, epoch = epoch + 1 WHERE id = ? RETURNING epoch",
        (len(rows), namespace.id),
    ).get
    sequences = json.dumps([row.id & SEQUENCE_MASK for row in rows])
    db.execute("INSERT INTO removals VALUES (?, ?, ?)", (namespace.id, epoch, sequences))
    db.execute(
        "DELETE FROM removals WHERE namespace = ? AND epoch <= ?", (namespace.id, epoch - _LOGGED_EPOCHS)
    )


def removed_since(db: apsw.Connection, earlier: Namespace, later: Namespace) -> list[int] | None:
    """The sequence numbers removed between two states of a namespace; None if that is no longer known."""
    logged: list[Any] = db.execute(
        "SELECT sequences FROM removals WHERE namespace = ? AND epoch > ?", (later.id, earlier.epoch)
    ).fetchall()
    if len(logged) != later.epoch - earlier.epoch:
        return None
    return [sequence for (sequences,) in logged for sequence in json.loads(sequences)]


def replaced_since(db: apsw.Connection, namespace: Namespace, after: int) -> list[int]:
    """The sequence numbers of the versions that were replaced by events after sequence number `after`."""
    cursor = db.execute(
        f"SELECT id & {SEQUENCE_MASK} FROM events WHERE successor > ? AND successor <= ?",
        (namespace.first_id + after, namespace.last_id),
    )
    return [sequence for (sequence,) in cursor]


def count(db: apsw.Connection, name: str | None) -> tuple[int, int, int, int, int]:
    """Namespaces, events, sessions, bytes of text and embedded events, in one namespace or in all."""
    totals = db.execute(
        """
        SELECT count(DISTINCT n.id), count(*), count(DISTINCT n.id || ' ' || session),
               coalesce(sum(octet_length(text)), 0), count(v.id)
        FROM namespaces n JOIN events e ON e.id BETWEEN n.id << 32 AND (n.id << 32) + 0xffffffff
        LEFT JOIN vectors v ON v.id = e.id
        WHERE ?1 IS NULL OR n.name = ?1
        """,
        (name,),
    )
    counts: tuple[int, int, int, int, int] = totals.get
    return counts
