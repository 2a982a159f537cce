"""Embedders and rerankers. ONNX Runtime is imported only when a model is loaded."""

from core_ledger.embedding._cache import CachedEmbedder, default_cache_folder
from core_ledger.embedding._embedder import OnnxEmbedder
from core_ledger.embedding._errors import ModelError
from core_ledger.embedding._protocols import EmbeddedText, Embedder, Reranker, Vectors, WordEmbedder
from core_ledger.embedding._reranker import OnnxReranker

__all__ = [
    "CachedEmbedder",
    "EmbeddedText",
    "Embedder",
    "ModelError",
    "OnnxEmbedder",
    "OnnxReranker",
    "Reranker",
    "Vectors",
    "WordEmbedder",
    "default_cache_folder",
]
