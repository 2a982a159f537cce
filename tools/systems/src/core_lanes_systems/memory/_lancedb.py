"""LanceDB's hybrid search, embedded: exact vector search and its own BM25, fused by its own RRF."""

import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import lancedb
from lancedb.index import FTS
from lancedb.query import MatchQuery
from lancedb.rerankers import RRFReranker

from core_lanes.protocols.memory import Context, Event
from core_lanes.tokens import estimate_tokens
from core_lanes_systems.memory._chunks import Chunker, searchable
from core_lanes_systems.memory._models import ModelChoice, shared_embedder
from core_lanes_systems.memory._packing import CountTokens, Excerpt, Hit, excerpt_of, pack
from core_ledger.embedding import Embedder


class LanceDbHybrid:
    """One table for each namespace, holding the same chunks as `bm25-chunks`."""

    version = metadata.version("lancedb")

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        chunk_tokens: int = 128,
        overlap: int = 0,
        embedder: ModelChoice | Embedder = True,
        threads: int = 1,
        cached: bool = True,
    ) -> None:
        self._chunker, self._chunk_tokens = Chunker(chunk_tokens, overlap), chunk_tokens
        self._embedder = shared_embedder(embedder, threads=threads, cached=cached)
        self._cleanup = ExitStack()
        # An absolute path is never taken for the address of a cloud store.
        self._db = lancedb.connect(
            Path(folder or self._cleanup.enter_context(TemporaryDirectory())).absolute()
        )
        self._tables: dict[str, Any] = {}
        self._events = 0

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        chunks = list(
            self._chunker.cut(excerpt_of(*numbered) for numbered in enumerate(events, self._events))
        )
        self._events += len(events)
        if not chunks:
            return
        texts = [searchable(chunk) for chunk in chunks]
        rows = [
            {"text": text, "vector": vector, "excerpts": json.dumps(chunk, ensure_ascii=False)}
            for text, vector, chunk in zip(texts, self._embedder.embed(texts), chunks, strict=True)
        ]
        if (table := self._tables.get(namespace)) is None:
            table = self._db.create_table(f"namespace_{len(self._tables)}", rows)
            table.create_index("text", config=FTS(stem=True, remove_stop_words=True))
            self._tables[namespace] = table
        else:
            table.add(rows)
            table.optimize()  # Brings the new rows into the text index.

    def context(
        self, namespace: str, query: str, budget: int, count_tokens: CountTokens = estimate_tokens
    ) -> Context:
        if namespace not in self._tables or not query.strip():
            return Context("", [])
        rows = (
            self._tables[namespace]
            .search(query_type="hybrid")
            .vector(self._embedder.embed_query(query))
            .text(MatchQuery(query, "text"))  # Plain text would be read as a phrase if it had quotes.
            .distance_type("dot")
            .rerank(RRFReranker())
            .limit(max(50, 4 * budget // self._chunk_tokens))
            .to_arrow()
            .select(["excerpts", "_relevance_score"])
            .to_pylist()
        )
        hits = (
            Hit(
                [Excerpt(*fields) for fields in json.loads(row["excerpts"])], {"rrf": row["_relevance_score"]}
            )
            for row in rows
        )
        return pack(hits, budget, count_tokens)

    def close(self) -> None:
        self._cleanup.close()
