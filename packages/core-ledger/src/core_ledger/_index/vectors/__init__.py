"""Vectors of passages and of their words: made by an embedder, and kept in the ledger's file."""

from core_ledger._index.vectors.binding import Dense, Query
from core_ledger._index.vectors.choice import EmbedderChoice, Model
from core_ledger._index.vectors.index import VectorIndex
from core_ledger._index.vectors.preload import preload
from core_ledger._index.vectors.sketches import damaged_sketches, rebuild_sketches
from core_ledger._index.vectors.stored import EventVectors, damaged_vectors

__all__ = [
    "Dense",
    "EmbedderChoice",
    "EventVectors",
    "Model",
    "Query",
    "VectorIndex",
    "damaged_sketches",
    "damaged_vectors",
    "preload",
    "rebuild_sketches",
]
