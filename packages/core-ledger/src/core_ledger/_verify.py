"""Checking the file: each event against its digest, and each index against the evidence."""

import zlib
from collections.abc import Iterator
from itertools import islice

import apsw

from core_ledger import _claims
from core_ledger._base.errors import DamageError
from core_ledger._base.events import Row, row_digest
from core_ledger._base.records import Progress
from core_ledger._index import records, vectors, writer
from core_ledger._store import evidence
from core_ledger._store.evidence import Namespace

_SHOWN = 10


def verify(db: apsw.Connection, progress: Progress | None) -> int:
    """The number of events checked. Raises `DamageError`, naming what is damaged."""
    _require_none(_damaged_evidence(db), "evidence is damaged", "restore a backup, or forget those events")
    _require_none(_damaged_pages(db), "the file is damaged", "try rebuild(), or restore a backup")
    _require_none(_damaged_indexes(db, progress), "an index is damaged", "rebuild() makes it again")
    _require_none(vectors.damaged_vectors(db), "vectors are damaged", "embed(replace=True) makes them again")
    return sum(namespace.events for namespace in evidence.all_namespaces(db))


def verify_evidence(db: apsw.Connection) -> None:
    _require_none(_damaged_evidence(db), "evidence is damaged", "restore a backup, or forget those events")


def _require_none(problems: Iterator[str], summary: str, remedy: str) -> None:
    found = list(islice(problems, _SHOWN + 1))
    if found:
        more = "; and more" if len(found) > _SHOWN else ""
        raise DamageError(f"{summary}: {'; '.join(found[:_SHOWN])}{more}. To repair it, {remedy}")


def _damaged_evidence(db: apsw.Connection) -> Iterator[str]:
    # Read as bytes: a flipped bit may leave text that is not UTF-8, and that event must still be named.
    textual = {"source_id", "speaker", "session", "metadata", "claims", "text"}
    columns = ", ".join(f"CAST({name} AS BLOB)" if name in textual else name for name in Row._fields)
    decoded = [position for position, name in enumerate(Row._fields) if name in textual]
    for namespace in evidence.all_namespaces(db):
        count = 0
        for stored in db.execute(
            f"SELECT {columns} FROM events WHERE id BETWEEN ? AND ?", (namespace.first_id, namespace.last_id)
        ):
            values = list(stored)
            for position in decoded:
                if values[position] is not None:
                    values[position] = values[position].decode(errors="replace")
            row = Row._make(values)
            count += 1
            if row_digest(row) != row.sha256:
                yield f"event {row.source_id!r} in namespace {namespace.name!r} does not match its digest"
        if count != namespace.events:
            yield f"namespace {namespace.name!r} holds {count} events and should hold {namespace.events}"


def _damaged_pages(db: apsw.Connection) -> Iterator[str]:
    return (str(message) for (message,) in db.execute("PRAGMA integrity_check").fetchall() if message != "ok")


def _damaged_indexes(db: apsw.Connection, progress: Progress | None) -> Iterator[str]:
    namespaces = evidence.all_namespaces(db)
    done, total, expected = 0, sum(namespace.events for namespace in namespaces), 0
    for namespace in namespaces:
        held, position = records.load(db, namespace), 0
        for rows in evidence.batches(db, namespace):
            entries = list(writer.entries(namespace.id, rows))
            part = held[position : position + len(entries)]
            position += len(entries)
            if [record[1:] for record in part.tolist()] != [entry.record for entry in entries]:
                position = -1
                break
            expected += _postings_checksum(namespace, part["number"].tolist(), entries)
            done += len(rows)
            if progress:
                progress(done, total)
        if position != len(held):
            yield f"the passages of namespace {namespace.name!r} do not match its events"
    if expected != _stored_postings_checksum(db):
        yield "the term index does not match the events"
    yield from _claims.verify_claims(db)


def _postings_checksum(namespace: Namespace, numbers: list[int], entries: list[writer.Entry]) -> int:
    """The sum, over every (term, passage) pair, of the term's CRC times the passage's id."""
    return sum(
        (namespace.first_id + number) * sum(map(zlib.crc32, set(entry.terms.encode().split())))
        for number, entry in zip(numbers, entries, strict=True)
    )


def _stored_postings_checksum(db: apsw.Connection) -> int:
    db.execute(
        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.postings USING fts5vocab(main, passage_terms, instance)"
    )
    sums = db.execute(
        "SELECT CAST(term AS BLOB), sum(doc >> 32), sum(doc & 0xffffffff) FROM temp.postings GROUP BY term"
    )
    return sum(zlib.crc32(term) * ((high << 32) + low) for term, high, low in sums)
