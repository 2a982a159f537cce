"""Checking the file: each event against its digest, and each index against the evidence."""

from collections.abc import Callable, Iterator
from itertools import islice

import apsw
import numpy as np

from core_ledger import _claims
from core_ledger._base.errors import DamageError
from core_ledger._base.events import is_intact
from core_ledger._base.records import Progress
from core_ledger._claims import added
from core_ledger._index import labels, records, vectors, writer
from core_ledger._index.records import Passages
from core_ledger._operations import projections
from core_ledger._store import evidence
from core_ledger._store.connection import Database
from core_ledger._store.evidence import Namespace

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


def _passages_match(
    db: apsw.Connection, namespace: Namespace, held: Passages, done: Callable[[int], None]
) -> bool:
    position = key_position = 0
    for rows in evidence.batches(db, namespace):
        made = writer.analysed(rows, 0)
        part = held.records[position : position + len(made.records)]
        keys = held.keys[key_position : key_position + len(made.keys)]
        position, key_position = position + len(made.records), key_position + len(made.keys)
        fields = (name for name in records.RECORD.names or () if name != "number")
        if not (
            np.array_equal(keys, made.keys) and all(np.array_equal(part[f], made.records[f]) for f in fields)
        ):
            return False
        done(len(rows))
    return position == len(held.records)


def _damaged_indexes(db: apsw.Connection, progress: Progress | None, analysing: bool) -> Iterator[str]:
    namespaces = evidence.all_namespaces(db)
    count, total, labelled = 0, sum(namespace.events for namespace in namespaces), 0

    def done(events: int) -> None:
        nonlocal count
        count += events
        if progress:
            progress(count, total)

    for namespace in namespaces:
        held = records.load(db, namespace)
        numbers = np.append(held.records["number"].astype(np.int64), namespace.next_passage)
        if (np.diff(numbers) <= 0).any() or (analysing and not _passages_match(db, namespace, held, done)):
            yield f"the passages of namespace {namespace.name!r} do not match its events"
        labelled += sum(sum(map(hash, labels.entries(rows))) for rows in evidence.batches(db, namespace))
    if labelled != sum(map(hash, db.execute("SELECT key, event FROM labels"))):
        yield "the index of metadata does not match the events"
    if evidence.has_wrong_successors(db):
        yield "the links between versions do not match the events"
    yield from _claims.verify_claims(db)
    yield from vectors.damaged_sketches(db)
