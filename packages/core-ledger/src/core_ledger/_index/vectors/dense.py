"""An embedder bound to a ledger file: what it gives is checked, stored, and indexed by namespace."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._base.errors import EmbedderError
from core_ledger._base.events import SEQUENCE_MASK, Draft, Row
from core_ledger._index.vectors import blocks
from core_ledger._index.vectors.cache import VectorCache
from core_ledger._index.vectors.index import VectorIndex
from core_ledger._index.vectors.stored import MOST_WORDS, EventVectors, Matrix, word_bytes
from core_ledger._store import settings
from core_ledger._store.evidence import Namespace
from core_ledger._text.languages import ENGLISH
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
        from core_ledger.embedding._protocols import word_embedder
        from core_ledger.embedding._recorded import record_of

        self.embedder = embedder
        self.by_word = word_embedder(embedder)
        self._record = record_of(embedder)
        self._cache = VectorCache()

    def reads(self, language: str) -> bool:
        """False where the model is known not to. Exact terms then serve better than its guesses."""
        from core_ledger.embedding._named import knows_only_english

        return language == ENGLISH or not knows_only_english(self.embedder.identity)

    def require_same_model(self, db: apsw.Connection) -> None:
        stored = settings.get(db, "embedder")
        if stored not in (None, self.embedder.identity):
            raise EmbedderError(
                f"this ledger's vectors were made by {stored!r}, not {self.embedder.identity!r}. Use that "
                "model, or re-embed: open it without `embedder` and call "
                "embed(new_embedder, replace=True) "
                "(from a shell: core-ledger embed DB --replace --embedder NEW)"
            )

    def record(self, db: apsw.Connection) -> None:
        """Say in the file which model made its vectors, and how to load that model again."""
        for name, value in (("embedder", self.embedder.identity), ("embedder settings", self._record)):
            if value is not None and settings.get(db, name) != value:
                settings.put(db, name, value)

    def embed_events(self, events: Sequence[Draft | Row]) -> list[EventVectors]:
        """For each event, the vectors of every one of its passages."""
        texts = [[embedded_text(e.speaker, e.text[a:b]) for a, b in passages(e.text)] for e in events]
        matrix, words = self._embed([text for group in texts for text in group])
        bounds = pairwise(accumulate(map(len, texts), initial=0))
        return [EventVectors(matrix[a:b], None if words is None else words[a:b]) for a, b in bounds]

    def _embed(self, texts: Sequence[str]) -> tuple[Matrix, list[bytes] | None]:
        if not texts:
            return np.empty((0, 0), np.float32), []
        if self.by_word is None:
            return _unit_rows(self.embedder.embed(texts), len(texts)), None
        embedded = self.by_word.embed_words(texts)
        matrix = _unit_rows([each.vector for each in embedded], len(texts))
        return matrix, [
            _checked_signs(each.signs, matrix.shape[1])[:MOST_WORDS].tobytes() for each in embedded
        ]

    def query(self, text: str) -> Query:
        if self.by_word is None:
            return Query(_unit_rows([self.embedder.embed_query(text)], 1)[0], (), np.empty((0, 0), np.uint8))
        embedded = self.by_word.embed_query_words(text)
        vector = _unit_rows([embedded.vector], 1)[0]
        signs = _checked_signs(embedded.signs, len(vector))
        if len(signs) != len(embedded.words):
            raise EmbedderError("the embedder must name the word of each of a query's rows of signs")
        return Query(vector, tuple(embedded.words), signs)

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
        return VectorIndex(db, namespace, width, self._cache)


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


def _checked_signs(output: object, dimensions: int) -> NDArray[np.uint8]:
    signs, width = np.asarray(output), word_bytes(dimensions)
    if signs.dtype != np.uint8 or signs.shape[1:] != (width,):
        raise EmbedderError(
            f"the embedder must give signs as numpy.packbits does, a row of {width} uint8 for each word, "
            f"not {signs.dtype} of shape {signs.shape}"
        )
    return signs


def _require_width(db: apsw.Connection, width: int) -> None:
    stored = settings.get(db, "dimensions")
    if stored not in (None, str(width)):
        raise EmbedderError(f"the embedder gave {width} dimensions and the stored vectors have {stored}")
