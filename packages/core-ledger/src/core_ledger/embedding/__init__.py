"""Embedders and rerankers. ONNX Runtime is imported only when a model is loaded."""

from core_ledger.embedding._cache import CachedEmbedder, default_cache_folder
from core_ledger.embedding._embedder import OnnxEmbedder
from core_ledger.embedding._errors import ModelError
from core_ledger.embedding._protocols import Embedder, Reranker, Vectors

__all__ = [
    "CachedEmbedder",
    "Embedder",
    "ModelError",
    "OnnxEmbedder",
    "Reranker",
    "Vectors",
    "default_cache_folder",
]
