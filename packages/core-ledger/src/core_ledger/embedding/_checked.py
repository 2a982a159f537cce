"""Calls an embedder, which may be anyone's, and checks what it gives."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from core_ledger._base.errors import EmbedderError
from core_ledger._text.languages import ENGLISH
from core_ledger.embedding._named import knows_only_english
from core_ledger.embedding._protocols import Embedder, Vectors, word_embedder
from core_ledger.embedding._recorded import record_of

_MOST_WORDS = 2**16 - 1  # A ledger counts a passage's words in 16 bits.


class CheckedEmbedder:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder, self.by_word, self.record = embedder, word_embedder(embedder), record_of(embedder)

    def reads(self, language: str) -> bool:
        """Whether the model may know the language. If it does not, matching words alone ranks better."""
        return language == ENGLISH or not knows_only_english(self.embedder.identity)

    def passages(self, texts: Sequence[str]) -> tuple[Vectors, list[bytes] | None]:
        """A unit vector for each text, and its words' signs if the embedder gives those."""
        if not texts:
            return np.empty((0, 0), np.float32), []
        if self.by_word is None:
            return _unit_rows(self.embedder.embed(texts), len(texts)), None
        embedded = self.by_word.embed_words(texts)
        matrix = _unit_rows([each.vector for each in embedded], len(texts))
        signs = (_checked_signs(each.signs, matrix.shape[1]) for each in embedded)
        return matrix, [each[:_MOST_WORDS].tobytes() for each in signs]

    def query(self, text: str) -> tuple[Vectors, tuple[str, ...], NDArray[np.uint8]]:
        """A unit vector, the query's words, and their signs."""
        if self.by_word is None:
            return _unit_rows([self.embedder.embed_query(text)], 1)[0], (), np.empty((0, 0), np.uint8)
        embedded = self.by_word.embed_query_words(text)
        vector = _unit_rows([embedded.vector], 1)[0]
        signs = _checked_signs(embedded.signs, len(vector))
        if len(signs) != len(embedded.words):
            raise EmbedderError("the embedder must name the word of each of a query's rows of signs")
        return vector, tuple(embedded.words), signs


def _unit_rows(output: object, count: int) -> Vectors:
    try:
        matrix = np.asarray(output, np.float64)
    except (TypeError, ValueError) as error:
        raise EmbedderError(f"the embedder must return an array of numbers: {error}") from error
    if matrix.ndim != 2 or len(matrix) != count or not matrix.size or not np.isfinite(matrix).all():
        raise EmbedderError(
            f"the embedder must return one finite vector per text; for {count} it gave shape {matrix.shape}"
        )
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    unit: Vectors = (matrix / np.where(norms > 0, norms, 1)).astype("<f4")
    return unit


def _checked_signs(output: object, dimensions: int) -> NDArray[np.uint8]:
    signs, width = np.asarray(output), -(-dimensions // 8)
    if signs.dtype != np.uint8 or signs.shape[1:] != (width,):
        raise EmbedderError(
            f"the embedder must give signs as numpy.packbits does, a row of {width} uint8 for each word, "
            f"not {signs.dtype} of shape {signs.shape}"
        )
    return signs
