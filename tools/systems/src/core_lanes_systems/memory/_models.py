"""The embedder and reranker that every model-backed memory shares, loaded once per process."""

from functools import cache

from core_lanes import UsageError
from core_ledger.embedding import CachedEmbedder, Embedder, ModelError, OnnxEmbedder, OnnxReranker, Reranker

ModelChoice = bool | str
"""True for the default model, or the name (such as "multilingual") or folder of another."""


def shared_embedder(model: ModelChoice | Embedder, *, threads: int, cached: bool) -> Embedder:
    if not isinstance(model, bool | str):
        return model
    embedder = _embedder(_folder(model), threads)
    return CachedEmbedder(embedder) if cached else embedder


def shared_reranker(model: ModelChoice | Reranker, *, threads: int) -> Reranker | None:
    if not isinstance(model, bool | str):
        return model
    return _reranker(_folder(model), threads) if model else None


def _folder(model: ModelChoice) -> str | None:
    return model if isinstance(model, str) else None


@cache
def _embedder(folder: str | None, threads: int) -> Embedder:
    try:
        return OnnxEmbedder(folder, threads=threads).load()
    except ModelError as error:
        raise UsageError(str(error)) from error


@cache
def _reranker(folder: str | None, threads: int) -> Reranker:
    try:
        return OnnxReranker(folder, threads=threads)
    except ModelError as error:
        raise UsageError(str(error)) from error
