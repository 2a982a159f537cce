"""The file format: named migrations, applied in order. A released one is never edited or removed."""

from collections.abc import Callable
from typing import NamedTuple

import apsw

from core_ledger._base.errors import FormatError, VersionError
from core_ledger._store.imported import record_earlier_notes

APPLICATION_ID = int.from_bytes(b"CLdg", "big")


class Migration(NamedTuple):
    name: str
    sql: str
    then: Callable[[apsw.Connection], None] | None = None
    """What SQL cannot do."""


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

_VERSIONS = """
-- Earlier releases allowed an SQLite that leaves stray copies of rows in its pages.
INSERT INTO settings SELECT 'unvacuumed', '1' WHERE EXISTS (SELECT 1 FROM sqlite_sequence);

ALTER TABLE events RENAME TO first_events;
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    source_id TEXT NOT NULL,
    speaker TEXT,
    session TEXT,
    occurred_at INTEGER NOT NULL,
    recorded_at INTEGER NOT NULL,
    offset INTEGER NOT NULL DEFAULT 0,
    version INTEGER NOT NULL DEFAULT 1,
    pinned INTEGER NOT NULL DEFAULT 0,
    expires_at INTEGER,
    searchable INTEGER NOT NULL DEFAULT 1,
    retired INTEGER NOT NULL DEFAULT 0,
    -- The id of the source's next version. It is derived, and so not under the digest.
    successor INTEGER,
    metadata TEXT,
    claims TEXT,
    sha256 BLOB NOT NULL,
    text TEXT NOT NULL
) STRICT;
INSERT INTO events (id, source_id, speaker, session, occurred_at, recorded_at, metadata, claims, sha256, text)
SELECT * FROM first_events;
DROP TABLE first_events;
CREATE UNIQUE INDEX events_by_source ON events (id >> 32, source_id, version);
CREATE INDEX events_by_successor ON events (successor);
CREATE INDEX events_by_session ON events (id >> 32, session, successor) WHERE session IS NOT NULL;
CREATE INDEX events_by_speaker ON events (id >> 32, speaker, successor) WHERE speaker IS NOT NULL;
CREATE INDEX events_by_time ON events (id >> 32, occurred_at);
CREATE INDEX events_by_expiry ON events (id >> 32, expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX pinned_events ON events (id) WHERE pinned AND successor IS NULL;
CREATE INDEX claims_that_may_hide ON events (id) WHERE claims IS NOT NULL
    AND (successor IS NOT NULL OR expires_at IS NOT NULL OR version > 1 OR NOT searchable);

-- Raised when passage numbers or sequence numbers are given out anew.
ALTER TABLE namespaces ADD COLUMN generation INTEGER NOT NULL DEFAULT 0;
-- The sequence numbers that each recent epoch removed, from which a process mends what it has cached.
CREATE TABLE removals (
    namespace INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    sequences TEXT NOT NULL,
    PRIMARY KEY (namespace, epoch)
) STRICT;
-- Salted hashes of the names of forgotten sources.
CREATE TABLE forgotten (
    namespace BLOB NOT NULL,
    source BLOB NOT NULL,
    PRIMARY KEY (namespace, source)
) STRICT, WITHOUT ROWID;

DROP TABLE passage_terms;
DROP TABLE passage_blocks;
CREATE TABLE passage_blocks (
    id INTEGER PRIMARY KEY,
    passages INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    records BLOB NOT NULL,
    keys BLOB NOT NULL
) STRICT;
CREATE TABLE sketches (id INTEGER PRIMARY KEY, passages BLOB NOT NULL) STRICT;
CREATE TRIGGER sketches_go_with_vectors AFTER DELETE ON vectors BEGIN
    DELETE FROM sketches WHERE id = old.id;
END;
CREATE TABLE labels (
    key INTEGER NOT NULL,
    event INTEGER NOT NULL,
    PRIMARY KEY (key, event)
) STRICT, WITHOUT ROWID;
"""

_SKETCH_BLOCKS = """
DROP TRIGGER sketches_go_with_vectors;
DROP TABLE sketches;
-- A block covers the vectors after the previous block's id, up to its own. With no checksum, it is empty.
CREATE TABLE sketch_blocks (
    id INTEGER PRIMARY KEY,
    checksum INTEGER,
    has_words INTEGER,
    keys BLOB,
    sketches BLOB
) STRICT;
CREATE INDEX empty_sketch_blocks ON sketch_blocks (id) WHERE checksum IS NULL;
""" + "".join(
    f"""
CREATE TRIGGER empty_sketch_block_on_{change.lower()} AFTER {change} ON vectors BEGIN
    UPDATE sketch_blocks SET checksum = NULL, keys = NULL, sketches = NULL WHERE checksum IS NOT NULL
    AND id = (SELECT min(id) FROM sketch_blocks WHERE id BETWEEN {row}.id AND {row}.id | 0xffffffff);
END;
"""
    for change, row in (("INSERT", "new"), ("DELETE", "old"))
)

_ADDED_CLAIMS = """
-- Claims given after their event was stored. A row with none records that a model read it and found nothing.
CREATE TABLE added_claims (
    id INTEGER PRIMARY KEY,
    event INTEGER NOT NULL,
    origin TEXT NOT NULL,
    recorded_at INTEGER NOT NULL,
    consolidated INTEGER NOT NULL,
    claims TEXT,
    sha256 BLOB NOT NULL
) STRICT;
CREATE INDEX added_claims_by_event ON added_claims (event, consolidated);
ALTER TABLE predicates ADD COLUMN added INTEGER NOT NULL DEFAULT 0;
-- How often the extractor or a model has failed on an event that it has still to read.
CREATE TABLE setbacks (
    event INTEGER NOT NULL,
    origin TEXT NOT NULL,
    failures INTEGER NOT NULL,
    PRIMARY KEY (event, origin)
) STRICT, WITHOUT ROWID;
-- Who is consolidating a namespace.
CREATE TABLE leases (namespace INTEGER PRIMARY KEY, holder TEXT NOT NULL, until INTEGER NOT NULL) STRICT;
"""

_DERIVATIONS = """
-- The sources that an event was shown, as its writer gave them, so not a projection.
CREATE TABLE derivations (
    event INTEGER NOT NULL,
    place INTEGER NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (event, place)
) STRICT, WITHOUT ROWID;
CREATE INDEX derivations_by_source ON derivations (source, event, place);
CREATE INDEX expiring_versions ON events (id >> 32, source_id, expires_at) WHERE expires_at IS NOT NULL;
"""

_RECEIPTS = """
-- The last day's writes that came with a key. See `receipts`.
CREATE TABLE receipts (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,
    request BLOB NOT NULL,
    result TEXT NOT NULL,
    made_at INTEGER NOT NULL
) STRICT;
"""

_POSTINGS = """
DROP TABLE removals;
DROP TABLE passage_blocks;
CREATE TABLE passage_blocks (id INTEGER PRIMARY KEY, records BLOB NOT NULL, terms BLOB NOT NULL) STRICT;
-- An event's passages have consecutive ids.
CREATE TABLE event_passages (id INTEGER PRIMARY KEY, first INTEGER NOT NULL, count INTEGER NOT NULL) STRICT;
CREATE TABLE terms (id INTEGER PRIMARY KEY, term TEXT NOT NULL, count INTEGER NOT NULL) STRICT;
-- With the namespace's plain id, salvage would take its entries for those of an older index of events.
CREATE UNIQUE INDEX terms_by_spelling ON terms (id >> 32 << 32, term);
-- It is given finished terms with spaces between them, so signs must not split a token.
CREATE VIRTUAL TABLE postings USING fts5 (
    terms, content='', columnsize=0, detail=none,
    tokenize="ascii tokenchars '!#$%&()*+,-./:;<=>?@[]^_`{|}~'"
);
DROP TABLE labels;
CREATE TABLE labels (
    key BLOB NOT NULL, event INTEGER NOT NULL, PRIMARY KEY (key, event)
) STRICT, WITHOUT ROWID;
"""

_IMPORTS = """
-- What imported files held. The namespace, the key and the detail are salted hashes. The source is a
-- paragraph's source id, or a salted hash of it once it is forgotten, or empty if it became no event.
CREATE TABLE imported (
    id INTEGER PRIMARY KEY,
    namespace BLOB NOT NULL,
    file TEXT NOT NULL,
    key BLOB NOT NULL,
    detail BLOB,
    source ANY,
    version INTEGER NOT NULL
) STRICT;
CREATE INDEX imported_by_key ON imported (namespace, key, source);
CREATE INDEX imported_by_file ON imported (file, namespace) WHERE source IS NOT NULL;
CREATE INDEX imported_by_source ON imported (source, namespace) WHERE source IS NOT NULL;
-- The keys under which other ledgers made the hashes that came with their exports.
CREATE TABLE adopted_keys (
    namespace BLOB NOT NULL,
    key BLOB NOT NULL,
    PRIMARY KEY (namespace, key)
) STRICT, WITHOUT ROWID;
"""

MIGRATIONS = (
    Migration("evidence", _EVIDENCE),
    Migration("text-index", _TEXT_INDEX),
    Migration("vectors", _VECTORS),
    Migration("claims", _CLAIMS),
    Migration("word-vectors", "ALTER TABLE vectors ADD COLUMN words BLOB"),
    Migration("versions", _VERSIONS),
    Migration("sketch-blocks", _SKETCH_BLOCKS),
    Migration("derivations", _DERIVATIONS),
    Migration("added-claims", _ADDED_CLAIMS),
    Migration("receipts", _RECEIPTS),
    Migration("postings", _POSTINGS),
    Migration("imports", _IMPORTS, record_earlier_notes),
)


def pending_migrations(db: apsw.Connection, path: str) -> tuple[Migration, ...]:
    """What the file still lacks. Only reads, and refuses a file that is not ours or is newer."""
    application_id, version = db.execute("PRAGMA application_id; PRAGMA user_version").get
    if application_id == 0 and version == 0 and not db.execute("SELECT count(*) FROM sqlite_schema").get:
        return MIGRATIONS
    if application_id != APPLICATION_ID:
        raise FormatError(f"{path} is an SQLite database but not a ledger; choose another path")
    refuse_newer(version, path)
    return MIGRATIONS[version:]


def refuse_newer(version: int, path: str) -> None:
    if version > len(MIGRATIONS):
        raise VersionError(
            f"{path} has format {version} and this release reads up to {len(MIGRATIONS)}; "
            "upgrade core-lanes-ledger to open it"
        )


def is_current(db: apsw.Connection, path: str) -> bool:
    return not pending_migrations(db, path)


def migrate(db: apsw.Connection, path: str) -> None:
    """Bring the file up to date, unless it is. Call it inside a write transaction."""
    if is_current(db, path):
        return
    for migration in pending_migrations(db, path):
        db.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY) STRICT, WITHOUT ROWID")
        db.execute(migration.sql).fetchall()
        if migration.then:
            migration.then(db)
        db.execute("INSERT INTO migrations VALUES (?)", (migration.name,))
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {len(MIGRATIONS)}")
