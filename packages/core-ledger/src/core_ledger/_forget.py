"""Removing evidence: forgetting on request, and rolling back to a mark."""

from collections.abc import Iterator, Sequence

import apsw

from core_ledger import _evidence, _projections
from core_ledger._connection import Database
from core_ledger._errors import DamageError
from core_ledger._events import Row
from core_ledger._evidence import Namespace
from core_ledger._index import writer


def forget(database: Database, name: str, source_ids: Sequence[str] | None, session: str | None) -> int:
    """Remove the named events, or a session's, or with neither the whole namespace. Returns how many."""
    removed = 0
    with database.write() as db:
        namespace = _evidence.find_namespace(db, name)
        if namespace is None:
            return 0
        for rows in _chosen(db, namespace, source_ids, session):
            if rows:
                _projections.remove(db, namespace, rows)
                removed += len(rows)
        if source_ids is None and session is None:
            db.execute("DELETE FROM namespaces WHERE id = ?", (namespace.id,))
        if removed:
            writer.purge(db)
    database.scrub()
    return removed


def _chosen(
    db: apsw.Connection, namespace: Namespace, source_ids: Sequence[str] | None, session: str | None
) -> Iterator[list[Row]]:
    if source_ids is not None:
        found = (_evidence.row_by_source(db, namespace, source_id) for source_id in dict.fromkeys(source_ids))
        yield [row for row in found if row]
    else:
        for rows in _evidence.batches(db, namespace):
            yield [row for row in rows if session in (None, row.session)]


def rollback(database: Database, name: str, mark: int) -> int:
    """Remove the events after sequence number `mark`, as if they had never been stored."""
    removed = 0
    with database.write() as db:
        namespace = _evidence.find_namespace(db, name)
        reached = namespace.last_sequence if namespace else 0
        if reached < mark:
            raise DamageError(
                f"namespace {name!r} has reached {reached} but the mark is {mark}: events are missing, "
                "or the mark is another ledger's"
            )
        if namespace and reached > mark:
            for rows in _evidence.batches(db, namespace, after=mark):
                _projections.remove(db, namespace, rows)
                removed += len(rows)
            db.execute(
                "UPDATE namespaces SET last_sequence = ?, epoch = epoch + 1 WHERE id = ?",
                (mark, namespace.id),
            )
    return removed
