"""An embedder bound to a ledger file: what it gives is stored, and searched by namespace."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._base.errors import EmbedderError
from core_ledger._base.events import SEQUENCE_MASK, Draft, EventRow
from core_ledger._index.vectors import blocks
from core_ledger._index.vectors.index import VectorCache, VectorIndex
from core_ledger._index.vectors.stored import EventVectors, Matrix
from core_ledger._store import settings
from core_ledger._store.evidence import Namespace
from core_ledger._text.passages import embedded_text, passages

if TYPE_CHECKING:
    from core_ledger.embedding import Embedder


class Query(NamedTuple):
    vector: Matrix
    words: tuple[str, ...]
    """Empty where the embedder gives no word vectors."""
    signs: NDArray[np.uint8]


class Dense:
    def __init__(self, embedder: "Embedder") -> None:
        from core_ledger.embedding._checked import CheckedEmbedder

        self._model, self._cache = CheckedEmbedder(embedder), VectorCache()
        self._constants: dict[str, Matrix] = {}
        self.embedder, self.by_word, self.reads = embedder, self._model.by_word, self._model.reads

    def require_same_model(self, db: apsw.Connection) -> None:
        stored = settings.get(db, "embedder")
        if stored not in (None, self.embedder.identity):
            raise EmbedderError(
                f"this ledger's vectors were made by {stored!r}, not {self.embedder.identity!r}. Use that "
                "model, or re-embed: open it without `embedder` and call embed(new_embedder, replace=True) "
                "(from a shell: core-ledger embed DB --replace --embedder NEW)"
            )

    def record(self, db: apsw.Connection) -> None:
        """Say in the file which model made its vectors, and how to load that model again."""
        for name, value in (("embedder", self.embedder.identity), ("embedder settings", self._model.record)):
            if value is not None and settings.get(db, name) != value:
                settings.put(db, name, value)

    def embed_events(self, events: Sequence[Draft | EventRow]) -> list[EventVectors]:
        """For each event, the vectors of every one of its passages."""
        texts = [[embedded_text(e.speaker, e.text[a:b]) for a, b in passages(e.text)] for e in events]
        matrix, words = self._model.passages([text for group in texts for text in group])
        bounds = pairwise(accumulate(map(len, texts), initial=0))
        return [EventVectors(matrix[a:b], None if words is None else words[a:b]) for a, b in bounds]

    def query(self, text: str) -> Query:
        return Query(*self._model.query(text))

    def constant(self, text: str) -> Matrix:
        """The vector of a query that the ledger itself asks again and again."""
        if text not in self._constants:
            self._constants[text] = self.query(text).vector
        return self._constants[text]

    def store(self, db: apsw.Connection, vectors: Sequence[tuple[int, EventVectors]]) -> None:
        self.require_same_model(db)
        for width in {each.passages.shape[1] for _, each in vectors if len(each.passages)}:
            self.record(db)
            db.execute("INSERT OR IGNORE INTO settings VALUES ('dimensions', ?)", (str(width),))
            _require_width(db, width)
        db.executemany(
            "INSERT OR REPLACE INTO vectors (id, passages, words) VALUES (?, ?, ?)",
            [(event_id, *each.encoded()) for event_id, each in vectors],
        )
        for first_id in {event_id & ~SEQUENCE_MASK for event_id, _ in vectors}:
            blocks.refresh(db, first_id)

    def index(self, db: apsw.Connection, namespace: Namespace, width: int) -> VectorIndex:
        self.require_same_model(db)
        _require_width(db, width)
        uncommitted = db.txn_state() == apsw.SQLITE_TXN_WRITE  # It may yet be undone, so it is not cached.
        return VectorIndex(db, namespace, width, VectorCache() if uncommitted else self._cache)


def _require_width(db: apsw.Connection, width: int) -> None:
    stored = settings.get(db, "dimensions")
    if stored not in (None, str(width)):
        raise EmbedderError(f"the embedder gave {width} dimensions and the stored vectors have {stored}")
