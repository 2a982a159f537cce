"""What the ledger asks of a model."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


@runtime_checkable
class Embedder(Protocol):
    """Turns text into vectors of unit length, compared by their dot product.

    class MyEmbedder:
        identity = "my-model-v2"

        def embed(self, texts):
            return model.encode(list(texts), normalize_embeddings=True)

        def embed_query(self, text):
            return self.embed([text])[0]
    """

    @property
    def identity(self) -> str:
        """Changes whenever the vectors would: with the weights, pooling, prefixes or truncation."""

    def embed(self, texts: Sequence[str], /) -> Vectors:
        """One row per passage, in order."""

    def embed_query(self, text: str, /) -> Vectors:
        """One vector."""


@runtime_checkable
class Reranker(Protocol):
    """Reads a query and a passage together.

    class MyReranker:
        def score(self, query, texts):
            return model.predict([(query, text) for text in texts])
    """

    def score(self, query: str, texts: Sequence[str], /) -> Vectors:
        """One number per passage, in order; higher is more relevant."""
