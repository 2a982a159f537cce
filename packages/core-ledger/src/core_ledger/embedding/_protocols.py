"""What the ledger asks of a model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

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


class EmbeddedText(NamedTuple):
    """A text's vector, and a vector for each of its content words in context."""

    vector: Vectors
    signs: NDArray[np.uint8]
    """One row per word: `numpy.packbits` of where the word's vector is above zero."""
    words: tuple[str, ...] = ()
    """The word of each row. Only a query's are needed."""


@runtime_checkable
class WordEmbedder(Embedder, Protocol):
    """An embedder that also gives a vector for each word, so that a question is matched word by word."""

    @property
    def gives_words(self) -> bool:
        """Whether the two methods below can be used, which may depend on the model that is loaded."""

    def embed_words(self, texts: Sequence[str], /) -> list[EmbeddedText]:
        """One per passage, in order, with the vector that `embed` gives."""

    def embed_query_words(self, text: str, /) -> EmbeddedText:
        """With the vector that `embed_query` gives."""


@runtime_checkable
class Reranker(Protocol):
    """Reads a query and a passage together.

    class MyReranker:
        def score(self, query, texts):
            return model.predict([(query, text) for text in texts])
    """

    def score(self, query: str, texts: Sequence[str], /) -> Vectors:
        """One number per passage, in order; higher is more relevant."""


def word_embedder(embedder: Embedder) -> WordEmbedder | None:
    """The embedder, if it gives word vectors and asking for them would bypass none of its own code.

    A subclass or wrapper that changes `embed` or `embed_query` alone must still have those called.
    """
    for owner in (embedder, *type(embedder).__mro__):
        defined = getattr(owner, "__dict__", {})
        if "embed_words" in defined or "embed_query_words" in defined:
            break
        if "embed" in defined or "embed_query" in defined:
            return None
    return embedder if isinstance(embedder, WordEmbedder) and embedder.gives_words else None
