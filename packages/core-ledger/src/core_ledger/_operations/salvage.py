"""Copying every intact event out of a damaged file into a new ledger, and naming those that are lost."""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw

from core_ledger._base.drafts import make_draft
from core_ledger._base.errors import FormatError, LedgerError, NotFoundError, StorageError
from core_ledger._base.events import PLAIN, SEQUENCE_BITS, SEQUENCE_MASK, EventRow, is_intact
from core_ledger._base.records import LostEvent, Salvage
from core_ledger._base.times import clock
from core_ledger._claims import added
from core_ledger._index import vectors
from core_ledger._operations import projections
from core_ledger._store import appending, evidence, opening, schema, settings
from core_ledger._store.connection import Database
from core_ledger._store.files import replacing
from core_ledger._store.pages import Pages

_FIRST_COLUMNS, _COLUMNS = 10, 17
# FTS5 stores each of these with a number, so they look like entries in the index of namespace names.
_FTS5_SETTINGS = (b"version", b"secure-delete")
# The other tables that cannot be derived, each with the rows that have no place in the copy.
_EXTRAS = {
    "settings": "name IN ('removals', 'scrubbed', 'unvacuumed')",
    "forgotten": "0",
    "imported": "0",
    "adopted_keys": "0",
    "associations": "event NOT IN (SELECT id FROM events) OR other NOT IN (SELECT id FROM events)",
    "derivations": "event NOT IN (SELECT id FROM events)",
    "setbacks": "event NOT IN (SELECT id FROM events)",
    "vectors": "id NOT IN (SELECT id FROM events)",
}


def salvage(path: str | os.PathLike[str], destination: str | os.PathLike[str], overwrite: bool) -> Salvage:
    file = Path(os.path.realpath(path))
    if not file.is_file():
        raise NotFoundError(f"there is no ledger at {os.fspath(path)}; check the path")
    before = opening.fingerprint(file)
    with replacing(file, destination, overwrite) as draft:
        with closing(Database(draft, projections.indexer())) as copy, copy.write() as db:
            found = _Findings(db)
            found.read(file)
            if opening.fingerprint(file) != before:
                raise StorageError(
                    f"{file} was written to while it was read; stop what uses it and try again"
                )
            report = found.settle()
            added.keep_only_intact(db)
            _copy_extras(file, db)
            projections.rebuild(db)
        return report


def _row(event_id: int, values: list[Any]) -> EventRow | None:
    """The intact event, if that is what a row of some table is."""
    if len(values) == _FIRST_COLUMNS:
        stored = [event_id, *values[1:8], *PLAIN, *values[8:]]
    elif len(values) == _COLUMNS:
        stored = [event_id, *values[1:6], *values[13:15], *values[6:12], *values[15:]]
    else:
        return None
    try:
        row = evidence.decoded(stored)
    except AttributeError:  # a number where text belongs
        return None
    return row if 0 < event_id < 2**63 and is_intact(row) else None


def _is(values: list[Any], *types: type) -> bool:
    return tuple(map(type, values)) == types


class _Findings:
    """Pages do not say which table or index they belong to, so rows are told by their shape."""

    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._names: dict[int, str] = {}
        self._sizes: dict[int, tuple[int, int]] = {}
        db.execute("CREATE TEMP TABLE named (id INTEGER PRIMARY KEY, source_id TEXT, version INTEGER)")

    def read(self, file: Path) -> None:
        try:
            with closing(Pages(file)) as pages:
                application_id, version = pages.format() or (None, 0)
                if application_id == schema.APPLICATION_ID:
                    schema.refuse_newer(version, os.fspath(file))
                for row_id, values in pages.records():
                    if row_id is None:
                        self._entry(values)
                    else:
                        self._table_row(row_id, values)
        except (OSError, apsw.CantOpenError) as error:
            raise StorageError(f"cannot read {file}: {error}") from error
        if (
            application_id != schema.APPLICATION_ID
            and not self._db.execute("SELECT 1 FROM events LIMIT 1").get
        ):
            raise FormatError(f"{file} is not a ledger, or none of it is left; check the path")

    def _table_row(self, row_id: int, values: list[Any]) -> None:
        if row := _row(row_id, values):
            self._db.execute(appending.INSERT.replace("INSERT", "INSERT OR IGNORE"), row)
            if len(values) == _COLUMNS and isinstance(values[12], int):
                self._db.execute("UPDATE events SET successor = ? WHERE id = ?", (values[12], row_id))
        elif len(values) == 7 and _is([*values[:5], values[6]], type(None), int, bytes, int, int, bytes):
            origin, claims = (
                each.decode(errors="replace") if type(each) is bytes else None for each in values[2:6:3]
            )
            self._db.execute(
                "INSERT OR IGNORE INTO added_claims VALUES (?, ?, ?, ?, ?, ?, ?)",
                (row_id, values[1], origin, values[3], values[4], claims, values[6]),
            )
        elif (
            len(values) in (6, 7)
            and _is(values[:6], type(None), bytes, int, int, int, int)
            and row_id < 2**31
        ):
            self._names[row_id] = values[1].decode(errors="replace")
            self._sizes[row_id] = (values[2], values[3])

    def _entry(self, values: list[Any]) -> None:
        if _is(values, bytes, int) and values[0] not in _FTS5_SETTINGS:
            self._names.setdefault(values[1], values[0].decode(errors="replace"))
            return
        if _is(values, int, bytes, int):
            values.insert(2, 1)
        if _is(values, int, bytes, int, int):
            namespace, source_id, version, event_id = values
            if event_id >> SEQUENCE_BITS == namespace > 0 and version <= SEQUENCE_MASK:
                named = (event_id, source_id.decode(errors="replace"), version)
                self._db.execute("INSERT OR IGNORE INTO named VALUES (?, ?, ?)", named)

    def settle(self) -> Salvage:
        db, lost, copied = self._db, [], 0
        held = db.execute("SELECT id >> 32 FROM events UNION SELECT id >> 32 FROM named")
        for number in sorted({*self._sizes, *(number for (number,) in held)}):
            name = self._names.get(number, f"salvaged-{number}")
            while evidence.find_namespace(db, name):
                name += "+"
            bounds = (number << SEQUENCE_BITS, number << SEQUENCE_BITS | SEQUENCE_MASK)
            count, last = db.execute(
                f"SELECT count(*), coalesce(max(id) & {SEQUENCE_MASK}, 0) FROM events "
                "WHERE id BETWEEN ? AND ?",
                bounds,
            ).get
            reached, expected = self._sizes.get(number, (0, 0))
            db.execute(
                "INSERT INTO namespaces (id, name, last_sequence, events) VALUES (?, ?, ?, ?)",
                (number, name, max(last, reached), count),
            )
            missing = "FROM named WHERE id BETWEEN ? AND ? AND id NOT IN (SELECT id FROM events)"
            own = [
                LostEvent(name, *each) for each in db.execute(f"SELECT source_id, version {missing}", bounds)
            ]
            lost += own + [LostEvent(name, None, None)] * min(expected - count - len(own), reached)
            copied += count
            self._retire_outdated(name, bounds)
        return Salvage(copied, tuple(lost))

    def _retire_outdated(self, name: str, bounds: tuple[int, int]) -> None:
        """Where a source's latest version is lost, an earlier one must not pass for it."""
        outdated = self._db.execute(
            "SELECT source_id FROM events WHERE id BETWEEN ? AND ? AND successor IS NOT NULL AND NOT EXISTS ("
            "SELECT 1 FROM events later WHERE later.id >> 32 = events.id >> 32 "
            "AND later.source_id = events.source_id AND later.version > events.version)",
            bounds,
        )
        ends = [make_draft({"source_id": each, "retired": True}, replaces=True) for (each,) in outdated]
        appending.append(self._db, evidence.ensure_namespace(self._db, name), ends, clock())


def _copy_extras(file: Path, db: apsw.Connection) -> None:
    """As far as SQLite can still read them."""
    with suppress(apsw.Error, LedgerError), closing(opening.connect_read_only(file, 0)) as source:
        for table, unwanted in _EXTRAS.items():
            with suppress(apsw.Error, UnicodeDecodeError):
                cursor = source.execute(f"SELECT * FROM {table}")
                for row in cursor:
                    columns = ", ".join(name for name, _ in cursor.get_description())
                    db.execute(
                        f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({','.join('?' * len(row))})", row
                    )
            db.execute(f"DELETE FROM {table} WHERE {unwanted}")
    if next(vectors.damaged_vectors(db), None) or not settings.get(db, "dimensions"):
        db.execute("DELETE FROM vectors")
