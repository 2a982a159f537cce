"""The ledger as a memory."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import core_ledger.pipeline
from core_lanes.protocols.memory import Context, ContextItem, Event
from core_lanes.tokens import ESTIMATE, estimate_tokens
from core_lanes_systems.memory._fitted import fitted_on
from core_lanes_systems.memory._models import ModelChoice, shared_embedder, shared_reranker
from core_lanes_systems.memory._packing import CountTokens
from core_ledger import Claim, Ledger, NotFoundError
from core_ledger.embedding import Embedder, Reranker
from core_ledger.pipeline import Pipeline

# Stands in for the clock, which would make a run's results depend on its day.
_NO_TIME = "1970-01-01T00:00:00Z"


class LedgerMemory:
    """Ablations name stages: `without` drops them, `settings` changes their fields, and `replace` and
    `after` give a class of `core_ledger.pipeline` to take their place or to follow them.
    """

    takes_claims = True
    version = metadata.version("core-lanes-ledger")
    fitted_on = fitted_on("core_ledger")

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        embedder: ModelChoice | Embedder = False,
        reranker: ModelChoice | Reranker = False,
        threads: int = 1,
        cached: bool = True,
        without: Sequence[str] = (),
        settings: Mapping[str, Mapping[str, Any]] | None = None,
        replace: Mapping[str, str] | None = None,
        after: Mapping[str, str] | None = None,
    ) -> None:
        pipeline = Pipeline.default().without(*without)
        for name, fields in (settings or {}).items():
            default: Any = pipeline.stages[pipeline.names.index(name)]
            pipeline = pipeline.replace(name, dataclasses.replace(default, **fields))
        for name, stage in (replace or {}).items():
            pipeline = pipeline.replace(name, getattr(core_ledger.pipeline, stage)())
        for name, stage in (after or {}).items():
            pipeline = pipeline.insert_after(name, getattr(core_ledger.pipeline, stage)())
        if folder is not None:
            Path(folder).mkdir(parents=True, exist_ok=True)
        self.ledger = Ledger.open(
            ":memory:" if folder is None else Path(folder) / "ledger.db",
            shared_embedder(embedder, threads=threads, cached=cached) if embedder else None,
            reranker=shared_reranker(reranker, threads=threads),
            pipeline=pipeline,
        )
        self._last_time: dict[str, str] = {}

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        self.ledger.remember_many(namespace, [self._mapping(namespace, event) for event in events])

    def context(
        self,
        namespace: str,
        query: str,
        budget: int,
        now: str | None = None,
        count_tokens: CountTokens = estimate_tokens,
    ) -> Context:
        # The ledger's own default is the same estimate, and it packs faster when it knows so.
        estimated = count_tokens is estimate_tokens or getattr(count_tokens, "fingerprint", None) == ESTIMATE
        capsule = self.ledger.recall(
            namespace,
            query,
            budget,
            now=now or self._last_time.get(namespace, _NO_TIME),
            count_tokens=None if estimated else count_tokens,
        )
        items = [
            ContextItem(
                i.source_id,
                i.span,
                {"score": i.trace.score, "channels": [*i.trace.channels], "parts": i.trace.parts},
            )
            for i in capsule.items
        ]
        return Context(capsule.text, items)

    def original(self, namespace: str, source_id: str) -> str | None:
        try:
            return self.ledger.expand(namespace, source_id).text
        except NotFoundError:
            return None

    def history(self, namespace: str, subject: str, predicate: str) -> list[str]:
        return [str(claim.value) for claim in self.ledger.claims(namespace, subject, predicate, history=True)]

    def reinforce(self, namespace: str, query: str, source_ids: Sequence[str]) -> None:
        if len(set(source_ids)) > 1:
            self.ledger.reinforce(namespace, source_ids)

    def forget(self, namespace: str, source_ids: Sequence[str]) -> None:
        self.ledger.forget(namespace, source_id=source_ids)

    def rebuild(self) -> None:
        self.ledger.rebuild()

    def close(self) -> None:
        self.ledger.close()

    def _mapping(self, namespace: str, event: Event) -> dict[str, Any]:
        time = self._last_time[namespace] = event.occurred_at or self._last_time.get(namespace, _NO_TIME)
        return {
            "text": event.text,
            "source_id": event.source_id,
            "speaker": event.speaker,
            "session": event.session,
            "occurred_at": time,
            "recorded_at": time,
            "claims": [
                Claim(c.subject, c.predicate, c.value, c.valid_from, c.valid_to, many=c.many)
                for c in event.claims
            ],
        }
