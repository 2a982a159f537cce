"""The hybrid baseline as a memory."""

import os
from collections.abc import Sequence

from core_lanes.protocols.memory import Context, Event
from core_lanes.tokens import estimate_tokens
from core_lanes_systems.memory._fitted import fitted_on
from core_lanes_systems.memory._hybrid import selection
from core_lanes_systems.memory._hybrid.corpus import Corpus, child_texts
from core_lanes_systems.memory._hybrid.encoder import Encoder
from core_lanes_systems.memory._hybrid.fusion import Weights
from core_lanes_systems.memory._hybrid.signals import best_first, measure
from core_lanes_systems.memory._models import ModelChoice, shared_embedder, shared_reranker
from core_lanes_systems.memory._packing import CountTokens, pack
from core_lanes_systems.memory._store import SourceStore
from core_ledger.embedding import Embedder, Reranker

# Short turns take about this many tokens, which bounds how many a budget can hold.
_TOKENS_PER_HIT = 8


class HybridRag:
    """Sources and vectors are written to `folder`; searches run on indexes held in memory."""

    takes_claims = True

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        weights: str | Weights = "hybrid",
        embedder: ModelChoice | Embedder = True,
        reranker: ModelChoice | Reranker = False,
        rerank_budget: int = 30,
        threads: int = 1,
        cached: bool = True,
    ) -> None:
        self._weights = Weights.fitted(weights) if isinstance(weights, str) else weights
        self.fitted_on = [] if weights == "untuned" else fitted_on(__package__)
        self._encoder = Encoder(
            shared_embedder(embedder, threads=threads, cached=cached), self._weights.retrievers
        )
        self._reranker, self._rerank_budget = shared_reranker(reranker, threads=threads), rerank_budget
        self._corpora: dict[str, Corpus] = {}
        self._store = SourceStore(folder, "hybrid-rag.db")
        self._store.db.execute("CREATE TABLE IF NOT EXISTS vectors (first_event INTEGER, rows BLOB NOT NULL)")

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        vectors, word_signs = self._encoder.children(child_texts(events))
        with self._store.db:
            first = self._store.append(namespace, events)
            stored = b"".join([vectors.tobytes(), *word_signs])
            self._store.db.execute("INSERT INTO vectors VALUES (?, ?)", (first, stored))
        self._corpora.setdefault(namespace, Corpus()).extend(events, vectors, word_signs)

    def context(
        self,
        namespace: str,
        query: str,
        budget: int,
        now: str | None = None,
        count_tokens: CountTokens = estimate_tokens,
    ) -> Context:
        corpus, weights = self._corpora.get(namespace), self._weights
        if not corpus:
            return Context("", [])
        embedded = self._encoder.query(query)
        scores = weights.fuse(measure(corpus, query, embedded, now, frozenset(weights.retrievers)))
        limit = budget // _TOKENS_PER_HIT + self._rerank_budget
        rows = selection.deduplicate(corpus, best_first(scores, limit))
        if self._reranker is not None:
            selection.rerank(corpus, query, rows[: self._rerank_budget], scores, self._reranker, weights)
            rows = rows[(-scores[rows]).argsort(kind="stable")]
        rows = selection.diversify(corpus, rows, scores, weights.diversity)
        return pack(selection.hits(corpus, rows, scores), budget, count_tokens)

    def original(self, namespace: str, source_id: str) -> str | None:
        return self._store.original(namespace, source_id)

    def history(self, namespace: str, subject: str, predicate: str) -> list[str]:
        return self._corpora.get(namespace, Corpus()).versions.values(subject, predicate)

    def close(self) -> None:
        self._store.close()
