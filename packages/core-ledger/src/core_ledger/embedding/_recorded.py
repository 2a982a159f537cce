"""Records an embedder's settings for a ledger, and loads the embedder again from that record."""

import json
from typing import Any

from core_ledger._base.errors import EmbedderError
from core_ledger.embedding._cache import CachedEmbedder
from core_ledger.embedding._embedder import OnnxEmbedder
from core_ledger.embedding._errors import ModelError
from core_ledger.embedding._named import EMBEDDERS
from core_ledger.embedding._protocols import Embedder

_FIELDS = {"model": str, "pooling": str, "query_prefix": str, "passage_prefix": str, "max_tokens": int}


def checked(embedder: Embedder | str) -> Embedder:
    """The embedder itself, or the one of that name."""
    if isinstance(embedder, str) and embedder in EMBEDDERS:
        return OnnxEmbedder(embedder)
    if isinstance(embedder, str) or not all(
        hasattr(embedder, n) for n in ("identity", "embed", "embed_query")
    ):
        raise EmbedderError(
            f"embedder must be None, one of {', '.join(map(repr, EMBEDDERS))}, OnnxEmbedder(folder), or an "
            f"object with `identity`, `embed` and `embed_query`; it is {embedder!r:.80}"
        )
    return embedder


def record_of(embedder: Embedder) -> str | None:
    """The settings from which the embedder can be loaded again, as JSON. None for a user's own class."""
    inner = embedder._embedder if type(embedder) is CachedEmbedder else embedder
    return json.dumps(inner._recipe.record) if type(inner) is OnnxEmbedder else None


def as_made(embedder: Embedder, identity: str | None, record: str | None) -> Embedder:
    """The embedder, switched if possible to the weights and settings that made a ledger's vectors."""
    if isinstance(embedder, CachedEmbedder):
        return embedder._around(as_made(embedder._embedder, identity, record))
    if not isinstance(embedder, OnnxEmbedder):
        return embedder
    if identity is None or identity == embedder.identity:
        return embedder.load()
    found = embedder._as_made(identity, _read(record))
    return embedder if found is embedder else found.load()


def from_record(identity: str | None, record: str | None) -> Embedder:
    """The embedder that made a ledger's vectors."""
    if identity is None:
        raise EmbedderError("this ledger has no embedder; call embed('default'), or pass your own")
    try:
        return _load(identity, record)
    except EmbedderError as error:
        raise type(error)(f"this ledger's vectors were made by {identity!r}, but {error}") from error


def from_record_or_warn(identity: str, record: str | None) -> Embedder | None:
    """Logs a warning if the model cannot be loaded, so that the ledger still works by words alone."""
    try:
        return from_record(identity, record)
    except EmbedderError as error:
        import logging

        logging.getLogger("core_ledger").warning(
            "%s. Until then, recall goes by words alone, and new events wait for embed() "
            "(from a shell: core-ledger embed DB) to get their vectors.",
            "".join(character if character.isprintable() else " " for character in str(error)),
        )
        return None


def _load(identity: str, record: str | None) -> Embedder:
    model = _read(record).get("model")
    named = (name for name, each in EMBEDDERS.items() if identity.startswith(f"{each.pin.repository}@"))
    model = model or next(named, None)
    if model is None:
        raise ModelError(
            "the file does not say where it is; pass it as `embedder` (from a shell: --embedder FOLDER)"
        )
    embedder = as_made(OnnxEmbedder(model), identity, record)
    if embedder.identity != identity:
        raise ModelError(f"{model!r} is now another model; pass the first as `embedder`, or embed again")
    return embedder


def _read(record: str | None) -> dict[str, Any]:
    """A damaged record is read as empty. That is safe, since the loaded model's identity is checked."""
    try:
        fields = json.loads(record or "{}")
        return fields if all(isinstance(fields[name], kind) for name, kind in _FIELDS.items()) else {}
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
