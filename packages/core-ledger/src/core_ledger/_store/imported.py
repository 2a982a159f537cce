"""The record of what imported files held, by which an import tells a file's change from the user's."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import apsw

from core_ledger._base.imported import Imported, paragraph_key, path_key, row_key, statement_key
from core_ledger._base.times import UNDATED, to_datetime
from core_ledger._store import evidence
from core_ledger._store.evidence import Namespace
from core_ledger._store.salted import Salted
from core_ledger._text.notes import FILE_KEY, body, statements

_SELECT = "SELECT file, key, detail, source, version, id FROM imported"
# A template's paragraph can be in thousands of notes, so look-ups have a limit. Forgotten entries sort first.
_MOST_HOLDERS = 16
_PARAGRAPH_ID = re.compile(r"[0-9a-f]{20}(?:[.~].*)?")


class _Version(NamedTuple):
    id: int
    number: int
    text: str
    day: str | None
    metadata: str | None


def find(db: apsw.Connection, name: str, keys: Mapping[str, str | None], file: str | None) -> list[Imported]:
    salted = Salted(db, name)
    asked = salted.lookup(keys)
    if file is None:
        query = f"{_SELECT} WHERE namespace = ? AND key = ? ORDER BY source DESC LIMIT {_MOST_HOLDERS}"
        rows = db.executemany(query, [(salted.scope, each) for each in asked])
    else:
        query = f"{_SELECT} WHERE file = ? AND source IS NOT NULL AND namespace = ? ORDER BY id"
        rows = db.execute(query, (file, salted.scope))
    found = []
    for holder, hashed, detail, source, version, number in rows:
        key = asked.get(hashed, "")
        if detail is not None:
            wanted = keys.get(key)
            detail = wanted if wanted and detail in salted.every(wanted) else ""
        forgotten = isinstance(source, bytes)
        source_id = None if forgotten else source or None
        found.append(Imported(holder, key, detail, source_id, version, forgotten, number))
    return found


def write(db: apsw.Connection, name: str, entries: Iterable[Imported], dropped: Iterable[int]) -> None:
    """An entry with an id gets a new version number; any other is added."""
    salted = Salted(db, name, writing=True)
    added, changed = [], []
    for entry in entries:
        if entry.id is None:
            added.append(_row(salted, entry))
        else:
            changed.append((entry.version, entry.id, salted.scope))
    db.executemany(
        "DELETE FROM imported WHERE id = ? AND namespace = ?", [(n, salted.scope) for n in dropped]
    )
    db.executemany("UPDATE imported SET version = ? WHERE id = ? AND namespace = ?", changed)
    insert(db, salted.scope, added)


def insert(db: apsw.Connection, scope: bytes, rows: Iterable[tuple[Any, ...]]) -> None:
    """Callers see the ids. Each namespace counts in a range of its own, so that they tell of no other."""
    first = int.from_bytes(scope[:4]) << 31
    db.executemany(
        "INSERT INTO imported (id, namespace, file, key, detail, source, version) VALUES (1 + coalesce("
        "(SELECT max(id) FROM imported WHERE id BETWEEN ?1 AND ?1 + 0x7FFFFFFF), ?1), ?, ?, ?, ?, ?, ?)",
        [(first, *row) for row in rows],
    )


def _row(salted: Salted, entry: Imported) -> tuple[Any, ...]:
    # A paragraph's source id is a hash with no salt, so it goes when the paragraph is forgotten.
    source = salted.of(entry.source_id or "") if entry.forgotten else entry.source_id
    if source is None and entry.version:
        source = ""
    detail = salted.of(entry.detail) if entry.detail else None
    return salted.scope, entry.file, salted.of(entry.key), detail, source, entry.version


def forget(
    db: apsw.Connection, namespace: Namespace, source_ids: Iterable[str], chosen: Sequence[int]
) -> None:
    """Before the versions `chosen` go: record their texts, so that no later state of a note restores them."""
    salted, going = Salted(db, namespace.name, writing=True), set(chosen)
    for source_id, file, number in _entries_of(db, salted, source_ids):
        versions = _versions(db, namespace, source_id)
        kept = {key for each in versions if each.id not in going for key in _keys(each.text)}
        if going.issuperset(each.id for each in versions):
            db.execute("UPDATE imported SET source = ? WHERE id = ?", (salted.of(source_id), number))
        gone = {key: each.day for each in versions for key in _keys(each.text) if key not in kept}
        entries = (Imported(file, key, day, source_id, forgotten=True) for key, day in gone.items())
        insert(db, salted.scope, [_row(salted, entry) for entry in entries])


def _keys(text: str) -> list[str]:
    return (
        [paragraph_key(body(text)), *(statement_key(words) for _, words in statements(text))] if text else []
    )


def roll_back(db: apsw.Connection, namespace: Namespace, source_ids: Iterable[str]) -> None:
    """After versions of these sources were removed: an entry for one of them goes back to the latest left."""
    salted = Salted(db, namespace.name)
    for source_id, _, number in _entries_of(db, salted, source_ids):
        versions = _versions(db, namespace, source_id)
        if not versions:
            db.execute("DELETE FROM imported WHERE id = ?", (number,))
            continue
        last = versions[-1]
        version = last.number if last.text else -last.number
        db.execute(
            "UPDATE imported SET key = iif(?2 > 0, ?1, key), version = ?2 "
            "WHERE id = ?3 AND abs(version) > abs(?2)",
            (salted.of(paragraph_key(body(last.text))), version, number),
        )


def clear(db: apsw.Connection, name: str, source_ids: Sequence[str] | None) -> None:
    """Drop what is kept of these forgotten sources, or of all."""
    salted = Salted(db, name)
    if source_ids is None:
        db.execute(
            "DELETE FROM imported WHERE namespace = ? "
            "AND (typeof(source) = 'blob' OR source IS NULL AND detail IS NOT NULL)",
            (salted.scope,),
        )
        db.execute(
            "DELETE FROM imported WHERE namespace = ?1 AND file NOT IN "
            "(SELECT file FROM imported WHERE namespace = ?1 AND source > '')",
            (salted.scope,),
        )
        return
    db.executemany(
        "DELETE FROM imported WHERE source = ? AND namespace = ?",
        [(each, salted.scope) for each in salted.lookup(source_ids)],
    )
    db.executemany(
        "DELETE FROM imported WHERE namespace = ? AND key = ?",
        [(salted.scope, each) for each in salted.lookup(map(row_key, source_ids))],
    )


def _entries_of(db: apsw.Connection, salted: Salted, source_ids: Iterable[str]) -> list[Any]:
    query = "SELECT source, file, id FROM imported WHERE source = ? AND namespace = ?"
    return db.executemany(query, [(each, salted.scope) for each in sorted(source_ids)]).fetchall()


def _versions(db: apsw.Connection, namespace: Namespace, source_id: str) -> list[_Version]:
    """They may be damaged, and must still be forgotten."""
    rows = db.execute(
        "SELECT id, version, CAST(text AS BLOB), occurred_at, offset, CAST(metadata AS BLOB) FROM events "
        "WHERE id >> 32 = ? AND source_id = ? ORDER BY version",
        (namespace.id, source_id),
    )
    return [
        _Version(
            number,
            version,
            text.decode(errors="replace"),
            _day(time, offset),
            metadata and metadata.decode(errors="replace"),
        )
        for number, version, text, time, offset, metadata in rows
    ]


def _day(time: int, offset: int) -> str | None:
    try:
        return None if offset == UNDATED else str(to_datetime(time, offset).date())
    except (OverflowError, ValueError):
        return None


def record_earlier_notes(db: apsw.Connection, namespace: Namespace | None = None) -> None:
    """Make entries for the notes that version 0.3 imported, which left only each paragraph's path."""
    for space in [namespace] if namespace else evidence.all_namespaces(db):
        by_path = sorted(_unrecorded(db, space), key=lambda found: found[0])
        for path, paragraphs in groupby(by_path, lambda found: found[0]):
            known = find(db, space.name, {path_key(path): None}, None)
            file = known[0].file if known else os.urandom(8).hex()
            entries = [replace(entry, file=file) for _, entry in paragraphs]
            write(db, space.name, entries if known else [Imported(file, path_key(path)), *entries], ())


def _unrecorded(db: apsw.Connection, namespace: Namespace) -> Iterator[tuple[str, Imported]]:
    """An import's version has a new path, heading or alias; a correction keeps those or drops them."""
    salted = Salted(db, namespace.name)
    sources: list[Any] = db.execute(
        "SELECT DISTINCT CAST(source_id AS BLOB) FROM events WHERE id BETWEEN ? AND ? AND instr(metadata, ?)",
        (namespace.first_id, namespace.last_id, f'"{FILE_KEY}":"'),
    ).fetchall()
    for source_id in (raw.decode(errors="replace") for (raw,) in sources):
        if not _PARAGRAPH_ID.fullmatch(source_id) or _entries_of(db, salted, [source_id]):
            continue
        base, place = None, None
        for version in _versions(db, namespace, source_id):
            if (now := _place(version.metadata)) and now != place:
                base, place = version, now
        if base and place:
            yield place[0], Imported("", paragraph_key(body(base.text)), base.day, source_id, base.number)


def _place(metadata: str | None) -> tuple[str, object, object] | None:
    try:
        fields = json.loads(metadata or "{}")
        path = fields.get(FILE_KEY)
    except (ValueError, AttributeError):
        return None
    return (path, fields.get("heading"), fields.get("import_alias")) if isinstance(path, str) else None
