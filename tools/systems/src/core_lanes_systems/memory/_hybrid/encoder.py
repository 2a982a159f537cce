"""The embedder as the hybrid uses it: with word vectors only where a retriever needs them."""

from collections.abc import Iterable, Sequence

import numpy as np

from core_lanes import UsageError
from core_lanes_systems.memory._hybrid.signals import WORD_RETRIEVERS
from core_ledger.embedding import EmbeddedText, Embedder, Vectors, WordEmbedder


class Encoder:
    def __init__(self, embedder: Embedder, retrievers: Iterable[str]) -> None:
        self._embedder = embedder
        self._by_word: WordEmbedder | None = None
        if not set(WORD_RETRIEVERS).isdisjoint(retrievers):
            if not (isinstance(embedder, WordEmbedder) and embedder.gives_words):
                raise UsageError("late interaction needs an embedder with word vectors; use other weights")
            self._by_word = embedder

    def children(self, texts: Sequence[str]) -> tuple[Vectors, list[bytes]]:
        if self._by_word is None:
            return self._embedder.embed(texts), []
        embedded = self._by_word.embed_words(texts)
        return np.array([each.vector for each in embedded]), [each.signs.tobytes() for each in embedded]

    def query(self, text: str) -> EmbeddedText:
        if self._by_word is None:
            return EmbeddedText(self._embedder.embed_query(text), np.empty((0, 0), np.uint8))
        return self._by_word.embed_query_words(text)
