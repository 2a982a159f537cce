"""Everything that is derived from the evidence, changed together inside the caller's transaction."""

from collections.abc import Sequence

import apsw

from core_ledger import _claims
from core_ledger._base.events import Row
from core_ledger._base.records import Progress
from core_ledger._index import writer
from core_ledger._store import evidence
from core_ledger._store.evidence import Namespace


def _with_claims(rows: Sequence[Row]) -> list[tuple[int, str, str]]:
    return [(row.id, row.text, row.claims) for row in rows if row.claims]


def add(db: apsw.Connection, namespace: Namespace, rows: Sequence[Row]) -> None:
    writer.add(db, namespace, rows)
    if claimed := _with_claims(rows):
        _claims.index_claims(db, namespace.id, claimed)


def remove(db: apsw.Connection, namespace: Namespace, rows: Sequence[Row]) -> None:
    """Delete events, and all that was derived from them."""
    if claimed := _with_claims(rows):
        _claims.unindex_claims(db, namespace.id, claimed)
    _claims.drop_associations(db, namespace.id, [row.id for row in rows])
    writer.remove(db, namespace, rows)
    db.executemany("DELETE FROM vectors WHERE id = ?", [(row.id,) for row in rows])
    evidence.delete(db, namespace, rows)


def rebuild(db: apsw.Connection, progress: Progress | None) -> None:
    """Make the indexes again. Vectors cost a model's time, so they are kept; `Ledger.embed` remakes them."""
    writer.clear(db)
    _claims.clear_claims(db, None)
    namespaces = evidence.all_namespaces(db)
    done, total = 0, sum(namespace.events for namespace in namespaces)
    for namespace in namespaces:
        for rows in evidence.batches(db, namespace):
            add(db, namespace, rows)
            done += len(rows)
            if progress:
                progress(done, total)
