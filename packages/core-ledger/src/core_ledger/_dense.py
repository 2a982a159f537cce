"""Passage vectors: made by an embedder, kept in the ledger's file, searched through the vault."""

import threading
import zlib
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger import _evidence
from core_ledger._connection import Database
from core_ledger._errors import DamageError, EmbedderError
from core_ledger._events import Draft, Row
from core_ledger._index.layout import Mask, Rows, Scores, only_appended
from core_ledger._index.view import View
from core_ledger._passages import embedded_text, passages
from core_ledger._projections import Progress

if TYPE_CHECKING:
    from core_ledger.embedding import Embedder

Matrix: TypeAlias = NDArray[np.float32]

_CHECKSUM_BYTES = 4
_BACKFILL_EVENTS = 64
_CACHED_VECTORS = 500_000
_CACHED_NAMESPACES = 64


def setting(db: apsw.Connection, name: str) -> str | None:
    value: str | None = db.execute("SELECT value FROM settings WHERE name = ?", (name,)).get
    return value


def damaged_vectors(db: apsw.Connection) -> Iterator[str]:
    for blob, source_id in db.execute("SELECT passages, source_id FROM vectors LEFT JOIN events USING (id)"):
        if source_id is None:
            yield "there are vectors for an event that does not exist"
        elif _sealed(blob[_CHECKSUM_BYTES:]) != blob:
            yield f"the vectors of event {source_id!r} do not match their checksum"


def _sealed(vectors: bytes) -> bytes:
    return zlib.crc32(vectors).to_bytes(_CHECKSUM_BYTES, "little") + vectors


def _unit_rows(output: object, count: int) -> Matrix:
    try:
        matrix = np.asarray(output, np.float64)
    except (TypeError, ValueError) as error:
        raise EmbedderError(f"the embedder must return an array of numbers: {error}") from error
    if matrix.ndim != 2 or len(matrix) != count or not matrix.size or not np.isfinite(matrix).all():
        raise EmbedderError(
            f"the embedder must return one finite vector per text; for {count} it gave shape {matrix.shape}"
        )
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    unit: Matrix = (matrix / np.where(norms > 0, norms, 1)).astype("<f4")
    return unit


class VectorIndex:
    """One namespace's vectors in a vault, where a passage's index is its row. Rows with none hold zeros."""

    def __init__(self, view: View, dimensions: int, version: str | None) -> None:
        from core_vault import Vault

        self.version = version
        self.namespace = view.namespace._replace(last_sequence=0)
        self._dimensions = dimensions
        self._vault = Vault(dim=dimensions, metric="dot")
        self._embedded: Mask = np.zeros(0, bool)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._embedded)

    def catch_up(self, view: View) -> None:
        with self._lock:
            if len(self) >= len(view.layout):
                return
            first = len(self)
            matrix = np.zeros((len(view.layout) - first, self._dimensions), np.float32)
            for event_id, blob in view.db.execute(
                "SELECT id, passages FROM vectors WHERE id BETWEEN ? AND ?",
                (view.event_id(first), view.namespace.last_id),
            ):
                rows = view.rows_of_event(event_id)
                if len(blob) != _CHECKSUM_BYTES + 4 * len(rows) * self._dimensions:
                    raise DamageError(
                        "stored vectors do not fit their text; embed(replace=True) remakes them"
                    )
                vectors = np.frombuffer(blob, "<f4", offset=_CHECKSUM_BYTES)
                matrix[rows.start - first : rows.stop - first] = vectors.reshape(-1, self._dimensions)
            self._vault.store_many(matrix)
            self._embedded = np.concatenate([self._embedded, matrix.any(axis=1)])
            self.namespace = view.namespace

    def nearest(self, query: Matrix, count: int, allowed: Mask) -> tuple[Rows, Scores]:
        """The allowed rows most like the query, best first, and their cosines."""
        with self._lock:
            mask = self._embedded.copy()
            mask[: len(allowed)] &= allowed
            mask[len(allowed) :] = False
            hits = self._vault.recall(query, top_k=count, mask=mask) if mask.any() else []
        return np.array([hit.index for hit in hits], np.intp), np.array(
            [hit.score for hit in hits], np.float64
        )


class Dense:
    """An embedder bound to a ledger file."""

    def __init__(self, embedder: "Embedder") -> None:
        if not all(hasattr(embedder, name) for name in ("identity", "embed", "embed_query")):
            raise EmbedderError(
                "embedder must be None, 'default', or an object with `identity`, `embed` and `embed_query`; "
                "see core_ledger.embedding.Embedder"
            )
        self.embedder = embedder
        self._indexes: OrderedDict[int, VectorIndex] = OrderedDict()
        self._lock = threading.Lock()

    def require_same_model(self, db: apsw.Connection) -> None:
        stored = setting(db, "embedder")
        if stored not in (None, self.embedder.identity):
            raise EmbedderError(
                f"this ledger's vectors were made by {stored!r}, not {self.embedder.identity!r}. Use that "
                "model, or re-embed: open it with no embedder and call embed(new_embedder, replace=True) "
                "(from a shell: core-ledger embed DB --replace)"
            )

    def embed_events(self, events: Sequence[Draft | Row]) -> list[Matrix]:
        """For each event, a vector for every one of its passages."""
        texts = [[embedded_text(e.speaker, e.text[a:b]) for a, b in passages(e.text)] for e in events]
        flat = [text for group in texts for text in group]
        matrix = _unit_rows(self.embedder.embed(flat), len(flat)) if flat else np.empty((0, 0), np.float32)
        return np.split(matrix, np.cumsum([len(group) for group in texts[:-1]], dtype=np.intp))

    def embed_query(self, text: str) -> Matrix:
        vector: Matrix = _unit_rows([self.embedder.embed_query(text)], 1)[0]
        return vector

    def store(self, db: apsw.Connection, vectors: Sequence[tuple[int, Matrix]]) -> None:
        self.require_same_model(db)
        for width in {matrix.shape[1] for _, matrix in vectors if len(matrix)}:
            db.executemany(
                "INSERT OR IGNORE INTO settings VALUES (?, ?)",
                [("embedder", self.embedder.identity), ("dimensions", str(width))],
            )
            _require_width(db, width)
        db.executemany(
            "INSERT OR REPLACE INTO vectors VALUES (?, ?)",
            [(event_id, _sealed(matrix.tobytes())) for event_id, matrix in vectors],
        )

    def index(self, view: View, width: int) -> VectorIndex:
        self.require_same_model(view.db)
        _require_width(view.db, width)
        version = setting(view.db, "backfills")
        with self._lock:
            index = self._indexes.pop(view.namespace.id, None)
            if (
                index is None
                or index.version != version
                or not only_appended(index.namespace, view.namespace)
            ):
                index = VectorIndex(view, width, version)
            if view.db.txn_state() != apsw.SQLITE_TXN_WRITE:
                self._indexes[view.namespace.id] = index
            while len(self._indexes) > 1 and (
                len(self._indexes) > _CACHED_NAMESPACES
                or sum(map(len, self._indexes.values())) > _CACHED_VECTORS
            ):
                self._indexes.popitem(last=False)
        index.catch_up(view)
        return index

    def backfill(self, database: Database, replace: bool, progress: Progress | None) -> int:
        """Embed the events that have no vectors, committing as it goes so that it can be resumed."""
        with database.write() as db:
            if replace:
                db.execute(
                    "DELETE FROM vectors; DELETE FROM settings WHERE name IN ('embedder', 'dimensions')"
                )
                _note_backfill(db)
            self.require_same_model(db)
            total = db.execute("SELECT (SELECT count(*) FROM events) - (SELECT count(*) FROM vectors)").get
        done, after = 0, 0
        while rows := _unembedded(database, after):
            matrices = self.embed_events(rows)
            with database.write() as db:
                # Another process may have forgotten an event while the model ran.
                present = set(_evidence.rows_by_id(db, [row.id for row in rows]))
                self.store(db, [(r.id, m) for r, m in zip(rows, matrices, strict=True) if r in present])
                _note_backfill(db)
            done, after = done + len(rows), rows[-1].id
            if progress:
                progress(done, max(done, total))
        return done


def _require_width(db: apsw.Connection, width: int) -> None:
    stored = setting(db, "dimensions")
    if stored not in (None, str(width)):
        raise EmbedderError(f"the embedder gave {width} dimensions and the stored vectors have {stored}")


def _unembedded(database: Database, after: int) -> list[Row]:
    with database.read() as db:
        cursor = db.execute(
            "SELECT id FROM events WHERE id > ? AND id NOT IN (SELECT id FROM vectors) ORDER BY id LIMIT ?",
            (after, _BACKFILL_EVENTS),
        )
        return _evidence.rows_by_id(db, [event_id for (event_id,) in cursor])


def _note_backfill(db: apsw.Connection) -> None:
    """Tell every process that vectors have changed for rows that it may have cached."""
    db.execute("INSERT INTO settings VALUES ('backfills', '1') ON CONFLICT DO UPDATE SET value = value + 1")
