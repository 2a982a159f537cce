"""The export format: JSON Lines, each line a version of an event, claims added to one, or an association.

Other lines hold the file's settings, and the hashes of what was forgotten and imported.
"""

import json
import os
from collections.abc import Iterator
from typing import Any, TextIO

import apsw

from core_ledger._base.errors import InvalidInputError, VersionError
from core_ledger._base.events import check_name, checked
from core_ledger._claims import export_associations
from core_ledger._operations import add_claims, imports
from core_ledger._store import evidence, lineage
from core_ledger._store.connection import Database
from core_ledger._store.files import replacing

FORMAT_KEY = "ledger_export"
FORMAT_VERSION = 3
ASSOCIATION_KEY = "association"
ADDED_CLAIMS_KEY = "added_claims"
HASHES_KEY = imports.HASHES_KEY
SETTINGS_KEY = imports.SETTINGS_KEY

# JSON leaves these as they are, yet a terminal obeys them or a line reader breaks at them.
_ESCAPED = [*range(0x7F, 0xA0), 0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: f"\\u{code:04x}" for code in _ESCAPED}


def json_line(value: object) -> str:
    line = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return line if line.isprintable() else line.translate(_ESCAPES)


def export(
    database: Database,
    destination: str | os.PathLike[str] | TextIO,
    namespace: str | None,
    overwrite: bool,
) -> int:
    """Write one namespace or all of them, and return the number of events."""
    if isinstance(destination, str | os.PathLike):
        with (
            replacing(database.file, destination, overwrite) as draft,
            draft.open("w", encoding="utf-8") as stream,
        ):
            return export(database, stream, namespace, overwrite)
    events = 0
    with database.read() as db:
        for name, fields in _lines(db, namespace):
            destination.write(json_line({FORMAT_KEY: FORMAT_VERSION, "namespace": name, **fields}) + "\n")
            events += "source_id" in fields
    return events


def _lines(db: apsw.Connection, only: str | None) -> Iterator[tuple[str | None, dict[str, Any]]]:
    names = sorted(each.name for each in evidence.all_namespaces(db)) if only is None else [only]
    if recorded := imports.exported_settings(db, whole=only is None):
        yield None, {SETTINGS_KEY: recorded}
    for name in names:
        if found := evidence.find_namespace(db, check_name(name, "namespace")):
            yield from ((name, fields) for fields in _records(db, found))
        yield from ((name, {HASHES_KEY: line}) for line in imports.exported_hashes(db, name))
    if only is None:
        yield from ((None, {HASHES_KEY: line}) for line in imports.exported_erased(db))


def _records(db: apsw.Connection, namespace: evidence.Namespace) -> Iterator[dict[str, Any]]:
    for rows in evidence.batches(db, namespace):
        for event in lineage.events_of(db, [checked(row, namespace.name) for row in rows]):
            yield event.to_mapping() | {"version": event.version}
    yield from ({ADDED_CLAIMS_KEY: record} for record in add_claims.records(db, namespace))
    yield from ({ASSOCIATION_KEY: pair} for pair in export_associations(db, namespace.id))


def parse_record(record: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """Split a line into its namespace, if it has one, and its other fields."""
    fields = dict(record)
    version = fields.pop(FORMAT_KEY)
    if type(version) is not int or version < 1:
        raise InvalidInputError(
            f"{FORMAT_KEY} must be the number of the export's format, not {version!r:.40}"
        )
    if version > FORMAT_VERSION:
        raise VersionError(
            f"the export has format {version} and this release reads up to {FORMAT_VERSION}; "
            "upgrade core-lanes-ledger to import it"
        )
    if ASSOCIATION_KEY not in fields and "source_id" in fields:
        fields.setdefault("version", 1)
    name = fields.pop("namespace", None)
    is_of_the_file = name is None and (SETTINGS_KEY in fields or HASHES_KEY in fields)
    return None if is_of_the_file else check_name(name, "namespace"), fields
