"""The records of what files held and what was forgotten: their use, and their way through an export."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby, islice
from typing import Any

import apsw

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import SEQUENCE_MASK, check_count, check_name
from core_ledger._base.imported import Imported
from core_ledger._store import evidence, imported, settings
from core_ledger._store.connection import Database
from core_ledger._store.salted import HASH_BYTES, SALT, Salted

HASHES_KEY = "hashes"
SETTINGS_KEY = "settings"

_EMBEDDER = ("embedder", "embedder settings")
_PER_LINE = 1000


def find(database: Database, name: str, keys: Mapping[str, str | None], file: str | None) -> list[Imported]:
    if not isinstance(keys, Mapping) or not all(isinstance(x, str | None) for x in (file, *keys.values())):
        raise InvalidInputError("keys must map text to text or None, and file must be text")
    with database.read() as db:
        return imported.find(db, check_name(name, "namespace"), keys, file)


def recording(
    name: str, entries: Iterable[Imported | Mapping[str, Any]], dropped: Iterable[int]
) -> Callable[[apsw.Connection], None]:
    try:
        given = [each if isinstance(each, Imported) else Imported(**each) for each in entries]
    except TypeError:
        raise InvalidInputError("entries must have the fields of `Imported`") from None
    for each in given:
        check_name(each.file, "file")
        texts = (each.detail, each.source_id)
        if not (isinstance(each.key, str) and all(isinstance(text, str | None) for text in texts)):
            raise InvalidInputError("an entry's key, detail and source_id must be text")
        if type(each.version) is not int or abs(each.version) > SEQUENCE_MASK:
            raise InvalidInputError("an entry's version must be that of an event")
        check_count(each.id or 0, "an entry's id")
    ids = [check_count(each, "dropped") for each in dropped]
    return lambda db: imported.write(db, name, given, ids)


def exported_settings(db: apsw.Connection, *, whole: bool) -> dict[str, str]:
    """The salt and a model's folder concern every namespace, so they go only with all of them."""
    has_hashes = db.execute("SELECT 1 FROM forgotten UNION ALL SELECT 1 FROM imported LIMIT 1").get
    names = [*_EMBEDDER, *([SALT] if has_hashes else [])] if whole else ["embedder"]
    found = {name: settings.get(db, name) for name in names}
    return {name: value for name, value in found.items() if value}


def exported_hashes(db: apsw.Connection, name: str) -> Iterator[dict[str, Any]]:
    return _hashes(db, Salted(db, name).scope)


def exported_erased(db: apsw.Connection) -> Iterator[dict[str, Any]]:
    """The hashes of namespaces that were forgotten whole, of which no name is left."""
    named = {Salted(db, each.name).scope for each in evidence.all_namespaces(db)}
    for (scope,) in db.execute("SELECT namespace FROM forgotten UNION SELECT namespace FROM imported"):
        if scope not in named:
            yield from _hashes(db, scope)


def _hashes(db: apsw.Connection, scope: bytes) -> Iterator[dict[str, Any]]:
    adopted = db.execute("SELECT key FROM adopted_keys WHERE namespace = ?", (scope,))
    keys = {"keys": [scope.hex(), *(key.hex() for (key,) in adopted)]}
    sources = db.execute("SELECT source FROM forgotten WHERE namespace = ?", (scope,))
    while chunk := [source.hex() for (source,) in islice(sources, _PER_LINE)]:
        yield keys | {"forgotten": chunk}
    rows = db.execute(
        "SELECT file, key, detail, source, version FROM imported WHERE namespace = ? "
        "ORDER BY file, source IS NOT NULL OR detail IS NOT NULL, id",
        (scope,),
    )
    for file, group in groupby(rows, lambda row: row[0]):
        entries = (
            [key.hex(), detail and detail.hex(), *_source_to_json(source), version]
            for _, key, detail, source, version in group
        )
        while some := list(islice(entries, _PER_LINE)):
            yield keys | {"file": file, "held": some}


def _source_to_json(source: str | bytes | None) -> tuple[str | None, bool]:
    return (source.hex(), True) if isinstance(source, bytes) else (source, False)


def restore_settings(database: Database, recorded: Mapping[str, Any], *, with_embedder: bool) -> bool:
    """A new file takes the salt and the embedder of the exported one. Returns whether it has that salt."""
    if not (isinstance(recorded, Mapping) and all(isinstance(value, str) for value in recorded.values())):
        raise _damaged(SETTINGS_KEY)
    with database.write() as db:
        if SALT in recorded and settings.get(db, SALT) is None:
            settings.put(db, SALT, _unhex(recorded[SALT], 16).hex())
        is_new = not (evidence.all_namespaces(db) or settings.get(db, "embedder"))
        for name in _EMBEDDER:
            if with_embedder and is_new and name in recorded:
                settings.put(db, name, recorded[name])
        return SALT in recorded and settings.get(db, SALT) == recorded[SALT]


def restore_hashes(database: Database, name: str | None, lines: Iterable[Mapping[str, Any]]) -> None:
    """After the namespace's events. An export before format 3 has none, so its notes are recorded anew."""
    with database.write() as db:
        salted = None if name is None else Salted(db, check_name(name, "namespace"), writing=True)
        namespace = None if name is None else evidence.find_namespace(db, name)
        is_empty = True
        for line in lines:
            is_empty = False
            try:
                _restore_line(db, salted, namespace, line)
            except (LookupError, TypeError, ValueError, AttributeError, apsw.ConstraintError) as error:
                raise _damaged(HASHES_KEY) from error
        if is_empty and namespace:
            imported.record_earlier_notes(db, namespace)


def _restore_line(
    db: apsw.Connection, salted: Salted | None, namespace: evidence.Namespace | None, line: Mapping[str, Any]
) -> None:
    keys = list(map(_unhex, line["keys"]))
    scope = salted.scope if salted else keys[0]
    db.executemany(
        "INSERT OR IGNORE INTO adopted_keys VALUES (?, ?)", [(scope, k) for k in keys if k != scope]
    )
    sources = [(scope, _unhex(each)) for each in line.get("forgotten", ())]
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", sources)
    if "held" not in line:
        return
    file = check_name(line["file"], "file")
    query = "SELECT 1 FROM imported WHERE file = ? AND source IS NOT NULL AND namespace = ? LIMIT 1"
    is_known = db.execute(query, (file, scope)).get
    for key, detail, source, is_forgotten, version in line["held"]:
        if type(version) is not int or abs(version) > SEQUENCE_MASK:
            raise ValueError(version)
        source = _unhex(source) if is_forgotten else source and check_name(source, "source id")
        row = (scope, file, _unhex(key), detail and _unhex(detail), source, version)
        # What this ledger knows of a file stands. Of an event, what is known of the later version does.
        if isinstance(source, str) and source:
            db.execute(
                "DELETE FROM imported WHERE source = ? AND namespace = ? AND +file = ? AND abs(version) < ?",
                (source, scope, file, abs(version)),
            )
            taken = db.execute(
                "SELECT 1 FROM imported WHERE source = ? AND namespace = ?", (source, scope)
            ).get
            is_wanted = bool(not taken and namespace and evidence.version_ids(db, namespace, source))
        else:
            same = db.execute(
                "SELECT 1 FROM imported WHERE namespace = ?1 AND +file = ?2 AND key = ?3 AND detail IS ?4 "
                "AND source IS ?5 AND (version = 0) = (?6 = 0) LIMIT 1",
                row,
            ).get
            is_wanted = not same and not (is_known and source is None and detail is None)
        if is_wanted:
            imported.insert(db, scope, [row])


def _unhex(text: str, size: int = HASH_BYTES) -> bytes:
    try:
        if len(value := bytes.fromhex(text)) == size:
            return value
    except ValueError:
        pass
    raise _damaged(HASHES_KEY)


def _damaged(key: str) -> InvalidInputError:
    return InvalidInputError(f"the line's {key!r} are not as an export writes them; export again")
