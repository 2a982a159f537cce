"""The default embedder as the fits use it: no latency is measured, so a question is embedded only once."""

from functools import cache

from core_ledger.embedding import CachedEmbedder, EmbeddedText, OnnxEmbedder, Vectors


class FittingEmbedder(CachedEmbedder):
    def __init__(self) -> None:
        model = OnnxEmbedder(threads=1)
        super().__init__(model)
        self._query = cache(model.embed_query_words)

    def embed_query(self, text: str, /) -> Vectors:
        return self._query(text).vector

    def embed_query_words(self, text: str, /) -> EmbeddedText:
        return self._query(text)
