"""Models as the fits use them: no latency is measured, so nothing is put to one twice."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from core_ledger.embedding import CachedEmbedder, EmbeddedText, OnnxEmbedder, OnnxReranker, Vectors


class FittingEmbedder(CachedEmbedder):
    def __init__(self, name: str) -> None:
        model = OnnxEmbedder(name, threads=1)
        super().__init__(model)
        self._query = cache(model.embed_query_words)

    def embed_query(self, text: str, /) -> Vectors:
        return self._query(text).vector

    def embed_query_words(self, text: str, /) -> EmbeddedText:
        return self._query(text)


class FittingReranker:
    def __init__(self) -> None:
        model = OnnxReranker(threads=1)
        self._score = cache(lambda query, text: float(model.score(query, [text])[0]))

    def score(self, query: str, texts: Sequence[str], /) -> Vectors:
        return np.array([self._score(query, text) for text in texts], np.float32)
