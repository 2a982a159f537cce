"""Giving vectors to events that were stored without them."""

import apsw

from core_ledger._base.events import EventRow
from core_ledger._base.records import Progress
from core_ledger._index.vectors import Dense
from core_ledger._operations.model import EmbedderChoice, Model
from core_ledger._store import evidence, settings
from core_ledger._store.connection import Database

_EVENTS_PER_COMMIT = 64


def embed(
    database: Database, model: Model, choice: EmbedderChoice, replace: bool, progress: Progress | None
) -> int:
    """Fill in vectors. A model that is chosen here is used from now on."""
    dense = model.for_embedding(database, choice, replace)
    done = _backfill(dense, database, replace, progress)
    model.use(dense)
    return done


def _backfill(dense: Dense, database: Database, replace: bool, progress: Progress | None) -> int:
    """Embed the events that lack vectors, or word vectors. It commits as it goes, and so can be resumed."""
    complete = "vectors.id = events.id" + (" AND words IS NOT NULL" if dense.by_word else "")
    lacking = f"FROM events WHERE searchable AND NOT EXISTS (SELECT 1 FROM vectors WHERE {complete})"
    with database.write() as db:
        if replace:
            db.execute("DELETE FROM sketch_blocks; DELETE FROM vectors")
            db.execute("DELETE FROM settings WHERE name IN ('embedder', 'embedder settings', 'dimensions')")
            _announce(db)
        dense.require_same_model(db)
        if replace or settings.get(db, "embedder"):
            dense.record(db)
        total = db.execute(f"SELECT count(*) {lacking}").get
    done, after = 0, 0
    while rows := _next_events(database, lacking, after):
        vectors = dense.embed_events(rows)
        with database.write() as db:
            # Another process may have forgotten an event while the model ran.
            present = set(evidence.rows_by_id(db, [row.id for row in rows]))
            dense.store(
                db, [(row.id, each) for row, each in zip(rows, vectors, strict=True) if row in present]
            )
            _announce(db)
        done, after = done + len(rows), rows[-1].id
        if progress:
            progress(done, max(done, total))
    return done


def _next_events(database: Database, lacking: str, after: int) -> list[EventRow]:
    with database.read() as db:
        cursor = db.execute(
            f"SELECT id {lacking} AND id > ? ORDER BY id LIMIT ?", (after, _EVENTS_PER_COMMIT)
        )
        return evidence.rows_by_id(db, [event_id for (event_id,) in cursor])


def _announce(db: apsw.Connection) -> None:
    """Tell every process that vectors have changed for rows that it may have cached."""
    db.execute("INSERT INTO settings VALUES ('backfills', '1') ON CONFLICT DO UPDATE SET value = value + 1")
