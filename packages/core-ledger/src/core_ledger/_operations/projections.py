"""Everything that is derived from the evidence, changed together inside the caller's transaction."""

import unicodedata
from collections.abc import Sequence

import apsw
import Stemmer

from core_ledger import _claims
from core_ledger._base.errors import DamageError
from core_ledger._base.events import EventRow
from core_ledger._base.records import Progress
from core_ledger._index import vectors, writer
from core_ledger._index.blocks import RECORD
from core_ledger._store import evidence, labels, lineage
from core_ledger._store.connection import Indexer
from core_ledger._store.evidence import Namespace

ANALYSIS = "323e13e1002764f8"
"""A hash of what the analysis makes of some probes. A test in `test_file_format.py` keeps it up to date."""


def indexer() -> Indexer:
    return Indexer(f"{ANALYSIS} {RECORD.itemsize} {Stemmer.version()} {unicodedata.unidata_version}", rebuild)


def add(db: apsw.Connection, namespace: Namespace, rows: Sequence[EventRow]) -> None:
    writer.add(db, namespace, rows)
    labels.add(db, rows)
    _claims.index_claims(db, namespace.id, rows)


def remove(db: apsw.Connection, namespace: Namespace, rows: Sequence[EventRow]) -> bool:
    """Delete events, and all that was derived from them. False if the text index is damaged: then rebuild."""
    is_sound = True
    with _claims.changing(db, namespace, rows):
        _claims.drop_attached(db, [row.id for row in rows])
        try:
            with db:  # A savepoint. Without it, FTS5 would retry its failed deletions at every later write.
                writer.remove(db, namespace, [row.id for row in rows])
        except (DamageError, apsw.CorruptError):
            is_sound = False
        labels.remove(db, rows)
        vectors.remove(db, [row.id for row in rows])
        lineage.drop(db, (row.id for row in rows))
        evidence.delete(db, namespace, rows)
    return is_sound


def rebuild(db: apsw.Connection, progress: Progress | None = None) -> None:
    """Make the indexes again. Vectors cost a model's time, so they are kept; `Ledger.embed` remakes them.

    A damaged event is left out, so that a file which holds one can still be upgraded, and then mended.
    """
    evidence.mend_successors(db)
    writer.clear(db)
    db.execute("DELETE FROM labels")
    _claims.clear_claims(db, None)
    vectors.rebuild_sketches(db)
    namespaces = evidence.all_namespaces(db)
    done, total = 0, sum(namespace.events for namespace in namespaces)
    for namespace in namespaces:
        for rows in evidence.intact_batches(db, namespace):
            add(db, namespace, rows)
            done += len(rows)
            if progress:
                progress(done, total)
