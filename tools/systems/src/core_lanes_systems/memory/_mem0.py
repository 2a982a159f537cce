"""mem0 with `infer=False`, on its default store: Qdrant, embedded."""

import os
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, NoReturn
from unittest.mock import patch
from urllib.parse import quote

import numpy as np

from core_lanes import UsageError
from core_lanes.protocols.memory import Context, Event
from core_lanes.tokens import estimate_tokens
from core_lanes_systems.memory._items import hit_of, items_of
from core_lanes_systems.memory._models import ModelChoice, shared_embedder
from core_lanes_systems.memory._packing import CountTokens, pack
from core_ledger.embedding import Embedder
from core_ledger.pipeline import terms

_TOKENS_PER_MEMORY = 20


class Mem0:
    """Each passage of a turn is one memory. `keywords` gives mem0's BM25 signal a stand-in encoder."""

    version = metadata.version("mem0ai")

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        keywords: bool = False,
        embedder: ModelChoice | Embedder = True,
        threads: int = 1,
        cached: bool = True,
    ) -> None:
        model = shared_embedder(embedder, threads=threads, cached=cached)
        self._cleanup = ExitStack()
        self._memory = _open(Path(folder or self._cleanup.enter_context(TemporaryDirectory())), model)
        # mem0 has no setting for this; left alone, it would use fastembed only where that is installed.
        self._memory.vector_store._bm25_encoder = _KeywordEncoder() if keywords else False
        self._cleanup.callback(self._memory.vector_store.client.close)
        self._cleanup.callback(self._memory.close)
        self._events = 0
        self._ids: dict[tuple[str, str], list[str]] = {}

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        for sequence, event in enumerate(events, self._events):
            for _, text, fields in items_of(sequence, event):
                added = self._memory.add(text, user_id=_user_id(namespace), metadata=fields, infer=False)
                ids = self._ids.setdefault((namespace, event.source_id), [])
                ids += [each["id"] for each in added["results"]]
        self._events += len(events)

    def context(
        self, namespace: str, query: str, budget: int, count_tokens: CountTokens = estimate_tokens
    ) -> Context:
        if not query.strip():
            return Context("", [])
        limit = max(20, budget // _TOKENS_PER_MEMORY)
        found = self._memory.search(query, top_k=limit, filters={"user_id": _user_id(namespace)})
        hits = (hit_of(each["memory"], each["metadata"], each["score"]) for each in found["results"])
        return pack(hits, budget, count_tokens)

    def forget(self, namespace: str, source_ids: Sequence[str]) -> None:
        for source_id in source_ids:
            for memory_id in self._ids.pop((namespace, source_id), ()):
                self._memory.delete(memory_id)

    def close(self) -> None:
        self._cleanup.close()


def _user_id(namespace: str) -> str:
    """mem0 refuses white space in an id, and reads "*" as every user."""
    return f"ns-{quote(namespace, safe='')}"


def _open(folder: Path, embedder: Embedder) -> Any:
    # mem0 reads both when it is imported. The second keeps it out of the home folder.
    with patch.dict(os.environ, MEM0_TELEMETRY="False", MEM0_DIR=str(folder)):
        from mem0 import Memory
        from mem0.memory import telemetry
        from mem0.utils.factory import EmbedderFactory, LlmFactory
    if telemetry.MEM0_TELEMETRY:
        raise UsageError("mem0 was already imported with its telemetry on; set MEM0_TELEMETRY=False")
    store = {
        "path": str(folder / "qdrant"),
        "on_disk": True,
        "embedding_model_dims": len(embedder.embed_query("")),
    }
    config = {
        "vector_store": {"provider": "qdrant", "config": store},
        "history_db_path": str(folder / "history.db"),
    }
    # Its configuration accepts only the providers that it ships, and would build clients for OpenAI.
    with (
        patch.object(EmbedderFactory, "create", return_value=_Embedding(embedder)),
        patch.object(LlmFactory, "create", return_value=_NoLlm()),
    ):
        return Memory.from_config(config)


class _Embedding:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        searching = memory_action == "search"
        vector = self._embedder.embed_query(text) if searching else self._embedder.embed([text])[0]
        return [float(component) for component in vector]

    def embed_batch(self, texts: Sequence[str], memory_action: str = "add") -> list[list[float]]:
        return [self.embed(text, memory_action) for text in texts]


class _NoLlm:
    def generate_response(self, *arguments: object, **keywords: object) -> NoReturn:
        raise RuntimeError("mem0 asked for an LLM, although it was called with infer=False")


class _KeywordEncoder:
    """BM25's saturated term counts, as sparse vectors. Qdrant multiplies them by its own IDF."""

    def embed(self, texts: Sequence[str]) -> Iterator[SimpleNamespace]:
        for text in texts:
            counts = Counter(zlib.crc32(term.encode()) for term in terms(text))
            values = np.array(list(counts.values()), dtype=float)
            # k1 = 1.2 and b = 0.75, against a nominal length of 256 terms.
            saturated = values * 2.2 / (values + 1.2 * (0.25 + 0.75 * counts.total() / 256))
            yield SimpleNamespace(indices=np.array(list(counts), dtype=int), values=saturated)
