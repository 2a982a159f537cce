"""Checking the file: each event against its digest, and each index against the evidence."""

from collections.abc import Iterator
from itertools import islice

import apsw

from core_ledger import _claims
from core_ledger._base.errors import DamageError
from core_ledger._base.events import is_intact
from core_ledger._base.records import Progress
from core_ledger._claims import added
from core_ledger._index import check, vectors
from core_ledger._operations import projections
from core_ledger._store import evidence, labels
from core_ledger._store.connection import Database

_SHOWN = 10


def verify(db: apsw.Connection, progress: Progress | None, *, analysing: bool = True) -> int:
    """The number of events checked. Raises `DamageError`, naming what is damaged.

    Without `analysing`, which takes most of the time, passages are held to their checksums alone.
    """
    _require_none(_damaged_evidence(db), "evidence is damaged", "restore a backup, or forget those events")
    _require_none(added.damaged(db), "added claims are damaged", added.REMEDY)
    _require_none(_damaged_pages(db), "the file is damaged", "try rebuild(), restore a backup, or salvage it")
    _require_none(
        _damaged_indexes(db, progress, analysing), "an index is damaged", "rebuild() makes it again"
    )
    _require_none(vectors.damaged_vectors(db), "vectors are damaged", "embed(replace=True) makes them again")
    return sum(namespace.events for namespace in evidence.all_namespaces(db))


def rebuild(database: Database, progress: Progress | None) -> None:
    with database.write() as db:
        verify_evidence(db)
        db.execute("REINDEX")
        projections.rebuild(db, progress)


def verify_evidence(db: apsw.Connection) -> None:
    _require_none(_damaged_evidence(db), "evidence is damaged", "restore a backup, or forget those events")


def _require_none(problems: Iterator[str], summary: str, remedy: str) -> None:
    found = list(islice(problems, _SHOWN + 1))
    if found:
        more = "; and more" if len(found) > _SHOWN else ""
        raise DamageError(f"{summary}: {'; '.join(found[:_SHOWN])}{more}. To repair it, {remedy}")


def _damaged_evidence(db: apsw.Connection) -> Iterator[str]:
    for namespace in evidence.all_namespaces(db):
        count = 0
        for stored in db.execute(
            f"SELECT {evidence.RAW_COLUMNS} FROM events WHERE id BETWEEN ? AND ?",
            (namespace.first_id, namespace.last_id),
        ):
            row = evidence.decoded(stored)
            count += 1
            if not is_intact(row):
                yield f"event {row.source_id!r} in namespace {namespace.name!r} does not match its digest"
        if count != namespace.events:
            yield f"namespace {namespace.name!r} holds {count} events and should hold {namespace.events}"


def _damaged_pages(db: apsw.Connection) -> Iterator[str]:
    return (str(message) for (message,) in db.execute("PRAGMA integrity_check").fetchall() if message != "ok")


def _damaged_indexes(db: apsw.Connection, progress: Progress | None, analysing: bool) -> Iterator[str]:
    namespaces = evidence.all_namespaces(db)
    count, total, labelled = 0, sum(namespace.events for namespace in namespaces), 0

    def done(events: int) -> None:
        nonlocal count
        count += events
        if progress:
            progress(count, total)

    for namespace in namespaces:
        if not check.is_sound(db, namespace, done, analysing):
            yield f"the passages of namespace {namespace.name!r} do not match its events"
        labelled += sum(sum(map(hash, labels.entries(rows))) for rows in evidence.batches(db, namespace))
    if labelled != sum(map(hash, db.execute("SELECT key, event FROM labels"))):
        yield "the index of metadata does not match the events"
    if evidence.has_wrong_successors(db):
        yield "the links between versions do not match the events"
    yield from _claims.verify_claims(db)
    yield from vectors.damaged_sketches(db)
