"""Vectors of passages and of their words: made by an embedder, kept in SQLite, and scanned by the vault."""

from core_ledger._index.vectors.blocks import damaged_sketches, rebuild_sketches, remove
from core_ledger._index.vectors.dense import Dense, Query
from core_ledger._index.vectors.index import VectorIndex, closest_words
from core_ledger._index.vectors.stored import POSITION_BITS, EventVectors, damaged_vectors

__all__ = ["POSITION_BITS", "Dense", "EventVectors", "Query", "VectorIndex", "closest_words"]
__all__ += ["damaged_sketches", "damaged_vectors", "rebuild_sketches", "remove"]
