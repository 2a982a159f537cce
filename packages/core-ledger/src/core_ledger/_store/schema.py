"""The file format: named migrations, applied in order. A released one is never edited or removed."""

from typing import NamedTuple

import apsw

from core_ledger._base.errors import FormatError, VersionError

APPLICATION_ID = int.from_bytes(b"CLdg", "big")


class Migration(NamedTuple):
    name: str
    sql: str


# Row ids of events, passages and blocks are `namespace id << 32 | number`, which keeps a namespace's rows
# together on disk and makes it a range of the primary key.
_EVIDENCE = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE namespaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    last_sequence INTEGER NOT NULL DEFAULT 0,
    events INTEGER NOT NULL DEFAULT 0,
    next_passage INTEGER NOT NULL DEFAULT 0,
    -- Raised by every change that is not an append, so that no process goes on using what it has cached.
    epoch INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    source_id TEXT NOT NULL,
    speaker TEXT,
    session TEXT,
    occurred_at INTEGER NOT NULL,
    recorded_at INTEGER NOT NULL,
    metadata TEXT,
    claims TEXT,
    sha256 BLOB NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX events_by_source ON events (id >> 32, source_id);
"""

_TEXT_INDEX = """
CREATE TABLE passage_blocks (id INTEGER PRIMARY KEY, records BLOB NOT NULL) STRICT;
CREATE VIRTUAL TABLE passage_terms USING fts5 (
    terms, content='', contentless_delete=1, detail=none, tokenize='ascii'
);
"""

_VECTORS = """
CREATE TABLE vectors (id INTEGER PRIMARY KEY, passages BLOB NOT NULL) STRICT;
"""

_CLAIMS = """
CREATE TABLE predicates (
    id INTEGER PRIMARY KEY,
    namespace INTEGER NOT NULL,
    name TEXT NOT NULL,
    claims INTEGER NOT NULL,
    UNIQUE (namespace, name)
) STRICT;
-- The events in which a name is the subject (role 0) or the value (role 1) of a predicate.
CREATE TABLE mentions (
    namespace INTEGER NOT NULL,
    role INTEGER NOT NULL,
    name TEXT NOT NULL,
    predicate INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    PRIMARY KEY (namespace, role, name, predicate, sequence)
) STRICT, WITHOUT ROWID;
-- How many of a predicate's claims were stated with a term, their subjects and values aside.
CREATE TABLE cues (
    namespace INTEGER NOT NULL,
    term TEXT NOT NULL,
    predicate INTEGER NOT NULL,
    claims INTEGER NOT NULL,
    PRIMARY KEY (namespace, term, predicate)
) STRICT, WITHOUT ROWID;
-- Written by reinforce(), so not a projection. Each pair of events stands in both directions.
CREATE TABLE associations (
    event INTEGER NOT NULL,
    other INTEGER NOT NULL,
    weight REAL NOT NULL,
    PRIMARY KEY (event, other)
) STRICT, WITHOUT ROWID;
"""

MIGRATIONS = (
    Migration("evidence", _EVIDENCE),
    Migration("text-index", _TEXT_INDEX),
    Migration("vectors", _VECTORS),
    Migration("claims", _CLAIMS),
    Migration("word-vectors", "ALTER TABLE vectors ADD COLUMN words BLOB"),
)
# The rest wait for the first write, so that a backup or a read-only file can be read as it is.
_NEEDED_TO_READ = 4


def pending_migrations(db: apsw.Connection, path: str) -> tuple[Migration, ...]:
    """What the file still lacks. Only reads, and refuses a file that is not ours or is newer."""
    application_id, version = db.execute("SELECT * FROM pragma_application_id, pragma_user_version").get
    if application_id == 0 and version == 0 and not db.execute("SELECT count(*) FROM sqlite_schema").get:
        return MIGRATIONS
    if application_id != APPLICATION_ID:
        raise FormatError(f"{path} is an SQLite database but not a ledger; choose another path")
    if version > len(MIGRATIONS):
        raise VersionError(
            f"{path} has format {version} and this release reads up to {len(MIGRATIONS)}; "
            "upgrade core-lanes-ledger to open it"
        )
    return MIGRATIONS[version:]


def is_readable(db: apsw.Connection, path: str) -> bool:
    return len(MIGRATIONS) - len(pending_migrations(db, path)) >= _NEEDED_TO_READ


def migrate(db: apsw.Connection, path: str) -> None:
    """Bring the file up to date, unless it is. Call it inside a write transaction."""
    if db.execute("PRAGMA user_version").get == len(MIGRATIONS):
        return
    for migration in pending_migrations(db, path):
        db.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY) STRICT, WITHOUT ROWID")
        db.execute(migration.sql).fetchall()
        db.execute("INSERT INTO migrations VALUES (?)", (migration.name,))
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {len(MIGRATIONS)}")
