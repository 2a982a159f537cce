"""LangGraph's `SqliteStore`, with its semantic search turned on."""

import importlib
import os
import sqlite3
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from langgraph.store.base import PutOp
from langgraph.store.sqlite import SqliteStore

from core_lanes import UsageError, digest
from core_lanes.protocols.memory import Context, Event
from core_lanes.tokens import estimate_tokens
from core_lanes_systems.memory._items import hit_of, items_of
from core_lanes_systems.memory._models import ModelChoice, shared_embedder
from core_lanes_systems.memory._packing import CountTokens, pack
from core_ledger.embedding import Embedder

_TOKENS_PER_ITEM = 20


class LangGraphStore:
    """Each passage of a turn is one item, and its `text` is the field that is embedded."""

    version = metadata.version("langgraph-checkpoint-sqlite")

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        embedder: ModelChoice | Embedder = True,
        threads: int = 1,
        cached: bool = True,
    ) -> None:
        self._model = shared_embedder(embedder, threads=threads, cached=cached)
        self._searching = False
        index = {"dims": len(self._model.embed_query("")), "embed": self._embed, "fields": ["text"]}
        path = ":memory:" if folder is None else str(Path(folder) / "store.db")
        self._connection = _sqlite().connect(path, check_same_thread=False, isolation_level=None)
        self._store = SqliteStore(self._connection, index=index)
        self._store.setup()
        self._events = 0
        self._keys: dict[tuple[str, str], list[str]] = {}

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        for sequence, event in enumerate(events, self._events):
            puts = [
                PutOp(_namespace(namespace), f"{sequence}:{start}", {"text": text, **fields})
                for start, text, fields in items_of(sequence, event)
            ]
            self._store.batch(puts)
            self._keys.setdefault((namespace, event.source_id), []).extend(put.key for put in puts)
        self._events += len(events)

    def context(
        self, namespace: str, query: str, budget: int, count_tokens: CountTokens = estimate_tokens
    ) -> Context:
        if not query.strip():
            return Context("", [])
        self._searching = True
        try:
            found = self._store.search(
                _namespace(namespace), query=query, limit=max(20, budget // _TOKENS_PER_ITEM)
            )
        finally:
            self._searching = False
        hits = (hit_of(item.value["text"], item.value, item.score) for item in found)
        return pack(hits, budget, count_tokens)

    def forget(self, namespace: str, source_ids: Sequence[str]) -> None:
        for source_id in source_ids:
            for key in self._keys.pop((namespace, source_id), ()):
                self._store.delete(_namespace(namespace), key)

    def close(self) -> None:
        self._connection.close()

    def _embed(self, texts: Sequence[str]) -> list[list[float]]:
        # The store embeds a query as it does a document, and a cached one would flatter its latency.
        vectors = map(self._model.embed_query, texts) if self._searching else self._model.embed(texts)
        return [vector.tolist() for vector in vectors]


def _sqlite() -> Any:
    """The store's vector search is an SQLite extension, which some builds of Python cannot load."""
    try:
        return (
            sqlite3
            if hasattr(sqlite3.Connection, "enable_load_extension")
            else importlib.import_module("pysqlite3")
        )
    except ImportError:
        raise UsageError("this Python's sqlite3 cannot load extensions; pip install pysqlite3") from None


def _namespace(name: str) -> tuple[str, str]:
    """The store refuses a dot in a label, and searches by prefix."""
    return "memories", digest(name)[:32]
