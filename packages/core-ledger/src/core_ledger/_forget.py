"""Removing evidence: forgetting on request, and rolling back to a mark."""

from collections.abc import Iterator, Sequence

import apsw

from core_ledger import _claims, _projections, _verify
from core_ledger._base.errors import DamageError, StorageError
from core_ledger._base.events import Row, is_intact
from core_ledger._store import evidence
from core_ledger._store.connection import Database
from core_ledger._store.evidence import Namespace

_EVENTS_AT_ONCE = 20_000
_CHARACTERS_AT_ONCE = 16_000_000


def forget(database: Database, name: str, source_ids: Sequence[str] | None, session: str | None) -> int:
    """Remove the named events, or a session's, or with neither the whole namespace. Returns how many.

    The file counts its removals and how many of them have been scrubbed. So when a kill, a full disk or a
    long read gets between the two steps, the next call finishes the work even if it finds nothing to remove.
    """
    with database.write() as db:
        namespace = evidence.find_namespace(db, name)
        removed = _remove(db, namespace, _chosen(db, namespace, source_ids, session)) if namespace else 0
        if namespace and source_ids is None and session is None:
            db.execute("DELETE FROM removals WHERE namespace = ?", (namespace.id,))
            db.execute("DELETE FROM namespaces WHERE id = ?", (namespace.id,))
            _raise_counter(db, "removals", _counter(db, "removals") + 1)
        removals = _counter(db, "removals")
        if removals == _counter(db, "scrubbed"):
            return removed
    try:
        database.scrub()
        with database.write() as db:
            _raise_counter(db, "scrubbed", removals)
    except StorageError as error:
        raise StorageError(
            f"the events are gone from every answer, but their bytes may still be in the file: {error}. "
            "Repeat the forget to wipe them"
        ) from error
    return removed


def rollback(database: Database, name: str, mark: int) -> int:
    """Remove the events after sequence number `mark`, as if they had never been stored."""
    with database.write() as db:
        namespace = evidence.find_namespace(db, name)
        reached = namespace.last_sequence if namespace else 0
        if reached < mark:
            raise DamageError(
                f"namespace {name!r} has reached {reached} but the mark is {mark}: events are missing, "
                "or the mark is another ledger's"
            )
        if namespace is None or reached == mark:
            return 0
        removed = _remove(db, namespace, _chosen(db, namespace, None, None, after=mark))
        db.execute(
            "UPDATE namespaces SET last_sequence = ?, epoch = epoch + 1, generation = generation + 1 "
            "WHERE id = ?",
            (mark, namespace.id),
        )
        return removed


def _chosen(
    db: apsw.Connection,
    namespace: Namespace,
    source_ids: Sequence[str] | None,
    session: str | None,
    after: int = 0,
) -> list[tuple[int, int]]:
    """The id and size of each event to remove. Nothing is decoded, so a damaged event can be chosen."""
    select = "SELECT id, octet_length(text) FROM events WHERE"
    if source_ids is not None:
        cursor = db.executemany(
            f"{select} id >> 32 = ? AND source_id = ?", [(namespace.id, given) for given in set(source_ids)]
        )
    else:
        cursor = db.execute(
            f"{select} id > ?1 AND id <= ?2 AND (?3 IS NULL OR session = ?3)",
            (namespace.first_id + after, namespace.last_id, session),
        )
    return sorted((event_id, size) for event_id, size in cursor)


def _remove(db: apsw.Connection, namespace: Namespace, chosen: list[tuple[int, int]]) -> int:
    damaged = False
    for ids in _in_groups(chosen):
        if rows := _intact_rows(db, ids):
            _projections.remove(db, namespace, rows)
        else:
            damaged = True
            _delete_unread(db, namespace, ids)
    if damaged:
        # What was derived from a damaged event can no longer be worked out from it.
        _verify.verify_evidence(db)
        _projections.rebuild(db, None)
    if chosen:
        _raise_counter(db, "removals", _counter(db, "removals") + 1)
    return len(chosen)


def _in_groups(chosen: list[tuple[int, int]]) -> Iterator[list[int]]:
    group, characters = [], 0
    for event_id, size in chosen:
        group.append(event_id)
        characters += size
        if len(group) >= _EVENTS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield group
            group, characters = [], 0
    if group:
        yield group


def _intact_rows(db: apsw.Connection, ids: list[int]) -> list[Row] | None:
    try:
        rows = evidence.rows_by_id(db, ids)
    except (UnicodeDecodeError, DamageError):
        return None
    return rows if all(is_intact(row) for row in rows) else None


def _delete_unread(db: apsw.Connection, namespace: Namespace, ids: list[int]) -> None:
    db.execute("REINDEX events")  # SQLite will not delete a row that its indexes disagree with
    _claims.drop_associations(db, namespace.id, ids)
    for table in ("vectors", "events"):
        db.executemany(f"DELETE FROM {table} WHERE id = ?", [(event_id,) for event_id in ids])
    db.execute("UPDATE namespaces SET events = events - ? WHERE id = ?", (len(ids), namespace.id))


def _counter(db: apsw.Connection, name: str) -> int:
    return int(db.execute("SELECT value FROM settings WHERE name = ?", (name,)).get or 0)


def _raise_counter(db: apsw.Connection, name: str, value: int) -> None:
    if value > _counter(db, name):
        db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, str(value)))
