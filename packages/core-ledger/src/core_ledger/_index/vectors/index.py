"""One namespace's vectors in memory."""

import threading

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.layout import Mask, Rows, Scores
from core_ledger._index.vectors.signs import closest_words, mean_likeness
from core_ledger._index.vectors.stored import Matrix, decode
from core_ledger._index.view import View


class VectorIndex:
    """Passage vectors lie in a vault, where a passage's index is its row. Rows with none hold zeros."""

    def __init__(self, view: View, dimensions: int, version: str | None) -> None:
        from core_vault import Vault

        self.version = version
        self.namespace = view.namespace._replace(last_sequence=0)
        self.has_words = True
        """Whether every passage that has a vector has word vectors too."""
        self._dimensions = dimensions
        self._vault = Vault(dim=dimensions, metric="dot")
        self._embedded: Mask = np.zeros(0, bool)
        self._words: list[bytes] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._embedded)

    def catch_up(self, view: View) -> None:
        with self._lock:
            if len(self) >= len(view.layout):
                return
            first = len(self)
            matrix = np.zeros((len(view.layout) - first, self._dimensions), np.float32)
            words = [b""] * len(matrix)
            for event_id, passage_blob, word_blob in view.db.execute(
                "SELECT id, passages, words FROM vectors WHERE id BETWEEN ? AND ?",
                (view.event_id(first), view.namespace.last_id),
            ):
                rows = view.rows_of_event(event_id)
                place = slice(rows.start - first, rows.stop - first)
                vectors = decode(passage_blob, word_blob, len(rows), self._dimensions)
                matrix[place] = vectors.passages
                if vectors.words is not None:
                    words[place] = vectors.words
                elif rows:
                    self.has_words = False
            self._vault.store_many(matrix)
            self._words += words
            self._embedded = np.concatenate([self._embedded, matrix.any(axis=1)])
            self.namespace = view.namespace

    def nearest(self, query: Matrix, count: int, allowed: Mask | None = None) -> tuple[Rows, Scores]:
        """The allowed rows most like the query, best first, and their cosines."""
        with self._lock:
            mask = self._embedded.copy()
            if allowed is not None:
                mask[: len(allowed)] &= allowed
                mask[len(allowed) :] = False
            hits = self._vault.recall(query, top_k=count, mask=mask) if mask.any() else []
        return np.array([hit.index for hit in hits], np.intp), np.array(
            [hit.score for hit in hits], np.float64
        )

    def cosines(self, query: Matrix, rows: Rows) -> Scores:
        """The cosine of each row with the query; 0 for a row with no vector."""
        found = {hit.index: hit.score for hit in self._vault.recall(query, len(rows), ids=rows)}
        return np.array([found[row] for row in rows.tolist()], np.float64)

    @property
    def embedded(self) -> Mask:
        """By row, whether it has a vector."""
        return self._embedded

    def closest_words(self, asked: NDArray[np.uint8], rows: Rows) -> Scores:
        """For each word asked and each row, the likeness of the row's closest word; 0 if it has none."""
        return closest_words(asked, [self._words[row] for row in rows.tolist()], self._dimensions)

    def mean_likeness(self, asked: NDArray[np.uint8], rows: Rows | range) -> float:
        return mean_likeness(asked, [self._words[row] for row in rows], self._dimensions)
